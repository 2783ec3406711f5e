"""The report's tables. The paper's figures appear only beside a whole benchmark's test split."""

from typing import NamedTuple

import pandas as pd

from gsir.params import Params
from gsir.report import paper
from gsir.report.summary import Metrics, variants


class Table(NamedTuple):
    caption: str
    rows: list[dict[str, str]]


def _figure(metrics: Metrics, key: str, digits: int = 2) -> str:
    if "skipped" in metrics:
        return f"skipped: {metrics['skipped']}"
    key, note = (key, "") if key in metrics else (f"val_{key}", " (validation)")
    spread = f" ± {metrics[f'{key}_std']:.{digits}f}" if f"{key}_std" in metrics else ""
    return f"{metrics[key]:.{digits}f}{spread}{note}"


def classification(svm: Metrics, with_paper: bool) -> Table:
    if "skipped" in svm:
        return Table(f"Skipped: {svm['skipped']}", [])
    columns = {
        "validation": "val_accuracy",
        "test": "accuracy",
        "test, mean of classes": "class_accuracy",
    }
    rows = [
        {"encoder": name, "C": f"{svm[f'{prefix}c']:g}"}
        | {title: f"{svm[prefix + key]:.2f}" for title, key in columns.items() if key in svm}
        for name, prefix in (("pretrained", ""), ("untrained", "untrained_"))
    ]
    if with_paper:
        rows.append({"encoder": "paper, Table 1", "test": f"{paper.ACCURACY:.2f}"})
    return Table("Accuracy of a linear SVM on frozen features, in percent", rows)


STRESSES = {
    **{f"points_{count}": f"{count:,} points" for count in (128, 256, 512, 1024)},
    "uneven": "uneven density",
    "noise": "noise",
    "turned": "turned about the up axis",
    "rotated": "any rotation",
    "self_retrieval": "half a shape's points retrieve the rest",
}
FEW_SHOT = {f"{w}way_{s}shot": f"{w} classes, {s} shots" for w in (5, 10) for s in (10, 20)}


def transfer(svm: Metrics) -> list[Table]:
    tables = []
    for key, caption, titles in (
        ("stress", "Accuracy of that SVM on resampled and disturbed shapes", STRESSES),
        ("few_shot", "Accuracy from few labels", FEW_SHOT),
    ):
        key, note = (key, "") if key in svm else (f"val_{key}", " (validation)")
        rows = [
            {"case": title}
            | {
                "pretrained": f"{svm[key][name]:.2f}",
                "untrained": f"{svm[f'untrained_{key}'][name]:.2f}",
            }
            for name, title in titles.items()
            if name in svm.get(key, ())
        ]
        tables += [Table(f"{caption}, in percent{note}", rows)] if rows else []
    return tables


def segmentation(params: Params, summary: Metrics, with_paper: bool) -> Table:
    rows = []
    for variant, percent in variants(params, "segment").items():
        labels = {"labels": f"{percent:g}%"}
        for init, scores in summary["segment"][variant].items():
            means = {f"{by} mIoU": _figure(scores, f"{by}_miou") for by in ("instance", "category")}
            rows.append(labels | {"encoder": init} | means)
        if with_paper and percent in paper.MIOU:
            rows.append(
                labels
                | {"encoder": "paper, Table 4", "instance mIoU": str(paper.MIOU[int(percent)])}
            )
    return Table(f"Part IoU in percent; seeds: {len(params.segment.seeds)}", rows)


def categories(params: Params, with_paper: bool) -> Table:
    columns = {}
    for variant, percent in variants(params, "segment").items():
        for init in params.segment.inits:
            files = (
                f"plots/categories/{variant}-{init}-{seed}.csv" for seed in params.segment.seeds
            )
            runs = pd.concat(
                pd.read_csv(file, dtype={"category": str}, na_filter=False) for file in files
            )
            columns[f"{percent:g}% {init}"] = runs.groupby("category")["iou"].mean()
    if with_paper and columns:
        columns["5% paper, Table 5"] = pd.Series(paper.CATEGORY_IOU)
    rows = [
        {"category": str(name)} | {str(title): f"{iou:.1f}" for title, iou in row.items()}
        for name, row in pd.DataFrame(columns).iterrows()
    ]
    return Table("IoU of each category, in percent", rows)


def upsampling(params: Params, summary: Metrics, with_paper: bool) -> Table:
    rows = []
    for variant, rate in variants(params, "upsample").items():
        for init, scores in summary["upsample"][variant].items():
            row = {"rate": f"{rate}×", "encoder": init, "ours": _figure(scores, "chamfer_x1e4", 3)}
            row["input repeated"] = _figure(scores, "repeat_chamfer_x1e4", 3)
            if with_paper and (printed := paper.CHAMFER.get((int(rate), init))):
                row["paper, Table 6 (unit unstated)"] = printed
            rows.append(row)
    return Table(
        f"Chamfer distance × 10⁴, lower is better; seeds: {len(params.upsample.seeds)}", rows
    )
