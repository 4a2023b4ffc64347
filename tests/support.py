"""Scenes, flights and policies that several test files use."""

import json
from functools import partial

import numpy as np
import onnx
import trimesh
from hypothesis import strategies
from onnx import TensorProto, helper
from scipy.spatial.transform import Rotation

from clearnav.camera import Camera
from clearnav.frames import GRAVITY
from clearnav.learn.config import NetworkConfig, TrainConfig
from clearnav.sim.bank import SceneBank
from clearnav.sim.flight import FLIGHT
from clearnav.sim.rigid_body import RotorSimulator
from clearnav.sim.settings import Plant, Rules
from clearnav.sim.simulator import Simulator
from clearnav.world import props
from clearnav.world.scene import Kind, Mesh, Scene, box, cylinder, instance, sphere

rngs = strategies.integers(0, 2**32 - 1).map(np.random.default_rng)
HOVER = (0, 0, GRAVITY, 0)
QUIET = Plant(velocity_noise=0, attitude_noise=0)
VOID = Scene(low=(-500, -500, -500), high=(500, 500, 500))
TINY_CAMERA = Camera(width=16, height=9)
SMALL = TrainConfig(
    steps=16 * 8 * 12, vehicles=16, horizon=8, workers=1, network=NetworkConfig(convolutions=(), dense=(), width=16)
)


def random_scene(rng, count=3):
    """Every kind of shape, at any attitude."""

    def place():
        return tuple(rng.uniform((-5, -5, 0), (5, 5, 4)))

    def turn():
        return tuple(Rotation.random(random_state=rng).as_quat())

    soup = Mesh(rng.normal(3, 0.7, (12, 3)), np.arange(12))
    shapes = [instance(soup, place(), rng.uniform(-3, 3), rng.uniform(0.5, 1.5))]
    shapes += [maker(rng, *place()[:2], 5) for maker in (props.tree, props.arch)]
    for _ in range(count):
        shapes.append(sphere(place(), rng.uniform(0.2, 1.5)))
        shapes.append(box(place(), tuple(rng.uniform(0.1, 3, 3)), turn()))
        shapes.append(cylinder(place(), rng.uniform(0.05, 0.8), rng.uniform(0.3, 6), turn()))
    return Scene(tuple(shapes), (-7, -6, 0), (7, 8, 5))


def as_trimesh(shape):
    """Built with trimesh alone, finely enough to stand for the exact shape to about 2 mm."""
    pose = trimesh.transformations.quaternion_matrix(np.roll(shape.rotation, 1))
    pose[:3, 3] = shape.centre
    if shape.kind == Kind.MESH:
        mesh = trimesh.Trimesh(shape.mesh.vertices * shape.scale, shape.mesh.faces)
    elif shape.kind == Kind.SPHERE:
        mesh = trimesh.creation.icosphere(4, shape.half[0])
    elif shape.kind == Kind.BOX:
        mesh = trimesh.creation.box(2 * np.array(shape.half))
    else:
        mesh = trimesh.creation.cylinder(shape.half[0], 2 * shape.half[2], sections=64)
    return mesh.apply_transform(pose)


def scene_as_trimesh(scene):
    return trimesh.util.concatenate([trimesh.creation.box(bounds=scene.enclosure), *map(as_trimesh, scene.shapes)])


def flights(count=1, **fields):
    """Flights from rest at the origin, without lag or drag, to a goal that is far away."""
    records = np.zeros(count, FLIGHT)
    for name, value in ({"goal_w": (400, 0, 0), "speed": 3, "time_limit": 100, "gravity": GRAVITY} | fields).items():
        records[name] = value
    return records


def simulate(
    actions,
    scene=VOID,
    device="cpu",
    hz=50,
    plant=QUIET,
    rules=None,
    legs=1,
    camera=TINY_CAMERA,
    vehicle=None,
    **fields,
):
    """One vehicle, a point mass unless it is described, after these actions."""
    plan = np.repeat(flights(**fields)[:, None], legs, 1)
    make = partial(RotorSimulator, vehicle) if vehicle else Simulator
    sim = make(SceneBank.of([scene], device), plan, camera, hz, plant, rules or Rules(), len(actions))
    sim.fleet.action.assign(np.array([*actions, HOVER], np.float32)[:, None])
    for t in range(len(actions)):
        sim.step(t)
    return sim


METADATA = {
    "format": 1,
    "control_hz": 30,
    "camera": {"width": 20, "height": 10, "hfov_deg": 85, "position": [0.1, 0, 0], "pitch_up_deg": 0},
}


def foreign_policy(path, metadata=METADATA, batch="N", state="state", hover=GRAVITY, columns=4):
    """A policy made without torch or ClearNav, which flies straight at the goal."""
    gain = np.zeros((11, columns), np.float32)
    gain[4:7, :3], gain[7:10, :3] = -2 * np.eye(3), np.eye(3)
    constants = {"gain": gain, "hover": np.array([0, 0, hover, 0], np.float32)[:columns]}
    nodes = [
        helper.make_node("Concat", [state, "goal"], ["seen"], axis=1),
        helper.make_node("Gemm", ["seen", "gain", "hover"], ["action"]),
        helper.make_node("Identity", ["hidden"], ["hidden_out"]),
    ]

    def ports(**shapes):
        return [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, [batch, *shape]) for name, shape in shapes.items()
        ]

    inputs = ports(depth=(1, 10, 20), **{state: (7,)}, goal=(4,), hidden=(1,))
    weights = [onnx.numpy_helper.from_array(values, name) for name, values in constants.items()]
    graph = helper.make_graph(nodes, "straight", inputs, ports(action=(columns,), hidden_out=(1,)), weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    if metadata is not None:
        helper.set_model_props(model, {"clearnav": metadata if isinstance(metadata, str) else json.dumps(metadata)})
    onnx.save(model, path)
    return path
