"""What is measured: for each case, how to set up gsir's work and each peer's.

A release's side runs with that release as `gsir`, so imports here must suit it too.
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from benchmarks import plain, textbook
from gsir import ops
from gsir.nn import Encoder, pool

Work = Callable[[], object]
WIDTHS = (32, 32, 64, 128, 256)


class Size(NamedTuple):
    batch: int
    points: int
    widths: tuple[int, ...]
    k: int
    dynamic: bool

    def clouds(self) -> Tensor:
        return torch.nn.functional.normalize(torch.randn(self.batch, self.points, 3), dim=2)

    def flops(self, training: bool) -> int:
        """Count the matrix products that remain without an edge tensor, those of kNN included."""
        layers = list(pairwise((3, *self.widths)))
        linear = sum(2 * a * b for a, b in layers) * (3 if training else 1)
        searched = sum(a for a, _ in layers) if self.dynamic else 3
        return 2 * self.batch * self.points * (linear + self.points * searched)


SIZES = {
    "the recipe's 64 × 256": Size(64, 256, WIDTHS, 12, dynamic=False),
    "untuned 12 × 700, k = 16, widths 48-72-200, a graph a layer": Size(
        12, 700, (48, 72, 200), 16, dynamic=True
    ),
}


def _inference(size: Size, rounded: bool) -> Work:
    encoder, x = Encoder(*size[2:]).eval(), size.clouds()
    return ops.rounded_products(rounded)(torch.no_grad()(lambda: encoder.describe(x, 1)))


def _training(size: Size) -> Work:
    encoder, x = Encoder(*size[2:]), size.clouds()
    counts = torch.full((size.batch,), size.points)
    return lambda: encoder.summary(x, None, counts, 0).pooled.sum().backward()


def _invariant_training(fused: bool) -> Work:
    from gsir.nn import InvariantEncoder
    from gsir.ops import pairs

    if not fused:  # for good, since each side has its own process
        pairs._has_kernels = lambda width, *tensors: False
    encoder, x = InvariantEncoder(centres=96), torch.randn(64, 1024, 3)
    return lambda: encoder.summary(x, None, torch.full((64,), 1024), 0).pooled.sum().backward()


def _work(describe: Callable[[Tensor], Tensor], x: Tensor, training: bool) -> Work:
    if training:
        return lambda: describe(x).sum().backward()
    return torch.no_grad()(lambda: describe(x))


def _released(size: Size, training: bool) -> Work:
    encoder = Encoder(*size[2:]).train(training)
    return _work(lambda x: pool(encoder(x)), size.clouds(), training)


def _compiled(size: Size, training: bool) -> Work:
    encoder = plain.Encoder(*size[2:]).train(training)
    encoder.compile(options={"freezing": not training})
    return _work(encoder, size.clouds(), training)


def _exported(runtime: Callable[[plain.Encoder, Tensor], Work], size: Size) -> Work:
    return runtime(plain.Encoder(*size[2:]).eval(), size.clouds())


def _tree_distances(queries: Tensor, points: Tensor, k: int) -> np.ndarray:
    from scipy.spatial import cKDTree

    pairs = zip(queries.numpy(), points.numpy(), strict=True)
    return np.stack([cKDTree(p).query(q, k, workers=torch.get_num_threads())[0] for q, p in pairs])


def _tree_chamfer(a: Tensor, b: Tensor) -> np.ndarray:
    return (_tree_distances(a, b, 1) ** 2).mean(1) + (_tree_distances(b, a, 1) ** 2).mean(1)


def _fpsample(x: Tensor, _: Tensor) -> object:
    import fpsample

    return [
        fpsample.bucket_fps_kdline_sampling(cloud, len(cloud) // 2, h=5, start_idx=0)
        for cloud in x.numpy()
    ]


def _on_clouds(work: Callable[[Tensor, Tensor], object], points: int) -> Work:
    a, b = torch.nn.functional.normalize(torch.randn(2, 32, points, 3), dim=3)  # on a surface
    return partial(work, a, b)


SEARCHES: dict[str, dict[str, Callable[[Tensor, Tensor], object]]] = {
    "kNN": {
        "gsir": lambda x, _: ops.knn(x, 20),
        "cKDTree": lambda x, _: _tree_distances(x, x, 20),
        "cdist": lambda x, _: torch.cdist(x, x).topk(20, largest=False),
    },
    "Chamfer": {
        "gsir": ops.chamfer_distance,
        "cKDTree": _tree_chamfer,
        "cdist": textbook.chamfer_distance,
    },
    "farthest half": {
        "gsir": lambda x, _: ops.farthest_point_sample(x, x.shape[1] // 2),
        "fpsample": _fpsample,
    },
}


def _matrix_product(multiply: Callable[[Tensor, Tensor], object]) -> Work:
    return partial(multiply, torch.randn(1, 8192, 1024), torch.randn(1024, 1024))


RELEASE, IN_FLOAT32 = "release", "gsir in float32"
PEAK, PEAK_FLOPS = "matrix product, 8,192 × 1,024 × 1,024", 2 * 8192 * 1024**2
FLOPS: dict[str, int] = {}
CASES: dict[str, dict[str, Callable[[], Work]]] = {
    PEAK: {
        "gsir": partial(_matrix_product, ops.pointwise_linear),
        "torch": partial(_matrix_product, torch.matmul),
        "NumPy": partial(_matrix_product, lambda a, b: a.numpy() @ b.numpy()),
    }
}
for name, size in SIZES.items():
    FLOPS[case := f"inference, {name}"] = size.flops(training=False)
    CASES[case] = {
        "gsir": partial(_inference, size, rounded=True),
        IN_FLOAT32: partial(_inference, size, rounded=False),
        RELEASE: partial(_released, size, training=False),
        "compiled": partial(_compiled, size, training=False),
        "OpenVINO": partial(_exported, plain.on_openvino, size),
        "ONNX Runtime": partial(_exported, plain.on_onnx_runtime, size),
    }
    FLOPS[case := f"forward + backward, {name}"] = size.flops(training=True)
    CASES[case] = {
        "gsir": partial(_training, size),
        RELEASE: partial(_released, size, training=True),
        "compiled": partial(_compiled, size, training=True),
    }
CASES["forward + backward, the invariant encoder of `general`, 64 × 1,024"] = {
    "gsir": partial(_invariant_training, fused=True),
    "unfused": partial(_invariant_training, fused=False),
}
for name, sides in SEARCHES.items():
    CASES[f"{name}, 32 × 2,048"] = {
        side: partial(_on_clouds, work, 2048) for side, work in sides.items()
    }
CASES["one cloud of 100,000 points"] = {
    "gsir": partial(_inference, Size(1, 100_000, WIDTHS, 20, dynamic=False), rounded=True)
}
