import numpy as np
import pytest
import trimesh
from scipy.optimize import nnls
from scipy.spatial.transform import Rotation
from trimesh.creation import annulus, cylinder, icosphere

from gsir.compare import TOLERANCE, groups
from gsir.compare.fit import SAME, fit
from gsir.compare.surface import LEAST_PATCH, Surface
from gsir.data.clouds import surface
from gsir.data.scan import Scan
from gsir.inference.duplicates import outline_of

join = trimesh.util.concatenate


def box(extents, centre=(0, 0, 0)):
    return trimesh.creation.box(extents).apply_translation(centre)


def table(top=0.05, length=1.5):
    legs = [box([0.07, 0.7, 0.07], [x, 0.35, z]) for x in (-0.4, 0.4) for z in (-0.7, 0.7)]
    return join([box([0.9, top, length], [0, 0.7 + top / 2, 0]), *legs])


CUP, BALL, ROD = annulus(0.9, 1, 2), icosphere(3), cylinder(0.01, 2)
MUG = join([CUP, box([0.5, 0.1, 0.6], [1.25, 0, 0.3])])
KNOBBED = join([BALL, icosphere(2, 0.15).apply_translation([1, 0, 0])])
CORNER = join([box([0.2, 0.2, 0.2] + arm, arm / 2) for arm in np.diag([1.0, 0.7, 0.4])])
SHEET = trimesh.Trimesh([[0, 0, 0], [2, 0, 0], [0, 1, 0]], [[0, 1, 2]])


def posed(points, seed):
    return outline_of(Scan(points @ Rotation.random(rng=seed).as_matrix() * 10.0**seed + 5))


def sampled(mesh, count, seed):
    return posed(surface(Scan(mesh.vertices, mesh.faces), count, seed).points, seed)


def is_same(moving, fixed, tolerance=TOLERANCE):
    found = fit(moving, fixed, tolerance)
    return bool(found and found.excess <= SAME)


def test_offsets_lead_to_the_hull_of_the_nearest_point_and_its_neighbours():
    points, queries = np.split(np.random.default_rng(0).random((140, 3), np.float32), [100])
    queries += 0.5
    expected = []
    for query in queries:
        nearest = points[np.linalg.norm(points - query, axis=1).argmin()]
        patch = points[np.linalg.norm(points - nearest, axis=1).argsort()[:LEAST_PATCH]]
        system = np.vstack([patch.T, np.full(LEAST_PATCH, 1e3)])  # the weights sum to 1
        expected.append(nnls(system, np.append(query, 1e3))[0] @ patch - query)
    np.testing.assert_allclose(Surface(points).offsets(queries), expected, atol=0.03)


def test_own_gaps_leave_each_point_out():
    points = np.random.default_rng(0).random((40, 3), np.float32)
    others = [Surface(np.delete(points, row, 0)).offsets(points[[row]])[0] for row in range(40)]
    np.testing.assert_allclose(Surface(points).own_gaps, np.linalg.norm(others, axis=1), atol=1e-4)


@pytest.mark.parametrize("count", [600, 4096])
@pytest.mark.parametrize(
    "mesh",
    [table(), BALL, box([1, 1, 1]), ROD, SHEET, MUG, KNOBBED, CORNER],
    ids=["table", "ball", "cube", "rod", "sheet", "mug", "knobbed", "corner"],
)
def test_another_sample_in_another_pose_is_the_same(mesh, count):
    assert is_same(sampled(mesh, count, 1), sampled(mesh, 4096, 2))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (table(), table(top=0.08)),
        (table(), table(length=1.65)),
        (CUP, MUG),
        (KNOBBED, BALL),
        (ROD, cylinder(0.03, 2)),
        (CORNER, CORNER.copy().apply_scale([1, 1, -1])),
    ],
    ids=["thicker", "longer", "handle", "knob", "rods", "mirror image"],
)
def test_similar_shapes_differ(first, second):
    assert not is_same(sampled(first, 4096, 1), sampled(second, 4096, 2))


def test_a_wider_tolerance_lets_more_through():
    assert is_same(sampled(table(), 4096, 1), sampled(table(top=0.08), 4096, 2), tolerance=0.05)


def test_sparse_clouds_must_share_their_points():
    assert not is_same(sampled(BALL, 200, 1), sampled(BALL, 200, 2))
    points = surface(Scan(BALL.vertices, BALL.faces), 200, 0).points
    found = fit(posed(points[::-1], 1), posed(points, 2), TOLERANCE)
    assert found.excess <= SAME and found.distance < 0.001


@pytest.mark.parametrize("shape", [(16, 1, 1), (700, 1, 1), (4, 4, 1), (30, 30, 1), (3, 3, 3)])
def test_lines_and_grids_are_their_own_copies(shape):
    points = np.indices(shape, float).reshape(3, -1).T
    assert is_same(posed(points, 1), posed(points, 2))


def test_a_chain_of_near_matches_is_not_one_group():
    lengths = np.arange(1.5, 1.8, 0.015)
    shapes = [sampled(table(length=length), 2048, seed) for seed, length in enumerate(lengths)]
    assert all(map(is_same, shapes[1:], shapes))
    found = groups.duplicate_groups(shapes, np.c_[np.cos(lengths), np.sin(lengths)], TOLERANCE)
    assert len(found) >= 2
    assert max(np.ptp(lengths[[member.place for member in group]]) for group in found) < 0.2


def test_many_copies_form_one_group_with_one_alignment_each(monkeypatch):
    calls = []
    monkeypatch.setattr(groups, "fit", lambda *pair: calls.append(pair) or fit(*pair))
    monkeypatch.setattr(groups, "NEIGHBOURS", 3)
    monkeypatch.setattr(groups, "SIMILARITIES_AT_ONCE", 100)
    [group] = groups.duplicate_groups([sampled(CORNER, 100, 0)] * 20, np.ones((20, 4)), TOLERANCE)
    assert [member.place for member in group] == list(range(20))
    assert len(calls) == 19
