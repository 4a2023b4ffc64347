"""One flight's scene, camera and referee, laid round the vehicle.

No estimator would survive the vehicle being put at each start. So the scene is moved to where it hovers instead.
"""

import numpy as np

from clearnav.evaluate.flights import Conditions, prepare, results_of
from clearnav.policy import Policy
from clearnav.sim.flight import Outcome
from clearnav.sim.rigid_body import RotorSimulator
from clearnav.vehicle import Vehicle
from clearnav.world.course import Course
from clearnav_sim2real.depth.frame import Frame, Intrinsics
from clearnav_sim2real.hil.rig import Rig


class Stage:
    def __init__(self, policy: Policy, vehicle: Vehicle, course: Course, flight: np.void, wind: float = 0.0) -> None:
        self.flight, flights = flight, np.array([flight])
        flights["slot"], flights["time_limit"], flights["delay"] = 0, 1e6, 0
        sim = prepare(policy, [course], flights, "cpu", Conditions(vehicle, wind))
        assert isinstance(sim, RotorSimulator)
        self._sim, self._intrinsics, self._latency = sim, Intrinsics.of(policy.camera), vehicle.depth_latency
        self._status, self._plan = sim.fleet.status.numpy()[0], sim.fleet.flights.numpy()[0]
        self._rigid, self._depth = sim.craft.rigid.numpy(), sim.camera.depth.numpy()[0, 0]
        sim.place()
        sim.look(0)
        self._waited: int | None = None
        self.outcome, self.result = Outcome.FLYING, results_of(sim)
        """The referee's first verdict, and the flight's one `RESULT` record."""
        self.shift_w = np.zeros(3)
        """From the rig's world to the scene's."""

    @property
    def clearance(self) -> float:
        return float(self._status["clearance"][0])

    def begin(self) -> None:
        """Until now the vehicle was held at the start, whatever it did."""
        self._waited = int(self._status["age"][0])
        self.end_in(self.flight["time_limit"])

    def end_in(self, seconds: float) -> None:
        limit = self._status["age"][0] * self._sim.dt + seconds
        self._plan["time_limit"] = min(limit, self._plan["time_limit"][0])

    def step(self, rig: Rig) -> Frame:
        """Judge the control step that has just passed, and take a picture."""
        sim = self._sim
        if self._waited is None:
            self.shift_w = self.flight["start_w"] - rig.pos_w
        self._rigid[:] = rig.body
        self._rigid["pos_w"] += self.shift_w
        sim.publish()
        sim.settle(0)
        sim.rewind()
        if self._status["outcome"][0] and not self.outcome:
            self.outcome, self.result = Outcome(self._status["outcome"][0]), results_of(sim)
            self.result["seconds"] -= (self._waited or 0) * sim.dt
        self._status["outcome"] = Outcome.FLYING  # or the camera would freeze while the vehicle flies on
        sim.look(0)
        return Frame(self._depth.copy(), self._intrinsics, age=self._latency)
