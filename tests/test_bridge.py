"""Preflight, the hand-over, goals and whole flights, against the stand-in autopilot."""

import math

import numpy as np
import pytest

from clearnav.errors import InputError
from clearnav.frames import heading_of, turned, wrapped
from clearnav.policy import Policy
from clearnav.sim.flight import Outcome
from clearnav.world.scene import Scene, cylinder
from clearnav_sim2real.bridge import State
from clearnav_sim2real.link import flipped, mav
from clearnav_sim2real.settings import Goal
from tests.hil_bench import FAULTS, HALL, encoded, straight
from tests.hil_fixtures import airborne, arducopter, both, every, px4  # noqa: F401

# ruff: noqa: F811


def on_standby(bench, *goals, **place):
    bench.place(**place)
    bench.connect().go_to(*goals)
    bench.until_state(State.STANDBY)
    bench.wait(1)
    return bench.bridge


@every
@pytest.mark.parametrize("setpoint", ["acceleration", "attitude"])
def test_the_shipped_policy_flies_round_a_pillar_and_holds_at_the_goal(airborne, wiring, setpoint):
    bench = airborne(wiring, policy=Policy(), setpoint=setpoint)
    bench.place((8, 0, 0), 1.0, Scene((cylinder((*turned((4, 0.1, 0), 1.0)[:2], 4), 0.5, 8),), HALL.low, HALL.high))
    bridge = bench.connect()
    bench.hand_over()
    bench.until(lambda: bench.stage.outcome != Outcome.FLYING)
    assert bench.stage.outcome == Outcome.SUCCESS
    bench.until_state(State.ARRIVED, 8)
    bench.wait(2)
    assert bridge.state == State.ARRIVED and bench.speed < 0.2
    assert bench.rig.pos_w + bench.stage.shift_w == pytest.approx(bench.stage.flight["goal_w"], abs=0.5)
    kinds = {(message.get_type(), getattr(message, "command", 0)) for _, message in bench.sent}
    assert not kinds & {("PARAM_SET", 0)} and {command for _, command in kinds} == {0, mav.MAV_CMD_SET_MESSAGE_INTERVAL}
    assert {(message.get_srcSystem(), message.get_srcComponent()) for _, message in bench.sent} == {(1, 191)}


@both
@pytest.mark.parametrize(("setpoint", "first"), [("acceleration", 0), ("attitude", 45)])
def test_frames_agree_at_headings_all_round_the_compass(airborne, wiring, setpoint, first):
    bench, seen = airborne(wiring, setpoint=setpoint), []
    act = bench.policy.act
    bench.policy.act = lambda *inputs: seen.append(inputs) or act(*inputs)
    for heading in np.radians(np.arange(first, 360, 90)):
        on_standby(bench, Goal(2, 1, 0.5), heading=heading)
        from_w, heading = bench.rig.pos_w.copy(), heading_of(bench.rig.quat_w)
        bench.switch()
        bench.until_state(State.FLYING)
        bench.wait(0.8)
        _, (state,), (goal,), _ = seen[-1]
        assert min(state[4:]) > 0.05 and goal[:3] == pytest.approx([1.8, 0.9, 0.45], abs=0.3)
        assert state[0] * state[1] < 0 < state[0] * state[2] and abs(state[3]) < 0.05  # rolled left, and nose down
        bench.until_state(State.ARRIVED)
        assert math.dist(bench.rig.pos_w - from_w, turned((2, 1, 0.5), heading)) < 0.45
        assert abs(wrapped(heading_of(bench.rig.quat_w) - heading)) < 0.05


