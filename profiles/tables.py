"""The tables of the README and the docs, made from the published runs."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from itertools import chain
from statistics import fmean, stdev

from gsir.errors import GsirError
from gsir.report import paper, tables
from gsir.report.differences import flatten
from gsir.report.outcomes import Variant
from gsir.report.summary import METHODS, over_seeds
from gsir.report.tables import Rows, Table
from profiles.definition import RESULTS, base_of, profiles_in, purpose
from profiles.records import Record
from profiles.shipped import SHIPPED
from stages import paths
from stages.report import read_variants

Runs = Mapping[str, list[Record]]  # by profile, one a seed
Columns = Mapping[str, tuple[str, str]]  # by title: a profile, and a key of METHODS

MODELNET40: Columns = {
    "pretrained": ("modelnet40", "pretrained"),
    "untrained": ("modelnet40", "untrained"),
    "wide, pretrained": ("wide", "pretrained"),
    "wide, untrained": ("wide", "untrained"),
}
WORKING: Columns = {
    "both losses": ("paper-working", "pretrained"),
    "untrained": ("paper-working", "untrained"),
    "our recipe": ("modelnet40", "pretrained"),
}
ENCODERS = {
    "`general`": ("general", "pretrained"),
    "no labels, short": ("general-no-labels", "pretrained"),
    "untrained": ("general", "untrained"),
}
GENERAL: Columns = ENCODERS | {"descriptors": ("general", "descriptors")}
ANY_POSE = {
    "accuracy": "as the benchmark holds them",
    "class_accuracy": "the same, mean of classes",
    "stress.rotated": "any pose",
    "upright_stress.turned": "up axis known, any heading",
    "stress.points_256": "256 points",
    "stress.points_128": "128 points",
    "stress.one_sided": "seen from one side",
    "upright_stress.one_sided": "seen from one side, up axis known",
    "stress.modelnet_c": "ModelNet-C, mean",
    "upright_stress.modelnet_c": "ModelNet-C, mean, up axis known",
    "stress.turned_retrieval": tables.STRESSES["turned_retrieval"],
    "calibration_error": tables.DETAILS["calibration_error"],
    "unknown_rate": tables.DETAILS["unknown_rate"],
    "val_accuracy": "validation",
}
ANY_POSE_HEADLINES = (
    "stress.rotated",
    "upright_stress.turned",
    "stress.points_128",
    "upright_stress.one_sided",
    "stress.turned_retrieval",
)
ACCURACIES = {
    "accuracy": "test",
    "class_accuracy": "test, mean of classes",
    "plain_accuracy": "test, SVM without whitening",
    "val_accuracy": "validation",
}
STRESSES = {f"stress.{key}": title for key, title in tables.STRESSES.items()}
FEW_SHOT = {f"few_shot.{key}": title for key, title in tables.FEW_SHOT.items()}
# The rows of the paper's Tables 2 and 3: a title, and the profile of the working form.
# As printed, each is the profile paper-KEY.
ABLATIONS = {
    "ablation": ("both losses, uniform sampling", "ladder/10-points"),
    "low": ("contrast alone (low resolution)", "ladder/11-recipe"),
    "original": ("Chamfer alone (original resolution)", "ablations/chamfer"),
    "local": ("local sampling", "ablations/local"),
    "farthest": ("farthest point sampling", "ablations/farthest"),
}
SMALL_SETS = {"spines": "spines", "shrec11": "SHREC'11", "dales-objects": "DALES objects"}


def _svm_scores(records: list[Record], key: str) -> list[float]:
    """Return a dotted key's value for each seed, or none unless every seed has it."""
    seeds = [flatten(record.read(paths.metrics("svm"))) for record in records]
    return [scores[key] for scores in seeds] if all(key in scores for scores in seeds) else []


def _mean_and_deviation(scores: list[float]) -> str:
    if not scores:
        return ""
    return f"{fmean(scores):.2f}" + (f" ± {stdev(scores):.2f}" if len(scores) > 1 else "")


