"""Assembles a run's outcomes into one HTML page that needs no network."""

from base64 import b64encode
from pathlib import Path
from typing import NamedTuple

import jinja2
import numpy as np
import pandas as pd
from sklearn.preprocessing import StandardScaler

from gsir.maps.layout import FEWEST_SHAPES, lay_out
from gsir.maps.page import miniature, render_map
from gsir.params import Params
from gsir.params.base import DEFAULTS
from gsir.pictures import gallery
from gsir.report import figures, tables
from gsir.report.outcomes import Classification, DataSet, FineTuning, Outcomes, Pretraining
from gsir.store.features import UPRIGHT

MISTAKES_A_ROW, MISTAKE_ROWS = 6, 2
MAP_POINTS = 768  # of each shape
SPLIT_NAMES = {"cv": "cross-validation", "val": "validation", "test": "test"}


class Picture(NamedTuple):
    caption: str
    png: bytes


class Strips(NamedTuple):
    """Rows of clouds, with some lines of text under each cloud."""

    caption: str
    strips: list[tuple[bytes, list[list[str]]]]


class Folded(NamedTuple):
    """A table that opens on a click."""

    folded: tables.Table


class Inset(NamedTuple):
    """A whole page within this one."""

    caption: str
    html: str


Blocks = list[tables.Table | Picture | Strips | Folded | Inset]


class Section(NamedTuple):
    title: str
    lead: str
    blocks: Blocks


def _describe(data: DataSet) -> str:
    index = data.index
    kind = "generated demo shapes, not a benchmark" if data.is_demo else index.benchmark
    sizes = ", ".join(f"{len(index.rows(split)):,} {split}" for split in ("train", "val", "test"))
    classes = f"{len(index.classes)} classes"
    return f"Data set “{data.name}” ({kind or 'own data'}): {classes}; {sizes} shapes."


def _with_paper(data: DataSet, benchmark: str, params: Params) -> bool:
    return params.score_test and data.index.benchmark == benchmark


def _mistakes(task: Classification) -> Strips:
    shown = task.mistakes[: MISTAKES_A_ROW * MISTAKE_ROWS].to_dict("records")
    strips = []
    for start in range(0, len(shown), MISTAKES_A_ROW):
        mistakes = shown[start : start + MISTAKES_A_ROW]
        clouds = task.mistaken_clouds[start : start + len(mistakes)]
        clouds += [np.zeros((0, 3))] * (MISTAKES_A_ROW - len(clouds))
        picture = gallery({"": [(cloud, np.zeros(len(cloud), int)) for cloud in clouds]}, 1.6)
        notes = [
            [row["name"], f"{row['actual']}, taken for {row['predicted']}"] for row in mistakes
        ]
        strips.append((picture, notes))
    splits = " and ".join(dict.fromkeys(SPLIT_NAMES[row["split"]] for row in shown))
    return Strips(f"The worst mistakes in {splits}, the surest first", strips)


def _map(task: Classification) -> Inset:
    index, (rows, clouds) = task.data.index, task.mapped
    layouts = {
        name: lay_out(StandardScaler().fit_transform(features[rows]))
        for name, features in task.features.items()
        if not name.endswith(UPRIGHT)
    }
    page = render_map(
        [index.names[row] for row in rows],
        [index.classes[label] for label in index.labels[rows]],
        [miniature(cloud[:MAP_POINTS]) for cloud in clouds],
        layouts,
    )
    return Inset(f"Map of {len(rows):,} shapes, with their classes as folders", page)


def _explain_scores(task: Classification) -> str:
    if "skipped" in task.metrics:
        return ""
    text = (
        " “Pretrained” and “untrained” are linear SVMs on an encoder's frozen features, and"
        " “descriptors” is a random forest on simple measures of size and shape."
        " Balanced accuracy is the mean over classes."
    )
    if plan := task.metrics.get("cross_validation"):
        text += (
            f" Cross-validation has {plan['folds']} folds, drawn {plan['repeats']} times from"
            f" {plan['shapes']:,} training and validation shapes in {plan['groups']:,} groups."
            " Brackets hold 95% intervals."
        )
    return text


def _classification(task: Classification, params: Params) -> Section:
    with_paper = _with_paper(task.data, "modelnet40", params)
    blocks: Blocks = [tables.classification(task.metrics, with_paper)]
    if len(task.mistakes):
        blocks.append(_mistakes(task))
    blocks += tables.transfer(task.metrics)
    if len(task.predictions):
        split = SPLIT_NAMES[task.predictions["split"][0]]
        caption = f"Confusion of the pretrained features, {split} shapes"
        blocks.append(Picture(caption, figures.confusion(task.predictions)))
    if len(task.mapped.rows) >= FEWEST_SHAPES:
        blocks.append(_map(task))
    return Section("Classification", _describe(task.data) + _explain_scores(task), blocks)


