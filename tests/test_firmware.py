"""Flights and faults against real firmware, which docs/hil.md says how to name. With -s they print their figures."""

import json
import os
import signal
import subprocess
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from clearnav.cli import main
from clearnav.vehicle import Vehicle
from clearnav_sim2real.bridge import State
from clearnav_sim2real.hil.firmware import ArduCopterSitl, Px4Sitl
from clearnav_sim2real.link import LOOPBACK
from tests.hil_bench import FAULTS, Bench, check_stop

VARIABLES = {"px4": "CLEARNAV_PX4", "ardupilot": "CLEARNAV_ARDUCOPTER"}
STOPS = {"px4": "Hold", "px4 without GPS": "Position", "ardupilot": "BRAKE"}


@contextmanager
def running(autopilot, folder):
    if not os.environ.get(VARIABLES[autopilot]):
        pytest.skip(f"{VARIABLES[autopilot]} names no firmware")
    path = Path(os.environ[VARIABLES[autopilot]]).resolve()
    if autopilot == "px4":
        command = [path / "bin/px4", "-d", path / "etc"]
    else:
        defaults = path.parents[3] / "Tools/autotest/default_params/copter.parm"
        command = [path, "--model", "JSON", "--speedup", "100", "--defaults", defaults]
    with (folder / "firmware.txt").open("w") as out:
        options = {"cwd": folder, "stdout": out, "stderr": out, "stdin": subprocess.DEVNULL, "start_new_session": True}
        with subprocess.Popen(command, env=os.environ | {"PX4_SYS_AUTOSTART": "10016"}, **options) as process:
            try:
                yield
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.parametrize(("autopilot", "speed"), [("px4", "3"), ("ardupilot", "2")])
def test_the_shipped_policy_reaches_19_of_20_goals(autopilot, speed, tmp_path):
    out = tmp_path / "score.json"
    with running(autopilot, tmp_path):
        assert main(["hil", "--autopilot", autopilot, "--speed", speed, "--flights", "20", "--json", str(out)]) == 0
    assert json.loads(out.read_text())["success_pct"] >= 95


@pytest.mark.parametrize("setup", STOPS, scope="class")
class TestFaults:
    @pytest.fixture(scope="class")
    @classmethod
    def hovering(cls, setup, tmp_path_factory):
        autopilot = setup.split()[0]
        with running(autopilot, tmp_path_factory.mktemp("firmware")):
            if autopilot == "px4":
                firmware = Px4Sitl(Vehicle(), LOOPBACK, None, gps=setup == "px4")
            else:
                firmware = ArduCopterSitl(Vehicle(), LOOPBACK, None)
            with closing(firmware), closing(Bench(firmware)) as bench:
                bench.take_off()
                yield bench

    @pytest.fixture
    def bench(self, hovering):
        settings = hovering.settings
        yield hovering
        hovering.end_bridge()
        hovering.restore()
        hovering.sent.clear()
        hovering.settings, hovering.pilot.radio = settings, True
        hovering.wait(0.5)

    @pytest.mark.parametrize("fault", FAULTS)
    def test_a_fault_stops_it(self, bench, setup, fault):
        bench.cruise()
        speed = bench.speed
        halted, commanded, distance = check_stop(bench, fault, STOPS[setup])
        print(f"{setup}, {fault}: {halted:.2f} s, {commanded:.2f} s, {distance:.2f} m from {speed:.1f} m/s")
        assert distance < 3

    def test_the_pilot_wins_a_race_with_a_fault(self, bench):
        bridge, piloted = bench.cruise(), bench.firmware.dialect.piloted
        bench.pilot.autopilot.send_mode(piloted)
        bench.wait(0.02)
        bridge.interrupt()
        bench.wait(2)
        assert bench.mode == piloted and not bench.commands("mode")

    def test_a_killed_bridge_leaves_it_stopped_and_a_restart_does_not_fly_it(self, bench, setup):
        bench.cruise()
        bench.end_bridge()
        killed, from_w, speed = bench.rig.time, bench.rig.pos_w.copy(), bench.speed
        bench.until(lambda: bench.speed < 0.2, 4)
        print(f"{setup}, killed: {np.linalg.norm(bench.rig.pos_w - from_w):.2f} m from {speed:.1f} m/s")
        bench.connect()
        bench.wait(5)
        assert not bench.bridge.engaged and not bench.commands("setpoint", killed) and bench.speed < 0.3

    @pytest.mark.parametrize("setpoint", ["acceleration", "attitude"])
    def test_it_keeps_its_height_and_holds_at_the_goal(self, bench, setpoint):
        bench.settings = replace(bench.settings, setpoint=setpoint)
        bench.mend_parameters()
        bench.cruise(goal=(6, 2, 0), heading=2.5)
        bench.track.clear()
        bench.until_state(State.ARRIVED)
        bench.wait(3)
        assert np.ptp(np.array(bench.track)[:, 2]) < 0.6 and bench.bridge.state == State.ARRIVED
        assert bench.rig.pos_w + bench.stage.shift_w == pytest.approx(bench.stage.flight["goal_w"], abs=0.4)


def test_px4_with_neither_gps_nor_radio_holds_still_and_in_the_end_lands(tmp_path):
    with (
        running("px4", tmp_path),
        closing(Px4Sitl(Vehicle(), LOOPBACK, None, gps=False)) as firmware,
        closing(Bench(firmware)) as bench,
    ):
        bench.take_off()
        bench.run(bench.pilot.set_parameters({"COM_RCL_EXCEPT": 4, "COM_OBL_RC_ACT": 4}))
        bridge = bench.cruise()
        bench.pilot.radio = False
        bench.wait(2)
        FAULTS["image is blank"](bench)
        bench.wait(5)
        assert (bridge.state, bench.mode) == (State.FAULT, "Offboard") and bench.speed < 0.2
        bridge.interrupt()
        bench.until(lambda: bench.rig.pos_w[2] == 0)
        assert bridge.stop.done and "Land" in " ".join(bench.told)


@pytest.mark.parametrize("autopilot", VARIABLES)
def test_a_hand_over_at_speed_is_refused_and_the_vehicle_stops(autopilot, tmp_path):
    kind = Px4Sitl if autopilot == "px4" else ArduCopterSitl
    with (
        running(autopilot, tmp_path),
        closing(kind(Vehicle(), LOOPBACK, None)) as firmware,
        closing(Bench(firmware)) as bench,
    ):
        bench.take_off()
        bench.place()
        bench.connect()
        bench.until_state(State.STANDBY)
        bench.pilot.sticks[0] = 0.5
        bench.wait(2)
        bench.switch()
        assert bench.speed > 1
        bench.wait(4)
        stopped_w = bench.rig.pos_w.copy()
        bench.wait(5)
        assert bench.bridge.state == State.STANDBY and bench.rig.pos_w == pytest.approx(stopped_w, abs=0.3)
