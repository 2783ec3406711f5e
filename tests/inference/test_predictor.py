"""The Python interface, with the shipped models."""

import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree

import gsir
from gsir.inference.embeddings import Embeddings
from gsir.inference.shipped import FOLDER
from gsir.saved.subsets import embed_clouds
from tests.helpers import cloud, npy
from tests.test_formats import FIXTURES

FAR = np.array([500_000, 5_400_000, 300])


def z_up(points):
    return points[:, [0, 2, 1]] * [1, -1, 1]


def test_the_shipped_models_are_small_and_one_is_the_papers_encoder():
    sizes = {path.stem: path.stat().st_size for path in FOLDER.iterdir()}
    assert sizes.pop("upsample") < 300e3 and sum(sizes.values()) < 16e6
    assert sum(p.numel() for p in gsir.load("modelnet40").model.encoder.parameters()) == 89_280


def test_units_position_order_axis_and_companions_do_not_matter(table, others):
    model = gsir.load("modelnet40")
    [expected] = model.embed([table])
    moved = np.vstack([table[::-1], table[:9], [[np.nan] * 3]]) * 1000 + FAR
    for actual in (
        model.embed([others[0][:100], moved, others[1]])[1],
        model.embed(z_up(moved), up="z")[0],
    ):
        np.testing.assert_allclose(actual, expected, atol=1e-4)
    assert not np.allclose(model.embed(z_up(table))[0], expected, atol=0.1)


@pytest.mark.parametrize("count", [700, 3000])
def test_embed_gives_the_pipelines_features_from_raw_or_prepared_points(prepared, count):
    model = gsir.load("modelnet40")
    settings, raw = model.model.preprocessing, cloud(count) * 3 + 7
    shapes = prepared([("a/train/x.npy", npy(raw))], points=settings.sample)
    [stored] = shapes.clouds([0])
    expected = embed_clouds(
        model.model.encoder, [stored], settings.points, settings.passes, settings.doublings
    )
    assert (model.embed([raw]) == expected).all()
    np.testing.assert_allclose(model.embed([stored]), expected, atol=1e-4)


def test_a_table_is_a_table_and_finds_its_own_mesh(table, table_mesh, others, tmp_path):
    model = gsir.load("modelnet40")
    table_mesh.export(tmp_path / "table.glb")
    [guesses] = model.classify(table, top_k=99)
    assert (guesses[0].label, len(guesses)) == ("table", 40)
    assert guesses[0].margin > 0 > guesses[1].margin
    [matches] = model.search(table, [*others, tmp_path], top_k=9)
    assert (matches[0].row, matches[0].name, len(matches)) == (2, str(tmp_path / "table.glb"), 3)
    assert matches[0].similarity > 0.9 > matches[1].similarity


def test_each_point_gets_features_and_a_part(table):
    points = np.vstack([[[np.nan] * 3], table * 1000 + FAR])
    model = gsir.load("shapenetpart")
    labels, category = model.segment(points)
    assert (category, labels[0]) == ("Table", -1)
    assert (labels[1:] == np.where(table[:, 1] > 0.69, 47, 48)).mean() > 0.95
    assert (
        model.segment(z_up(points)[::-1], "table", up="z").labels[::-1] == labels
    ).mean() > 0.999
    features = model.embed_points(points)
    assert features.shape == (len(points), 256) and np.isnan(features).any(1).sum() == 1
    np.testing.assert_allclose(model.embed_points(table[::-1])[::-1], features[1:], atol=1e-3)


