"""Sets a process up from its environment: device, threads, allocator and ranks."""

import ctypes
import os
import platform

import torch
from torch import distributed

from gsir.errors import GsirError

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from glibc's malloc.h


def keep_freed_memory() -> None:
    """Have glibc reuse freed blocks: faulting fresh pages in can take a third of a step."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)


def positive_setting(name: str) -> int | None:
    text = os.environ.get(name)
    if text and not (text.isdecimal() and int(text) > 0):
        raise GsirError(f"{name} must be a whole number above 0, not {text!r}")
    return int(text) if text else None


def start() -> torch.device:
    """Apply GSIR_THREADS and GSIR_DEVICE, join a torchrun group if any, and return the device."""
    keep_freed_memory()
    if threads := positive_setting("GSIR_THREADS"):
        torch.set_num_threads(threads)
    default = f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if torch.cuda.is_available() else "cpu"
    name = os.environ.get("GSIR_DEVICE") or default
    try:
        device = torch.empty(0, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise GsirError(f"GSIR_DEVICE={name} cannot be used: {error}") from error
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if distributed.is_torchelastic_launched():
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    return device
