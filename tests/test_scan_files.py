"""Reading scans and scene files, as people really save them and as they get damaged."""

import codecs
import json
import struct

import numpy as np
import pytest
import trimesh
from hypothesis import given, strategies
from PIL import Image

from clearnav.cli import main
from clearnav.errors import InputError
from clearnav.world.scan import formats, load
from clearnav.world.scan.courses import Courses
from clearnav.world.scan.sample import sample_room, write_sample
from clearnav.world.solids import distances
from tests.rooms import block, places, saved, scan_of

ROOM = sample_room()
POINTS = np.round(np.random.default_rng(0).uniform(0, 9, (50, 3)), 3)
ROWS = "".join(f"{x} {y} {z} 7\n" for x, y, z in POINTS)
PCD = "# .PCD v0.7\nFIELDS x y z intensity\nSIZE 4 4 4 1\nTYPE F F F U\nCOUNT 1 1 1 1\nPOINTS 50\nDATA {}\n"
TEXTS = {
    "ply": ROOM.export(file_type="ply", encoding="ascii"),
    "obj": ROOM.export(file_type="obj").encode(),
    "stl": ROOM.export(file_type="stl_ascii").encode(),
}
BINARIES = {kind: ROOM.export(file_type=kind) for kind in ("ply", "stl", "glb")}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scans")
    write_sample(folder / "lab.ply")
    return folder


def written(path, data):
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return path


def triangles(path):
    vertices, faces = formats.read(path)
    return vertices[faces]


def test_a_room_flies_alike_as_ply_glb_and_millimetre_stl(folder, capsys):
    write_sample(folder / "lab.glb")
    saved(folder / "lab.stl", ROOM.copy().apply_scale(1000))
    scores = []
    for name, *more in (["lab.ply"], ["lab.glb"], ["lab.stl", "--units", "mm"]):
        out = folder / "scores.json"
        assert main(["eval", "--scene", str(folder / name), *more, "--flights", "32", "--json", str(out)]) == 0
        scores.append(json.loads(out.read_text()))
    assert min(score["success_pct"] for score in scores) >= 87
    assert np.ptp([score["success_pct"] for score in scores]) < 7
    assert np.ptp([score["mean_speed"] for score in scores]) < 0.05


@pytest.mark.parametrize("kind", TEXTS)
def test_a_byte_order_mark_crlf_and_an_odd_name_change_nothing(kind, tmp_path):
    odd = written(tmp_path / f"mon labo été.{kind.upper()}", codecs.BOM_UTF8 + TEXTS[kind].replace(b"\n", b"\r\n"))
    assert triangles(odd) == pytest.approx(ROOM.triangles, abs=1e-5)
    assert scan_of(odd).survey.offset == pytest.approx((5, 4, 0))


def test_an_obj_may_have_polygons_textures_and_relative_numbers(tmp_path):
    text = "mtllib gone.mtl\nv 0 0 0 1 1 1\nv 1 0 0\nv 1 1 0\nv 0 1 0\nvt 0 0\n"
    text += "f 1/1 2/1 3/1 4/1\nv 0 0 5\nf -1//1 1//1 -4\n"
    assert formats.read(written(tmp_path / "a.obj", text))[1].tolist() == [[0, 1, 2], [0, 2, 3], [4, 0, 1]]


def test_the_nodes_of_a_textured_glb_are_put_where_they_belong(tmp_path):
    scene, crate = trimesh.Scene(), block((0, 0, 0), (1, 1, 1))
    crate.visual = trimesh.visual.TextureVisuals(uv=np.zeros((8, 2)), image=Image.new("RGB", (4, 4)))
    scene.graph.update("big", matrix=np.diag([2.0, 2, 2, 1]))
    scene.add_geometry(crate, "one", "crate", "big", trimesh.transformations.translation_matrix((3, 0, 0)))
    scene.graph.update("two", geometry="crate", matrix=trimesh.transformations.translation_matrix((0, -4, 0)))
    found = triangles(saved(tmp_path / "a.glb", scene))
    assert len(found) == 24 and found.min((0, 1)).tolist() == [0, -4, 0] and found.max((0, 1)).tolist() == [8, 2, 2]


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.xyz", "//X Y Z I\n" + ROWS + "nan nan nan 0\n"),
        ("a.xyz", ROWS.replace(" ", ",")),
        ("a.pcd", PCD.format("ascii") + ROWS),
        ("a.pcd", PCD.format("binary").encode() + b"".join(struct.pack("<3fB", *point, 7) for point in POINTS)),
        ("a.ply", trimesh.PointCloud(POINTS).export(file_type="ply")),
    ],
    ids=range(5),
)
def test_point_clouds_are_read(name, data, tmp_path):
    points, faces = formats.read(written(tmp_path / name, data))
    assert points == pytest.approx(POINTS, abs=1e-5) and not len(faces)


