"""The strongest peers: gsir's algebra, with no edge tensor, in plain torch and in two runtimes."""

import logging
import os
import sys
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional


def _neighbour_rows(x: Tensor, k: int) -> Tensor:
    """(B, N, C) → (B · N, k), numbering the points of all clouds."""
    scores = torch.baddbmm(x.square().sum(2)[:, None], x, x.mT, alpha=-2)
    near = scores.topk(k, largest=False, sorted=False).indices
    return (near + torch.arange(len(x))[:, None, None] * x.shape[1]).flatten(0, 1)


class EdgeConv(nn.Module):
    """In evaluation, the norm is taken to be folded into the weights and the shift."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.a, self.b = (nn.Linear(inputs, outputs, bias=False) for _ in range(2))
        self.scale = nn.Parameter(torch.ones(outputs))
        self.shift = nn.Parameter(torch.full((outputs,), 0.1))

    def forward(self, x: Tensor, rows: Tensor) -> Tensor:
        a, b = self.a(x), self.b(x)
        if not self.training:
            peak = reduce(torch.maximum, (functional.embedding(row, a) for row in rows.unbind(1)))
            return (peak + b + self.shift).relu()
        # Gathering the winners and summing by algebra compiles to faster code than reducing edges.
        with torch.no_grad():
            best, winners = a[rows[:, 0]], rows[:, :1].int().expand_as(a)
            for row in rows.unbind(1)[1:]:
                winners = row[:, None].int().where(a[row] > best, winners)
                best = best.maximum(a[row])
            degrees = torch.zeros(len(a)).index_add_(0, rows.flatten(), torch.ones(rows.numel()))
        around, k = functional.embedding_bag(rows, a, mode="sum"), rows.shape[1]
        mean = (around + k * b).sum(0) / rows.numel()
        squares = (degrees[:, None] * a * a + b * (k * b + 2 * around)).sum(0) / rows.numel()
        scale = self.scale * (squares - mean.square() + 1e-5).rsqrt()
        return ((a.gather(0, winners.long()) + b - mean) * scale + self.shift).relu()


class Encoder(nn.Module):
    """(B, N, 3) → each layer's maximum and mean over the points."""

    def __init__(self, widths: Sequence[int], k: int, dynamic: bool) -> None:
        super().__init__()
        self.k, self.dynamic = k, dynamic
        self.layers = nn.ModuleList(EdgeConv(*pair) for pair in pairwise((3, *widths)))

    def forward(self, points: Tensor) -> Tensor:
        x = points
        pooled: list[Tensor] = []
        for layer in self.layers:
            if self.dynamic or not pooled:
                rows = _neighbour_rows(x.detach(), self.k)
            x = layer(x.flatten(0, 1), rows).unflatten(0, points.shape[:2])
            pooled += [x.amax(1), x.mean(1)]
        return torch.cat(pooled, 1)


def _graph(encoder: Encoder, points: Tensor) -> bytes:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    program = torch.onnx.export(encoder, (points,), input_names=["points"], verbose=False)
    assert program is not None
    return bytes(program.model_proto.SerializeToString())


def on_onnx_runtime(encoder: Encoder, points: Tensor) -> Callable[[], object]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(_graph(encoder, points), options)
    return lambda: session.run(None, {"points": points.numpy()})


def on_openvino(encoder: Encoder, points: Tensor) -> Callable[[], object]:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # it would report home
    import openvino

    core = openvino.Core()
    options = {"INFERENCE_NUM_THREADS": torch.get_num_threads(), "INFERENCE_PRECISION_HINT": "f32"}
    compiled = core.compile_model(core.read_model(_graph(encoder, points)), "CPU", options)
    return lambda: compiled(points.numpy())
