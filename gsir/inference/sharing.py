"""Lets the processes of a torchrun group embed a share of the files each, into one output."""

import json
import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from gsir.errors import GsirError
from gsir.inference.embeddings import Embeddings, save_blocks
from gsir.inference.inputs import files_in
from gsir.leftovers import note_leftovers
from gsir.nn.ranks import rank, world_size
from gsir.saved.processes import Arrays, gathered, own_part


def own_files(paths: list[Path]) -> list[Path]:
    if world_size() == 1:
        return paths
    found = [files_in(path) for path in paths]
    note_leftovers([file for files in found for file in files.leftovers])
    if rank() > 0:  # its usual log is silent, but nobody else knows of its files' strays
        logging.getLogger("gsir").addHandler(handler := logging.StreamHandler())
        handler.setLevel(logging.WARNING)
    return list(own_part([file for files in found for file in files.shapes]))


def _encoded(facts: dict[str, Any]) -> np.ndarray:
    return np.frombuffer(json.dumps(facts).encode(), np.uint8)


def _messages(blocks: Iterable[Embeddings]) -> Iterator[Arrays]:
    try:
        for block in blocks:
            facts = {name: value for name, value in vars(block).items() if name != "features"}
            yield {"facts": _encoded(facts), "features": np.ascontiguousarray(block.features)}
    except GsirError as error:  # so that every process's bad files are listed
        yield {"facts": _encoded({"error": str(error)})}


def save_together(path: Path, blocks: Iterable[Embeddings]) -> tuple[int, int] | None:
    """Write every process's blocks in turn. The first returns the rows' count and width."""
    messages, errors, rows, width = gathered(_messages(blocks)), [], 0, 0
    if rank() > 0:
        list(messages)  # sends them all to the first process
        return None

    def received() -> Iterator[Embeddings]:
        nonlocal rows, width
        for message in messages:
            if "error" in (facts := json.loads(message["facts"].tobytes())):
                errors.append(facts["error"])
            else:
                rows, width = rows + len(message["features"]), message["features"].shape[1]
                yield Embeddings(features=message["features"], **facts)
        if errors:
            raise GsirError("\n".join(errors))

    save_blocks(path, received())
    return rows, width
