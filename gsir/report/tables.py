"""The report's tables. The paper's figures appear only beside a whole benchmark's test split."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from gsir.report import paper
from gsir.report.differences import differences, flatten
from gsir.report.outcomes import Metrics, Variant
from gsir.report.summary import (
    METHODS,
    SEGMENTATION_SCORES,
    UPSAMPLING_SCORES,
    on_meshes,
    over_seeds,
)

Rows = list[dict[str, str]]

ACCURACIES = {
    "cv.accuracy": "cross-validation",
    "cv.balanced_accuracy": "cross-validation, balanced",
    "val_accuracy": "validation",
    "val_class_accuracy": "validation, balanced",
    "accuracy": "test",
    "class_accuracy": "test, balanced",
}
DETAILS = {
    "plain_accuracy": "accuracy of a plain SVM, without whitening",
    "calibration_error": "expected calibration error",
    "unknown_rate": "shapes called unknown",
}
STRESSES = {
    "plain": "unchanged",
    **{f"points_{count}": f"{count:,} points" for count in (128, 256, 512, 1024)},
    "uneven": "uneven density",
    "noise": "noise",
    "turned": "turned about the up axis",
    "rotated": "any rotation",
    "one_sided": "seen from one side",
    "self_retrieval": "half a shape's points retrieve the rest",
    "turned_retrieval": "a turned, resampled copy retrieves its original",
    "modelnet_c": "ModelNet-C corruptions, mean",
    "c_scale": "ModelNet-C: stretched",
    "c_jitter": "ModelNet-C: jittered",
    "c_rotate": "ModelNet-C: tilted",
    "c_drop_global": "ModelNet-C: points dropped",
    "c_drop_local": "ModelNet-C: holes cut",
    "c_add_global": "ModelNet-C: strays added",
    "c_add_local": "ModelNet-C: clumps added",
}
MESH_SCORES = {
    "chamfer_x1e3": "Chamfer",
    "hausdorff_x1e3": "Hausdorff",
    "surface_x1e3": "surface distance",
}
FEW_SHOT = {f"{w}way_{s}shot": f"{w} classes, {s} shots" for w in (5, 10) for s in (10, 20)}


class Table(NamedTuple):
    caption: str
    rows: Rows


def by_method(svm: Metrics, titles: Mapping[str, str]) -> Rows:
    """One row for each dotted key that was scored, and one column for each method."""
    scores, rows = flatten(svm), []
    for key, title in titles.items():
        cells = {}
        for method, prefix in METHODS.items():
            if (name := prefix + key) in scores:
                cells[method] = f"{scores[name]:.2f}"
            if f"{name}_low" in scores:
                cells[method] += f" ({scores[f'{name}_low']:.1f} to {scores[f'{name}_high']:.1f})"
        if cells:
            rows.append({"": title} | cells)
    return rows


def classification(svm: Metrics, with_paper: bool) -> Table:
    if "skipped" in svm:
        return Table(f"Skipped: {svm['skipped']}", [])
    rows = by_method(svm, ACCURACIES)
    for row in rows:
        if with_paper and row[""] == ACCURACIES["accuracy"]:
            row["paper, Table 1"] = f"{paper.ACCURACY:.2f}"
    costs = {name: f"{svm[f'{key}c']:g}" for name, key in METHODS.items() if f"{key}c" in svm}
    return Table("Accuracy in percent", [*rows, {"": "the SVM's cost, C"} | costs])


def transfer(svm: Metrics) -> list[Table]:
    """Tabulate what is scored on one held-out split: the test shapes, or else the validation."""
    split, note = ("", "") if "accuracy" in svm else ("val_", " (validation)")
    tables = []
    for group, caption, titles in (
        ("", "The saved classifier", DETAILS),
        ("stress.", "Accuracy of that SVM on resampled and disturbed shapes", STRESSES),
        ("upright_stress.", "The same with the up axis known", STRESSES),
        ("few_shot.", "Accuracy from few labels", FEW_SHOT),
    ):
        if rows := by_method(svm, {split + group + key: title for key, title in titles.items()}):
            tables.append(Table(f"{caption}, in percent{note}", rows))
    return tables


def _figure(metrics: Metrics, key: str, digits: int = 2) -> str:
    if "skipped" in metrics:
        return f"skipped: {metrics['skipped']}"
    key, note = (key, "") if key in metrics else (f"val_{key}", " (validation)")
    spread = f" ± {metrics[f'{key}_std']:.{digits}f}" if f"{key}_std" in metrics else ""
    return f"{metrics[key]:.{digits}f}{spread}{note}"


def _seeds(variants: list[Variant]) -> int:
    return max(map(len, variants[0].trials.values()))


def segmentation(variants: list[Variant], with_paper: bool) -> Table:
    rows = []
    for _, percent, by_init in variants:
        labels = {"labels": f"{percent:g}%"}
        for init, trials in by_init.items():
            scores = over_seeds(trials, SEGMENTATION_SCORES)
            means = {f"{by} mIoU": _figure(scores, f"{by}_miou") for by in ("instance", "category")}
            rows.append(labels | {"encoder": init} | means)
        if with_paper and percent in paper.MIOU:
            printed = str(paper.MIOU[int(percent)])
            rows.append(labels | {"encoder": "paper, Table 4", "instance mIoU": printed})
    return Table(f"Part IoU in percent; seeds: {_seeds(variants)}", rows)


def categories(variants: list[Variant], with_paper: bool) -> Table:
    columns = {}
    for _, percent, by_init in variants:
        for init, trials in by_init.items():
            scores = pd.concat(trial.categories for trial in trials)
            columns[f"{percent:g}% {init}"] = scores.groupby("category")["iou"].mean()
    if with_paper:
        columns["5% paper, Table 5"] = pd.Series(paper.CATEGORY_IOU)
    rows = [
        {"category": str(name)} | {str(title): f"{iou:.1f}" for title, iou in row.items()}
        for name, row in pd.DataFrame(columns).iterrows()
    ]
    return Table("IoU of each category, in percent", rows)


def upsampling(variants: list[Variant], with_paper: bool) -> Table:
    rows = []
    for _, rate, by_init in variants:
        for init, trials in by_init.items():
            scores = over_seeds(trials, UPSAMPLING_SCORES)
            row = {"rate": f"{rate}×", "encoder": init, "ours": _figure(scores, "chamfer_x1e4", 3)}
            row["input repeated"] = _figure(scores, "repeat_chamfer_x1e4", 3)
            if with_paper and (printed := paper.CHAMFER.get((int(rate), init))):
                row["paper, Table 6 (unit unstated)"] = printed
            rows.append(row)
    return Table(f"Chamfer distance × 10⁴, lower is better; seeds: {_seeds(variants)}", rows)


def mesh_rows(scores: Metrics) -> Rows:
    """Make a row for each method of scores by input and by method, with a column an input."""
    rows: dict[str, dict[str, str]] = {}
    for kind, by_method in scores.items():
        for method, values in by_method.items():
            row = rows.setdefault(method, {"method": method.replace("_", " ")})
            row[f"{kind} input"] = " / ".join(f"{values[key]:.3f}" for key in MESH_SCORES)
    return list(rows.values())


def mesh_upsampling(variants: list[Variant]) -> list[Table]:
    """Return one table, or none if no mesh was scored."""
    rows: Rows = []
    for _, rate, by_init in variants:
        baselines: Rows = []
        for init, trials in by_init.items():
            if scores := on_meshes(trials):
                model, *baselines = mesh_rows(scores)
                rows.append({"rate": f"{rate}×"} | model | {"method": f"ours, {init}"})
        rows += [{"rate": f"{rate}×"} | row for row in baselines]
    caption = f"On generated meshes: {' / '.join(MESH_SCORES.values())} × 10³, lower is better"
    return [Table(caption, rows)] if rows else []


def _spelt(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def changed_params(values: Mapping[str, Any], defaults: Mapping[str, Any]) -> Table:
    rows = [
        {"key": key, "value": _spelt(value), "default": _spelt(default)}
        for key, (value, default) in differences(values, defaults).items()
    ]
    return Table("Changed from the defaults" if rows else "All are at their defaults.", rows)


def all_params(values: Mapping[str, Any]) -> Table:
    rows = [{"key": key, "value": _spelt(value)} for key, value in flatten(values).items()]
    return Table("All parameters", rows)
