"""Many vehicles stepped together, with the history that back-propagation needs."""

import math
from typing import Any

import numpy as np
import warp as wp

from clearnav.camera import Camera
from clearnav.sim import motion, referee
from clearnav.sim.bank import SceneBank
from clearnav.sim.depth import DepthCamera
from clearnav.sim.fleet import Constants, Fleet, Motion, Status, Verdict
from clearnav.sim.flight import Flight
from clearnav.sim.guidance import Guidance, guide
from clearnav.sim.sensor import sensor_launch
from clearnav.sim.settings import Plant, Rules
from clearnav.world.scene import rotation
from clearnav.world.solids import FAR


def arrays_of(struct: Any) -> dict[str, wp.array]:
    """A Warp struct's arrays by name."""
    return {name: getattr(struct, name) for name in struct._cls.vars}


class Simulator:
    """Flies `flights`, records of `Flight` shaped (vehicles, legs), and keeps the last `steps` steps.

    With one leg a vehicle stays where its flight ended. With more it starts on its next at once.
    Step `t` leads from instant `t` to instant `t + 1`. After the last, `rewind` makes room for more.
    """

    def __init__(
        self,
        bank: SceneBank,
        flights: np.ndarray,
        camera: Camera,
        control_hz: float,
        plant: Plant,
        rules: Rules,
        steps: int = 1,
        gradient_decay: float | None = None,
    ) -> None:
        """`gradient_decay`, in 1/s, makes the simulator differentiable."""
        self.bank, self.device, self.steps, self.vehicles = bank, bank.device, steps, len(flights)
        self.dt, self._differentiable = 1 / control_hz, gradient_decay is not None
        self.constants = constants = Constants()
        for name in ("radius", "max_thrust", "velocity_noise", "attitude_noise"):
            setattr(constants, name, getattr(plant, name))
        constants.goal_radius, constants.linger = rules.goal_radius, rules.linger
        constants.patience = rules.patience or FAR
        constants.dt, constants.fade = self.dt, math.exp(-(gradient_decay or 0) * self.dt)
        constants.restart = flights.shape[1] > 1
        constants.mount_b = wp.transform(camera.position, rotation(0, -math.radians(camera.pitch_up_deg)))

        self.fleet = Fleet()
        self.fleet.flights = wp.array(flights, Flight, device=self.device)
        self.fleet.touched = wp.full(self.vehicles, -1, int, device=self.device)
        self.fleet.ended = wp.zeros(self.vehicles, Status, device=self.device)
        self._allocate(self.fleet, steps + 1, ("body", "state", "goal", "action"), gradient=True)
        self._allocate(self.fleet, steps + 1, ("status",))
        self.motion = self._allocate(Motion(), steps, Motion.vars, gradient=True)
        self.verdict = self._allocate(Verdict(), steps, Verdict.vars)
        self.guidance = self._allocate(Guidance(), steps, Guidance.vars)
        self.camera = DepthCamera(camera, bank, self.vehicles)
        self._watched = wp.array(np.arange(self.vehicles), int, device=self.device)

        shared = (self.fleet, constants)
        self._move = self._record(motion.move, *shared, self.motion)
        self._judge = self._record(referee.judge, *shared, bank.data, self.verdict)
        self._observe = self._record(motion.observe, *shared)
        self._aim = self._record(referee.aim, *shared, self._watched, self.camera.views)
        self._sense = sensor_launch(plant, self.dt, self.fleet, self._watched, self.camera)
        if self._differentiable:
            self._move_back = self._record(motion.move, *shared, self.motion, adjoint=True)
            self._observe_back = self._record(motion.observe, *shared, adjoint=True)
        self._begin = self._record(referee.begin, *shared, bank.data)
        self.begin()

    def begin(self) -> None:
        """Put every vehicle at the start of its first flight."""
        self._run(0, self._begin, self._observe)

    def _allocate(self, struct: Any, rows: int, names: Any, gradient: bool = False) -> Any:
        for name in names:
            dtype, wanted = struct._cls.vars[name].type.dtype, gradient and self._differentiable
            setattr(struct, name, wp.zeros((rows, self.vehicles), dtype, device=self.device, requires_grad=wanted))
        return struct

    def _record(self, kernel: wp.Kernel, *inputs: Any, adjoint: bool = False) -> wp.Launch:
        # Given empty adjoints, Warp accumulates into each array's own `grad`.
        empty = [0, *(value._cls() for value in inputs)] if adjoint else []
        return wp.launch(
            kernel, self.vehicles, [0, *inputs], adj_inputs=empty, adjoint=adjoint, device=self.device, record_cmd=True
        )

    @staticmethod
    def _run(t: int, *launches: wp.Launch) -> None:
        for launch in launches:
            launch.set_param_at_index_from_ctype(0, t)
            launch.launch()

    def look(self, t: int, vehicles: np.ndarray | None = None) -> None:
        """Render instant `t` into `camera.depth`: for these vehicles in this order, or else the same as before."""
        if vehicles is not None:
            self._watched.assign(np.resize(vehicles.astype(np.int32), self.vehicles))
            self.camera.count = len(vehicles)
            if self._sense:
                self._sense.set_dim((len(vehicles), self.camera.bands))
        self._run(t, self._aim)
        self.camera.render()
        self.sense(t)

    def sense(self, t: int) -> None:
        """Pass the perfect images in `camera.depth` through the depth sensor."""
        if self._sense:
            self._run(t, self._sense)

    def step(self, t: int) -> None:
        """Apply `fleet.action[t]`, judge the step, and observe instant `t + 1`."""
        self.move(t)
        self.settle(t)

    def move(self, t: int) -> None:
        self._run(t, self._move)

    def settle(self, t: int) -> None:
        self._run(t, self._judge)
        self._run(t + 1, self._observe)

    def step_back(self, t: int) -> None:
        """The adjoint of `step`: from the gradients of instant `t + 1` and of `motion[t]` to those of instant `t`."""
        self._run(t + 1, self._observe_back)
        self._run(t, self._move_back)

    def guide(self, look_ahead: float) -> None:
        """Fill `guidance` for all the steps taken."""
        inputs = [self.fleet, self.constants, self.bank.data, self.motion, self.verdict, look_ahead, self.guidance]
        wp.launch(guide, (self.steps, self.vehicles), inputs, device=self.device)

    def rewind(self) -> None:
        """Make the last instant the first."""
        for array in (self.fleet.body, self.fleet.status, self.fleet.state, self.fleet.goal):
            wp.copy(array, array, src_offset=self.steps * self.vehicles, count=self.vehicles)

    def present_flights(self) -> np.ndarray:
        """The flight that each vehicle is on at the first instant."""
        return self.fleet.flights.numpy()[np.arange(self.vehicles), self.fleet.status[0].numpy()["leg"]]

    def replan(self, flights: np.ndarray) -> None:
        """After `rewind`, replace all but each vehicle's present flight with `flights`, (vehicles, legs)."""
        status, flights = self.fleet.status[0].numpy(), flights.copy()
        flights[np.arange(self.vehicles), status["leg"]] = self.present_flights()
        self.fleet.flights.assign(flights)
