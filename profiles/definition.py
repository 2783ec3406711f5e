"""Reads profiles, and works out the params of their runs.

A profile is a file of DVC overrides, one a line. It may also have the lines `base: NAME` and
`seeds: 0 1 2`. In an override, `{-seed}` stands for `-seed1`, say, and for nothing at seed 0.
"""

import json
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from dvc.exceptions import InvalidArgumentError
from dvc.utils.hydra import apply_overrides
from ruamel.yaml import YAML, YAMLError

from gsir.errors import GsirError
from gsir.params import Params, check_params

FOLDER = Path("profiles")
RESULTS = Path("results")
DEFAULTS_BASE = "defaults"


@dataclass(frozen=True)
class Profile:
    name: str
    base: str | None  # None stands for the project's committed params.yaml
    overrides: tuple[str, ...]
    seeds: tuple[int, ...]  # empty if it leaves the seed alone

    def then(self, other: "Profile") -> "Profile":
        overrides, seeds = self.overrides + other.overrides, other.seeds or self.seeds
        return replace(self, overrides=overrides, seeds=seeds)

    def params(self, seed: int | None = None, extra: Sequence[str] = ()) -> Params:
        """Return the params of one run, which no edit to the workspace's params.yaml changes."""
        start = check_params({}, "defaults.yaml") if self.base else _committed_params()
        own = [line.replace("{-seed}", f"-seed{seed}" if seed else "") for line in self.overrides]
        overrides = [*own, *([] if seed is None else [f"seed={seed}"]), *extra]
        return _overridden(start, overrides, f"the profile {self.name!r}")

    def run_name(self, seed: int | None, name: str | None = None) -> str:
        """Name a run's folder in results/. The first seed's has no suffix."""
        first, *later = self.name.split()
        name = name or "-".join([first, *(each.replace("/", "-") for each in later)])
        first_seed = self.seeds[0] if self.seeds else 0
        return name if seed in (None, first_seed) else f"{name}-seed{seed}"


def _committed_params() -> Params:
    origin = "the committed params.yaml"
    shown = subprocess.run(["git", "show", "HEAD:./params.yaml"], capture_output=True)
    if shown.returncode:
        raise GsirError(f"cannot read {origin}: commit the project first")
    try:
        return check_params(YAML(typ="safe").load(shown.stdout), origin)
    except YAMLError as error:
        raise GsirError(f"cannot read {origin}: {error}") from error


def _overridden(params: Params, overrides: list[str], origin: str) -> Params:
    with TemporaryDirectory() as scratch:  # DVC applies overrides only to a file
        (file := Path(scratch, "params.json")).write_text(json.dumps(params.model_dump()))
        try:
            apply_overrides(file, [line.removeprefix("params.yaml:") for line in overrides])
        except InvalidArgumentError as error:
            cause = " ".join(str(error.__cause__).splitlines()[:2])
            raise GsirError(f"{origin} is not valid: {cause}") from error
        return check_params(json.loads(file.read_bytes()), origin)


def profile_files() -> dict[str, Path]:
    """List the profiles by name. One in a folder is named FOLDER/NAME."""
    files = sorted(FOLDER.rglob("*.txt"))
    return {path.relative_to(FOLDER).with_suffix("").as_posix(): path for path in files}


def profiles_in(folder: str) -> list[str]:
    return [name for name in profile_files() if name.startswith(f"{folder}/")]


def purpose(name: str) -> str:
    """Return the comment that opens a profile."""
    return profile_files()[name].read_text(encoding="utf-8-sig").splitlines()[0].strip("# .")


def _read(name: str) -> Profile:
    known = profile_files()
    if name not in known:
        raise GsirError(f"there is no profile {name!r}; choose from {', '.join(known)}")
    base, overrides, seeds = None, [], []
    for line in map(str.strip, known[name].read_text(encoding="utf-8-sig").splitlines()):
        if match := re.fullmatch(r"base:\s*([^\s=]+)", line):
            base = match[1]
        elif match := re.fullmatch(r"seeds:([\s\d]+)", line):
            seeds = list(dict.fromkeys(map(int, match[1].split())))
        elif line and not line.startswith("#"):
            if "=" not in line and not line.startswith("~"):
                forms = "`key=value`, `base: NAME` or `seeds: 0 1 2`"
                raise GsirError(f"{known[name]}: {line!r} is not of the form {forms}")
            overrides.append(line)
    return Profile(name, base, tuple(overrides), tuple(seeds))


def base_of(name: str) -> str:
    return _read(name).base or ""


def load_profile(first: str, *later: str) -> Profile:
    """Put the first profile over its bases, and the later ones' own lines over that."""
    profile, seen = _read(first), [first]
    while (base := profile.base) is not None and base != DEFAULTS_BASE:
        if base in seen:
            raise GsirError(f"the profiles' bases form a circle: {' → '.join([*seen, base])}")
        seen.append(base)
        profile = _read(base).then(profile)
    for name in later:
        profile = profile.then(_read(name))
    return replace(profile, name=" ".join([first, *later]))
