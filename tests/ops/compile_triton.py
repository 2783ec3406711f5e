"""Compiles each Triton kernel, as a step launches it, for GPUs that need not be present."""

import torch
import triton
from triton.backends.compiler import GPUTarget

from gsir import ops
from gsir.nn import Encoder
from gsir.ops import backend, cuda

POINTERS = {torch.float32: "*fp32", torch.int64: "*i64"}


def compile_in_place_of_launch(kernel, _grid, *arguments, **constants):
    kinds = [POINTERS[a.dtype] if torch.is_tensor(a) else "i32" for a in arguments]
    signature = dict(zip(kernel.arg_names, kinds + ["constexpr"] * len(constants), strict=True))
    source = triton.compiler.ASTSource(kernel, signature, constants)
    for architecture in (80, 90):
        if triton.compile(source, target=GPUTarget("cuda", architecture, 32)).asm["cubin"]:
            print(f"{kernel.__name__}:sm_{architecture}")
    for argument in arguments:
        if torch.is_tensor(argument) and argument.dtype == torch.int64:
            argument.data.zero_()  # stands in for the indices that the kernel would write


if __name__ == "__main__":
    backend._kernels, cuda._launch = lambda *_: cuda, compile_in_place_of_launch
    points = torch.randn(2, 64, 3)
    Encoder((32, 64))(points).sum().backward()
    ops.nearest(points, points)
    ops.farthest_point_sample(points, 8)
