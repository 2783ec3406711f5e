"""Checks the CUDA kernels and times a pretraining step: `python -m benchmarks.gpu`.

Needs torch, NumPy and Triton, but no DVC, data or network.
"""

import sys

import torch
from torch.testing import assert_close

from benchmarks import textbook
from benchmarks.steps import GSIR, pretraining_step
from benchmarks.timing import seconds
from gsir import ops
from gsir.nn import EdgeConv
from gsir.ops import portable


def check(device: str, points: int, channels: int, k: int) -> None:
    """Compare every kernel with float64 code that shares nothing with it."""
    x = torch.randn(2, points, channels, device=device, requires_grad=True)
    neighbours, distances = ops.knn(x, k), torch.cdist(x.double(), x.double())
    assert_close(
        distances.gather(2, neighbours), distances.sort().values[..., :k], rtol=1e-4, atol=1e-4
    )
    a, b = torch.randn(2, 2, points, 3, device=device)
    assert_close(
        ops.chamfer_distance(a, b), textbook.chamfer_distance(a.double(), b.double()).float()
    )
    assert_close(
        ops.farthest_point_sample(a, min(9, points)), portable.farthest(a.double(), min(9, points))
    )

    fast, naive = EdgeConv(channels, 45).to(device), textbook.EdgeConv(channels, 45).to(device)
    fast.norm.weight.data.normal_()
    naive.double().load_state_dict(fast.state_dict())
    weights = torch.randn(2, points, 45, device=device) / points**0.5
    outcomes = [
        (y, *torch.autograd.grad((y * weights).sum(), [x, *layer.parameters()]), *layer.buffers())
        for layer, y in ((fast, fast(x, neighbours)), (naive, naive(x.double().mT, neighbours).mT))
    ]
    assert_close(*outcomes, rtol=1e-3, atol=1e-4, check_dtype=False)


def main() -> None:
    if not torch.cuda.is_available():
        sys.exit("error: torch finds no CUDA device")
    torch.manual_seed(0)
    for size in ((7, 3, 20), (512, 3, 20), (700, 37, 16), (1024, 128, 40)):
        check("cuda", *size)
    print(f"The kernels agree with the textbook on {torch.cuda.get_device_name()}.")
    sides = {"gsir": (GSIR, False), "textbook": (textbook, False), "compiled": (textbook, True)}
    times = {}
    for name, (parts, compiled) in sides.items():
        torch.cuda.reset_peak_memory_stats()
        times[name] = seconds(pretraining_step(parts, "cuda", compiled), torch.cuda.synchronize)
        memory, ratio = torch.cuda.max_memory_allocated() / 1e9, times[name] / times["gsir"]
        print(
            f"{name}: {1e3 * times[name]:.2f} ms a step, {memory:.2f} GB, {ratio:.1f} × gsir's time"
        )


if __name__ == "__main__":
    main()
