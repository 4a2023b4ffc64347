"""Scenes on a device, in slots that can be refilled while vehicles fly in the others."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest

import numpy as np
import warp as wp

from clearnav.errors import InputError
from clearnav.sim.lanes import LANES, Run
from clearnav.sim.meshes import Packets, packets_of
from clearnav.world.route import Route
from clearnav.world.scene import Mesh, Scene
from clearnav.world.solids import FAR, Solid, pack


@wp.struct
class Stage:
    """What a slot holds beside its solids and its route field."""

    count: int
    low: wp.vec3
    high: wp.vec3
    fastest: float  # no point of any solid moves faster, m/s
    origin: wp.vec3
    cell: float  # of the route grid; 0 without a route


@wp.struct
class Scenes:
    stages: wp.array[Stage]  # (slots,)
    solids: wp.array2d[Solid]  # (slots, capacity)
    arrival: wp.array4d[float]  # (slots, X, Y, Z)
    packets: Packets


class SceneBank:
    """`slots` scenes of up to `capacity` shapes, made with `meshes`, and with route fields of up to `grid` nodes."""

    def __init__(self, slots: int, capacity: int, meshes: Iterable[Mesh], grid: tuple[int, ...], device: str) -> None:
        self.device = device
        self.data = Scenes()
        self.data.stages = wp.zeros(slots, Stage, device=device)
        self.data.solids = wp.zeros((slots, max(capacity, 1)), Solid, device=device)
        self.data.arrival = wp.empty((slots, *grid), float, device=device)
        self.scenes: dict[int, Scene] = {}
        """By slot."""
        self._first_packet: dict[Mesh | None, int] = {None: 0}
        corners, spheres = [np.zeros((1, 9, LANES), np.float32)], [np.zeros((1, 4), np.float32)]
        for mesh in dict.fromkeys(meshes):
            self._first_packet[mesh] = sum(map(len, spheres))
            for pool, own in zip((corners, spheres), packets_of(mesh), strict=True):
                pool.append(own)
        self.data.packets.corners = wp.array(np.concatenate(corners), Run, device=device)
        self.data.packets.spheres = wp.array(np.concatenate(spheres), wp.vec4, device=device)

    @classmethod
    def of(cls, scenes: Sequence[Scene], device: str, routes: Sequence[Route | None] = ()) -> "SceneBank":
        """A bank of just these scenes, and of their routes if they are given."""
        grid = np.max([(1, 1, 1), *(route.arrival.shape for route in routes if route)], axis=0)
        meshes = (shape.mesh for scene in scenes for shape in scene.shapes if shape.mesh)
        bank = cls(len(scenes), max(len(scene.shapes) for scene in scenes), meshes, tuple(grid.tolist()), device)
        for slot, (scene, route) in enumerate(zip_longest(scenes, routes)):
            bank.put(slot, scene, route)
        return bank

    def put(self, slot: int, scene: Scene, route: Route | None = None) -> None:
        capacity, grid = self.data.solids.shape[1], self.data.arrival.shape[1:]
        if len(scene.shapes) > capacity:
            raise InputError(f"a scene has {len(scene.shapes)} shapes, and there is room for {capacity}")
        solids = pack(scene.shapes, self.device)
        solids["first_packet"] = [self._first_packet[shape.mesh] for shape in scene.shapes]
        if len(solids):
            self.data.solids[slot].assign(solids)
        if route is not None:
            arrival = np.full(grid, FAR, np.float32)
            arrival[tuple(map(slice, route.arrival.shape))] = route.arrival
            self.data.arrival[slot].assign(arrival)
        drift, sine, cosine = (np.linalg.norm(solids[name], axis=1) for name in ("velocity", "sine", "cosine"))
        speeds = drift + np.abs(solids["rate"]) * np.hypot(sine, cosine) + np.abs(solids["spin"]) * solids["reach"]
        where = (route.origin, route.cell) if route else ((0, 0, 0), 0)
        stage = np.array([(len(solids), *scene.enclosure, speeds.max(initial=0), *where)], Stage.numpy_dtype())
        self.data.stages[slot : slot + 1].assign(stage)
        self.scenes[slot] = scene