def svm_table(columns: Columns, titles: Mapping[str, str], runs: Runs) -> Rows:
    """Make a row for each dotted key of svm.json that some column's runs have."""
    rows = []
    for key, title in titles.items():
        cells = {
            column: _mean_and_deviation(_svm_scores(runs[profile], METHODS[method] + key))
            for column, (profile, method) in columns.items()
        }
        if any(cells.values()):
            rows.append({"": title} | cells)
    return rows


def _general_seeds(runs: Runs) -> Rows:
    columns = {title: column for title, column in GENERAL.items() if column[0] == "general"}
    return svm_table(columns, ANY_POSE, {"general": runs["general"] + runs["general-repeat"]})


def _classification(runs: Runs) -> Rows:
    first, *others = svm_table(MODELNET40, ACCURACIES, runs)
    return [first | {"paper": f"{paper.ACCURACY:.2f}"}, *others]


def _as_printed(runs: Runs) -> Rows:
    def row(title: str, profile: str, printed: float | None, prefix: str = "") -> dict[str, str]:
        return {
            "": title,
            "validation": _mean_and_deviation(_svm_scores(runs[profile], f"{prefix}val_accuracy")),
            "test": _mean_and_deviation(_svm_scores(runs[profile], f"{prefix}accuracy")),
            "paper": f"{printed:.2f}" if printed else "",
        }

    rows = [row("20 epochs", "paper-long", paper.ACCURACY)]
    for name, (title, _) in ABLATIONS.items():
        printed = paper.ABLATIONS.get(name, paper.ACCURACY)
        rows.append(row(f"2 epochs: {title}", f"paper-{name}", printed))
    return [*rows, row("untrained", "paper-long", None, METHODS["untrained"])]


def _ablations(runs: Runs) -> Rows:
    """Runs with the same seed start from the same weights, so they are compared in pairs."""
    rows, both = [], _svm_scores(runs[ABLATIONS["ablation"][1]], "cv.accuracy")
    for name, (title, profile) in ABLATIONS.items():
        scores = _svm_scores(runs[profile], "cv.accuracy")
        changes = [score - base for score, base in zip(scores, both, strict=True)]
        rows.append(
            {
                "": title,
                "profile": f"`{profile}`",
                "accuracy": _mean_and_deviation(scores),
                "change": "" if name == "ablation" else _mean_and_deviation(changes),
                "paper": f"{paper.ABLATIONS.get(name, paper.ACCURACY):.2f}",
            }
        )
    return rows


def _changes(folder: str, runs: Runs) -> Rows:
    """Set each profile of a folder beside its base, which differs by one change, at one seed."""
    rows = []
    for name in profiles_in(folder):
        trained, untrained = (
            _svm_scores(runs[name], f"{METHODS[method]}cv.accuracy")[0]
            for method in ("pretrained", "untrained")
        )
        before = _svm_scores(runs[base], "cv.accuracy") if (base := base_of(name)) in runs else []
        rows.append(
            {
                "profile": f"`{name}`",
                "change": purpose(name),
                "accuracy": f"{trained:.2f}",
                "gain": f"{trained - before[0]:+.2f}" if before else "",
                "untrained": f"{untrained:.2f}",
            }
        )
    return rows


def _small_sets(runs: Runs) -> Rows:
    """An interval belongs to one run, so these are the first seed's."""
    rows = []
    for profile, title in SMALL_SETS.items():
        svm = runs[profile][0].read(paths.metrics("svm"))
        scores = {"cv.accuracy": "accuracy", "cv.balanced_accuracy": "balanced"}
        rows += [{"data": title} | row for row in tables.by_method(svm, scores)]
    return rows


def _variants(runs: Runs, profile: str, stage: str) -> list[Variant]:
    """A profile of part tasks lists its seeds in `segment.seeds` and `upsample.seeds`."""
    record = runs[profile][0]
    return read_variants(record.params, stage, record.folder)


def part_table(
    make: Callable[[list[Variant], bool], Table], profile: str, stage: str, runs: Runs
) -> Rows:
    return make(_variants(runs, profile, stage), True).rows


