"""The simulator's rigid body and rotors, driven from outside, above a level ground at z = 0."""

import numpy as np
import warp as wp

from clearnav.frames import GRAVITY
from clearnav.sim.flight import FLIGHT, Flight
from clearnav.sim.rigid_body import PHYSICS_HZ, integrate, loads
from clearnav.sim.rotors import Airframe, Drive, Rigid, airframe_of, drive, spin
from clearnav.vehicle import Vehicle

wp.set_module_options({"enable_backward": False})

BEAT = 0.01
"""The autopilot, the pilot and the bridge each get a turn this often, s."""
_OFF, _MOTORS, _THRUST = (wp.constant(kind) for kind in range(3))


@wp.struct
class _State:
    body: Rigid
    rotors: Drive
    air: Flight
    kind: int
    command: wp.vec4
    felt_b: wp.vec3


@wp.kernel
def _step(frame: Airframe, dt: float, count: int, states: wp.array[_State]) -> None:
    state = states[0]
    command = state.command
    for _ in range(count):
        if state.kind == _THRUST:
            thrust_w = wp.vec3(command[0], command[1], command[2])
            state.rotors = drive(frame, state.rotors, state.body, thrust_w, command[3], dt)
        else:
            wanted = wp.max(command * wp.sqrt(frame.max_thrust), wp.vec4(wp.sqrt(frame.idle_thrust)))
            state.rotors = Drive(spin(frame, state.rotors.speeds, wanted * float(state.kind), dt), wp.vec3())
        force_b, torque_b = loads(frame, state.air, state.body, state.rotors)
        body = integrate(frame, state.body, force_b, torque_b, dt)
        if body.pos_w[2] <= 0.0:
            level = wp.normalize(wp.quat(0.0, 0.0, state.body.rotation[2], state.body.rotation[3]))
            body = Rigid(wp.vec3(state.body.pos_w[0], state.body.pos_w[1], 0.0), level, wp.vec3(), wp.vec3())
        state.body = body
    felt_w = (state.body.vel_w - states[0].body.vel_w) / (dt * float(count)) + wp.vec3(0.0, 0.0, GRAVITY)
    state.felt_b = wp.quat_rotate_inv(state.body.rotation, felt_w)
    states[0] = state


class Rig:
    """Its arrays are live views. The world frame has x north, y west and z up."""

    def __init__(self, vehicle: Vehicle, rate_hz: float) -> None:
        """It is stepped `rate_hz` times a second."""
        self.dt, self.steps = 1 / rate_hz, 0
        self._states = wp.zeros(1, _State, device="cpu")
        self._state = state = self._states.numpy()
        self.body, self.air, self.felt_b = state["body"], state["air"].view(FLIGHT), state["felt_b"][0]
        """The `Rigid`, the `Flight` whose drag and wind it meets, and what an accelerometer feels."""
        self.pos_w, self.vel_w, self.rate_b = (self.body[name][0] for name in ("pos_w", "vel_w", "rate_b"))
        self._rotation = self.body["rotation"][0]
        self._rotation[3], self.air["gravity"], self.air["drag"] = 1, GRAVITY, vehicle.drag
        count = int(np.ceil(PHYSICS_HZ / rate_hz))
        inputs = [airframe_of(vehicle), self.dt / count, count, self._states]
        self._launch = wp.launch(_step, 1, inputs, device="cpu", record_cmd=True)

    @property
    def time(self) -> float:
        return self.steps * self.dt

    @property
    def quat_w(self) -> np.ndarray:
        return self._rotation[[3, 0, 1, 2]]

    def run_motors(self, shares: list[float] | None) -> None:
        """One step with each rotor asked for a share of its top speed, or with None, stopped."""
        self._advance(_MOTORS if shares else _OFF, [min(max(share, 0), 1) for share in shares or [0] * 4])

    def follow(self, thrust_w: np.ndarray, yaw_w: float) -> None:
        """One step under the simulator's own attitude controller."""
        self._advance(_THRUST, [*thrust_w, yaw_w])

    def _advance(self, kind: int, command: list[float]) -> None:
        self._state["kind"], self._state["command"] = kind, command
        self._launch.launch()
        self.steps += 1
