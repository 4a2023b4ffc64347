"""The vehicle as a rigid body with rotors, in place of the point mass. It is not differentiable."""

import math
from typing import Any

import numpy as np
import warp as wp

from clearnav.camera import Camera
from clearnav.errors import InputError
from clearnav.frames import GRAVITY
from clearnav.sim.bank import SceneBank
from clearnav.sim.fleet import Constants, Fleet, Motion
from clearnav.sim.flight import Flight
from clearnav.sim.motion import record_motion
from clearnav.sim.point_mass import Body, acceleration, queued, start_to_world
from clearnav.sim.rotors import Airframe, Drive, Rigid, airframe_of, drive, hovering, wrench
from clearnav.sim.settings import QUEUE, Plant, Rules
from clearnav.sim.simulator import Simulator
from clearnav.vehicle import Vehicle

wp.set_module_options({"enable_backward": False})

PHYSICS_HZ = 200
"""The controller and the rigid body are stepped at least this often."""


@wp.struct
class Rotorcraft:
    """Arrays are (vehicles,)."""

    frame: Airframe
    substeps: int
    rigid: wp.array[Rigid]
    drive: wp.array[Drive]
    force_b: wp.array[wp.vec3]  # all but nominal gravity
    torque_b: wp.array[wp.vec3]


@wp.kernel
def _place(t: int, fleet: Fleet, craft: Rotorcraft) -> None:
    i = wp.tid()
    status = fleet.status[t, i]
    if status.age == 0:
        flight = fleet.flights[i, status.leg]
        craft.rigid[i] = Rigid(
            flight.start_w, wp.quat_from_matrix(start_to_world(flight)), flight.velocity_w, wp.vec3()
        )
        craft.drive[i] = hovering(craft.frame)


@wp.func
def loads(frame: Airframe, flight: Flight, body: Rigid, state: Drive) -> tuple[wp.vec3, wp.vec3]:
    """The force and torque of the rotors and the air, in the body frame: all but nominal gravity."""
    rotors = wrench(frame, state)
    air_w = acceleration(flight, wp.vec3(), body.vel_w) + wp.vec3(0.0, 0.0, GRAVITY)
    force_b = wp.vec3(0.0, 0.0, rotors[0]) + wp.quat_rotate_inv(body.rotation, air_w) * frame.mass
    return force_b, wp.vec3(rotors[1], rotors[2], rotors[3])


@wp.func
def _push(t: int, i: int, substep: int, fleet: Fleet, constants: Constants, craft: Rotorcraft, flight: Flight) -> None:
    dt = constants.dt / float(craft.substeps)
    command = fleet.action[t, i]
    late = int(wp.ceil((flight.delay - (float(substep) + 0.5) * dt) / constants.dt))
    if late > 0:
        before = fleet.body[t, i]
        command = before.sent[late - 1]
    body = craft.rigid[i]
    thrust_w = start_to_world(flight) * wp.vec3(command[0], command[1], command[2])
    craft.drive[i] = drive(craft.frame, craft.drive[i], body, thrust_w, command[3] + flight.heading, dt)
    force_b, torque_b = loads(craft.frame, flight, body, craft.drive[i])
    craft.force_b[i] = force_b
    craft.torque_b[i] = torque_b


@wp.kernel
def _push_once(substep: int, fleet: Fleet, constants: Constants, craft: Rotorcraft) -> None:
    i = wp.tid()
    status = fleet.status[0, i]
    _push(0, i, substep, fleet, constants, craft, fleet.flights[i, status.leg])


@wp.func
def integrate(frame: Airframe, body: Rigid, force_b: wp.vec3, torque_b: wp.vec3, dt: float) -> Rigid:
    """Newton's and Euler's equations, by semi-implicit Euler."""
    vel_w = body.vel_w + (wp.quat_rotate(body.rotation, force_b) / frame.mass - wp.vec3(0.0, 0.0, GRAVITY)) * dt
    gyroscopic_b = wp.cross(body.rate_b, wp.cw_mul(frame.inertia, body.rate_b))
    rate_b = body.rate_b + wp.cw_div(torque_b - gyroscopic_b, frame.inertia) * dt
    turn = wp.quat_from_axis_angle(wp.normalize(rate_b), wp.length(rate_b) * dt)
    return Rigid(body.pos_w + vel_w * dt, wp.normalize(body.rotation * turn), vel_w, rate_b)


