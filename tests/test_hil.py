"""`clearnav hil` and `clearnav fly` as commands, and the simulator's links to firmware."""

import json
import os
import socket
import struct
import subprocess
import sys
import time
import tty
from contextlib import closing
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from clearnav.cli import main
from clearnav.errors import InputError
from clearnav.policy import Policy
from clearnav.vehicle import Vehicle
from clearnav_sim2real.depth import Frame, Intrinsics
from clearnav_sim2real.hil import builtin, firmware
from clearnav_sim2real.link import LOOPBACK, Link, Stream, listen, mav
from clearnav_sim2real.log import read_log
from tests.hil_bench import Bench
from tests.hil_fixtures import airborne  # noqa: F401

DEPLOY = Path(__file__).parents[1] / "sim2real" / "jetson"


@pytest.mark.parametrize("options", ["", "--like ardupilot --speed 2 --wind 1 --vehicle 5inch"])
def test_hil_flies_the_baseline_scenario_and_scores_it(tmp_path, options):
    out, log = tmp_path / "score.json", tmp_path / "flight.mcap"
    assert main(["hil", "--flights", "2", "--json", str(out), "--log", str(log), *options.split()]) == 0
    scored = json.loads(out.read_text())
    assert (scored["flights"], scored["scenarios"][0]["name"], scored["faults"]) == (2, "baseline", [])
    assert scored["success_pct"] >= 50 and 0.4 < scored["mean_speed"] / scored["speed"] < 1.2
    assert read_log(tmp_path / "flight-2.mcap").step["goal"][0, 3] == (2 if options else 3)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("hil --flights 0", "flights must be"),
        ("hil --speed 14.9", "was trained for"),
        ("hil --board /dev/null", "needs --autopilot px4"),
        ("hil --autopilot ardupilot --no-gps", "for PX4"),
        ("fly", "--connect"),
        ("fly --connect udpin:0 --speed nan", "speed must be"),
        ("fly --connect udpin:0 --speed 14.9", "was trained for"),
        ("fly --connect udpin:0 --max-tilt-deg 90", "max_tilt_deg must be"),
        ("fly --connect udpin:0 --goal 50 0 0", "--fence 15"),
        ("fly --connect udpin:0 --goal 5 0 -2", "--below 1"),
        ("fly --connect udpin:0 --goal 5 inf 0", "finite"),
        ("fly --connect udpin:0 --depth tests.test_hil:Dark --check --wait 0.1", "heartbeat: none from.*depth: "),
    ],
)
def test_bad_input_gets_one_line(command, message, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(command.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert all(part in line for part in message.split(".*")) and not list(tmp_path.iterdir())


class Dark:
    def read(self):
        time.sleep(0.03)
        return Frame(np.zeros((480, 848)), Intrinsics(425, 425, 424, 240))


def test_fly_passes_preflight_from_another_process_with_only_the_light_install(airborne, tmp_path):  # noqa: F811
    """In real time, which a loaded machine can delay but not fail: the check waits for one good second."""
    bench = airborne(policy=Policy())
    bench.place()
    bench.relay, bench._camera, bench.real_time = Link("udpin:0", 255, 190), listen(LOOPBACK, 0), True
    ports = bench.relay.port.stream.getsockname()[1], bench._camera.getsockname()[1]
    heavy = ["torch", "warp", "isaaclab", "scipy", "pydantic", "rich", "onnx", "trimesh", "PIL", "plotly", "tomlkit"]
    program = f"import sys; sys.modules.update(dict.fromkeys({heavy})); from clearnav.cli import main; sys.exit(main())"
    command = "fly --check --vehicle 5inch --wait 300 --log logs --connect udpout:{} --depth sim::{}".format(*ports)
    with subprocess.Popen(
        [sys.executable, "-c", program, *command.split()], cwd=tmp_path, stdout=subprocess.PIPE
    ) as fly:
        while fly.poll() is None:
            bench.beat()
        assert fly.returncode == 0 and b"PX4 is ready" in fly.stdout.read()
    assert not bench.commands("setpoint") and read_log(*tmp_path.glob("logs/*.mcap")).settings["whole"]


def test_the_service_starts_in_shadow_with_options_that_fly_takes():
    from clearnav_sim2real.cli.fly import _parse

    unit = (DEPLOY / "clearnav-fly.service").read_text()
    options = _parse(next(line for line in unit.splitlines() if line.startswith("ExecStart=")).split()[2:])
    assert options.shadow and options.wait == float("inf") and "Restart=no" in unit


def test_a_policy_takes_tensorrt_or_cuda_only_where_present_and_asked(monkeypatch):
    asked, session = [], onnxruntime.InferenceSession
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(onnxruntime, "InferenceSession", lambda *x: asked.append(x[2]) or session(*x[:2], x[2][-1:]))
    Policy(), Policy(accelerated=True)
    assert asked == [["CPUExecutionProvider"], ["CUDAExecutionProvider", "CPUExecutionProvider"]]


def test_software_whose_clock_runs_on_while_the_simulation_stands_is_not_armed(monkeypatch):
    class Real(builtin.Builtin):
        def step(self):
            monkeypatch.setattr(builtin, "_BOOT", time.monotonic() - began)
            return super().step()

    began = time.monotonic()
    with closing(Real(Vehicle())) as vehicle:
        bench, before = Bench(vehicle), dict(vehicle.values)
        with pytest.raises(InputError, match="may be real"):
            bench.run(bench.pilot.make_sure(real_time=False, trusted=False))
        assert not vehicle.armed and vehicle.values == before and not vehicle.control.has_sticks


def test_a_boards_parameters_are_named_and_not_changed_unasked():
    with closing(builtin.Builtin(Vehicle())) as board:
        with pytest.raises(InputError, match=r"--set-parameters.*COM_OF_LOSS_T 0\.3"):
            Bench(board).take_off(may_set=False)
        assert board.values == builtin.PX4_PARAMETERS


@pytest.mark.parametrize("in_hil", [False, True])
def test_a_board_on_a_serial_port_gets_sensors_and_is_armed_only_if_it_reports_hil(in_hil):
    ours, theirs = os.openpty()
    tty.setraw(theirs)
    with closing(Link(Stream(os.fdopen(ours, "r+b", 0)), 1, 1)) as board:
        with closing(firmware.Px4Board(Vehicle(), f"{os.ttyname(theirs)}:921600")) as rig:
            board.mav.heartbeat_send(2, mav.MAV_AUTOPILOT_PX4, mav.MAV_MODE_FLAG_HIL_ENABLED * in_hil, 0, 3)
            board.mav.hil_actuator_controls_send(0, [0.9] * 16, mav.MAV_MODE_FLAG_SAFETY_ARMED, 0)
            heard = []
            if not in_hil:
                with pytest.raises(InputError, match="does not report HIL"):
                    Bench(rig).take_off()
            for _ in range(30):
                rig.step()
                heard += board.receive()
        os.close(theirs)
    if in_hil:
        sensors = [each for each in heard if each.get_type() == "HIL_SENSOR"]
        assert sensors[-1].zacc == pytest.approx(-0.81 * 32, abs=1.5) and rig.rig.pos_w[2] > 0.2
    else:
        assert {each.get_type() for each in heard} == {"HEARTBEAT"}


def test_arducopters_resent_frame_gets_the_same_answer_and_no_step(monkeypatch):
    monkeypatch.setattr(firmware, "ARDUPILOT_PORT", 0)
    sitl = firmware.ArduCopterSitl(Vehicle(), LOOPBACK, "udpin:0")
    with closing(sitl), socket.socket(type=socket.SOCK_DGRAM) as copter:
        copter.connect(sitl._socket.getsockname())
        copter.send(b"junk")
        for frame in (0, 1, 1, 2, 3, 4, 5, 6, 7):
            copter.send(struct.pack("<HHI16H", 18458, 800, frame, *[1000] * 16))
        sitl.step()
        answers = [copter.recv(2000) for _ in range(9)]
    last = json.loads(answers[-1])
    assert answers[1] == answers[2] != answers[3] and answers[0][:1] == answers[0][-1:] == b"\n"
    assert last["timestamp"] == pytest.approx(0.01) and last["imu"]["accel_body"] == pytest.approx([0, 0, -9.81])
