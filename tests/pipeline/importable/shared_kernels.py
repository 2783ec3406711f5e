"""Lets each copy of the project use the checkout's compiled kernels, which saves it a minute."""

from pathlib import Path

from numba.core.caching import InTreeCacheLocator

CACHE = Path(__file__).parents[3] / "gsir/ops/cpu/__pycache__"


class Locator(InTreeCacheLocator):
    """Numba compares each source's hash, so a copy that differs still compiles its own."""

    def get_cache_path(self):
        return str(CACHE)