def _headlines(runs: Runs) -> Rows:
    titles = ("", "gsir", "without pretraining", "paper")

    def means(stage: str, value: int, key: str, digits: int) -> list[str]:
        [variant] = [v for v in _variants(runs, "shapenetpart", stage) if v.value == value]
        scores = [over_seeds(variant.trials[init], [key]) for init in ("pretrained", "scratch")]
        return [f"{score[key]:.{digits}f}" for score in scores]

    keys = ("accuracy", "untrained_accuracy")
    accuracies = [*(fmean(_svm_scores(runs["modelnet40"], key)) for key in keys), paper.ACCURACY]
    lines = [["ModelNet40, linear SVM accuracy", *(f"{score:.1f}" for score in accuracies)]]
    for percent, printed in paper.MIOU.items():
        title = f"ShapeNetPart mIoU, {percent}% of labels"
        lines.append([title, *means("segment", percent, "instance_miou", 1), str(printed)])
    title = "4× upsampling, Chamfer × 10⁴ (lower is better)"
    lines.append([title, *means("upsample", 4, "chamfer_x1e4", 2), "unit unstated"])
    return [dict(zip(titles, line, strict=True)) for line in lines]


def _models(runs: Runs) -> Rows:
    return [
        {"model": f"`{name}`", "test": model.describe(runs[model.profile][0])}
        for name, model in SHIPPED.items()
    ]


def _runs(runs: Runs) -> Rows:
    """Give each folder of results/ a row, which sums its runs if it has several."""
    by_folder: dict[str, list[Record]] = {}
    for record in chain(*runs.values()):
        by_folder.setdefault(record.folder.relative_to(RESULTS).parts[0], []).append(record)
    return [
        {
            "run": f"[`{name}`](../{RESULTS}/{name})",
            "commit": ", ".join(dict.fromkeys(record.facts["commit"] for record in records)),
            "minutes": f"{sum(record.facts['seconds'] for record in records) / 60:.0f}",
        }
        for name, records in by_folder.items()
    ]


# A page gets one by the line `<!-- table: NAME -->`.
TABLES: dict[str, Callable[[Runs], Rows]] = {
    "general-headlines": partial(svm_table, ENCODERS, {k: ANY_POSE[k] for k in ANY_POSE_HEADLINES}),
    "headlines": _headlines,
    "any-pose": partial(svm_table, GENERAL, ANY_POSE),
    "general-seeds": _general_seeds,
    "classification": _classification,
    "stress": partial(svm_table, MODELNET40, STRESSES),
    "few-shot": partial(svm_table, MODELNET40, FEW_SHOT),
    "small-sets": _small_sets,
    "segmentation": partial(part_table, tables.segmentation, "shapenetpart", "segment"),
    "categories": partial(part_table, tables.categories, "shapenetpart", "segment"),
    "upsampling": partial(part_table, tables.upsampling, "shapenetpart", "upsample"),
    "ladder": partial(_changes, "ladder"),
    "readings": partial(_changes, "readings"),
    "working": partial(svm_table, WORKING, ACCURACIES),
    "ablations": _ablations,
    "as-printed": _as_printed,
    "as-printed-segmentation": partial(part_table, tables.segmentation, "paper-parts", "segment"),
    "as-printed-upsampling": partial(part_table, tables.upsampling, "paper-parts", "upsample"),
    "models": _models,
    "runs": _runs,
}


def _markdown(rows: Rows) -> str:
    titles = list(dict.fromkeys(title for row in rows for title in row))
    lines = [titles, ["---"] * len(titles), *([row.get(t, "") for t in titles] for row in rows)]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def with_fresh_tables(text: str, runs: Runs) -> str:
    """Replace the table under each `<!-- table: NAME -->` line."""

    def table(marker: re.Match[str]) -> str:
        try:
            return marker[1] + _markdown(TABLES[marker[2]](runs))
        except KeyError as missing:
            cause = f"{missing} is not a known table, a published profile or a recorded metric"
            raise GsirError(f"cannot make the table {marker[2]}: {cause}") from missing

    return re.sub(r"(<!-- table: (\S+) -->\n)(\|.*\n)*", table, text)