@pytest.mark.parametrize(("name", "rate", "count"), [
    ("upsample2x", None, 300), ("upsample4x", None, 5000), ("upsample4x", 3, 900),
    ("upsample2x", 5, 1500),
])  # fmt: skip
def test_new_points_lie_on_the_surface_and_fill_gaps(name, rate, count):
    sphere = trimesh.util.unitize(cloud(count + 4000))
    given, unseen, model = sphere[:count] * 50 + FAR, sphere[count:], gsir.load(name)
    dense = model.upsample(given, rate)
    assert len(dense) == (rate or model.rate) * count and (dense[:count] == given).all()
    points = (dense - FAR) / 50
    before, after = (KDTree(each).query(unseen)[0].mean() for each in (sphere[:count], points))
    assert after < 0.9 * before
    assert abs(np.linalg.norm(points[count:], axis=1) - 1).mean() < 0.2 * before
    again = model.upsample(z_up(sphere[:count])[::-1], rate, up="z")
    assert np.median(KDTree(again).query(z_up(points[count:]))[0]) < 1e-4 * before


@pytest.mark.parametrize("points", [cloud(16), np.repeat(cloud(30), 2, axis=0)])
def test_tiny_and_repeated_clouds_go_through(points):
    assert np.isfinite(gsir.load("upsample4x").upsample(points)).sum() == 12 * len(points)
    assert len(gsir.load("shapenetpart").segment(points, "Mug").labels) == len(points)
    assert np.isfinite(gsir.load().embed(points)).all()


@pytest.mark.parametrize("ending", [".npy", ".csv", ".H5"])
def test_saved_embeddings_come_back_exactly(others, tmp_path, ending):
    model, path = gsir.load("modelnet40"), tmp_path / f"set{ending}"
    made = model.embeddings(others)
    Embeddings(['=a,"b"', "007"], made.features, made.model).save(path)
    saved = Embeddings.read(path)
    assert (saved.features == made.features).all()
    names = {".npy": ["row 0", "row 1"], ".csv": ['\'=a,"b"', "007"], ".H5": ['=a,"b"', "007"]}
    assert saved.names == names[ending]
    assert model.search(others[1], saved, 1)[0][0].row == 1
    assert model.search(others[1], str(path)) == model.search(others[1], saved)
    with pytest.raises(gsir.GsirError, match="set.* did not come from the model"):
        gsir.load("shapenetpart").search(others[1], saved)


def test_a_file_of_shapes_is_searched_as_shapes(others, tmp_path):
    np.save(tmp_path / "stack.npy", np.float32([points[:200] for points in others]))
    [[found, _]] = gsir.load().search(others[1][:200], tmp_path / "stack.npy")
    assert found.name == f"{tmp_path}/stack.npy[1]"


def test_embeddings_of_a_like_model_are_refused(others):
    made = gsir.load("upsample2x").embeddings(others)
    with pytest.raises(gsir.GsirError, match="did not come from the model"):
        gsir.load("upsample4x").search(others, made)


@pytest.mark.parametrize(
    ("name", "use", "message"),
    [
        ("modelnet", lambda m: m, "one of .*modelnet40, shapenetpart"),
        ("modelnet40", lambda m: m.segment(cloud(9)), "not a segmentation model"),
        ("modelnet40", lambda m: m.upsample(cloud(9)), "not an upsampling model"),
        ("modelnet40", lambda m: m.embed(cloud(9), up="w"), "up must be"),
        ("modelnet40", lambda m: m.embed([cloud(20), np.ones((9, 3))]), "^cloud 1: .*coincide"),
        ("modelnet40", lambda m: m.embed([cloud(9)[:, :2]]), "cloud 0: expected rows"),
        ("modelnet40", lambda m: m.classify(cloud(3)), "too small to describe"),
        ("shapenetpart", lambda m: m.segment(cloud(5), "Mug"), "too small to describe"),
        ("upsample4x", lambda m: m.upsample(cloud(2)), "too small to describe"),
        ("shapenetpart", lambda m: m.segment(cloud(9), "Boat"), "one of Airplane"),
        ("upsample2x", lambda m: m.upsample(cloud(20), 10**8), "the limit"),
        (FIXTURES / "model-v1.safetensors", lambda m: m.classify(cloud(9)), "no classifier"),
    ],
)
def test_misuse_is_explained(name, use, message):
    with pytest.raises(gsir.GsirError, match=message):
        use(gsir.load(name))
