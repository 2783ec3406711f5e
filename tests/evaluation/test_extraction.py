from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

import gsir
from gsir.data.clouds import normalise
from gsir.errors import GsirError
from gsir.extract.descriptors import descriptors
from gsir.extract.extraction import embed_shapes, finish_model
from gsir.extract.projection import projection_from
from gsir.extract.stress import stresses
from gsir.modelfile import save_model, trained_on
from gsir.nn import pool
from gsir.nn.transformer import InvariantEncoder
from gsir.saved import size
from gsir.store.blocks import write_blocks
from gsir.store.features import read_features, read_stressed
from tests.helpers import changed, cloud, npy


def sphere():
    return (points := cloud(1024)) / np.linalg.norm(points, axis=1, keepdims=True)


@pytest.fixture
def encoder():
    return InvariantEncoder(width=8, depth=1, centres=16, neighbours=4).eval()


@pytest.mark.parametrize(
    ("case", "mildest", "harshest"),
    [
        ("c_drop_global", 768, 256),
        ("c_drop_local", 924, 524),
        ("c_add_global", 1034, 1074),
        ("c_add_local", 1124, 1524),
    ],
)
def test_corruptions_leave_as_many_points_as_modelnet_c(case, mildest, harshest):
    stress, rng = stresses(1024)[case], np.random.default_rng(0)
    assert [len(stress(sphere(), rng, place)) for place in (0, 4)] == [mildest, harshest]


def test_one_side_of_a_sphere_is_a_cap():
    seen = stresses(1024)["one_sided"](sphere(), np.random.default_rng(0), 0)
    assert 0.3 < len(seen) / 1024 < 0.5 and (seen @ seen.mean(0)).min() > 0


def test_descriptors_ignore_pose_unless_up_is_known_and_show_size():
    points = normalise(cloud(300) * [1, 2, 4])
    turned = points @ Rotation.from_euler("x", 1).as_matrix()
    same = pytest.approx(descriptors(points, 1, False), abs=1e-4)
    assert descriptors(turned, 1, False) == same and descriptors(points, 2, False) != same
    assert descriptors(turned, 1, True) != pytest.approx(descriptors(points, 1, True), abs=1e-2)


def test_the_projection_drops_what_defects_move_and_evens_out_the_rest():
    rng = np.random.default_rng(0)
    clean = np.float32(rng.normal(size=(2000, 6)) * [1, 10, 100, 1, 1, 1])
    spoilt = clean + rng.normal(size=(2000, 6)) * [0, 0, 0, 3, 3, 3]
    projection = projection_from(clean, spoilt, clean, 3, nuisance=5)
    np.testing.assert_allclose(np.cov(projection(clean).T), np.eye(3), atol=0.15)
    assert np.abs(projection(spoilt) - projection(clean)).mean() < 0.05


def test_clouds_of_any_size_share_a_batch_and_keep_their_features(encoder, demo):
    clouds = [normalise(cloud(count, count)) for count in (64, 17, 10, 40)]
    rows = trained_on(demo, encoder, 64).embed(clouds, exact=True)
    for points, row in zip(clouds, rows, strict=True):
        counts = torch.tensor([len(points)])
        alone = pool(encoder.summarise(torch.from_numpy(points)[None], None, counts))
        np.testing.assert_allclose(row, alone[0].detach(), atol=1e-4)


def test_a_saved_model_gives_the_features_that_were_scored(prepared, encoder, params, tmp_path):
    clouds = [(1 + seed) * cloud(64, seed) for seed in range(12)]
    members = [(f"a/{seed:02}.npy", npy(points)) for seed, points in enumerate(clouds)]
    shapes, settings = prepared(members), changed(params.extract, dimensions=4, size=True)
    model, stored = finish_model(trained_on(shapes, encoder, 64), shapes, settings), tmp_path / "f"
    write_blocks(stored, shapes.index, embed_shapes(shapes, {"own": model}, "test"))
    features = read_features(stored)[1]["own"]
    save_model(path := tmp_path / "model.safetensors", model)
    loaded = gsir.load(path)
    assert features.shape[1] == loaded.width == 4 + size.WIDTH
    np.testing.assert_allclose(loaded.embed(clouds), features, atol=2e-3)

    same, larger = loaded.embed([clouds[0] + 100, 20 * clouds[0]]) - features[0]
    assert np.abs(same).max() < 2e-3 and np.abs(larger[:4]).max() < 2e-3
    assert np.square(larger[4:]).mean() > 0.5

    expected = features[shapes.index.rows("test"), 4:]
    for name, kind in (("own", "rotated"), ("own_upright", "plain")):
        stressed = read_stressed(stored, name, "test")[kind]
        np.testing.assert_allclose(stressed[:, 4:], expected, atol=1e-3)
    with pytest.raises(GsirError, match="extract.dimensions must be at most"):
        finish_model(replace(model, projection=None), shapes, changed(settings, dimensions=999))
