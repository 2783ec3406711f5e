"""Gathers a run's headline figures. Inputs are named from params, since old files may lie about."""

import json
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from gsir.params import Params

Metrics = dict[str, Any]


def variants(params: Params, stage: str) -> dict[str, float]:
    """Name each label share of `segment`, or each rate of `upsample`, as its files do."""
    if not (getattr(params, stage).seeds and getattr(params, stage).inits):
        return {}
    if stage == "segment":
        return {f"{percent}pct": percent for percent in params.segment.percents}
    return {f"{rate}x": rate for rate in params.upsample.rates}


def read_metrics(name: str) -> Metrics:
    metrics: Metrics = json.loads(Path(f"metrics/{name}.json").read_text())
    return metrics


def _over_seeds(runs: list[Metrics], keys: Iterable[str]) -> Metrics:
    """Average the held-out scores. Validation ones are marked, and stand in only without a test."""
    if "skipped" in runs[0]:
        return runs[0]
    split, prefix = ("test", "") if "test" in runs[0] else ("val", "val_")
    if split not in runs[0]:
        return {"skipped": "there are no held-out shapes to score"}
    summary = {}
    for key in keys:
        values = [run[split][key] for run in runs]
        summary[prefix + key] = round(fmean(values), 3)
        if len(values) > 1 and not key.startswith("repeat"):  # the baseline has no seed
            summary[f"{prefix}{key}_std"] = round(stdev(values), 3)
    return summary


def summarise(params: Params) -> Metrics:
    svm = read_metrics("svm")
    headlines = (
        "skipped",
        "val_accuracy",
        "accuracy",
        "untrained_val_accuracy",
        "untrained_accuracy",
    )
    summary: Metrics = {"svm": {key: svm[key] for key in headlines if key in svm}}
    scores = {
        "segment": ("instance_miou", "category_miou"),
        "upsample": ("chamfer_x1e4", "repeat_chamfer_x1e4"),
    }
    for stage, keys in scores.items():
        section = getattr(params, stage)
        summary[stage] = {
            variant: {
                init: _over_seeds(
                    [read_metrics(f"{stage}/{variant}-{init}-{s}") for s in section.seeds], keys
                )
                for init in section.inits
            }
            for variant in variants(params, stage)
        }
    return summary
