"""Sets a process up from its environment: device, threads, allocator and ranks."""

import ctypes
import logging
import os
import platform

import torch
from torch import distributed

from gsir.environment import positive_setting
from gsir.errors import GsirError
from gsir.ops.backend import kernels_on

logger = logging.getLogger(__name__)

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from glibc's malloc.h
KERNEL_NAMES = {"cpu": "Numba", "cuda": "Triton", "portable": "portable"}


def keep_freed_memory() -> None:
    """Have glibc reuse freed blocks: faulting fresh pages in can take a third of a step."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)


def choose_device() -> torch.device:
    """Return GSIR_DEVICE, or else this process's GPU, or else the CPU."""
    name = os.environ.get("GSIR_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")
    if name == "cuda" and "LOCAL_RANK" in os.environ:  # under torchrun, one card a process
        name = f"cuda:{os.environ['LOCAL_RANK']}"
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise GsirError(f"GSIR_DEVICE={name} cannot be used: {error}") from error


def describe(device: torch.device) -> str:
    hardware = f"{torch.get_num_threads()} threads"
    if device.type == "cuda":
        hardware = torch.cuda.get_device_name(device)
    return f"device {device} ({hardware}), {KERNEL_NAMES[kernels_on(device)]} kernels"


def start() -> torch.device:
    """Set up the allocator and threads, join a torchrun group if any, and return the device."""
    keep_freed_memory()
    torch.set_num_threads(positive_setting("GSIR_THREADS", torch.get_num_threads()))
    if (device := choose_device()).type == "cuda":
        torch.cuda.set_device(device)
    if distributed.is_torchelastic_launched():
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    logger.info(describe(device))
    return device
