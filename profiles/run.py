import os
import platform
import re
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from gsir.errors import GsirError
from gsir.files import write_json
from gsir.params.base import NO_PATH
from stages._command import run


def read_profile(name: str) -> list[str]:
    known = {path.stem: path for path in sorted(Path("profiles").glob("*.txt"))}
    if name not in known:
        raise GsirError(f"there is no profile {name!r}; choose from {', '.join(known)}")
    lines = map(str.strip, known[name].read_text(encoding="utf-8-sig").splitlines())
    return [line for line in lines if line and not line.startswith("#")]


def code_commit() -> str:
    """Only edited code makes a run dirty, since its results hold the params that it ran with."""
    commit = subprocess.check_output(["git", "rev-parse", "--short", "HEAD"], text=True).strip()
    edits = ["git", "status", "--porcelain", "gsir", "stages", "dvc.yaml"]
    return commit + "-dirty" * bool(subprocess.check_output(edits))


def copy_results(experiment: str, folder: Path) -> None:
    from dvc.repo import Repo

    with Repo(rev=experiment) as repo:
        kept = [Path(out.def_path) for out in repo.index.outs if out.metric or out.plot]
        for path in [*kept, Path("params.yaml")]:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            repo.dvcfs.get_file(path.as_posix(), str(folder / path))
        repo.dvcfs.get("models", str(folder / "models"), recursive=True)
        repo.dvcfs.get_file("report/index.html", str(folder / "report.html"))


def main(
    names: Annotated[list[str], typer.Argument(help="Files in profiles/; later ones override.")],
    extra: Annotated[list[str] | None, typer.Option("-S", help="One more key=value.")] = None,
    keep_as: Annotated[str | None, typer.Option("--as", help="Its folder in results/.")] = None,
) -> None:
    """Run a profile as a DVC experiment outside the workspace, and keep it in results/NAME."""
    name, lines = "-".join(names), [line for own in names for line in read_profile(own)]
    if not re.fullmatch(r"\w[\w-]*", keep_as := keep_as or name):
        raise GsirError(f"--as takes letters, digits and hyphens, not {keep_as!r}")
    overrides = [word for line in lines + (extra or []) for word in ("-S", line)]
    commit = code_commit()
    experiment, start = f"{keep_as}-{time.strftime('%Y%m%d-%H%M%S')}", time.monotonic()
    command = ["dvc", "exp", "run", "--temp", "--name", experiment]
    for archive in sorted(Path("archives").iterdir()):  # git ignores them, so the copy lacks them
        if archive != Path(NO_PATH):
            command += ["--copy-paths", str(archive)]
    if subprocess.run([*command, *overrides]).returncode:
        raise GsirError(f"the profile {name!r} failed; results/{keep_as} is unchanged")
    target = Path("results", keep_as)
    target.parent.mkdir(exist_ok=True)
    with TemporaryDirectory(dir=target.parent, suffix=".partial") as scratch:
        copy_results(experiment, fresh := Path(scratch, "new"))
        facts = {"commit": commit, "seconds": round(time.monotonic() - start)}
        write_json(fresh / "run.json", facts | {"cores": os.cpu_count(), "cpu": platform.machine()})
        if target.exists():
            target.rename(Path(scratch, "old"))
        fresh.rename(target)
    print(f"Results and models are in {target}. For the whole run, use: dvc exp apply {experiment}")


if __name__ == "__main__":
    run(main)
