from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

import gsir
from gsir.modelfile import save_model
from gsir.nn import Encoder
from gsir.saved.model import Model, Preprocessing, Projection


def clouds(batch, count):
    """Ellipsoids away from the origin, which have no strays."""
    points = np.random.default_rng(count).normal(size=(batch, count, 3))
    points /= np.linalg.norm(points, axis=2, keepdims=True)
    return np.float32(points * [9, 5, 3] @ Rotation.random(rng=0).as_matrix() + 20)


def errors(actual, expected):
    return np.linalg.norm(actual - expected, axis=1) / np.linalg.norm(expected, axis=1)


@pytest.mark.parametrize(("name", "up"), [("general", None), ("modelnet40", "z")])
def test_the_onnx_graph_gives_what_embed_does_at_any_size(run, monkeypatch, name, up):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    onnxruntime = pytest.importorskip("onnxruntime", reason="it is in the extra `export`")
    run(f"export {name} --out model.onnx" + (f" --up {up}" if up else ""))
    session, model = onnxruntime.InferenceSession("model.onnx"), gsir.load(name)
    assert session.get_inputs()[0].shape == ["batch", "count", 3]
    for batch, count in [(1, 17), (3, 100), (2, 700), (2, 1024), (1, 2048), (1, 5000)]:
        [features] = session.run(["features"], {"points": (points := clouds(batch, count))})
        allowed = 2e-3 if count <= 2048 else 0.4  # a larger cloud gets another sample
        assert errors(features, model.embed(points, up)).max() < allowed, count


@pytest.fixture
def trained(tmp_path):
    rng = np.random.default_rng(0)
    settings = Preprocessing(points=24, sample=60, passes=2, seed=3, size=True)
    projection = Projection(rng.random(16, np.float32), rng.random((16, 5), np.float32))
    model = Model(Encoder((8,), 3).eval(), settings, [], [], data_up="x")
    save_model(tmp_path / "own.safetensors", replace(model, projection=projection))
    return tmp_path / "own.safetensors"


def test_a_trained_models_module_exports_with_free_sizes_and_equals_embed(trained):
    module, free = gsir.load_module(trained), torch.export.Dim.DYNAMIC
    example = (torch.from_numpy(clouds(2, 90)),)
    program = torch.export.export(module, example, dynamic_shapes=[{0: free, 1: free}])
    for points in (clouds(3, 50), clouds(4, 110)):
        for network in (module, program.module()):
            features = network(torch.from_numpy(points)).detach().numpy()
            assert errors(features, gsir.load(trained).embed(points)).max() < 1e-4


@pytest.mark.parametrize("name", ["general", "shapenetpart"])
def test_a_module_learns_in_a_users_own_loop(name):
    module = gsir.load_module(name).train()
    module(torch.from_numpy(clouds(2, 64))).square().sum().backward()
    assert all(weight.grad.abs().sum() > 0 for weight in module.encoder.parameters())


def test_export_refuses_another_ending_and_an_unknown_model(run):
    assert "must end in .onnx" in run("export general --out model.pt", fails=True)
    assert "there is no model" in run("export nothing --out model.onnx", fails=True)
