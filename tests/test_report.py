"""`clearnav report`, and its page in a real browser."""

import base64
import io
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from clearnav.camera import Camera
from clearnav.cli import main
from clearnav.evaluate.report import Replay, scenery
from clearnav.evaluate.report.replay import replay_data
from clearnav.evaluate.review import choose
from clearnav.world.scene import Mesh
from tests.support import foreign_policy
from tests.test_cli import refusal

NAME = "<script>x=1<b>"
WAIT = 20_000


@pytest.fixture(scope="module")
def scored_folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("scored"))
        foreign_policy(NAME)
        flags = "--suite crossing --flights 10 --plant rotors --wind 2 --json s.json --report s.html"
        assert main(["eval", NAME, "default", *flags.split()]) == 0
    return folder


@pytest.fixture
def scored(scored_folder, tmp_path, monkeypatch):
    """The scores, in a folder of their own beside a copy of the policy, whose original is gone."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(scored_folder / NAME, NAME)
    document = json.loads((scored_folder / "s.json").read_text()) | {"file": str(tmp_path / "old" / NAME)}
    Path("s.json").write_text(json.dumps(document))
    return document


def listed(*arguments):
    assert main(["report", "s.json", *arguments]) == 0
    return re.findall(r'<option class="\w*">(.*?)</option>', Path("s.html").read_text("utf-8"))


def test_the_page_works_offline_in_a_browser(scored_folder):
    first = json.loads((scored_folder / "s.json").read_text())["failures"][0]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium") or shutil.which("google-chrome"))
        page, errors, requests = browser.new_page(offline=True), [], []
        page.set_default_timeout(WAIT)
        expect.set_options(timeout=WAIT)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url.partition(":")[0]))
        page.goto((scored_folder / "s.html").as_uri())

        def pixels(canvas, when):
            page.locator("#time").fill(str(when))
            expect(page.locator("#facts")).to_contain_text(f"{when:.2f} s")
            url = page.evaluate(f"document.getElementById('{canvas}').toDataURL()")
            return np.array(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).convert("RGB"), int)

        expect(page.locator("h1")).to_contain_text(NAME)
        expect(page.locator("#facts")).to_contain_text("{outcome} after {seconds:.1f} s".format(**first))
        ends = [text.partition(":")[0] for text in page.locator("#flights option").all_text_contents()]
        assert ends[0] == "collision" and ends[-1] == "success" and ends == sorted(ends, key="success".__eq__)
        red, green, blue = np.moveaxis([pixels("view", when) for when in (0, 0.5)], -1, 0)
        movers = (blue > green + 30) & (red > green + 20)
        assert movers[0].sum() > 500 and (movers[0] != movers[1]).sum() > 100
        assert (pixels("depth", 0) != pixels("depth", 0.5)).any()
        page.locator("#flights").select_option(index=len(ends) - 1)
        page.locator("#angle").select_option("chase")
        expect(page.locator("#facts")).to_contain_text("success after")
        page.locator("#time").fill("0")
        page.locator("#play").click()
        page.wait_for_function("document.getElementById('time').value > 0.2")
        page.locator(".plot").last.scroll_into_view_if_needed()
        expect(page.locator(".legendtext").first).to_have_text(NAME)
        assert not errors and set(requests) <= {"file", "data"} and page.evaluate("typeof x") == "undefined"


def test_flights_are_flown_again_as_they_were_scored(scored):
    own = [title for title in listed("--replays", "100") if "script" in title]
    failures = ["{outcome}: {scenario} {flight}".format(**end) for end in scored["failures"]]
    assert sorted(title.partition(",")[0] for title in own if not title.startswith("success")) == sorted(failures)
    assert failures and not any("not as scored" in title for title in own)
    assert [title.partition(":")[2][:10] for title in listed("--only", "speed_2:9")] == [" speed_2 9"] * 2
    assert listed("--replays", "0") == []


def test_a_replay_that_is_not_the_scored_flight_says_so(scored):
    end = scored["failures"][0]
    end["seconds"] += 1
    Path("s.json").write_text(json.dumps(scored))
    assert listed("--only", "{scenario}:{flight}".format(**end))[0].endswith("(not as scored)")


@pytest.mark.parametrize("cause", ["is gone", "has changed"])
def test_another_policy_is_never_replayed_in_place_of_the_scored_one(scored, cause, capsys):
    foreign_policy(NAME, hover=9)
    if cause == "has changed":
        Path("old").mkdir()
        shutil.copy(NAME, scored["file"])
    assert all(title.endswith("default") for title in listed("--replays", "2"))
    assert cause in capsys.readouterr().out and cause in Path("s.html").read_text("utf-8")


def test_scores_with_only_the_required_keys_get_their_tables(scored):
    keys = ("format", "policy", "suite", "physics", "renderer", "name", "flights", "mean_speed")
    bare = [
        {k: v for k, v in row.items() if k in keys or k in ("success_pct", "collision_pct", "timeout_pct")}
        for row in (scored, *scored["scenarios"])
    ]
    Path("s.json").write_text(json.dumps(bare[0] | {"scenarios": bare[1:]}), "utf-8-sig")
    assert listed() == [] and "speed_5" in Path("s.html").read_text("utf-8")


def test_a_rare_kind_of_failure_is_replayed_among_many_of_another():
    ends = [{"scenario": "a", "flight": n, "outcome": "timeout" if n < 50 else "collision"} for n in range(51)]
    chosen = choose({"failures": ends, "scenarios": [{"name": "a", "flights": 60}]}, [], 4)
    assert [end["flight"] for end in chosen] == [0, 50, 1, 51]


@pytest.mark.parametrize(
    ("text", "arguments", "cause"),
    [
        ("{", "bad.json", "is neither scores"),
        ("[1]", "bad.json", "is neither scores"),
        ('{"format": 1}', "bad.json", "is neither scores"),
        ('{"format": 2}', "bad.json", "reads format 1"),
        ("", "missing.json", "no file missing.json"),
        ("", ".", "holds no score.json"),
        ("", "s.json --out bad.json", "would overwrite"),
        ("", "s.json --only speed_1:10", "no flight is called"),
    ],
)
def test_bad_input_gets_one_line_and_no_page(scored, text, arguments, cause, capfd):
    Path("bad.json").write_text(text)
    assert cause in refusal(capfd, "report", *arguments.split()) and not list(Path().glob("*.html"))


def test_a_large_mesh_is_coarsened_and_keeps_its_shape(monkeypatch):
    monkeypatch.setattr(scenery, "MOST_TRIANGLES", 2000)
    ball = trimesh.creation.icosphere(5)
    vertices, faces = scenery.coarsened(Mesh(ball.vertices, ball.faces))
    assert 500 < len(faces) <= 2000 and np.linalg.norm(vertices, axis=1) == pytest.approx(1, abs=0.02)


def test_without_a_scene_the_pixels_stand_where_they_were_seen():
    depth, facing_y = np.full((72, 128), np.nan), [[0, 0, 0.5**0.5, 0.5**0.5]]
    depth[35:37, :2] = 4
    still = Replay(
        "", "", np.zeros(1), np.ones((1, 3)), np.zeros((1, 3)), np.array(facing_y), (), Camera(), [0], [depth]
    )
    points = np.frombuffer(base64.b64decode(replay_data(still)["cloud"]), "<f4").reshape(-1, 3)
    assert points.mean(0) == pytest.approx((1 - 4 * 63 / Camera().focal, 5.1, 1), abs=1e-3)


def test_the_page_needs_neither_torch_nor_warp():
    program = "import sys, clearnav.evaluate.report; assert not {'torch', 'warp'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)
