"""Chooses the kernels for a tensor. `portable` states what each kernel computes."""

import os
import shutil
import sysconfig
import warnings
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

import torch
from torch import Tensor

LEAST_CAPABILITY = 7


def kernels_for(x: Tensor) -> ModuleType:
    if torch.compiler.is_exporting():  # only torch's own operations can be traced
        return import_module("gsir.ops.portable")
    return _kernels(x.device, x.dtype)


def fused_kernels(*tensors: Tensor) -> ModuleType | None:
    """Return the CPU's further kernels, if they can take these tensors. They have no gradients."""
    if torch.is_grad_enabled() and any(x.requires_grad for x in tensors):
        return None
    if any(x.dtype != torch.float32 for x in tensors) or torch.is_autocast_enabled("cpu"):
        return None
    kernels = kernels_for(tensors[0])
    return kernels if kernels.__name__ == "gsir.ops.cpu" else None


@cache
def _kernels(device: torch.device, dtype: torch.dtype) -> ModuleType:
    name = kernels_on(device) if dtype == torch.float32 else "portable"
    return import_module(f"gsir.ops.{name}")


@cache
def kernels_on(device: torch.device) -> str:
    """Name the package that holds a device's float32 kernels."""
    if device.type == "cuda" and (missing := _missing_for_triton(device)):
        warnings.warn(f"gsir uses its slower portable kernels, for lack of {missing}", stacklevel=1)
        return "portable"
    return device.type if device.type in ("cpu", "cuda") else "portable"


@cache
def has_bfloat16(device: torch.device) -> bool:
    """Tell whether a device multiplies bfloat16 in hardware; emulated, it is the slower type."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def _missing_for_triton(device: torch.device) -> str | None:
    if not find_spec("triton"):
        return "Triton"
    if torch.cuda.get_device_capability(device)[0] < LEAST_CAPABILITY:
        return f"a GPU of compute capability {LEAST_CAPABILITY}, which Triton needs"
    # Triton builds its launchers as Python extensions.
    compilers = [os.environ["CC"]] if "CC" in os.environ else ["gcc", "clang"]
    if not any(map(shutil.which, compilers)):
        return "a C compiler, which Triton needs"
    if not Path(sysconfig.get_config_var("INCLUDEPY"), "Python.h").exists():
        return "Python's C headers, which Triton needs"
    return None
