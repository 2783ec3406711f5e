"""A mesh as the true surface: samples of it, and distances to it."""

from functools import cached_property

import numpy as np
import trimesh
from scipy.spatial import KDTree

from gsir.data.scan import Scan

MARKERS, TRIED = 20_000, 12


class Mesh:
    def __init__(self, scan: Scan) -> None:
        self._mesh = trimesh.Trimesh(scan.points, scan.faces, process=False)
        self.area = float(self._mesh.area)

    def sample(self, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Draw points by area, with their normals."""
        points, faces = trimesh.sample.sample_surface(self._mesh, count, seed=seed)[:2]
        return np.asarray(points, np.float32), self._mesh.face_normals[faces]

    @cached_property
    def _markers(self) -> tuple[KDTree, np.ndarray]:
        """Points that stand for faces: every face's centre, and more on large ones."""
        points, faces = trimesh.sample.sample_surface(self._mesh, MARKERS, seed=0)[:2]
        solid = np.flatnonzero(self._mesh.area_faces > 0)
        tree = KDTree(np.vstack([points, self._mesh.triangles_center[solid]]), balanced_tree=False)
        return tree, np.r_[faces, solid]

    def distances(self, points: np.ndarray) -> np.ndarray:
        """Return each point's distance to the nearest of the faces around it."""
        tree, faces = self._markers
        tried = self._mesh.triangles[faces[tree.query(points, TRIED)[1].ravel()]]
        repeated = points.repeat(TRIED, 0)
        closest = trimesh.triangles.closest_point(tried, repeated)
        return np.asarray(np.linalg.norm(closest - repeated, axis=1).reshape(-1, TRIED).min(1))
