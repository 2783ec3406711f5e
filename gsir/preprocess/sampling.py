"""Reads and samples an archive's shapes a block at a time, in several processes if it is large."""

import logging
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, replace
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple
from zipfile import ZipFile

import numpy as np

from gsir.data.clouds import sample
from gsir.data.scan import Wanted
from gsir.errors import BadShape, GsirError
from gsir.params.preprocess import Preprocess
from gsir.preprocess.layouts import Entry, read_catalogue
from gsir.preprocess.splits import listed_once
from gsir.preprocess.twins import Signature, signature
from gsir.progress import show_logs, track
from gsir.readers.notes import Notes

PARTS_A_CLASS = 256
MOST_IN_A_BLOCK, BLOCKS_A_PROCESS = 64, 16
# A process takes over a second to start, and each of these is a few seconds' work.
SHAPES_A_PROCESS, BYTES_A_PROCESS = 2500, 100_000_000
BYTES_AT_ONCE = 1 << 30  # of the files that all processes have open; parsing takes several times it


class Found(NamedTuple):
    """What reading a shape showed."""

    points: int
    radius: float
    parts: set[int]
    signature: Signature


class Block(NamedTuple):
    points: np.ndarray
    parts: np.ndarray
    found: list[Found]  # lacks the shapes that `notes` lists as bad
    notes: Notes


@dataclass(frozen=True)
class Sampler:
    """Holds all that another process needs to list the same shapes."""

    source: Path
    wanted: Wanted
    ignored: str | None
    params: Preprocess
    key: str  # of `params`, for messages
    layout_up: str | None

    def notes(self) -> Notes:
        return Notes(None if self.params.up == "auto" else self.params.up, f"{self.key}.up=z")

    def block(self, entries: list[Entry]) -> Block:
        size = len(entries), self.params.points
        block = Block(np.zeros((*size, 3), "f4"), np.zeros(size, "i2"), [], self.notes())
        for row, entry in enumerate(entries):
            with block.notes.reading(entry.member):
                scan = entry.read()
                scan = replace(scan, up=self.layout_up) if self.layout_up else scan
                up = block.notes.up_axis(entry.member, scan)
                cloud, labels, frame = sample(scan, up, self.params.points, self.params.seed)
                block.points[row, : len(cloud)], parts = cloud, set()
                if labels is not None:
                    parts = self._checked_parts(labels)
                    block.parts[row, : len(cloud)] = labels
                radius = frame.radius.item()
                block.found.append(Found(len(cloud), radius, parts, signature(scan, up)))
        return block

    def _checked_parts(self, labels: np.ndarray) -> set[int]:
        parts = set(np.unique(labels).tolist())
        if not parts.issubset(range(PARTS_A_CLASS)):
            raise BadShape(
                f"its part labels must be whole numbers from 0 to {PARTS_A_CLASS - 1}; "
                f"if that column holds something else, set {self.key}.parts=null"
            )
        return set(map(int, parts))


@cache
def _listed_again(source: Path, wanted: Wanted, ignored: str | None) -> list[Entry]:
    """Entries hold an open archive, so each process makes its own."""
    logging.disable()  # the first process has said it all
    entries = listed_once(read_catalogue(ZipFile(source), wanted, ignored).entries)
    logging.disable(logging.NOTSET)
    return entries


def _block_in_worker(sampler: Sampler, rows: slice) -> Block:
    return sampler.block(_listed_again(sampler.source, sampler.wanted, sampler.ignored)[rows])


def useful_processes(archive: ZipFile, shapes: int, cores: int) -> int:
    sizes = [member.file_size for member in archive.infolist()]
    busy = int(shapes / SHAPES_A_PROCESS + sum(sizes) / BYTES_A_PROCESS)
    return max(1, min(cores, shapes, busy, BYTES_AT_ONCE // max(sizes)))


def sampled(
    sampler: Sampler, entries: list[Entry], processes: int
) -> Iterator[tuple[slice, Block]]:
    """Yield blocks in order with their rows. Several processes need the archive's own entries."""
    step = min(MOST_IN_A_BLOCK, 1 + len(entries) // (BLOCKS_A_PROCESS * processes))
    spans = [slice(start, start + step) for start in range(0, len(entries), step)]
    if processes == 1:
        yield from ((rows, sampler.block(entries[rows])) for rows in track(spans, "preparing"))
        return
    pool = ProcessPoolExecutor(processes, get_context("spawn"), show_logs)
    try:
        blocks = pool.map(partial(_block_in_worker, sampler), spans)
        yield from zip(track(spans, "preparing"), blocks, strict=True)
    except BrokenProcessPool as error:
        raise GsirError(
            f"a process that read {sampler.source} was killed, perhaps for lack of memory: "
            "set GSIR_THREADS=1"
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)