@both
def test_it_flies_a_list_of_goals_and_turns_to_each_before_it_moves(airborne, wiring):
    bench = airborne(wiring)
    north, east, down = flipped(bench.rig.pos_w)
    on_standby(bench, Goal(3, 0, 0), Goal(north + 3, east + 3, down - 1, "local"), Goal(0, 0, 0))
    from_w, sideways = bench.rig.pos_w.copy(), []
    bench.switch()
    while bench.bridge.state != State.ARRIVED and bench.rig.time < 60:
        bench.beat()
        sideways.append(turned(bench.rig.vel_w, -heading_of(bench.rig.quat_w))[:2])
    track = np.array(bench.track)[-len(sideways) :, :3] - from_w
    nearest = [np.linalg.norm(track - goal, axis=1) for goal in ((3, 0, 0), (3, -3, 1))]
    assert max(map(min, nearest)) < 0.45 and nearest[0].argmin() < nearest[1].argmin()
    assert np.linalg.norm(track[-1]) < 0.45 and np.min(sideways, 0)[0] > -0.5 and np.abs(sideways)[:, 1].max() < 0.8


@both
def test_a_ground_station_gives_goals_and_cannot_send_it_out_of_the_fence(airborne, wiring):
    bench = airborne(wiring)
    bridge = on_standby(bench)
    bench.switch()
    bench.until_state(State.ARRIVED, 1)
    from_w = bench.rig.pos_w.copy()
    for component, frame, x in ((191, 1, 40), (191, 20, math.nan), (191, 8, 1), (100, 20, 3), (191, 20, 40)):
        bench.relay.mav.set_position_target_local_ned_send(0, 1, component, frame, 3576, x, *[0] * 10)
        bench.wait(0.1)
    assert bridge.state == State.ARRIVED and sum("goal refused" in text for text in bench.told) == 4
    bench.relay.mav.set_position_target_local_ned_send(0, 1, 191, mav.MAV_FRAME_LOCAL_FRD, 3576, 2, 1, -1, *[0] * 8)
    bench.until_state(State.FLYING, 1)
    bench.until_state(State.ARRIVED)
    assert math.dist(bench.rig.pos_w - from_w, (2, -1, 1)) < 0.45
    with pytest.raises(InputError, match="below the hand-over"):
        bridge.go_to(Goal(1, 0, -3))


@every
def test_taking_it_back_wins_and_handing_it_over_again_resumes(airborne, wiring):
    bench = airborne(wiring)
    on_standby(bench, Goal(6, 0, 0))
    from_w = bench.rig.pos_w.copy()
    bench.switch()
    bench.wait(1.5)
    bench.switch(bench.firmware.dialect.piloted)
    taken = bench.rig.time
    bench.wait(2)
    assert bench.bridge.state == State.STANDBY and not bench.commands("thrust", taken) and bench.speed < 0.1
    bench.switch()
    bench.until_state(State.ARRIVED)
    assert math.dist(bench.rig.pos_w - from_w, (6, 0, 0)) < 0.6 and not bench.commands("mode")


def test_a_policy_that_keeps_clear_of_its_goal_is_held_where_it_is(airborne):
    bench, act = airborne(), straight().act
    bench.policy.act = lambda depth, state, goal, hidden: act(depth, state, goal - np.float32([0.4, 0, 0, 0]), hidden)
    on_standby(bench, Goal(2, 0, 0))
    from_w = bench.rig.pos_w.copy()
    bench.switch()
    bench.until_state(State.ARRIVED)
    bench.wait(2)
    assert bench.rig.pos_w - from_w == pytest.approx([1.6, 0, 0], abs=0.1)


def test_a_jump_between_two_hand_overs_is_a_fault(airborne):
    bench = airborne()
    bench.cruise()
    bench.switch("Position")
    bench.wait(0.5)
    FAULTS["position jumped"](bench)
    bench.wait(0.5)
    assert "the goals and the fence have moved" in bench.bridge.fault and not bench.commands("mode")


@both
def test_a_hand_over_at_speed_is_refused_until_the_switch_moves_again(airborne, wiring):
    bench = airborne(wiring)
    bridge = on_standby(bench, Goal(5, 0, 0))
    bench.pilot.sticks[1] = 0.6
    bench.wait(1)
    bench.switch()
    bench.pilot.sticks[1] = 0
    bench.wait(3)
    assert bridge.state == State.STANDBY and "hover first" in bench.told[-1] and bench.speed < 0.1
    assert bench.commands("halt") and not bench.commands("mode")


