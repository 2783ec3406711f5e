"""How models for any pose, and for upright shapes, treat the up axis."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

import gsir
from benchmarks.files import write_cloud
from gsir.data.scan import Scan
from gsir.inference import outputs, segment
from gsir.inference.embeddings import Embeddings
from gsir.modelfile import save_model
from gsir.nn import InvariantEncoder
from gsir.saved.model import Preprocessing
from tests.inference.test_models import SHAPES, model_around
from tests.inference.test_predictor import z_up

POINTS = SHAPES[0]
TASKS = {
    "embed": ("embed", lambda model, cloud, up: model.embed(cloud, up)),
    "points": ("embed", lambda model, cloud, up: model.embed_points(cloud, up)),
    "segment": ("segment", lambda model, cloud, up: model.segment(cloud, "b", up).labels),
    "upsample": ("upsample", lambda model, cloud, up: model.upsample(cloud, up=up)),
}


def invariant(task="embed", pose="any"):
    torch.manual_seed(0)
    encoder = InvariantEncoder(pose, width=16, depth=1, centres=16, neighbours=8)
    # Subsets hold a whole shape, so that no random choice depends on the pose.
    return model_around(encoder, task, Preprocessing(80, 80))


def test_any_pose_needs_no_axis_and_mentions_none(saved, tmp_path, caplog):
    model = saved(invariant())
    write_cloud(tmp_path / "a.las", POINTS)
    write_cloud(tmp_path / "b.xyz", Rotation.random(random_state=0).apply(POINTS))
    library = model.embeddings([tmp_path / "a.las", tmp_path / "b.xyz"])
    np.testing.assert_allclose(*library.features, atol=1e-3)
    assert library.up is None and "up axis" not in caplog.text
    assert model.embeddings(tmp_path / "a.las").up is None
    assert model.embeddings(tmp_path / "a.las", up="x").up == "x"


def parts_from_features(network, cloud, *_):
    """An untrained head gives all points one part, whatever their features."""
    features = network.encoder(torch.from_numpy(cloud)[None])[0]
    return (100 * features.sum(1)).long().numpy() % 4


@pytest.mark.parametrize("name", TASKS)
def test_only_a_given_axis_makes_a_model_for_any_pose_upright(saved, monkeypatch, name):
    monkeypatch.setattr(segment, "label_parts", parts_from_features)
    task, use = TASKS[name]
    model, upright = saved(invariant(task)), saved(invariant(task, "upright"), "upright")
    unaided = use(model, POINTS, None)
    np.testing.assert_array_equal(use(model, Scan(POINTS, up="z"), None), unaided)
    np.testing.assert_array_equal(use(model, POINTS, "z"), use(upright, POINTS, "z"))
    np.testing.assert_array_equal(use(model, POINTS, None), unaided)
    assert (use(model, POINTS, "y") != unaided).any()
    assert model.model_for("z") is model.model_for("y") is not model.model


def test_an_upright_model_takes_axes_as_an_aligned_one_does(saved, tmp_path, caplog):
    model = saved(invariant(pose="upright"))
    write_cloud(tmp_path / "a.xyz", POINTS)
    expected = model.embed(tmp_path / "a.xyz")
    assert "y, assumed" in caplog.text
    by_format = model.embeddings(Scan(z_up(POINTS), up="z"))
    np.testing.assert_allclose(by_format.features, expected, atol=1e-5)
    assert by_format.up == "z"
    by_model = saved(replace(invariant(pose="upright"), data_up="z")).embed(z_up(POINTS))
    np.testing.assert_allclose(by_model, expected, atol=1e-5)
    assert not np.allclose(model.embed(z_up(POINTS)), expected, atol=1e-2)


@pytest.mark.parametrize(("library_up", "up"), [(None, None), (None, "z"), ("z", None), ("z", "z")])
def test_queries_are_described_as_the_library_was(saved, tmp_path, caplog, library_up, up):
    model, path = saved(invariant()), tmp_path / "library.h5"
    model.embeddings(SHAPES, library_up).save(path)
    [[found]] = model.search(Scan(SHAPES[2], up="y"), path, top_k=1, up=up)
    assert (found.row, found.similarity) == (2, pytest.approx(1, abs=1e-6))
    assert ("made with no up axis" in caplog.text) == (up is not None and library_up is None)
    [[found]] = model.search(model.embeddings(SHAPES[2], library_up), SHAPES, top_k=1, up=up)
    assert (found.row, found.similarity) == (2, pytest.approx(1, abs=1e-6))


def test_a_library_that_cannot_record_an_axis_takes_the_given_one(saved, tmp_path):
    model, path = saved(invariant()), tmp_path / "library.npy"
    model.embeddings(SHAPES, "z").save(path)
    [[found]] = model.search(SHAPES[2], Embeddings.read(path), top_k=1, up="z")
    assert found.similarity == pytest.approx(1, abs=1e-6)
    assert model.search(SHAPES[2], path, top_k=1)[0][0].similarity < 0.999


def test_embeddings_with_and_without_an_axis_are_not_compared(saved):
    model = saved(invariant())
    with pytest.raises(gsir.GsirError, match="both with `up`, or both without"):
        model.search(model.embeddings(SHAPES, "z"), model.embeddings(SHAPES))


@pytest.mark.parametrize("command", ["segment --category b", "upsample"])
def test_pictures_stand_as_the_format_says(run, monkeypatch, command):
    axes = []
    monkeypatch.setattr(outputs, "write_picture", lambda path, views, up: axes.append(up))
    save_model(Path("m"), invariant(command.split()[0]))
    write_cloud(Path("a.las"), POINTS)
    write_cloud(Path("b.xyz"), POINTS)
    assert "up axis" not in run(f"{command} a.las b.xyz --model m --out o --picture").err
    run(f"{command} a.las --model m --out o --picture --up x")
    assert axes == ["z", "y", "x"]
