import io
import socket

import h5py
import numpy as np
import pandas as pd
from torch.testing import assert_close

from gsir.modelfile import load_model


def two_processes():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return f"--nproc-per-node 2 --master-addr 127.0.0.1 --master-port {free.getsockname()[1]}"


def test_two_processes_extract_as_one_does(project):
    outputs = "data/features.h5", "models/embedder.safetensors", "metrics/extract.json"
    alone = project.files(*outputs)
    for name in outputs:
        (project.folder / name).unlink()
    project.run("python -m stages.extract", GSIR_TORCHRUN=two_processes())
    together = project.files(*outputs)
    stored = [arrays_in(files.pop(outputs[0])) for files in (together, alone)]
    assert together == alone and len(stored[0]) > 30
    np.testing.assert_equal(*stored)


def arrays_in(content):
    with h5py.File(io.BytesIO(content)) as file:
        file.visit((names := []).append)
        return {name: file[name][:] for name in names if isinstance(file[name], h5py.Dataset)}


def test_two_processes_train_as_one_does(project):
    # Few steps, and one graph: rounding must not have the time to flip a neighbour.
    project.set("pretrain.batch_size=14", "pretrain.epochs=2", "pretrain.lr=0.001")
    outcomes = []
    for env in ({}, {"GSIR_TORCHRUN": two_processes()}):
        output = project.run("dvc repro -sf pretrain@parts", **env)
        assert output.count("epoch 1  validation probe") == 1
        model = load_model(project.folder / "models/encoders/parts-pretrained.safetensors")
        outcomes.append(
            (model.encoder.state_dict(), pd.read_csv(project.folder / "plots/pretrain/parts.csv"))
        )
    (alone, curve), (together, shared_curve) = outcomes
    assert_close(together, alone, rtol=1e-4, atol=2e-5)
    pd.testing.assert_frame_equal(shared_curve, curve, rtol=1e-4)
