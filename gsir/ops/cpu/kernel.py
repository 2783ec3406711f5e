"""Compiles and launches Numba kernels, in a way that is safe in any host process."""

import hashlib
import multiprocessing
import os
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import torch
from numba.core.compiler_lock import global_compiler_lock
from torch import Tensor

from gsir.errors import GsirError
from gsir.ops.cpu import products, simd

_SHARED = b"".join(Path(module.__file__ or "").read_bytes() for module in (simd, products))
_REVISION = hashlib.sha256(_SHARED).hexdigest()[:8]
_lock = threading.Lock()

if hasattr(os, "register_at_fork"):  # Windows has no fork
    # A forked child would wait forever for a compilation that another thread had begun.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


class Kernel:
    """A function with a `prange` loop, which takes tensors and uses as many threads as torch."""

    def __init__(self, function: Callable[..., None]) -> None:
        self.parallel = _compile(function, parallel=True)
        # After a fork, Numba's OpenMP layer aborts even a loop of one thread. This needs no layer.
        self.serial = _compile(function, parallel=False)

    def __call__(self, *arguments: Any) -> None:
        arrays = [_as_array(x) if isinstance(x, Tensor) else x for x in arguments]
        threads = min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS)
        if threads == 1:
            return self.serial(*arrays)
        with _lock:
            process, guard = _start_threading_layer()
        if process != os.getpid():
            raise GsirError(
                "a forked process can use only one thread: leave torch.set_num_threads at 1 "
                "there, or start it with multiprocessing.get_context('spawn')"
            )
        host_threads = numba.get_num_threads()
        numba.set_num_threads(threads)
        try:
            with guard:
                self.parallel(*arrays)
        finally:
            numba.set_num_threads(host_threads)


def _as_array(x: Tensor) -> Any:
    return (x.detach() if x.requires_grad else x).contiguous().numpy()


def _compile(function: Callable[..., None], parallel: bool) -> Any:
    """Compile on the first call, and keep the result on disk if there is a place for it."""
    # The cache is keyed by name. It sees neither `parallel` nor an edit to a shared module.
    copy = FunctionType(function.__code__, function.__globals__)
    copy.__qualname__ += f"_{'parallel' if parallel else 'serial'}_{_REVISION}"
    compiled = numba.njit(copy, parallel=parallel, nogil=True, error_model="numpy")
    with suppress(RuntimeError):  # no folder is writable, so each process compiles its own
        compiled.enable_caching()
    return compiled


@cache
def _start_threading_layer() -> tuple[int, AbstractContextManager[Any]]:
    """Start Numba's threads, and undo what that does to the host's settings.

    Returns the process that has the threads, and what a call must hold.
    """
    threads = torch.get_num_threads()
    start_method = multiprocessing.get_start_method(allow_none=True)
    numba.get_num_threads()
    multiprocessing.set_start_method(start_method, force=True)  # Numba fixes it, if it was open
    if torch.get_num_threads() != threads:  # and resets the OpenMP setting that torch shares
        torch.set_num_threads(threads)
    # This layer aborts the process when two threads enter it at once.
    guard = threading.Lock() if numba.threading_layer() == "workqueue" else nullcontext()
    return os.getpid(), guard
