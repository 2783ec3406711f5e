"""The runs in results/ that are published, each checked to be what it claims."""

import json
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from gsir.errors import GsirError
from gsir.params import Params, load_params
from gsir.preprocess.prepare import BENCHMARK_TEST_SHAPES
from gsir.report.differences import differences
from gsir.store.shapes import SPLITS
from profiles.definition import RESULTS, load_profile, profiles_in
from stages import paths
from stages._stage import is_active
from stages.plan import plan

# Every seed of these profiles is published, and no other folder in results/ is read.
PUBLISHED = (
    "general-base",
    "general",
    "general-repeat",
    "general-no-labels",
    "general-parts",
    "spines",
    "shrec11",
    "dales-objects",
    "modelnet40",
    "modelnet40-shipped",
    "wide",
    "shapenetpart",
    "all-labels",
    "upsample",
    "paper-working",
    "paper-long",
    "paper-ablation",
    "paper-low",
    "paper-original",
    "paper-local",
    "paper-farthest",
    "paper-parts",
)
PUBLISHED_FOLDERS = ("ladder", "readings", "ablations")  # every profile in these is, too
# The shapes in each archive that a profile names by its path alone.
ARCHIVE_SHAPES = {
    "archives/spines.tar.xz": 331,
    "archives/shrec11.tar.xz": 600,
    "archives/dales-objects.tar.xz": 499,
}


@dataclass(frozen=True)
class Record:
    """One run's folder."""

    folder: Path

    def read(self, path: Path) -> dict[str, Any]:
        try:
            return dict(json.loads((self.folder / path).read_text(encoding="utf-8")))
        except (OSError, ValueError) as error:
            raise GsirError(f"cannot read {self.folder / path}: {error}") from error

    @cached_property
    def facts(self) -> dict[str, Any]:
        return self.read(Path("run.json"))

    @cached_property
    def params(self) -> Params:
        return load_params(self.folder / "params.yaml")


def _settings_in_use(params: Params) -> dict[str, Any]:
    """Return what decides a run's figures, by stage, apart from where its data lies."""
    used = {path.stem: settings for path, settings in plan(params).items() if settings}
    del used["report"]
    for name in params.download:
        if settings := used.get(stage := paths.settings("download", name).stem):
            used[stage] = {"source": settings["source"]}
    for stage in ("segment", "upsample"):
        runs = [run.name for run in paths.runs(params, stage)]
        used[stage] = used[stage] | {"runs": runs} if runs else {}
    return used


def _data_problems(record: Record, wanted: Params) -> list[str]:
    problems: list[str] = []
    uses_data = wanted.extract.enabled or paths.runs(wanted, "segment")
    if wanted.upsample.network == "projector" and not uses_data:
        return problems  # it learns from generated surfaces, and is scored on others
    for name, source in wanted.download.items():
        if not is_active(wanted, "download", name):
            continue
        counts = record.read(paths.metrics("preprocess", name))
        if source.source in BENCHMARK_TEST_SHAPES:
            kind, found, whole = "test shapes", counts["test"], BENCHMARK_TEST_SHAPES[source.source]
        elif source.path in ARCHIVE_SHAPES:
            kind, found, whole = "shapes", sum(map(counts.get, SPLITS)), ARCHIVE_SHAPES[source.path]
        else:
            problems.append(f"download.{name} is no known benchmark")
            continue
        if found != whole:
            problems.append(f"download.{name} gave {found} {kind}, and the benchmark has {whole}")
    return problems


def _problems(record: Record, wanted: Params) -> list[str]:
    if record.facts.get("dirty", True):
        return ["it is not recorded as run on committed code"]
    differing = differences(_settings_in_use(record.params), _settings_in_use(wanted))
    problems = [f"{key} was {ran}, not {meant}" for key, (ran, meant) in differing.items()]
    return problems or _data_problems(record, wanted)


def checked_records(name: str) -> list[Record]:
    """Return a profile's run for each of its seeds."""
    profile, records = load_profile(name), []
    for seed in profile.seeds or [None]:
        record = Record(RESULTS / profile.run_name(seed))
        problems = ["it is missing"]
        if record.folder.is_dir():
            problems = _problems(record, profile.params(seed))
        if problems:
            causes = "; ".join(problems[:3])
            raise GsirError(f"cannot publish {record.folder} as the profile {name}: {causes}")
        records.append(record)
    return records


def published_records() -> dict[str, list[Record]]:
    names = chain(PUBLISHED, *map(profiles_in, PUBLISHED_FOLDERS))
    return {name: checked_records(name) for name in names}
