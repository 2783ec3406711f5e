import socket

import pandas as pd
from torch.testing import assert_close

from gsir.modelfile import load_model


def test_two_processes_train_as_one_does(project):
    # Few steps, and one graph: rounding must not have the time to flip a neighbour.
    project.set("pretrain.batch_size=14", "pretrain.epochs=2", "pretrain.lr=0.001")
    with socket.create_server(("127.0.0.1", 0)) as free:
        options = (
            f"--nproc-per-node 2 --master-addr 127.0.0.1 --master-port {free.getsockname()[1]}"
        )
    outcomes = []
    for env in (
        {},
        {"GSIR_TORCHRUN": options},
    ):
        output = project.run("dvc repro -sf pretrain@parts", **env)
        assert output.count("epoch 1  validation probe") == 1
        model = load_model(project.folder / "models/encoders/parts-pretrained.safetensors")
        outcomes.append(
            (model.encoder.state_dict(), pd.read_csv(project.folder / "plots/pretrain/parts.csv"))
        )
    (alone, curve), (together, shared_curve) = outcomes
    assert_close(together, alone, rtol=1e-4, atol=2e-5)
    pd.testing.assert_frame_equal(shared_curve, curve, rtol=1e-4)
