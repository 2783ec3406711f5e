"""Spreads independent jobs over torch's number of threads, each working alone.

Small operations share out badly, and the caller meanwhile reads and prepares the next jobs.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from threading import Barrier

import torch


def _work_alone(started: Barrier) -> None:
    torch.get_num_threads()  # a thread's first call would overwrite the setting
    torch.set_num_threads(1)
    started.wait()


def map_in_threads[T, R](work: Callable[[T], R], jobs: Iterable[T]) -> Iterator[R]:
    """Yield results in order, with only a few jobs ahead. A lone job gets all the threads."""
    threads, jobs = torch.get_num_threads(), iter(jobs)
    first = list(islice(jobs, 2))
    if threads == 1 or len(first) < 2:
        yield from map(work, chain(first, jobs))
        return
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(_work_alone, [Barrier(threads)] * threads))
        torch.set_num_threads(threads)  # the last call is also the default of threads to come
        pending: deque[Future[R]] = deque()
        for job in chain(first, jobs):
            pending.append(pool.submit(work, job))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
