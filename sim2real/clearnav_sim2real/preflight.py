"""What must hold before a hand-over, and what must go on holding in flight. Each problem names its fix."""

import math
from collections.abc import Iterator

from clearnav_sim2real.autopilot import Autopilot
from clearnav_sim2real.depth.eye import Eye
from clearnav_sim2real.settings import Settings

STALE = 0.15
"""State older than this is not flown on, s."""
UNANSWERED = 0.6
"""An autopilot that has answered nothing for this long does not hear the bridge, s."""
SILENT = 2.5
ROUND_TRIP = 0.06
LEAST_RATE, ENOUGH_RATE = 18, 40
"""Position and attitude must come as often as the policy steps, within these bounds, Hz."""
LEAST_FRAME_RATE = 12
FASTER_LINK = "use a wire at 921600 baud, and turn off other streams on its port"


def hazard(autopilot: Autopilot, eye: Eye) -> str | None:
    """What forbids flying at this instant."""
    now, estimate = autopilot.now, autopilot.estimate
    if estimate.jump:
        return estimate.jump
    for name in estimate.stamps:
        if (age := estimate.age(name, now)) > STALE:
            return f"the {name} is stale, {age * 1000:.0f} ms old"
    if now - estimate.answered > UNANSWERED or autopilot.beats["heartbeat"].age(now) > SILENT:
        return "the autopilot has stopped answering"
    if not autopilot.healthy:
        return "the estimator has lost its position or velocity"
    return eye.problem(now)


def problems(autopilot: Autopilot, eye: Eye, settings: Settings, control_hz: float, thinking: float) -> dict[str, str]:
    """By check. `thinking` is how long the policy takes for a step, s."""
    found = dict(_of_autopilot(autopilot, settings, control_hz))
    rate, needed = eye.beat.rate(autopilot.now), max(LEAST_FRAME_RATE, int(0.7 * min(control_hz, 30)))
    if problem := eye.problem(autopilot.now):
        found["depth"] = f"{problem}: check the camera, its cable, and that it has something in range to see"
    elif rate < needed:
        found["depth"] = f"{rate} frames came in the last second, and {needed} are needed: use a USB 3 port and cable"
    if thinking > 0.5 / control_hz:
        found["policy"] = (
            f"a step takes {thinking * 1000:.0f} ms, over half of the control period: "
            "stop other programs, raise the power mode, or try --device cpu"
        )
    return found


def _of_autopilot(autopilot: Autopilot, settings: Settings, control_hz: float) -> Iterator[tuple[str, str]]:
    now, estimate = autopilot.now, autopilot.estimate
    if autopilot.beats["heartbeat"].age(now) > SILENT:
        heard = "; ".join(f"system {system} is {name}" for system, name in autopilot.strangers.items())
        fix = f"{heard}: choose with --system" if heard else "check --connect, the baud rate and the wiring"
        yield "heartbeat", f"none from a PX4 or ArduCopter multirotor with system {settings.system}: {fix}"
        return
    if now - estimate.answered > UNANSWERED:
        yield "link", "the autopilot does not answer TIMESYNC: check the wire to its RX, and that it uses MAVLink 2"
        return
    if estimate.round_trip > ROUND_TRIP:
        took = f"{estimate.round_trip * 1000:.0f} ms, and may take {ROUND_TRIP * 1000:.0f}"
        yield "latency", f"a round trip takes {took}: {FASTER_LINK}"
    if not autopilot.healthy:
        fix = "wait for a GPS fix, or feed it visual odometry"
        yield "estimator", f"it has no valid attitude, velocity and position (flags {autopilot.flags}): {fix}"
    needed = math.ceil(min(max(0.9 * control_hz, LEAST_RATE), ENOUGH_RATE))
    for name, beat in estimate.beats.items():
        if (rate := beat.rate(now)) < needed:
            yield f"{name} rate", f"{rate} messages came in the last second, and {needed} are needed: {FASTER_LINK}"
        elif (age := estimate.age(name, now)) > STALE:
            yield f"{name} age", f"it is {age * 1000:.0f} ms old: {FASTER_LINK}"
    if autopilot.in_failsafe:
        fix = f"clear it, and set the mode switch to {autopilot.dialect.piloted}"
        yield "mode", f"the autopilot is in a failsafe, or waits to enter {autopilot.dialect.external}: {fix}"
    for rule in autopilot.rules(settings.attitude):
        if (value := autopilot.parameters.get(rule.name)) is None:
            if rule.essential or not autopilot.lacks(rule.name):
                yield rule.name, "the autopilot has not reported it: check the link and the firmware's version"
        elif (wanted := rule.mend(value)) != value:
            yield rule.name, f"set it to {wanted:g}; it is {value:g}, and {rule.why}"
