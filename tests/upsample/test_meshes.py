import numpy as np
import pytest
import trimesh

from gsir.data.scan import Scan
from gsir.report.outcomes import Trial, Variant
from gsir.report.tables import mesh_upsampling
from gsir.upsample.baselines import midpoints, tangent_planes
from gsir.upsample.contouring import contour
from gsir.upsample.mesh_scoring import SCORES, mesh_distances
from gsir.upsample.meshes import Mesh
from gsir.upsample.surfaces import generated_surface
from tests.helpers import cloud

BOX = trimesh.creation.box((1, 1, 1))


def test_contouring_keeps_a_cubes_corners():
    mesh = trimesh.Trimesh(*contour(lambda places: abs(places).max(0) - 0.5, 14), process=False)
    assert mesh.is_watertight and mesh.area == pytest.approx(6, rel=0.01)
    assert np.linalg.norm(mesh.vertices, axis=1).max() == pytest.approx(0.75**0.5, abs=0.005)


def test_a_seed_decides_a_surface():
    first, again, other = map(generated_surface, (1, 1, 2))
    np.testing.assert_array_equal(first.points, again.points)
    assert len(first.faces) != len(other.faces)
    assert np.linalg.norm(first.points, axis=1).max() == pytest.approx(1)


def test_distances_to_a_box_are_exact():
    points = 0.4 * cloud(300)
    beyond = abs(points) - 0.5
    exact = np.linalg.norm(beyond.clip(0), axis=1) - beyond.max(1).clip(max=0)
    found = Mesh(Scan(BOX.vertices, BOX.faces)).distances(points)
    assert (found >= exact - 1e-9).all() and np.mean(found - exact) < 1e-4


def test_scores_by_hand():
    output, target = np.array([[0, 0, 0.5], [0, 0, 0.7]]), np.array([[0.1, 0, 0.5]])
    scores = mesh_distances(output, target, Mesh(Scan(BOX.vertices, BOX.faces)))
    np.testing.assert_allclose(scores, [30 + 10, 50 + 10, 100])


def test_midpoints_fall_inside_a_sphere_and_tangent_planes_outside():
    sphere = np.array(trimesh.creation.icosphere(2).vertices, np.float32)
    chords, planes = (np.linalg.norm(f(sphere, 3), axis=1) for f in (midpoints, tangent_planes))
    assert len(chords) == len(planes) == 3 * len(sphere)
    assert chords.mean() < 0.995 and planes.mean() > 1.002


def test_the_report_averages_seeds_and_lists_each_baseline_once():
    def trial(value):
        methods = {"model": dict.fromkeys(SCORES, value), "midpoints": dict.fromkeys(SCORES, 5)}
        return Trial({"meshes": {"even": methods}}, None, None)

    trials = {"pretrained": [trial(1), trial(2)], "scratch": [trial(3)]}
    [table] = mesh_upsampling([Variant("4x", 4, trials)])
    assert [(row["method"], row["even input"][:3]) for row in table.rows] == [
        ("ours, pretrained", "1.5"),
        ("ours, scratch", "3.0"),
        ("midpoints", "5.0"),
    ]
    assert mesh_upsampling([Variant("4x", 4, {"scratch": [Trial({}, None, None)]})]) == []
