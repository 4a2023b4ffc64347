"""Every fault stops the vehicle in time, and the pilot always wins."""

import math
import os
import signal

import numpy as np
import pytest

from clearnav.frames import GRAVITY, matrix_of
from clearnav.world.scene import Scene, box
from clearnav_sim2real import flight
from clearnav_sim2real.bridge import State
from clearnav_sim2real.link import flipped, mav
from clearnav_sim2real.settings import Goal
from tests.hil_bench import FAULTS, HALL, check_stop
from tests.hil_fixtures import airborne, both, every, px4  # noqa: F401

# ruff: noqa: F811


def stop_of(wiring):
    return "Hold" if wiring.startswith("px4") else "BRAKE"


@both
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_stops_the_vehicle_within_200_ms_and_latches(airborne, wiring, fault):
    bench = airborne(wiring)
    bench.cruise()
    assert check_stop(bench, fault, stop_of(wiring))[2] < 1.5


@px4
@pytest.mark.parametrize("fault", ["estimator was reset", "position jumped", "attitude jumped"])
def test_a_reset_counter_that_changes_is_a_fault_even_as_it_wraps(airborne, wiring, fault):
    def inject(bench):
        bench.firmware.resets += 1
        FAULTS.get(fault, repr)(bench)

    bench = airborne(wiring)
    bench.firmware.resets = 255
    bench.cruise()
    check_stop(bench, "", "Hold", inject)
    assert fault in bench.bridge.fault or "estimator was reset" in bench.bridge.fault


@both
def test_a_latched_fault_takes_no_second_hand_over(airborne, wiring):
    bench = airborne(wiring)
    bench.cruise()
    check_stop(bench, "image is blank", stop_of(wiring))
    stopped = bench.rig.time
    bench.switch(bench.firmware.dialect.piloted)
    bench.wait(2)
    bench.pilot.autopilot.send_mode(bench.firmware.dialect.external)
    bench.wait(1)
    assert bench.bridge.state == State.FAULT and not bench.commands("setpoint", stopped)


@both
def test_after_a_stall_and_a_burst_the_newest_state_is_used_and_aged_by_the_autopilots_clock(airborne, wiring):
    bench = airborne(wiring)
    bridge, held, send = bench.cruise(), [], bench.downlink
    bench.downlink = lambda messages: held.append(send(messages))
    began, estimate = bench.rig.time, bridge.autopilot.estimate
    bench.wait(0.5)
    assert "stale" in bridge.fault and bench.commands("halt", began)[0][0] - began <= 0.2
    assert not bench.commands("mode")  # with nothing heard, control is not confirmed
    bench.downlink = lambda messages: held.append(send(messages)) or b"".join(held.pop(0) for _ in range(20))
    bench.beat()
    assert estimate.beats["attitude"].age(bench.rig.time) == 0
    assert estimate.age("attitude", bench.rig.time) == pytest.approx(0.31, abs=0.03)
    bench.downlink = lambda messages: b"".join(held.pop(0) for _ in held[:]) + send(messages)
    bench.beat()
    assert estimate.age("attitude", bench.rig.time) < 0.04
    assert estimate.pos_w == pytest.approx(bench.rig.pos_w, abs=0.1)
    bench.until(lambda: bench.mode == stop_of(wiring), 0.5)


@both
def test_a_stalled_bridge_does_not_fly_on(airborne, wiring):
    bench = airborne(wiring)
    bridge, bench.bridge = bench.cruise(), None
    bench.wait(0.6)
    bench.bridge, resumed = bridge, bench.rig.time
    bench.wait(2)
    assert bridge.state == State.FAULT and not bench.commands("thrust", resumed)
    assert bench.mode == stop_of(wiring) and bench.speed < 0.3


@both
def test_a_bridge_that_the_autopilot_cannot_hear_gives_up(airborne, wiring):
    bench = airborne(wiring)
    bench.cruise()
    bench.uplink = lambda messages: []
    bench.until_state(State.FAULT, 1)
    bench.restore()
    bench.wait(2)
    assert bench.mode == stop_of(wiring) and bench.speed < 0.3