@wp.kernel
def _fly(t: int, fleet: Fleet, constants: Constants, craft: Rotorcraft) -> None:
    i = wp.tid()
    status = fleet.status[t, i]
    if status.outcome == 0:
        dt = constants.dt / float(craft.substeps)
        for substep in range(craft.substeps):
            _push(t, i, substep, fleet, constants, craft, fleet.flights[i, status.leg])
            craft.rigid[i] = integrate(craft.frame, craft.rigid[i], craft.force_b[i], craft.torque_b[i], dt)


@wp.kernel
def _publish(t: int, fleet: Fleet, constants: Constants, craft: Rotorcraft, motion: Motion) -> None:
    """Write the rigid body as a point mass, with the thrust and yaw from which equation 6 gives its attitude."""
    i = wp.tid()
    status = fleet.status[t, i]
    flight = fleet.flights[i, status.leg]
    before = fleet.body[t, i]
    body = craft.rigid[i]
    axes_s = wp.transpose(wp.quat_to_matrix(body.rotation)) * start_to_world(flight)
    y, z = axes_s[1], axes_s[2]
    yaw_s = wp.atan2(-y[0] * wp.sign(z[2]), y[1] * wp.sign(z[2]))
    thrust = wp.max(wrench(craft.frame, craft.drive[i])[0] / craft.frame.mass, 0.01)
    after = Body(body.pos_w, body.vel_w, z * thrust, yaw_s, queued(before, fleet.action[t, i]))
    fleet.body[t + 1, i] = after
    record_motion(motion, t, i, flight, before, after, constants.dt)


def plant_of(vehicle: Vehicle, wind: float = 0.0) -> Plant:
    """The vehicle and its sensors as a point mass, in a steady wind from any side. Rotors make their own lag."""
    if not 0 <= wind <= 30:
        raise InputError(f"wind must be from 0 to 30 m/s, not {wind}")
    names = ("lag", "yaw_lag", "delay", "drag", "depth_noise", "depth_holes", "depth_latency")
    bands: dict[str, Any] = {name: (getattr(vehicle, name),) * 2 for name in names}
    limits = {"radius": vehicle.radius, "max_thrust": vehicle.thrust_per_mass, "frame_rate": vehicle.frame_rate}
    return Plant(wind=(wind, wind), **(bands | limits))  # type: ignore[arg-type]


def substeps(control_hz: float) -> int:
    return math.ceil(PHYSICS_HZ / control_hz)


class RotorSimulator(Simulator):
    """A `Simulator` of rigid bodies. Another engine can move them instead, with `place`, `push` and `publish`."""

    def __init__(
        self,
        vehicle: Vehicle,
        bank: SceneBank,
        flights: np.ndarray,
        camera: Camera,
        control_hz: float,
        plant: Plant,
        rules: Rules,
        steps: int = 1,
    ) -> None:
        if flights["delay"].max() * control_hz > QUEUE + 1e-4:
            raise InputError(f"at {control_hz:g} Hz the delay can be at most {QUEUE / control_hz:.3g} s")
        super().__init__(bank, flights, camera.within_range_of(vehicle.camera), control_hz, plant, rules, steps)
        self.craft = craft = Rotorcraft()
        craft.frame, craft.substeps = airframe_of(vehicle), substeps(control_hz)
        for name in ("rigid", "drive", "force_b", "torque_b"):
            setattr(craft, name, wp.zeros(self.vehicles, Rotorcraft.vars[name].type.dtype, device=self.device))
        shared = (self.fleet, self.constants, craft)
        self._place = self._record(_place, self.fleet, craft)
        self._push, self._fly = self._record(_push_once, *shared), self._record(_fly, *shared)
        self._publish = self._record(_publish, *shared, self.motion)

    def move(self, t: int) -> None:
        self._run(t, self._place, self._fly, self._publish)

    def place(self) -> None:
        """Put `craft.rigid` at the start of each flight that is about to begin."""
        self._run(0, self._place)

    def push(self, substep: int) -> None:
        """Step controller and rotors from `craft.rigid`, and leave their work in `craft.force_b` and `torque_b`."""
        self._run(substep, self._push)

    def publish(self) -> None:
        """End the step where `craft.rigid` is. This stands for `move`."""
        self._run(0, self._publish)
