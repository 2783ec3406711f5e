"""How a stage begins: it reads its settings, and ends at once if nothing uses its outputs."""

import logging
import os
import shlex
import sys
from pathlib import Path
from typing import Any

import typer
from ruamel.yaml import YAML

from gsir.errors import GsirError
from gsir.files import atomic_write
from gsir.params import Params, load_params
from stages import paths
from stages.plan import plan, record

logger = logging.getLogger("gsir.stages")


def definition(stage: str) -> dict[str, Any]:
    """Return a stage's entry in dvc.yaml."""
    entry = YAML(typ="safe").load(Path("dvc.yaml"))["stages"][stage]
    return dict(entry.get("do", entry))


def _leave_empty_outputs(stage: str, name: str | None) -> None:
    """DVC wants every output to exist, and warns of one without a byte."""
    entry = definition(stage)
    for output in entry.get("outs", []) + entry.get("metrics", []) + entry.get("plots", []):
        [template] = [output] if isinstance(output, str) else output
        path = Path(template.replace("${key}", name or ""))
        with atomic_write(path) as draft:
            draft.write_bytes(b"{}\n" if path.suffix == ".json" else b"\n")


def is_active(params: Params, stage: str, name: str | None = None) -> bool:
    return plan(params)[paths.settings(stage, name)] is not None


def relaunch_under_torchrun(stage: str, *arguments: str) -> None:
    """If GSIR_TORCHRUN holds torchrun's options, give this process over to a group of them."""
    if options := os.environ.pop("GSIR_TORCHRUN", None):
        torchrun = [sys.executable, "-m", "torch.distributed.run", *shlex.split(options)]
        os.execv(sys.executable, [*torchrun, "-m", f"stages.{stage}", *arguments])


def begin(stage: str, name: str | None = None) -> Params:
    """Return the params for a stage, or for its entry `name`."""
    planned, path = plan(params := load_params()), paths.settings(stage, name)
    if path not in planned:
        entries = params.pretrain.encoders if stage == "pretrain" else params.download
        raise GsirError(f"{stage} in params.yaml lists {', '.join(entries)}, not {name!r}")
    # Run without `plan`, a stage must still have DVC record the settings that it really used.
    if os.environ.get("RANK", "0") == "0":
        record(path, planned[path])
    if planned[path] is None:
        logger.info("skipped: no task that is switched on needs it")
        _leave_empty_outputs(stage, name)
        raise typer.Exit
    return params
