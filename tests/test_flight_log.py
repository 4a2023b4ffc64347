"""The MCAP log: what it holds, what it survives, and what reads it."""

import errno
import json
import threading
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcap.reader import make_reader

from clearnav.cli import main
from clearnav.errors import InputError
from clearnav.policy import Policy
from clearnav.vehicle import Vehicle
from clearnav_sim2real import log as log_module
from clearnav_sim2real.bridge import State
from clearnav_sim2real.depth.frame import resample
from clearnav_sim2real.depth.sources import open_source
from clearnav_sim2real.hil.builtin import Builtin
from clearnav_sim2real.log import LogWriter, read_log
from clearnav_sim2real.replay import replay
from tests.hil_bench import FAULTS, Bench
from tests.hil_fixtures import airborne  # noqa: F401
from tests.support import foreign_policy


@pytest.fixture(scope="module")
def flown(tmp_path_factory):
    """Two legs by the shipped policy, and a fault. The file is synced at every step."""
    path = tmp_path_factory.mktemp("log") / "flight.mcap"
    with pytest.MonkeyPatch.context() as patch, closing(Builtin(Vehicle())) as firmware:
        patch.setattr(log_module, "SYNC", -1)
        with closing(Bench(firmware, policy=Policy())) as bench:
            bench.take_off()
            bench.cruise(path)
            bench.switch("Position")
            bench.wait(2)
            bench.switch()
            bench.wait(1)
            FAULTS["not finite"](bench)
            bench.wait(0.5)
    return path


def test_it_replays_to_the_same_actions(flown, tmp_path, capsys):
    logged, again = replay(flown, Policy())
    assert len(logged) == len(read_log(flown).step["time"]) > 25 and np.array_equal(logged, again)
    assert main(["fly", "--replay", str(flown)]) == 0 and "same actions" in capsys.readouterr().out
    metadata = {"format": 1, "control_hz": 20, "camera": vars(Policy().camera) | {"width": 20, "height": 10}}
    assert main(["fly", str(foreign_policy(tmp_path / "other.onnx", metadata)), "--replay", str(flown)]) == 2


def test_it_holds_state_commands_timing_and_events(flown):
    log = read_log(flown, depth=True)
    assert log.settings["autopilot"] == "PX4" and log.settings["whole"] and log.step["first"].sum() == 2
    assert list(dict.fromkeys(log.event["name"])) == ["standby", "flying", "fault"]
    assert np.median(np.diff(log.position["autopilot_time"])) == pytest.approx(0.02, abs=1e-3)
    offsets = [np.median(topic["autopilot_time"] - topic["time"]) for topic in (log.step, log.attitude, log.thrust)]
    assert np.ptp(offsets) < 0.015 and 0.02 < log.step["depth_age_s"].mean() < 0.1
    assert log.depth["image"].shape[1:] == (Policy().camera.height, Policy().camera.width)


def test_mcaps_own_indexed_reader_finds_foxgloves_schemas_and_strict_json(flown):
    with flown.open("rb") as file:
        found = {
            channel.topic: (schema, json.loads(message.data, parse_constant=pytest.fail))
            for schema, channel, message in make_reader(file, validate_crcs=True).iter_messages()
        }
    assert {schema.name for schema, _ in found.values()} > {"foxglove.RawImage", "foxglove.Log", "foxglove.PoseInFrame"}
    schema, image = found["/depth"]
    assert json.loads(schema.data)["properties"]["data"]["contentEncoding"] == "base64"
    assert (image["encoding"], image["step"], set(image["timestamp"])) == ("16UC1", 2 * image["width"], {"sec", "nsec"})


@given(st.floats(0.5, 0.95), st.sampled_from([b"", bytes(4096), b"\xff" * 99]))
def test_a_log_cut_anywhere_is_read_up_to_the_cut(flown, share, tail):
    data, cut = flown.read_bytes(), flown.with_name("cut.mcap")
    cut.write_bytes(data[: int(share * len(data))] + tail)
    log = read_log(cut)
    assert not log.settings["whole"] and log.position["time"][-1] > 2 * share


def test_rows_are_on_the_disk_within_a_second_without_a_close(tmp_path, monkeypatch):
    now, synced = [0.0], threading.Semaphore(0)
    monkeypatch.setattr(log_module, "time", type("Clock", (), {"monotonic": lambda: now[0], "time_ns": int}))
    with closing(LogWriter(tmp_path / "a.mcap", {})) as writer:
        monkeypatch.setattr(log_module.os, "fsync", lambda _: synced.release())
        now[0] = 0.5
        writer.add("thrust", {"time": 0.5, "thrust": float("nan")})
        writer.commit()
        assert synced.acquire(timeout=60)
        assert np.isnan(read_log(tmp_path / "a.mcap").thrust["thrust"]).tolist() == [True]


@pytest.mark.parametrize("trouble", ["full", "hung"])
def test_a_full_or_hung_disk_does_not_stop_the_flight(airborne, tmp_path, monkeypatch, trouble):  # noqa: F811
    bench, freed = airborne(), threading.Event()
    bridge = bench.cruise(tmp_path / "a.mcap")

    def write(topic, row):
        if trouble == "full":
            raise OSError(errno.ENOSPC, "No space left on device")
        freed.wait()

    bridge.recorder.log._write, bridge.recorder.log._waits = write, trouble == "full"
    bench.until(lambda: "the flight goes on" in " ".join(bench.told))
    bench.until_state(State.ARRIVED)
    freed.set()


def test_an_earlier_log_is_never_overwritten_and_other_files_are_refused(flown, tmp_path):
    with pytest.raises(InputError, match="never overwritten"):
        LogWriter(flown, {})
    for data in (b"", b"hello", flown.read_bytes()[:40]):
        (tmp_path / "a.mcap").write_bytes(data)
        with pytest.raises(InputError, match="not a ClearNav flight log"):
            read_log(tmp_path / "a.mcap")
    LogWriter(tmp_path / "b.mcap", {"format": 2}).close()
    with pytest.raises(InputError, match="format 2"):
        read_log(tmp_path / "b.mcap")


def test_it_is_a_depth_source(flown):
    source, images = open_source(str(flown), Vehicle()), read_log(flown, depth=True).depth["image"]
    assert all(np.array_equal(resample(source.read(), Policy().camera), image) for image in images[:3])


def test_it_feeds_the_report_even_if_nothing_was_flown(flown, tmp_path):
    LogWriter(tmp_path / "empty.mcap", {}).close()
    assert main(["report", str(tmp_path / "empty.mcap"), "--out", str(tmp_path / "empty.html")]) == 0
    assert main(["report", str(flown), "--out", str(tmp_path / "page.html")]) == 0
    assert "action is not finite" in (tmp_path / "page.html").read_text("utf-8")