@px4
def test_on_the_ground_it_takes_no_hand_over(airborne, wiring):
    bench = airborne(wiring)
    bench.rewrite("EXTENDED_SYS_STATE", lambda message: {"landed_state": mav.MAV_LANDED_STATE_ON_GROUND})
    on_standby(bench, Goal(5, 0, 1))
    bench.switch()
    bench.wait(1)
    assert "take off first" in bench.told[-1] and not bench.commands("thrust")


@every
def test_a_bridge_that_is_killed_at_speed_leaves_a_vehicle_that_stops_and_a_restart_does_not_fly_it(airborne, wiring):
    bench = airborne(wiring)
    bench.cruise()
    bench.end_bridge()
    killed, from_w = bench.rig.time, bench.rig.pos_w.copy()
    bench.wait(1.5)
    assert bench.speed < 0.2 and math.dist(from_w, bench.rig.pos_w) < 2.2
    bench.connect().go_to(Goal(5, 0, 0))
    bench.wait(5)
    assert not bench.commands("setpoint", killed) and "switch" in bench.told[-1]


@both
def test_with_the_default_parameters_a_killed_bridge_would_leave_it_flying(airborne, wiring):
    bench = airborne(wiring)
    bench.cruise()
    bench.firmware.values |= {"COM_OF_LOSS_T": 1.0, "COM_OBL_RC_ACT": 0, "GUID_TIMEOUT": 3.0}
    bench.pilot.radio = False
    bench.end_bridge()
    bench.wait(2)
    assert bench.speed > 1


@pytest.mark.parametrize(
    ("wiring", "setpoint", "name", "value", "fix"),
    [
        ("px4-udp", "acceleration", "COM_OF_LOSS_T", 1.0, 0.3),
        ("px4-serial", "acceleration", "COM_OBL_RC_ACT", 0, 5),
        ("px4-udp", "acceleration", "COM_OBL_RC_ACT", 7, 5),
        ("px4-udp", "acceleration", "MPC_ACC_DECOUPLE", 1, 0),
        ("arducopter-udp", "acceleration", "GUID_TIMEOUT", 3.0, 0.3),
        ("arducopter-udp", "attitude", "GUID_OPTIONS", 1, 9),
        ("arducopter-serial", "attitude", "GUID_OPTIONS", 0, 8),
    ],
)
def test_preflight_names_an_unsafe_parameter_and_notices_its_fix(airborne, wiring, setpoint, name, value, fix):
    bench = airborne(wiring, setpoint=setpoint)
    bench.firmware.values[name] = value
    bench.place()
    bridge = bench.connect()
    bench.wait(3)
    assert bench.told[0].startswith(f"preflight: {name}: set it to {fix}; it is {value:g}")
    assert list(bridge.problems) == [name] and bench.firmware.values[name] == value and not bench.commands("setpoint")
    bench.firmware.values[name] = fix
    bench.until_state(State.STANDBY, 3)


def test_without_gps_preflight_does_not_count_on_hold(airborne):
    bench = airborne(gps=False)
    bench.firmware.values["COM_OBL_RC_ACT"] = 5
    bench.place()
    bridge = bench.connect()
    bench.wait(2)
    assert bridge.problems["COM_OBL_RC_ACT"].startswith("set it to 0")
    bench.pilot.radio = False
    bench.wait(2)
    assert bridge.problems["COM_OBL_RC_ACT"].startswith("set it to 4")


def test_a_parameter_that_this_release_lacks_is_tolerated(airborne):
    bench = airborne()
    del bench.firmware.values["MPC_ACC_DECOUPLE"]
    assert on_standby(bench).state == State.STANDBY


@arducopter
def test_attitude_mode_needs_to_see_the_option_bit(airborne, wiring):
    bench = airborne(wiring, setpoint="attitude")
    del bench.firmware.values["GUID_OPTIONS"]
    bench.place()
    bridge = bench.connect()
    bench.wait(4)
    assert list(bridge.problems) == ["GUID_OPTIONS"]


