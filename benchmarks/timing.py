"""How one piece of work is timed."""

import time
from collections.abc import Callable
from statistics import median


def seconds(work: Callable[[], object], wait: Callable[[], None] = lambda: None) -> float:
    """Return the median of at least three calls and two seconds, after one call to warm up."""
    times: list[float] = []
    while len(times) < 4 or sum(times[1:]) < 2:
        start = time.perf_counter()
        work()
        wait()
        times.append(time.perf_counter() - start)
    return median(times[1:])
