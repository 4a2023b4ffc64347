"""A mission's vehicle and scenes as USD files. Nothing is downloaded.

All scenes stand side by side in one world, out of each other's sight, so that any vehicle can fly in any of them.
Shapes that move follow their own vehicle's clock, and so each vehicle has its own copies of those.
"""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import trimesh
from pxr import Gf, Sdf, Usd, UsdGeom, UsdPhysics, Vt

from clearnav.vehicle import Vehicle
from clearnav.world.scene import UPRIGHT, ZERO, Scene, Shape, box
from clearnav.world.tessellate import tessellate

DETAIL = 3
"""Spheres are within 0.5 % of their radius."""
THICKNESS = 0.5
"""Of floors, walls and ceilings, m."""
SPARE = box((0.0, 0.0, -50.0), (0.1, 0.1, 0.1))
"""Stands in for the movers that a scene lacks: every vehicle must have the same number."""


def plot_side(scenes: list[Scene], far: float) -> float:
    """Side of the square of ground that each scene gets, m."""
    return 2 * (max(np.abs([scene.low[:2], scene.high[:2]]).max() for scene in scenes) + 1.5 * far)


def scene_origins(scenes: list[Scene], side: float) -> np.ndarray:
    """Where each scene's origin is in the world: (scenes, 3). Courses in one scan share its plot."""
    numbers: dict[int, int] = {}
    plots = [numbers.setdefault(id(scene), len(numbers)) for scene in scenes]
    columns = math.ceil(math.sqrt(len(numbers)))
    cells = np.stack(np.divmod(plots, columns), 1) - (columns - 1) // 2
    return np.pad(side * cells, ((0, 0), (0, 1)))


def _new(path: Path) -> tuple[Usd.Stage, Usd.Prim]:
    stage = Usd.Stage.CreateNew(str(path))
    UsdGeom.SetStageUpAxis(stage, UsdGeom.Tokens.z)
    UsdGeom.SetStageMetersPerUnit(stage, 1.0)
    root = UsdGeom.Xform.Define(stage, "/Root").GetPrim()
    stage.SetDefaultPrim(root)
    return stage, root


def _add_mesh(stage: Usd.Stage, path: str, mesh: trimesh.Trimesh, at: np.ndarray | None = None) -> None:
    prim = UsdGeom.Mesh.Define(stage, path)
    prim.CreatePointsAttr(Vt.Vec3fArray.FromNumpy(np.array(mesh.vertices, np.float32)))
    prim.CreateFaceVertexIndicesAttr(Vt.IntArray.FromNumpy(np.array(mesh.faces, np.int32).ravel()))
    prim.CreateFaceVertexCountsAttr([3] * len(mesh.faces))
    prim.CreateSubdivisionSchemeAttr(UsdGeom.Tokens.none)
    prim.CreateDoubleSidedAttr(True)
    if at is not None:
        prim.AddTranslateOp().Set(Gf.Vec3d(*at))
    UsdPhysics.CollisionAPI.Apply(prim.GetPrim())
    UsdPhysics.MeshCollisionAPI.Apply(prim.GetPrim()).CreateApproximationAttr(UsdPhysics.Tokens.none)


def _add_body(prim: Usd.Prim, mass: float, inertia: tuple[float, float, float], kinematic: bool) -> None:
    UsdPhysics.RigidBodyAPI.Apply(prim).CreateKinematicEnabledAttr(kinematic)
    body = UsdPhysics.MassAPI.Apply(prim)
    body.CreateMassAttr(mass)
    body.CreateCenterOfMassAttr(Gf.Vec3f(0))
    body.CreateDiagonalInertiaAttr(Gf.Vec3f(*inertia))
    body.CreatePrincipalAxesAttr(Gf.Quatf(1))


def write_vehicle(path: Path, vehicle: Vehicle) -> str:
    """A rigid body whose hull is the ball that collides. It is invisible, because the camera is inside it."""
    stage, root = _new(path)
    _add_body(root, vehicle.mass, vehicle.inertia, kinematic=False)
    # PhysX would add damping of its own to the drag that the vehicle's description gives.
    root.AddAppliedSchema("PhysxRigidBodyAPI")
    for name in ("linearDamping", "angularDamping", "sleepThreshold"):
        root.CreateAttribute(f"physxRigidBody:{name}", Sdf.ValueTypeNames.Float).Set(0.0)
    hull = UsdGeom.Sphere.Define(stage, "/Root/hull")
    hull.CreateRadiusAttr(vehicle.radius)
    hull.CreatePurposeAttr(UsdGeom.Tokens.guide)
    UsdPhysics.CollisionAPI.Apply(hull.GetPrim())
    stage.Save()
    return str(path)


def _slabs(scene: Scene, side: float) -> list[trimesh.Trimesh]:
    """The enclosure as solid boxes, because contacts need an inside and an outside."""
    inner = np.array(scene.enclosure)
    present = np.abs(inner) < side / 2
    inner = np.clip(inner, -side / 2 + THICKNESS, side / 2 - THICKNESS)
    slabs = []
    for end, axis in np.argwhere(present):
        bounds = inner + np.array([[-THICKNESS], [THICKNESS]])
        bounds[1 - end, axis] = inner[end, axis]
        slabs.append(trimesh.creation.box(bounds=bounds))
    return slabs


def _surface(shape: Shape) -> trimesh.Trimesh:
    """A triangle collides only from its front, and a user's mesh may face either way, so that gets both sides."""
    mesh = tessellate(shape, DETAIL)
    if shape.mesh:
        faces = mesh.faces[mesh.area_faces > 1e-10]  # the others have no normal
        mesh.faces = np.concatenate([faces, faces[:, ::-1]])
    return mesh


def write_scenery(path: Path, scenes: list[Scene], side: float) -> str:
    """One mesh for all that stands still in each scene."""
    stage, _ = _new(path)
    plots = {id(scene): (scene, origin) for scene, origin in zip(scenes, scene_origins(scenes, side), strict=True)}
    for number, (scene, origin) in enumerate(plots.values()):
        parts = _slabs(scene, side) + [_surface(shape) for shape in scene.fixtures]
        _add_mesh(stage, f"/Root/scene_{number}", trimesh.util.concatenate(parts), origin)
    stage.Save()
    return str(path)


def write_movers(path: Path, shapes: list[Shape]) -> str:
    """A kinematic body for each shape, in the shape's own frame."""
    stage, _ = _new(path)
    for number, shape in enumerate(shapes):
        body = UsdGeom.Xform.Define(stage, f"/Root/mover_{number}").GetPrim()
        _add_body(body, 1.0, (1.0, 1.0, 1.0), kinematic=True)
        _add_mesh(stage, f"{body.GetPath()}/shape", _surface(replace(shape, centre=ZERO, rotation=UPRIGHT)))
    stage.Save()
    return str(path)