def test_a_splat_gives_its_solid_gaussians_with_their_extent(tmp_path):
    names = ["x", "y", "z", "opacity", "scale_0", "scale_1", "scale_2", "rot_0", "rot_1", "rot_2", "rot_3"]
    head = "ply\nformat binary_little_endian 1.0\nelement vertex 2\n" + "".join(f"property float {n}\n" for n in names)
    turned_left = (np.log(0.3), -9, -9, 1, 0, 0, 1)
    body = np.array([(1, 2, 3, 4, *turned_left), (9, 9, 9, -4, *turned_left)], "<f4").tobytes()
    points, _ = formats.read(written(tmp_path / "a.ply", f"{head}end_header\n".encode() + body))
    assert np.array([points.min(0), points.max(0)]) == pytest.approx(np.array([(1, 1.7, 3), (1, 2.3, 3)]), abs=1e-3)


@pytest.mark.parametrize(("kind", "data"), [*TEXTS.items(), *BINARIES.items()], ids=[*TEXTS, *BINARIES])
@given(strategies.floats(0.002, 0.97))
def test_a_cut_file_is_said_to_be_cut(kind, data, folder, share):
    with pytest.raises(InputError, match="cut short"):
        formats.read(written(folder / f"cut.{kind}", data[: int(share * len(data))]))


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.ply", b"", "a.ply: it is empty"),
        ("a.obj", b"# nothing\n", "it is empty"),
        ("a.stl", bytes(84), "it is empty"),
        ("a.obj", b"v 0 0 0\nv 1 0 0\nv 2 0 0\nf 1 2 3\n", "no area"),
        ("a.obj", b"v 0 0 0\nv 1 0 0\nv 2 1 0\nf 1 2 3\nf 1 2 9\n", "vertices that it does not have"),
        ("a.glb", b"<html>", "not a GLB file"),
        ("a.fbx", b"x", r"must end in one of \.ply"),
        ("a.ply", b"ply\nformat binary_little_endian 1.0\nelement face 30000000\n", "limit is 25,000,000"),
        ("a.pcd", PCD.format("binary_compressed"), "pcl_pcd2ply"),
        ("a.stl", ROOM.copy().apply_scale(1000).export(file_type="stl"), r"10,000\.0 x 8,000\.0 .* --units"),
        ("a.stl", ROOM.copy().apply_scale(100).export(file_type="stl"), "--units"),
        ("a.stl", ROOM.copy().apply_scale(0.001).export(file_type="stl"), "too small .* --units"),
        ("a.glb", BINARIES["glb"], "lie on its side: give --up z"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_a_bad_scan_names_the_cause(name, data, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        scan_of(written(tmp_path / name, data))


def test_up_overrides_the_format(tmp_path):
    assert scan_of(written(tmp_path / "a.glb", BINARIES["glb"]), up="z").scene.high == pytest.approx((5.1, 4.1, 3))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("goal_m = [[1, 1, 1]]", "unknown key goal_m: the nearest is goals_m"),
        ("[[no_fly]]\nfrom = [0, 0, 0]\nto_m = [1, 1, 1]", "the nearest is from_m"),
        ("[[net]]\ncorners_m = [[0, 0], [1, 1]]\nunits = 'mm'", "units belongs at the top"),
        ("format = 2", "its format is 2"),
        ("units = 'feet'", "units should be 'm', 'cm' or 'mm'"),
        ("floor_m = nan", "floor_m"),
        ("floor_m = 50", "check floor_m"),
        ("speeds_m_s = [0, 2]", "greater than 0"),
        ("[[net]]\ncorners_m = [[3000, 0], [3000, 8000]]", "net 1 lies outside the scan"),
        ("up = ", "not TOML"),
    ],
)
def test_a_bad_scene_file_names_the_cause(text, cause, folder):
    with pytest.raises(InputError, match=cause):
        scan_of(written(folder / "bad.toml", f"scan = 'lab.ply'\n{text}\n"))


