"""Chooses the kernels for a tensor. `portable` states what each kernel computes."""

from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

import torch
from torch import Tensor


def kernels_for(x: Tensor) -> ModuleType:
    return _kernels(x.device.type, x.dtype)


@cache
def _kernels(device: str, dtype: torch.dtype) -> ModuleType:
    if dtype == torch.float32 and device == "cpu":
        return import_module("gsir.ops.cpu")
    if dtype == torch.float32 and device == "cuda" and find_spec("triton"):
        return import_module("gsir.ops.cuda")
    return import_module("gsir.ops.portable")
