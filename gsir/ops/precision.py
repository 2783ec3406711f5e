"""Whether products without gradients may round their operands, as TF32 does on a GPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_is_allowed = ContextVar("rounded_products", default=False)
is_rounding_allowed = _is_allowed.get


@contextmanager
def rounded_products(allowed: bool = True) -> Iterator[None]:
    """In this thread, let the CPU's wide layers multiply 16-bit integers, to about 1 in 10⁴."""
    token = _is_allowed.set(allowed)
    try:
        yield
    finally:
        _is_allowed.reset(token)
