"""What a saved model or library knows of itself: its up axis, its maker and its outputs."""

import shutil
import subprocess
import sys
from dataclasses import replace
from importlib import import_module

import numpy as np
import pytest
import torch

import gsir
from gsir import modelfile
from gsir.data import clouds
from gsir.data.scan import Scan
from gsir.heads.segment import PartHead, Segmenter
from gsir.heads.upsample import Refiner, Upsampler
from gsir.inference import shipped
from gsir.inference.embeddings import Embeddings
from gsir.inference.makers import load_maker
from gsir.modelfile import load_model, save_model, trained_on, weights_digest
from gsir.nn import Encoder
from gsir.nn.layers import PatchDecoder
from gsir.ops import backend
from gsir.saved import proof
from gsir.saved.classifier import Classifier
from gsir.saved.model import Model, Preprocessing
from tests.helpers import cloud, npy
from tests.inference.test_predictor import z_up

SHAPES = [cloud(80, seed) * [1, 2, 4] for seed in range(4)]
PARTS = [[], [0, 1], [2, 3]]


def model_around(encoder, task, preprocessing):
    network = {
        "embed": lambda: encoder,
        "segment": lambda: Segmenter(encoder, PARTS, width=8),
        "upsample": lambda: Upsampler(encoder, 2, refinements=1),
    }[task]()
    return Model(network, preprocessing, ["a", "b", "c"], PARTS)


def small(task="embed", k=5, dynamic=True):
    torch.manual_seed(0)
    return model_around(Encoder((8, 8), k, dynamic), task, Preprocessing(32, 64))


@pytest.mark.parametrize(("setting", "carried"), [({"up": "z"}, "z"), ({}, None)])
def test_a_model_takes_the_up_axis_of_its_training_data(prepared, saved, setting, carried):
    shapes = prepared([("a/train/x.npy", npy(SHAPES[0]))], **setting)
    model = saved(trained_on(shapes, small().network, 32))
    assert model.model.data_up == carried
    np.testing.assert_array_equal(model.embed(SHAPES[0]), model.model.embed(shapes.clouds([0])))


def test_a_given_axis_and_then_a_formats_outrank_the_models(saved):
    model, upright = saved(replace(small(), data_up="z")), saved(small(), "y").embed(SHAPES[0])
    for features in (
        model.embed(z_up(SHAPES[0])),
        model.embed(SHAPES[0], up="y"),
        model.embed(Scan(SHAPES[0], up="y")),
        model.embed(Scan(SHAPES[0], up="z"), up="y"),
    ):
        np.testing.assert_allclose(features, upright, atol=1e-6)
    assert not np.allclose(model.embed(SHAPES[0]), upright, atol=1e-3)


def test_task_models_use_their_axis_too(saved):
    points = z_up(SHAPES[0])
    model = saved(replace(small("upsample"), data_up="z"))
    assert (model.upsample(points) == model.upsample(points, up="z")).all()
    assert (model.embed_points(points) == model.embed_points(points, up="z")).all()
    assert (model.upsample(points) != model.upsample(points, up="y")).any()


@pytest.mark.parametrize("data_up", [None, "x"])
def test_a_librarys_axis_is_its_queries_default(saved, tmp_path, data_up):
    model, library = saved(replace(small(), data_up=data_up)), tmp_path / "library.h5"
    model.embeddings(SHAPES, up="z").save(library)
    [[found]] = model.search(SHAPES[2], str(library), top_k=1)
    assert (found.row, found.similarity) == (2, pytest.approx(1))
    assert model.search(SHAPES[2], library, top_k=1, up="y")[0][0].similarity < 0.999


@pytest.mark.parametrize(
    "other",
    [
        lambda: small(k=6),
        lambda: small(dynamic=False),
        *(
            lambda change=change: replace(small(), preprocessing=Preprocessing(*change))
            for change in [(16, 64), (32, 48), (32, 64, 2), (32, 64, 1, 1), (32, 64, 1, 0, 1)]
        ),
    ],
    ids=["k", "dynamic", "points", "sample", "passes", "seed", "doublings"],
)
def test_a_library_made_with_the_same_weights_and_other_settings_is_refused(saved, other):
    maker, model = saved(small(), "maker"), saved(other())
    assert weights_digest(maker.model) == weights_digest(model.model)
    with pytest.raises(gsir.GsirError, match="did not come from the model .*m, but from .*maker"):
        model.search(SHAPES[0], maker.embeddings(SHAPES))


def test_a_head_a_classifier_and_an_axis_leave_the_fingerprint_alone(saved):
    svm = Classifier(np.zeros(32), np.ones(32), np.ones((32, 1)), np.ones(1), np.array([[0], [1]]))
    models = [small(), small("segment"), replace(small(), classifier=svm, data_up="z")]
    assert len({saved(model).fingerprint for model in models}) == 1


