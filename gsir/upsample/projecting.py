"""Teaches a projector on generated surfaces, whose true points and normals are known."""

import numpy as np
import torch
from torch import Tensor, nn

from gsir.heads.projector import Projector, dot
from gsir.nn import Backbone
from gsir.ops import farthest_point_sample, gather_points, knn, nearest
from gsir.seeds import derive_seed
from gsir.training.draws import Draws
from gsir.training.loop import Task
from gsir.upsample.meshes import Mesh
from gsir.upsample.surfaces import generated_surface
from gsir.upsample.task import check_encoder

SURFACES = 2000
WIRE_EVERY = 40  # such a surface is squeezed until its points lie in a line, as a cable's do
GIVEN, QUERIES, DENSE = 384, 512, 8192  # points a surface
POOL = 8 * GIVEN  # from which the given points are thinned


def _sine(a: Tensor, b: Tensor) -> Tensor:
    """The sine of the angle between unit normals of either sign, smoothed at zero."""
    cross = torch.linalg.cross(a, b, dim=0)
    return (dot(cross, cross) + 1e-4).sqrt()


def _random_rows(draws: Draws, count: int) -> Tensor:
    """Index distinct points of each surface. They lie in random order, so any run of them does."""
    start = (draws.uniform(1).abs() * DENSE).long()
    return (start + torch.arange(count, device=start.device)) % DENSE


def _spoilt_sample(dense: Tensor, draws: Draws) -> Tensor:
    """Draw GIVEN points of each surface: even, in rows, random or between, and half with noise."""
    evenness, in_rows, noise = draws.uniform(3, 1, 1).unbind(1)
    pool = gather_points(dense, _random_rows(draws, POOL))
    # Thinning a pool of no more points than are kept leaves them random.
    sizes = (GIVEN * (POOL / GIVEN) ** (0.5 + 2 * evenness).clamp(0, 1)).round().long()
    pool = gather_points(pool, torch.arange(POOL, device=pool.device) % sizes[:, 0])
    direction = draws.direction(3)[:, None]
    squashed = pool - (4 * in_rows - 3).clamp(0, 0.8) * (pool @ direction.mT) * direction
    given = gather_points(pool, farthest_point_sample(squashed, GIVEN))
    return given + 0.42 * (noise - 0.1).clamp_min(0) * draws.normal(GIVEN, 3)


def _queries(given: Tensor, dense: Tensor, draws: Draws) -> Tensor:
    """Draw places such as upsampling asks about: between neighbours, and near the surface."""
    count = QUERIES // 4
    ranks = (7.5 + 6.49 * draws.uniform(count, 1)).round().long()
    others = knn(given, 15)[:, -count:].gather(2, ranks)[..., 0]
    midpoints = (given[:, -count:] + gather_points(given, others)) / 2
    rows = _random_rows(draws, QUERIES - count)
    deviations = 0.1 * 3.5 ** draws.uniform(QUERIES, 1)
    places = torch.cat([midpoints, gather_points(dense, rows)], dim=1)
    return places + deviations * draws.normal(QUERIES, 3)


class Projecting(Task):
    """Lengths are in units of the given points' spacing."""

    terms = ("loss", "distance", "miss", "normal")

    def __init__(self, encoder: Backbone, rate: int, seed: int) -> None:
        nn.Module.__init__(self)  # it reads no data set
        check_encoder(encoder)
        torch.manual_seed(seed)
        self.network, self.rows, self._seed = Projector(encoder, rate), np.arange(SURFACES), seed
        self._surfaces: dict[int, Tensor] = {}

    def _surface(self, row: int) -> Tensor:
        """Return a surface's points beside their normals, (DENSE, 6)."""
        if row not in self._surfaces:
            scan = generated_surface(seed := derive_seed(self._seed, "surface", row))
            if row % WIRE_EVERY == 0:
                scan.points[:, 1:] *= np.random.default_rng(seed).uniform(0.03, 0.15) ** 2
            mesh = Mesh(scan)
            points, normals = mesh.sample(DENSE, seed)
            both = np.hstack([points * np.sqrt(GIVEN / mesh.area), normals], dtype=np.float32)
            self._surfaces[row] = self.tensor(both)
        return self._surfaces[row]

    def forward(self, rows: np.ndarray, draws: Draws) -> dict[str, Tensor]:
        surfaces = torch.stack([self._surface(row) for row in rows.tolist()])
        dense = surfaces[..., :3].contiguous()

        def truth(points: Tensor) -> tuple[Tensor, ...]:
            """Return the nearest true point and its normal, for points (3, B · M)."""
            found = nearest(points.T.unflatten(0, (len(rows), -1)), dense)
            return gather_points(surfaces, found).flatten(0, 1).T.chunk(2)

        given = _spoilt_sample(dense, draws)
        queries = _queries(given, dense, draws)
        surfels, moved, normals = self.network(given, queries)
        under_given, given_normals = truth(surfels.points)
        under_moved, moved_normals = truth(moved)
        # The distance to the tangent plane is precise. The miss keeps points from sliding along
        # the surface, and brings them back from beyond its rim.
        distance = dot(moved - under_moved, moved_normals).abs().mean()
        miss = (moved - truth(queries.flatten(0, 1).T)[0]).square().sum(0).mean()
        noise = dot(surfels.points + surfels.shifts - under_given, given_normals).abs().mean()
        normal = _sine(surfels.normals, given_normals).mean() + _sine(normals, moved_normals).mean()
        loss = distance + miss + 0.2 * noise + 0.05 * normal
        return {"loss": loss, "distance": distance, "miss": miss, "normal": normal}
