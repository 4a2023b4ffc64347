"""`clearnav eval` with several policies and suites, and `clearnav ablate`."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given, strategies

from clearnav.cli import main
from clearnav.cli.ablate import ARMS, arm_config, common_config
from clearnav.evaluate.table import Table, as_csv
from tests.support import foreign_policy
from tests.test_cli import refusal

NAME = "=1+1_<script>"


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def evaluated(*arguments):
    assert main(["eval", *arguments, "--json", "s.json"]) == 0
    return json.loads(Path("s.json").read_text(), parse_constant=pytest.fail)


def test_policies_with_other_cameras_and_odd_names_are_compared_in_every_format(capsys):
    foreign_policy(NAME)
    scored = evaluated("default", NAME, "--flights", "8", "--csv", "s.csv", "--latex", "s.tex")
    other, (success, collision, *_) = scored["others"][0], scored["comparisons"]
    assert success["difference"] == pytest.approx(scored["success_pct"] - other["success_pct"])
    assert 0 < success["low"] < success["difference"] < success["high"] and success["p"] < success["p_holm"] < 0.01
    assert collision["difference"] < 0 and collision["wins"] >= 15
    assert other["collisions"]["count"] == round(other["collision_pct"] * 1.44) > 50
    assert "20 x 10 pixels over 85° at 30 Hz" in capsys.readouterr().out
    rows = list(csv.DictReader(Path("s.csv").read_text().splitlines()))
    assert {row["policy"] for row in rows} == {"default", "'" + NAME} and len(rows) == 2 * 19 + 4
    assert float(rows[18]["success_pct"]) == scored["success_pct"] and float(rows[-4]["p"]) == success["p"]
    latex = Path("s.tex").read_text("utf-8")
    assert r"=1+1\_\textless{}script\textgreater{}" in latex and "_" not in latex.replace(r"\_", "")


def test_one_flight_and_ties_everywhere_give_the_papers_tables_and_say_so(capsys):
    file = str(foreign_policy("straight.onnx"))
    scored = evaluated(file, file, "--suite", "paper", "--flights", "1")
    suites = [scored, *scored["other_suites"]]
    shapes = [(each["suite"], each["setup"]["overlap"], each["flights"]) for each in suites]
    moving = [("moving", False, 11), ("moving", True, 11), ("mixed", False, 5), ("crossing", False, 5)]
    assert shapes == [("static", False, 18), ("matched", False, 4), *moving]
    assert {(row["difference"], row["wins"], row["p_holm"]) for x in suites for row in x["comparisons"]} == {(0, 0, 1)}
    assert capsys.readouterr().out.count("Every scenario is a tie") == 6


def test_a_vehicle_has_rotors_unless_the_plant_says_otherwise():
    flags = ["--vehicle", "5inch", "--suite", "matched", "--flights", "1", "--wind", "1"]
    rotors, point = evaluated(*flags), evaluated(*flags, "--plant", "point")
    assert (rotors["physics"], point["physics"]) == ("warp_rotors", "warp_point_mass")
    assert rotors["mean_speed"] != point["mean_speed"] == pytest.approx(rotors["mean_speed"], rel=0.25)


@given(strategies.text(strategies.sampled_from('=+-@ \t\n,"&%$#_{}\\~^[a1'), min_size=1))
def test_any_name_stays_one_cell_of_text(name):
    (row,) = csv.DictReader(as_csv([{"name": name, "by": -1.5}]).splitlines(True))
    assert row["name"] in (name, "'" + name) and row["name"].lstrip()[:1] not in set("=+-@") and row["by"] == "-1.5"
    line = Table("", ["a", "b"], [[name, "1"]]).latex().splitlines()[6]
    for escaped in (r"\textbackslash{}", *(f"\\{special}" for special in "&%$#_{}")):
        line = line.replace(escaped, "")
    assert line.count("&") == 1 and not set(line) & set("%$#_~^") and line.count("{") == line.count("}")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("eval --overlap", "--overlap needs one of"),
        ("eval --suite static,moon", "unknown suite 'moon'"),
        ("eval --scene lab.ply --suite hard", "without --suite"),
        ("eval p.onnx --csv p.onnx", "would overwrite"),
        ("eval --json s --latex s", "would overwrite"),
        ("eval default p.onnx --plant rotors --delay 0.15", "p.onnx's 30 Hz"),
        ("ablate --minutes 1", "give --steps"),
        ("ablate --seeds 0", "--seeds must be"),
        ("ablate --suite moon", "unknown suite"),
    ],
)
def test_bad_input_is_refused_before_any_flight(arguments, cause, capfd):
    foreign_policy("p.onnx")
    assert cause in refusal(capfd, *arguments.split())
    assert [file.name for file in Path().iterdir()] == ["p.onnx"]


def test_the_ablations_arms_differ_in_the_three_terms_alone():
    configs = {arm: arm_config(common_config(), arm, 0) for arm in ARMS}
    terms = {
        arm: (x.objective.weights.proximity, x.objective.weights.slip, x.objective.look_ahead)
        for arm, x in configs.items()
    }
    assert [tuple(map(bool, each)) for each in terms.values()] == [
        (0, 0, 0),
        (1, 0, 0),
        (0, 1, 0),
        (0, 0, 1),
        (1, 1, 1),
    ]
    assert {arm_config(config, "none", 0) for config in configs.values()} == {configs["none"]}
    assert configs["all"].objective.weights.cruise == 0


def test_ablate_picks_up_where_it_stopped(monkeypatch, capfd):
    monkeypatch.setattr("clearnav.cli.ablate.ARMS", {arm: ARMS[arm] for arm in ("none", "all")})
    flags = "--out a --seeds 1 --steps 300 --vehicles 8 --workers 1 --suite matched --flights 1"
    command = ["ablate", *flags.split()]
    assert main(command) == 0
    first, kept = Path("a/ablation.json").read_text(), Path("a/none_seed0/score.json").stat().st_mtime_ns
    assert [arm["name"] for arm in json.loads(first)["arms"]] == ["none", "all"]
    shutil.rmtree("a/all_seed0/checkpoints")
    for name in ("policy.onnx", "score.json"):
        Path("a/all_seed0", name).unlink()
    capfd.readouterr()
    assert main([*command, "--csv", "a.csv"]) == 0 and main(["report", "a"]) == 0
    assert capfd.readouterr().out.count("training a/") == 1
    assert Path("a/ablation.json").read_text() == first and Path("a/none_seed0/score.json").stat().st_mtime_ns == kept
    assert "Differences from none" in Path("a/ablation.html").read_text("utf-8")
    assert "was trained with other settings" in refusal(capfd, *command, "--steps", "600")