@every
@pytest.mark.parametrize("lead", [0, 0.01, 0.3])
def test_a_pilot_who_takes_over_just_before_a_fault_keeps_the_vehicle(airborne, wiring, lead):
    bench = airborne(wiring)
    bridge, piloted = bench.cruise(), bench.firmware.dialect.piloted
    bench.rewrite("CURRENT_MODE", None)  # so that only a question can tell it in time
    bench.pilot.autopilot.send_mode(piloted)
    bench.wait(lead)
    FAULTS["not finite"](bench)
    bridge.interrupt()
    bench.wait(1.5)
    assert not bench.commands("mode") and bench.mode == piloted


@both
def test_without_confirmed_control_no_fault_commands_a_mode(airborne, wiring):
    bench = airborne(wiring)
    bench.place()
    bridge = bench.connect()
    bench.until_state(State.STANDBY)
    FAULTS["image is blank"](bench)
    bench.until_state(State.PREFLIGHT, 0.2)
    bridge.eye.update = lambda: 1 / 0
    bench.wait(1)
    assert bridge.state == State.FAULT and not bench.commands("mode")


@px4
def test_without_gps_px4_is_stopped_in_position_mode(airborne, wiring):
    bench = airborne(wiring, gps=False)
    bench.cruise()
    assert "stop by Position, zero velocity, Land" in bench.told[0]
    check_stop(bench, "camera is frozen", "Position")


@px4
@pytest.mark.parametrize(("fault", "lands_after"), [("image is blank", 20), ("interrupted", 0.3)])
def test_with_neither_gps_nor_radio_it_holds_still_and_in_the_end_lands(airborne, wiring, fault, lands_after):
    bench = airborne(wiring, gps=False)
    bench.firmware.values["COM_OBL_RC_ACT"] = 4
    bench.cruise()
    bench.pilot.radio = False
    bench.wait(1.6)
    began = bench.rig.time
    FAULTS[fault](bench)
    bench.until(lambda: bench.mode == "Land")
    ((commanded, _),) = bench.commands("mode")
    assert lands_after < commanded - began < lands_after + 1 and math.hypot(*bench.rig.vel_w[:2]) < 0.5


@px4
def test_a_mode_that_is_acknowledged_and_not_entered_is_followed_by_the_next(airborne, wiring):
    bench = airborne(wiring)
    bench.cruise()
    bench.firmware.refuses.add("Hold")
    check_stop(bench, "absurd", "Position")


@both
@pytest.mark.parametrize("setpoint", ["acceleration", "attitude"])
@pytest.mark.parametrize("action", [(0, 0, 0, 0), (60, -60, 40, 1e6), (0, 5, -90, 0), (0, 0, 9.81, math.inf)])
def test_wild_actions_are_never_sent_as_they_are(airborne, wiring, setpoint, action):
    bench = airborne(wiring, setpoint=setpoint, speed=1)
    bench.cruise()
    height = bench.rig.pos_w[2]
    bench.answer(action)
    bench.track.clear()
    bench.wait(2.5)
    for _, message in bench.commands("thrust"):
        if setpoint == "attitude":
            up_w, strength = matrix_of(flipped(message.q))[:, 2], message.thrust / bench.vehicle.hover_thrust
        else:
            thrust_w = flipped([message.afx, message.afy, message.afz - GRAVITY])
            up_w, strength = thrust_w / np.linalg.norm(thrust_w), np.linalg.norm(thrust_w) / GRAVITY
            assert abs(message.yaw) <= math.pi + 1e-6
        assert up_w[2] > math.cos(math.radians(30.01)) and 0.48 < strength < 1.62
    track = np.array(bench.track)
    assert height - 1 < track[:, 2].min() and track[:, 2].max() < height + 2
    assert np.linalg.norm(track[:, 3:], axis=1).max() < 2.8


