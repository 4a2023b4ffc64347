"""Shapes as triangle meshes, for tools that know only triangles."""

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from clearnav.world.scene import Kind, Scene, Shape


def tessellate(shape: Shape, detail: int = 2) -> trimesh.Trimesh:
    """The shape where it starts, in the world frame. A sphere gets 20 x 4^detail triangles."""
    if shape.mesh:
        mesh = trimesh.Trimesh(shape.mesh.vertices * shape.scale, shape.mesh.faces, process=False)
    elif shape.kind == Kind.SPHERE:
        mesh = trimesh.creation.icosphere(detail, shape.half[0])
    elif shape.kind == Kind.CYLINDER:
        mesh = trimesh.creation.cylinder(shape.half[0], 2 * shape.half[2], sections=6 * 2**detail)
    else:
        mesh = trimesh.creation.box(2 * np.array(shape.half))
    mesh.vertices = Rotation.from_quat(shape.rotation).apply(np.array(mesh.vertices)) + shape.centre
    return mesh


def tessellate_scene(scene: Scene, detail: int = 2) -> trimesh.Trimesh:
    """The scene's shapes and its enclosure as one mesh."""
    enclosure = trimesh.creation.box(bounds=np.array(scene.enclosure))
    return trimesh.util.concatenate([enclosure, *(tessellate(shape, detail) for shape in scene.shapes)])
