"""One table for the terminal, LaTeX and the report. Whatever a cell holds stays text."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import rich.table
from rich.console import Console, Group
from rich.text import Text

LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # which, like a star, would be read as an argument of the line break before it
    "*": "{*}",
    "°": r"\textdegree{}",
    "\n": " ",
}


@dataclass(frozen=True)
class Table:
    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1
    """So many columns hold names, and the rest figures."""
    note: str = ""
    total: bool = False
    """The last row sums the others up."""
    groups: Sequence[tuple[str, int]] = ()
    """A heading over each run of columns after the labels, and how many it spans."""

    def __rich__(self) -> Group:
        view = rich.table.Table(box=None, pad_edge=False, collapse_padding=True)
        over = [""] * self.labels + [name * (i == 0) for name, span in self.groups for i in range(span)]
        for i, header in enumerate(self.headers):
            heading = Text(f"{over[i]}\n{header}" if self.groups else header)
            view.add_column(heading, justify="left" if i < self.labels else "right", overflow="fold")
        for row in self.rows:
            view.add_row(*map(Text, row), style="bold" if self.total and row is self.rows[-1] else None)
        return Group(Text(self.title, "bold"), view, *([Text(self.note, "dim")] if self.note else []))

    def latex(self) -> str:
        """Needs the package booktabs."""

        def line(cells: Iterable[str]) -> str:
            return " & ".join(map(_latex, cells)) + r" \\"

        spans = [rf"\multicolumn{{{span}}}{{c}}{{{_latex(name)}}}" for name, span in self.groups]
        body = [line(row) for row in self.rows]
        if self.total:
            body.insert(-1, r"\midrule")
        lines = [
            r"\begin{table*}\centering\footnotesize",
            rf"\caption{{{_latex(f'{self.title}. {self.note}'.strip())}}}",
            rf"\begin{{tabular}}{{{'l' * self.labels}{'r' * (len(self.headers) - self.labels)}}}",
            r"\toprule",
            *([" & " * self.labels + " & ".join(spans) + r" \\"] if spans else []),
            line(self.headers),
            r"\midrule",
            *body,
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table*}",
        ]
        return "\n".join(lines) + "\n"


def _latex(text: str) -> str:
    return text.translate(str.maketrans(LATEX))


def show(tables: Iterable[Table]) -> None:
    """Print them. Only a terminal has a width to fold them into."""
    console = Console()
    for table in tables:
        if not console.is_terminal:
            console.width = 400
        console.print(table, "")


def as_csv(records: Sequence[Mapping[str, Any]]) -> str:
    """A row for each record. Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    out = io.StringIO()
    writer = csv.DictWriter(out, list(dict.fromkeys(key for record in records for key in record)))
    writer.writeheader()
    for record in records:
        formulas = {key for key, cell in record.items() if isinstance(cell, str) and re.match(r"\s*[=+@-]", cell)}
        writer.writerow({key: f"'{cell}" if key in formulas else cell for key, cell in record.items()})
    return out.getvalue()