def _delay(bench):
    held, send = [b""] * 10, bench.downlink
    bench.downlink = lambda messages: held.append(send(messages)) or held.pop(0)


def _thin(bench):
    send = bench.downlink
    bench.downlink = lambda messages: send(
        [each for each in messages if each.get_type() != "LOCAL_POSITION_NED" or each.time_boot_ms % 100 < 20]
    )


SPOILERS = {
    "latency": _delay,
    "position rate": _thin,
    "estimator": FAULTS["estimator has lost"],
    "depth": FAULTS["camera is frozen"],
    "link": lambda bench: bench.rewrite("TIMESYNC", None),
    "heartbeat": lambda bench: bench.rewrite("HEARTBEAT", lambda message: {"type": mav.MAV_TYPE_FIXED_WING}),
}


@pytest.mark.parametrize("check", SPOILERS)
def test_preflight_names_what_is_wrong(airborne, check):
    bench = airborne()
    bench.place()
    SPOILERS[check](bench)
    bridge = bench.connect()
    bench.wait(3)
    assert list(bridge.problems) == [check] and bridge.state == State.PREFLIGHT


@both
def test_heartbeats_of_a_ground_station_a_gimbal_and_a_second_vehicle_change_nothing(airborne, wiring):
    bench = airborne(wiring)
    heartbeat, send = mav.MAVLink_heartbeat_message, bench.downlink
    others = encoded(heartbeat(6, 8, 0, 0, 4, 3), 255, 190) + encoded(heartbeat(26, 8, 0, 0, 4, 3), 1, 154)
    others += encoded(heartbeat(2, 3, 129, 4, 4, 3), 2, 1) + encoded(heartbeat(2, 12, 129, 6 << 16, 4, 3), 3, 1)
    others += encoded(mav.MAVLink_local_position_ned_message(10**8, 50, 0, 0, 0, 0, 0), 2, 1)
    bench.downlink = lambda messages: others + send(messages) + others
    bench.cruise(goal=(6, 0, 0))
    bench.until_state(State.ARRIVED)
    assert [text.split(":")[0] for text in bench.told][:2] == ["standby", "flying"] and len(bench.told) <= 3
    assert {message.target_system for _, message in bench.commands("setpoint")} == {1}


@both
def test_it_flies_through_garbage_and_cut_packets(airborne, wiring):
    bench, rng = airborne(wiring), np.random.default_rng(0)
    send, carried = bench.downlink, [b""]

    def spoil(messages):
        data = carried.pop() + b"".join(
            rng.bytes(rng.integers(30)) + each.get_msgbuf()[: rng.integers(20)][:-1] + send([each]) for each in messages
        )
        carried.append(data[(cut := max(len(data) - rng.integers(9), 0)) :])
        return data[:cut]

    bench.downlink = spoil
    bench.cruise(goal=(5, 0, 0))
    bench.until_state(State.ARRIVED)


@both
@pytest.mark.parametrize("setpoint", ["acceleration", "attitude"])
@pytest.mark.parametrize(("before", "after"), [(0.85, 0.85), (1.15, 1.15), (1, 1 / 1.1), (1, 1 / 0.9), (1, 0.75)])
def test_height_stays_bounded_when_thrust_is_not_what_the_autopilot_thinks(airborne, wiring, setpoint, before, after):
    """A hover thrust that is 15 % off, a mass that changes by 10 % at once, and a battery that fades by 25 %."""
    bench = airborne(wiring, strength=before, setpoint=setpoint)
    bench.cruise()
    height, control = bench.stage.flight["start_w"][2] - bench.stage.shift_w[2], bench.firmware.control
    for control.strength in np.linspace(before if after < 0.8 else after, after, 40):
        bench.wait(0.1)
        assert bench.bridge.state == State.FLYING and abs(bench.rig.pos_w[2] - height) < 0.5