def test_nets_and_no_fly_boxes_are_obstacles_and_flights_keep_within_a_cage(folder):
    text = """scan = "lab.ply"
        speeds_m_s = [1, 2]
        [[net]]
        corners_m = [[0.8, 0.5], [4.2, 0.5], [4.2, 6.5], [0.8, 6.5], [0.8, 0.5]]
        [[no_fly]]
        from_m = [4.2, 2, 3]
        to_m = [0, 0, 0]
    """
    scan = scan_of(written(folder / "Cage é.TOML", codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode()))
    low, high = (extreme(places(scan), 0) for extreme in (np.min, np.max))
    assert low[0] > 1.39 and high[0] < 3.61 and low[1] > 2.59 and high[1] < 5.91 and scan.speeds == (1, 2)
    assert (distances(scan.added, np.array([(4.2, 5, 2.9), (1, 1, 1)]) - scan.survey.offset).min(0) < 0).all()


def test_a_scan_and_its_routes_are_cached_by_content(tmp_path, monkeypatch):
    monkeypatch.setenv("CLEARNAV_CACHE", str(tmp_path / "cache"))
    first = scan_of(written(tmp_path / "a.ply", BINARIES["ply"]))
    arrival = Courses(first, 0.25).route((0.0, 0.0, 1.5)).arrival
    assert (Courses(first, 0.5).route((0.0, 0.0, 1.5)).arrival != arrival).any()
    with monkeypatch.context() as patch:
        patch.setattr(load, "survey", None)
        patch.setattr("clearnav.world.scan.courses.solve_on", None)
        renamed = scan_of(written(tmp_path / "b.ply", BINARIES["ply"]))
        assert (Courses(renamed, 0.25).route((0.0, 0.0, 1.5)).arrival == arrival).all()
    for entry in (tmp_path / "cache").rglob("*.npz"):
        entry.write_bytes(entry.read_bytes()[:999])
    assert (scan_of(tmp_path / "a.ply").distance == first.distance).all()
    changed = scan_of(saved(tmp_path / "a.ply", block((0, 0, 0), (6, 6, 3))))
    assert changed.digest != first.digest and changed.scene.high == pytest.approx((3.1, 3.1, 3))


def test_the_preview_shows_the_room_and_the_sample_overwrites_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["scene", "--sample", "lab.glb"]) == 0
    assert "728 triangles, in m, with y up" in capsys.readouterr().out
    picture = np.array(Image.open("lab.preview.png"))
    assert (picture == (200, 232, 212)).all(2).mean() > 0.2
    assert main(["scene", "--sample", str(written(tmp_path / "mine.ply", b"mine"))]) == 2
    assert (tmp_path / "mine.ply").read_bytes() == b"mine"
    assert main(["scene", "lab.glb", "--goal", "3.4", "4", "1", "--out", "refused.png"]) == 2
    assert (np.array(Image.open("refused.png"))[300:] == (12, 130, 88)).all(2).any(), "the refused goal is not shown"
    assert main(["demo", "--units", "mm"]) == 2 and "--units needs --scene" in capsys.readouterr().err


def test_the_demo_flies_in_a_scan(folder, capsys):
    ends = ["--start", "1", "4", "1.5", "--goal", "2.2", "4", "1.5"]
    assert main(["demo", "--scene", str(folder / "lab.ply"), *ends, "--out", str(folder / "demo.mp4")]) == 0
    assert capsys.readouterr().out.count("scan: success") == 2 and (folder / "demo.mp4").stat().st_size > 5000
