from dataclasses import replace

import numpy as np
import pytest
import torch
import trimesh
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import gsir
from gsir.heads.projector import Projector
from gsir.inference.shipped import DEFAULT_UPSAMPLER, shipped_models
from gsir.nn import Encoder
from gsir.ops.cpu.spacing import cell_centroids, thin
from gsir.training.draws import Draws
from gsir.upsample import growth
from gsir.upsample.mesh_scoring import held_out_surfaces, score_on_meshes
from gsir.upsample.projecting import Projecting
from tests.helpers import cloud

FAR = np.array([5e5, 4e6, 100])
CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def model():
    return gsir.load("upsample")


def sphere(count, seed=0):
    return trimesh.util.unitize(cloud(count, seed))


def test_thinning_is_farthest_point_sampling_when_all_points_are_neighbours():
    points, places = cloud(12).astype("f"), cloud(60, 1).astype("f")
    near, chosen = np.tile(np.arange(12), (12, 1)), np.full(20, -1)
    candidates = places.reshape(12, 5, 3).mT.copy()
    thin.serial(points, near, candidates, np.ones(12, "f"), np.ones(12, bool), 20, chosen)
    for count, row in enumerate(chosen):
        assert row == KDTree([*points, *places[chosen[:count]]]).query(places)[0].argmax()


def test_a_point_between_four_moves_to_the_middle_of_its_rectangle():
    points = np.array([[3, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -2, 0], [0, 0, 0]], "f")
    axes, moves = np.eye(3, dtype="f")[None, :2], np.empty((1, 3), "f")
    cell_centroids.serial(points, np.arange(4)[None], axes, np.full(1, 9, "f"), moves)
    np.testing.assert_allclose(moves, [[0.5, -0.25, 0]], atol=1e-6)


def test_training_on_one_batch_reaches_every_weight_and_nears_the_surface():
    task = Projecting(Encoder([8], 4, dynamic=False), rate=4, seed=0)
    optimiser, distances = torch.optim.Adam(task.parameters(), 0.003), []
    for _ in range(20):
        terms = task(np.array([1]), Draws(0, 1, slice(None), CPU))
        optimiser.zero_grad()
        terms["loss"].backward()
        optimiser.step()
        distances.append(terms["distance"].item())
    assert distances[-1] < 0.9 * distances[0]
    assert all(weight.grad.any() for weight in task.parameters() if weight.ndim > 1)


def test_the_default_model_is_small_and_beats_the_baselines_and_its_untrained_self(model):
    assert shipped_models()[DEFAULT_UPSAMPLER] == model.path
    assert model.path.stat().st_size < 300_000
    untrained = replace(model.model, network=Projector(model.model.encoder, 4))
    meshes = held_out_surfaces(1)
    scores, control = (score_on_meshes(m, meshes, 400, 4) for m in (model.model, untrained))
    for kind, by_method in scores.items():
        ours = by_method.pop("model")
        assert ours["chamfer_x1e3"] < min(s["chamfer_x1e3"] for s in by_method.values()), kind
        assert ours["surface_x1e3"] < 0.85 * control[kind]["model"]["surface_x1e3"], kind


@pytest.mark.parametrize("rate", [2, 3, 9])
def test_any_rate_keeps_the_given_points_and_adds_distinct_ones_on_the_surface(model, rate):
    given = 50 * sphere(300) + FAR
    dense = model.upsample(given, rate)
    assert len(np.unique(dense, axis=0)) == len(dense) == 300 * rate
    np.testing.assert_array_equal(dense[:300], given)
    assert abs(np.linalg.norm(dense[300:] - FAR, axis=1) - 50).mean() < 0.15


def test_pose_unit_and_order_change_nothing(model):
    given, turn = sphere(300) * [1, 0.6, 0.3], Rotation.random(random_state=0)
    again = turn.inv().apply(model.upsample(1e3 * turn.apply(given)[::-1]) / 1e3)
    assert np.median(KDTree(again).query(model.upsample(given)[300:])[0]) < 1e-4


def test_cells_leave_no_seam_and_threads_change_nothing(model, monkeypatch):
    given, unseen, threads = sphere(1201), sphere(40_000, 1), torch.get_num_threads()
    whole = model.upsample(given)
    monkeypatch.setattr(growth, "CELL_OUTPUT", 1)
    outputs = []
    for count in (1, 2):
        torch.set_num_threads(count)
        outputs.append(model.upsample(given))
        assert torch.get_num_threads() == count
    torch.set_num_threads(threads)
    np.testing.assert_array_equal(*outputs)
    assert outputs[0].shape == whole.shape and (outputs[0] != whole).any()
    cut, uncut = ((KDTree(dense).query(unseen)[0] ** 2).mean() for dense in (outputs[0], whole))
    assert cut < 1.03 * uncut


def test_a_wire_stays_thin_and_a_sheet_keeps_its_rim(model):
    wire = model.upsample(np.arange(50.0)[:, None] * [1, 0, 0])
    assert abs(wire[:, 1:]).max() < 0.35  # of the spacing
    sheet = model.upsample(np.indices((20, 20, 1)).reshape(3, -1).T.astype(float))
    assert abs(sheet[:, 2]).max() < 0.05 and abs(sheet[:, :2] - 9.5).max() < 10


def test_a_dense_part_of_a_scan_gets_points_too(model):
    given = np.vstack([sphere(400), 0.25 * sphere(400, 1) + [1.6, 0, 0]])
    assert 0.3 < (model.upsample(given)[800:, 0] > 1.2).mean() < 0.6


@pytest.mark.parametrize(
    "points", [cloud(16), cloud(30).repeat(3, 0), np.vstack([sphere(200), [[900, 0, 0]]])]
)
def test_tiny_repeated_and_stray_points_go_through(model, points):
    new = model.upsample(points)[len(points) :]
    assert len(np.unique(new, axis=0)) == 3 * len(points) and abs(new).max() < 4