def test_a_library_finds_its_shipped_model_among_others_with_its_weights(monkeypatch, tmp_path):
    monkeypatch.setattr(shipped, "FOLDER", tmp_path)
    save_model(tmp_path / "modelnet40.safetensors", small())
    save_model(tmp_path / "general.safetensors", small(k=6))
    for name in ("general", "modelnet40"):
        for model in (gsir.load(name), gsir.load(tmp_path / f"{name}.safetensors")):
            assert load_maker(model.embeddings(SHAPES)).name == name
    released = Embeddings(["a"], model.embed(SHAPES[0]), weights_digest(model.model))
    assert load_maker(released).name == "modelnet40"
    save_model(tmp_path / "own", small(k=7))
    with pytest.raises(gsir.GsirError, match="came from the model .*own .*--model"):
        load_maker(gsir.load(tmp_path / "own").embeddings(SHAPES))


def scaled(function):
    return lambda *arguments, **options: function(*arguments, **options) * 1.002


@pytest.mark.parametrize(
    ("task", "owner", "name", "edit"),
    [
        ("embed", Encoder, "forward", scaled),
        ("embed", Encoder, "describe", scaled),
        ("embed", clouds.Frame, "enter", scaled),
        ("segment", PartHead, "forward", scaled),
        ("upsample", PatchDecoder, "DAMPING", lambda old: 1.1 * old),
        ("upsample", Refiner, "DAMPING", lambda old: 1.1 * old),
        ("upsample", Refiner, "WIDTH", lambda old: 2 * old),
    ],
)
def test_a_model_refuses_edited_code(monkeypatch, tmp_path, task, owner, name, edit):
    save_model(tmp_path / "m", small(task))
    load_model(tmp_path / "m")
    monkeypatch.setattr(owner, name, edit(getattr(owner, name)))
    with pytest.raises(gsir.GsirError, match="m was saved by other code .*`python -m gsir`"):
        load_model(tmp_path / "m")


@pytest.mark.parametrize("name", ["modelnet40", "shapenetpart", "upsample", "upsample4x"])
def test_a_proof_holds_with_other_kernels_and_a_callers_settings(monkeypatch, tmp_path, name):
    save_model(tmp_path / "m", gsir.load(name).model)
    monkeypatch.setattr(backend, "_kernels", lambda *_: import_module("gsir.ops.portable"))
    threads = torch.get_num_threads()
    with torch.autocast("cpu"), torch.inference_mode():
        assert load_model(tmp_path / "m").classes == gsir.load(name).model.classes
    assert torch.get_num_threads() == threads and torch.backends.mkldnn.enabled


def test_saving_warns_of_an_edit_that_the_fast_paths_miss(monkeypatch, tmp_path, caplog):
    save_model(tmp_path / "m", small())
    assert not caplog.text
    monkeypatch.setattr(Encoder, "forward", scaled(Encoder.forward))
    save_model(tmp_path / "m", small())
    assert "Encoder.describe differs from its pooled `forward`" in caplog.text


def test_a_proof_survives_a_tie_in_some_probes_but_not_a_change_in_all():
    stored = proof.make_proof(model := small())
    stored["features"][1:] *= 1.01
    assert proof.proof_holds(model, stored)
    stored["features"][0] *= 1.01
    assert not proof.proof_holds(model, stored)


def test_saving_and_loading_repeat_exactly_and_leave_the_caller_alone(tmp_path):
    model, threads = small("segment"), torch.get_num_threads()
    state = torch.get_rng_state()
    for count in (1, 2):
        torch.set_num_threads(count)
        save_model(tmp_path / f"{count}", model)
    torch.set_num_threads(threads)
    assert (tmp_path / "1").read_bytes() == (tmp_path / "2").read_bytes()
    gsir.load(tmp_path / "1"), gsir.load()
    assert model.network.training and torch.equal(torch.get_rng_state(), state)


def test_the_advice_leads_to_a_projects_own_code(monkeypatch, tmp_path):
    shutil.copytree(modelfile.PACKAGE, tmp_path / "gsir", ignore=shutil.ignore_patterns("models"))
    with (tmp_path / "gsir/nn/encoder.py").open("a") as code:
        code.write("_plain = Encoder.describe\n")
        code.write("Encoder.describe = lambda *a, **k: 2 * _plain(*a, **k)\n")
    # The copy would compile its own fast kernels.
    with (tmp_path / "gsir/ops/backend.py").open("a") as code:
        code.write("_kernels = lambda *_: import_module('gsir.ops.portable')\n")
    with monkeypatch.context() as edit:
        plain = Encoder.describe
        edit.setattr(Encoder, "describe", lambda *a, **k: 2 * plain(*a, **k))
        save_model(path := tmp_path / "models/m", small())
        expected = gsir.load(path).embed(SHAPES[0])
    with pytest.raises(gsir.GsirError, match=f"`python -m gsir` .* in {tmp_path}$"):
        gsir.load(path)
    np.save(tmp_path / "a.npy", SHAPES[0])
    command = [sys.executable, "-m", "gsir", "embed", "a.npy", "--model", path, "--out", "b.npy"]
    subprocess.run(command, cwd=tmp_path, check=True)
    np.testing.assert_allclose(np.load(tmp_path / "b.npy"), expected, atol=1e-5)
    monkeypatch.setattr(modelfile, "PACKAGE", tmp_path / "gsir")
    with pytest.raises(gsir.GsirError, match=f"`dvc repro` in {tmp_path} "):
        gsir.load(path)
