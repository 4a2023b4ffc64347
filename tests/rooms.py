"""Rooms with the faults of real scans, for the tests of scans."""

import numpy as np
import trimesh

from clearnav.world.scan import ScanSource
from clearnav.world.scan.courses import Courses
from clearnav.world.scan.load import load_scan


def block(low, high):
    return trimesh.creation.box(bounds=[low, high])


def fine(mesh, edge=0.25):
    return trimesh.Trimesh(*trimesh.remesh.subdivide_to_size(mesh.vertices, mesh.faces, edge, 20))


def without(mesh, low, high):
    """With a hole where the middles of its triangles are in this box."""
    middles = mesh.triangles_center
    return trimesh.Trimesh(mesh.vertices, mesh.faces[~((middles > low) & (middles < high)).all(1)])


def wall(a, b, height=3.0):
    return trimesh.Trimesh([(*a, 0), (*b, 0), (*b, height), (*a, height)], [(0, 1, 2), (0, 2, 3)])


def ground(low, high):
    corners = [low, (high[0], low[1]), high, (low[0], high[1])]
    return trimesh.Trimesh(np.insert(np.array(corners, float), 2, 0, 1), [(0, 1, 2), (0, 2, 3)])


def joined(*parts):
    return trimesh.util.concatenate(parts)


def saved(path, mesh):
    mesh.export(path)
    return path


def scan_of(path, **settings):
    return load_scan(ScanSource(str(path), **settings))


def places(scan, radius=0.25):
    """Everywhere that a start or a goal can be drawn, in the scan's own coordinates."""
    return scan.origin + scan.cell * np.argwhere(Courses(scan, radius).space) + scan.survey.offset