@both
def test_flying_out_of_the_fence_stops_it(airborne, wiring):
    bench = airborne(wiring, fence=7)
    bench.cruise(goal=(6.6, 0, 0))
    bench.wait(0.1)
    bench.answer([3, 0, GRAVITY, 0])
    bench.until(lambda: bench.mode == stop_of(wiring), 6)
    assert "fence is breached" in bench.bridge.fault and 7 < bench.rig.pos_w[0] < 7.3


@both
def test_a_wall_that_comes_too_near_to_measure_stays_an_obstacle(airborne, wiring):
    bench = airborne(wiring, speed=0.5)
    seen, act = [], bench.policy.act
    bench.policy.act = lambda depth, *rest: seen.append(depth[0, 0]) or act(depth, *rest)
    bench.cruise(scene=Scene((box((2, 2, 2), (0.02, 4, 4)),), HALL.low, HALL.high))  # it fills the left of the view
    raw = []
    bench.lens = lambda frame: raw.append(frame.depth) or frame
    bench.until(lambda: bench.stage.clearance < 0.05)
    assert not raw[-1][:, :8].any() and bench.bridge.state == State.FLYING
    assert np.isclose(seen[-1][:, :8], 0.25, atol=0.02).mean() > 0.9 and np.median(seen[-1][:, 13:]) > 3


@both
def test_a_wall_that_fills_the_blind_zone_stops_it(airborne, wiring):
    bench = airborne(wiring, speed=0.5)
    bench.cruise(scene=Scene((box((2, 0, 2), (0.02, 9, 9)),), HALL.low, HALL.high))
    bench.until_state(State.FAULT)
    assert "blank" in bench.bridge.fault and bench.stage.clearance > 0


@both
def test_sky_above_the_ground_is_no_fault(airborne, wiring):
    bench = airborne(wiring)
    frames = []
    bench.lens = lambda frame: frames.append(frame.depth) or frame
    bench.cruise(goal=(5, 0, 0), scene=Scene(low=(-90, -90, 0), high=(90, 90, 90)))
    bench.until_state(State.ARRIVED)
    assert not frames[-1][:5].any() and frames[-1][7:].any()


@pytest.mark.parametrize("kind", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_stops_the_vehicle_before_the_bridge_ends(airborne, monkeypatch, kind):
    bench = airborne()
    bridge, before = bench.cruise(), signal.signal(kind, signal.SIG_DFL)
    # The world moves while the bridge sleeps.
    bench.bridge, bench.lens, began = None, bridge.eye.put, bench.rig.time
    monkeypatch.setattr(flight.time, "sleep", lambda seconds: bench.beat())
    monkeypatch.setattr(bridge.eye, "watch", repr)
    flight.run(bridge, None, lambda: os.kill(os.getpid(), kind))
    assert signal.signal(kind, before) == signal.SIG_DFL
    assert kind.name in bridge.fault and bench.commands("mode")[0][0] - began < 0.1
    assert bench.mode == "Hold" and bench.speed < 0.2


@every
def test_shadow_mode_runs_everything_and_sends_neither_setpoint_nor_mode(airborne, wiring):
    bench = airborne(wiring, shadow=True)
    bench.place()
    bridge, steps, act = bench.connect(), [], bench.policy.act
    bench.policy.act = lambda *inputs: steps.append(inputs[2][0]) or act(*inputs)
    bridge.go_to(Goal(0, 7, 0))
    bench.until_state(State.FLYING)
    bench.pilot.autopilot.send_mode(bench.firmware.dialect.external)
    bench.wait(0.5)
    assert steps[-1] == pytest.approx([0, 7, 0, 2], abs=0.2)
    FAULTS["image is blank"](bench)
    bench.wait(1)
    assert "blank" in bridge.fault and not bench.commands("setpoint") and not bench.commands("mode")
    asked = {message.command for _, message in bench.sent if message.get_type() == "COMMAND_LONG"}
    assert asked == {mav.MAV_CMD_SET_MESSAGE_INTERVAL}
