"""Shares jobs among the processes of a torchrun group, and brings their arrays to the first."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import torch
from safetensors.numpy import load, save
from torch import distributed

from gsir.nn.ranks import rank, world_size

Arrays = dict[str, np.ndarray]
PATIENCE = timedelta(days=7)  # shares can be very uneven, and torchrun ends all if one dies


def _patient_group() -> Any:
    """A group for CPU tensors, whatever the device."""
    return distributed.new_group(backend="gloo", timeout=PATIENCE)


def own_part[T](jobs: Sequence[T]) -> Sequence[T]:
    """Return this process's run of consecutive jobs."""
    return jobs[rank() * len(jobs) // world_size() : (rank() + 1) * len(jobs) // world_size()]


def gathered(messages: Iterable[Arrays]) -> Iterator[Arrays]:
    """In the first process, yield its own messages and then each other's. In those, yield none.

    The others keep theirs on disk until their turn, so that nobody holds more than one.
    """
    if world_size() == 1:
        yield from messages
        return
    group = _patient_group()
    if rank() > 0:
        with TemporaryFile() as spool:
            sizes = [spool.write(save(message)) for message in messages]
            spool.seek(0)
            for size in sizes:
                distributed.send(torch.tensor(size), 0, group)
                content = torch.frombuffer(bytearray(spool.read(size)), dtype=torch.uint8)
                distributed.send(content, 0, group)
        distributed.send(torch.tensor(0), 0, group)
        return
    yield from messages
    for sender in range(1, world_size()):
        while True:
            distributed.recv(length := torch.tensor(0), sender, group)
            if not length:
                break
            distributed.recv(content := torch.empty(int(length), dtype=torch.uint8), sender, group)
            yield load(content.numpy().tobytes())


def summed(array: np.ndarray) -> np.ndarray:
    """Add up every process's array in place."""
    if world_size() > 1:
        group = _patient_group()
        distributed.all_reduce(torch.from_numpy(array), group=group)
    return array
