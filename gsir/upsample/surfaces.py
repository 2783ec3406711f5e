"""A seeded generator of meshes with edges, thin walls, limbs, holes and varied curvature."""

import numpy as np
from scipy.spatial.transform import Rotation

from gsir.data.clouds import normalise
from gsir.data.scan import Scan
from gsir.upsample.contouring import Field, contour

Random = np.random.Generator

RESOLUTION = 56
THINNEST = 0.035  # half a wall's thickness, which must span a cell of the grid


def _log_uniform(rng: Random, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def _length(*components: np.ndarray) -> np.ndarray:
    return np.sqrt(sum(component**2 for component in components))


def _intersection(*distances: np.ndarray) -> np.ndarray:
    """The signed distance to the overlap of solids whose surfaces meet at right angles."""
    outside = _length(*(np.maximum(distance, 0) for distance in distances))
    return np.asarray(outside + np.minimum(np.maximum.reduce(distances), 0))


def _solid(rng: Random, size: float, is_machined: bool) -> Field:
    """Draw a solid about the origin, which reaches about `size` along x."""
    a, b, c = size, *(max(_log_uniform(rng, 0.1, 1) * size, THINNEST) for _ in range(2))
    rounding = 0.0 if is_machined and rng.random() < 0.7 else rng.uniform(0.2, 1) * min(b, c)
    taper, bend = rng.uniform(0, 0.8), rng.uniform(-0.7, 0.7) / size
    thickness = max(min(b, c) / 2, THINNEST)

    def box(p: np.ndarray) -> np.ndarray:
        sides = (abs(x) - half + rounding for x, half in zip(p, (a, b, c), strict=True))
        return _intersection(*sides) - rounding

    def cylinder(p: np.ndarray) -> np.ndarray:
        return _intersection(abs(p[0]) - a + rounding, _length(*p[1:]) - b + rounding) - rounding

    def disc(p: np.ndarray) -> np.ndarray:
        return _intersection(abs(p[2]) - c + rounding, _length(*p[:2]) - a + rounding) - rounding

    def ellipsoid(p: np.ndarray) -> np.ndarray:
        x, y, z = p[0] / a, p[1] / (b * a) ** 0.5, p[2] / c
        radius = _length(x, y, z)
        slope = _length(x / a, y / (b * a) ** 0.5, z / c)
        return np.asarray((radius - 1) * (radius + 1e-6) / (slope + 1e-6))

    def limb(p: np.ndarray) -> np.ndarray:
        x = p[0].clip(-a, a)
        radius = THINNEST + 0.6 * b * (1 - taper * (x / a + 1) / 2)
        return np.asarray(_length(p[0] - x, p[1] - bend * x**2, p[2]) - radius)

    def ring(p: np.ndarray) -> np.ndarray:
        return _length(_length(*p[:2]) - 0.8 * a, p[2]) - thickness

    def pipe(p: np.ndarray) -> np.ndarray:
        return _intersection(abs(_length(*p[:2]) - 0.7 * a) - thickness, abs(p[2]) - b)

    machined = (box, box, box, cylinder, cylinder, disc, pipe, ring)
    organic = (ellipsoid, ellipsoid, ellipsoid, limb, limb, limb, limb, ring, box)
    kinds = machined if is_machined else organic
    return kinds[rng.integers(len(kinds))]


def _assembly(rng: Random, count: int, is_machined: bool) -> Field:
    """Join `count` solids, or cut some away, with sharp or blended seams."""
    parts = []
    for number in range(count):
        size = rng.uniform(0.25, 0.6) if number else rng.uniform(0.5, 0.8)
        turn = Rotation.random(rng=rng).as_matrix()
        if is_machined and rng.random() < 0.8:
            turn = rng.permutation(np.eye(3))
        centre = rng.uniform(-1, 1, (3, 1)) * (0.85 - size)
        sign = -1 if number and rng.random() < (0.25 if is_machined else 0.1) else 1
        blend = 1e-4 if is_machined and rng.random() < 0.7 else _log_uniform(rng, 0.02, 0.25)
        solid = _solid(rng, size, is_machined)
        parts.append((solid, turn.astype(np.float32), centre.astype(np.float32), sign, blend))

    def field(places: np.ndarray) -> np.ndarray:
        whole = np.full_like(places[0], 10)
        for solid, turn, centre, sign, blend in parts:
            before, part = sign * whole, solid(turn @ (places - centre))
            overlap = np.maximum(blend - abs(before - part), 0)
            whole = sign * (np.minimum(before, part) - overlap**2 / (4 * blend))
        return np.asarray(np.maximum(whole, abs(places).max(0) - 0.96))

    return field


def _waves(rng: Random, vertices: np.ndarray, frequency: float, slope: float) -> np.ndarray:
    """Return a smooth random displacement of each vertex."""
    phases = vertices @ rng.normal(0, frequency, (3, 8)) + rng.uniform(0, 2 * np.pi, 8)
    return np.asarray(np.sin(phases) @ rng.normal(0, slope / frequency, (8, 3)))


def generated_surface(seed: int, most_solids: int = 6) -> Scan:
    """Return a mesh in the unit sphere. One in five is cut open, as scans are."""
    rng = np.random.default_rng(seed)
    is_machined, faces = rng.random() < 0.4, np.empty((0, 3), int)
    while len(faces) < 1000:  # a cut may leave next to nothing
        field = _assembly(rng, int(rng.integers(most_solids)) + 1, is_machined)
        vertices, faces = contour(field, RESOLUTION)
    if rng.random() < 0.2:
        heights = (vertices + _waves(rng, vertices, 2, 0.1)) @ rng.normal(size=3)
        faces = faces[heights[faces[:, 0]] <= np.quantile(heights, rng.uniform(0.3, 0.9))]
    if rng.random() < 0.3:  # makes walls thinner and edges sharper than the grid could hold
        vertices[:, rng.integers(3)] *= rng.uniform(0.25, 0.8)
    if not is_machined or rng.random() < 0.25:
        vertices += _waves(rng, vertices, 1.5, rng.uniform(0, 0.12))
    if not is_machined and rng.random() < 0.5:
        vertices += _waves(rng, vertices, _log_uniform(rng, 4, 12), rng.uniform(0, 0.05))
    used, faces = np.unique(faces, return_inverse=True)
    return Scan(normalise(vertices[used]).astype(float), faces)