def _examples(task: FineTuning, key: str) -> dict[str, list[np.ndarray]]:
    """Return one array a shape, for each of the encoder's starts."""
    return {
        init: [array for name, array in arrays.items() if name.endswith(f"/{key}")]
        for init, arrays in task.examples.items()
    }


def _shared_examples(task: FineTuning, key: str) -> list[np.ndarray]:
    return next(iter(_examples(task, key).values()))


def _losses(task: FineTuning, unit: str) -> Picture:
    panels = {
        f"{value:g}{unit}": {init: trials[0].curve["loss"] for init, trials in by_init.items()}
        for _, value, by_init in task.variants
    }
    return Picture("Training loss, first seed", figures.curves(panels))


def _segmentation(task: FineTuning, params: Params) -> Section:
    with_paper = _with_paper(task.data, "shapenetpart", params)
    blocks: Blocks = [tables.segmentation(task.variants, with_paper)]
    if clouds := _shared_examples(task, "points"):
        labels = {"true parts": _shared_examples(task, "actual")} | _examples(task, "predicted")
        rows = {title: list(zip(clouds, own, strict=True)) for title, own in labels.items()}
        blocks += [
            Picture(f"Parts learnt from {task.variants[-1].value:g}% of the labels", gallery(rows)),
            tables.categories(task.variants, with_paper),
            _losses(task, "% of labels"),
        ]
    return Section("Part segmentation", _describe(task.data), blocks)


def _upsampling(task: FineTuning, params: Params) -> Section:
    with_paper = _with_paper(task.data, "shapenetpart", params)
    blocks: Blocks = [tables.upsampling(task.variants, with_paper)]
    blocks += tables.mesh_upsampling(task.variants)
    if sparse := _shared_examples(task, "input"):
        clouds = {"input": sparse} | _examples(task, "output")
        clouds["target"] = _shared_examples(task, "target")
        rows = {
            title: [(cloud, (np.arange(len(cloud)) >= len(sparse[0])).astype(int)) for cloud in own]
            for title, own in clouds.items()
        }
        caption = f"Upsampling at {task.variants[-1].value}×; input points are blue"
        blocks += [Picture(caption, gallery(rows)), _losses(task, "×")]
    return Section("Upsampling", _describe(task.data), blocks)


def _how_trained(encoder: Pretraining) -> str:
    start = f"started from {encoder.start} and " if encoder.start else ""
    if encoder.losses.empty:
        training = "was not trained in this run"
    elif encoder.uses_labels:
        training = "also learnt from the class labels of the training shapes"
    else:
        training = "used no labels in this run's training"
    return f"The encoder “{encoder.name}” {start}{training}."


def _pretraining(encoders: list[Pretraining]) -> Section:
    panels: dict[str, dict[str, pd.Series]] = {}
    for encoder in encoders:
        terms = encoder.losses.drop(columns=["loss", "alpha"], errors="ignore")
        for title, line in [*terms.items(), *encoder.probe.items()]:
            panels.setdefault(str(title).replace("_", " "), {})[encoder.name] = line
    caption = "Each term of the loss"
    if any(len(encoder.probe) for encoder in encoders):
        caption += ", and a probe on validation labels, which changes no weight"
    blocks: Blocks = [Picture(caption, figures.curves(panels))] if panels else []
    return Section("Pretraining", " ".join(map(_how_trained, encoders)), blocks)


def _parameters(params: Params) -> Section:
    values = params.model_dump()
    blocks: Blocks = [tables.changed_params(values, DEFAULTS), Folded(tables.all_params(values))]
    return Section("Parameters", "", blocks)


def render(outcomes: Outcomes, params: Params) -> str:
    sections = []
    if outcomes.classification:
        sections.append(_classification(outcomes.classification, params))
    if outcomes.segmentation:
        sections.append(_segmentation(outcomes.segmentation, params))
    if outcomes.upsampling:
        sections.append(_upsampling(outcomes.upsampling, params))
    if outcomes.encoders:
        sections.append(_pretraining(outcomes.encoders))
    sections.append(_parameters(params))
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True
    )
    environment.filters["base64"] = lambda content: b64encode(content).decode()
    template = environment.get_template("page.html")
    return template.render(sections=sections, clouds_a_row=MISTAKES_A_ROW)
