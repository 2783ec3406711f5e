"""Runs a profile as DVC experiments outside the workspace, and keeps their results."""

import logging
import os
import platform
import re
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer
from hydra.core.override_parser.types import Quote, QuotedString
from ruamel.yaml import YAML, YAMLError

from gsir.errors import GsirError
from gsir.files import write_json
from gsir.params import Params
from profiles.definition import RESULTS, Profile, load_profile
from stages import paths
from stages._command import run
from stages._stage import is_active

logger = logging.getLogger("gsir.profiles")

CODE = ("gsir", "stages", "dvc.yaml")  # params and profiles show in a run's own params.yaml


def _git(*arguments: str) -> str:
    return subprocess.check_output(["git", *arguments], text=True).strip()


def _literal(value: Any) -> str:
    """Spell a value as DVC's overrides do."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{_literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_literal, value)) + "]"
    if isinstance(value, str):
        return QuotedString(value, Quote.single).with_quotes()
    return "null" if value is None else str(value)


def replacing_overrides(params: Params, workspace: Path = Path("params.yaml")) -> list[str]:
    """Return overrides that drop all of the workspace's params, and put `params` in their place."""
    try:
        present = YAML(typ="safe").load(workspace) or {}
    except YAMLError as error:
        raise GsirError(f"DVC cannot read {workspace}: {error}") from error
    removals = [f"~{key}" for key, value in present.items() if value is not None]
    return removals + [f"++{key}={_literal(value)}" for key, value in params.model_dump().items()]


def _inputs(params: Params) -> dict[str, Path]:
    """Return the data and the models that a run's active stages read, by key."""
    inputs = {}
    for name, source in params.download.items():
        if is_active(params, "download", name):
            inputs[f"download.{name}.path"] = Path(source.path)
    for name, encoder in params.pretrain.encoders.items():
        if is_active(params, "pretrain", name):
            inputs[f"pretrain.encoders.{name}.start"] = Path(encoder.start)
    return inputs


def _paths_to_copy(params: Params) -> list[Path]:
    """List the inputs that an experiment's copy of the project would lack, as git ignores them."""
    wanted = set()
    for path in [*Path("archives").iterdir(), *_inputs(params).values()]:
        if not path.is_absolute() and ".." not in path.parts:
            # DVC makes no folders for what it copies, so take the outermost one that is missing.
            outermost_first = [*reversed(path.parents[:-1]), path]
            missing = [p for p in outermost_first if not _git("ls-files", "--", str(p))]
            wanted.update(missing[:1])
    return sorted(wanted)


def _copy_results(experiment: str, folder: Path) -> None:
    from dvc.repo import Repo

    with Repo(rev=experiment) as repo:
        outputs = [out.def_path for out in repo.index.outs if out.metric or out.plot]
        for source in ["params.yaml", *outputs, *repo.dvcfs.find("models")]:
            with repo.dvcfs.open(source, "rb") as file:
                is_empty = file.read(8).strip() in (b"", b"{}")  # as idle stages leave them
            if not is_empty:
                (target := folder / source.lstrip("/")).parent.mkdir(parents=True, exist_ok=True)
                repo.dvcfs.get_file(source, str(target))
        repo.dvcfs.get_file(paths.REPORT.as_posix(), str(folder / "report.html"))


def _run(params: Params, target: Path, facts: dict[str, Any]) -> None:
    code = {
        "commit": _git("rev-parse", "--short", "HEAD"),
        "dirty": bool(_git("status", "--porcelain", "--", *CODE)),
    }
    experiment, start = f"{target.name}-{time.strftime('%Y%m%d-%H%M%S')}", time.monotonic()
    command = ["dvc", "exp", "run", "--temp", "--name", experiment]
    for path in _paths_to_copy(params):
        command += ["--copy-paths", str(path)]
    for override in replacing_overrides(params):
        command += ["-S", override]
    if subprocess.run(command).returncode:
        raise GsirError(f"the profile {facts['profile']!r} failed; {target} is unchanged")
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target.parent, suffix=".partial") as scratch:
        _copy_results(experiment, fresh := Path(scratch, "new"))
        write_json(fresh / "run.json", facts | code | {"seconds": round(time.monotonic() - start)})
        if target.exists():
            target.rename(Path(scratch, "old"))
        fresh.rename(target)
    logger.info(f"Results and models are in {target}. For all outputs: dvc exp apply {experiment}")


def planned_runs(
    profile: Profile, extra: list[str], keep_as: str | None, only_seed: int | None
) -> dict[Path, Params]:
    """Return the params of each run to make, by its folder."""
    if keep_as is not None and not re.fullmatch(r"\w[\w-]*", keep_as):
        raise GsirError(f"--as takes letters, digits and hyphens, not {keep_as!r}")
    if any(re.match(r"(params\.yaml:)?\+*seed=", override) for override in extra):
        seed = profile.params(None, extra).seed
        name = keep_as or profile.run_name(seed if profile.seeds else None)
        return {RESULTS / name: profile.params(seed, extra)}
    seeds = [only_seed] if only_seed is not None else list(profile.seeds or [None])
    return {RESULTS / profile.run_name(s, keep_as): profile.params(s, extra) for s in seeds}


def main(
    names: Annotated[list[str], typer.Argument(help="Files in profiles/; later ones override.")],
    extra: Annotated[list[str] | None, typer.Option("-S", help="One more key=value.")] = None,
    keep_as: Annotated[str | None, typer.Option("--as", help="Its folder in results/.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="Run this seed alone.")] = None,
) -> None:
    """Run each seed of a profile, and keep them in results/NAME and results/NAME-seedN."""
    profile = load_profile(*names)
    runs = planned_runs(profile, extra or [], keep_as, seed)
    for params in runs.values():
        for key, path in _inputs(params).items():
            if not path.exists():
                raise GsirError(f"{path} does not exist: put it there, or add -S {key}=PATH")

    from gsir import runtime

    facts = {
        "profile": profile.name,
        "overrides": extra or [],
        "device": runtime.describe(runtime.start()),
        "cores": os.cpu_count(),
        "cpu": platform.machine(),
    }
    for target, params in runs.items():
        _run(params, target, facts)


if __name__ == "__main__":
    run(main)
