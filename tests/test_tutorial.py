import json
import re
import shlex
from pathlib import Path

import pytest

from clearnav.cli import main
from clearnav.vehicle import Vehicle, load_vehicle
from tests.test_docs import ROOT

SMALL = {
    "train": "--steps 256 --vehicles 16 --horizon 8 --workers 1 --flights 0",
    "eval": "--flights 8 --json eval.json",
    "sweep": "--flights 1 --speeds 2 --json sweep.json",
    "hil": "--json hil.json",
}
"""Added to each command. Of a repeated option, the last counts."""


def test_the_tutorial_leads_to_a_rehearsed_flight(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CLEARNAV_CACHE", str(tmp_path / "cache"))
    for kind, block in re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/tutorial.md").read_text("utf-8"), re.DOTALL):
        if kind == "toml":
            Path(block.split()[1]).write_text(block, "utf-8")
        for line in block.splitlines() if kind == "bash" else ():
            program, verb, *words = shlex.split(line, comments=True)
            words = [str(each) for word in words for each in (sorted(Path().glob(word)) if "*" in word else [word])]
            status, error = main([verb, *words, *SMALL.get(verb, "").split()]), capsys.readouterr().err
            assert (program, status) == ("clearnav", 2 * line.endswith("# refused")), f"{line}\n{error}"
            assert not status or "camera.pitch_up_deg is 5" in error

    quad, flown = load_vehicle("quad.toml"), Vehicle()
    assert (quad.mass, quad.radius) == (1.0, 0.33)
    for name in ("hover_thrust", "lag", "drag"):
        assert getattr(quad, name) == pytest.approx(getattr(flown, name), rel=0.15)
    scores = {name: json.loads(Path(f"{name}.json").read_text()) for name in ("eval", "sweep", "hil")}
    assert scores["eval"]["success_pct"] >= 50 and scores["sweep"]["together"][0]["success_pct"] >= 50
    assert scores["hil"]["success_pct"] == 100
    assert {"quad.fit.html", "eval.html", "sweep.html", "rehearsal.html"} <= {page.name for page in Path().iterdir()}
