"""Gathers a run's headline figures."""

from collections.abc import Iterable
from statistics import fmean, stdev

from gsir.report.outcomes import Metrics, Outcomes, Trial, Variant

# The prefix of each method's keys in the metrics of classification.
METHODS = {"pretrained": "", "untrained": "untrained_", "descriptors": "descriptors_"}
SEGMENTATION_SCORES = ("instance_miou", "category_miou")
UPSAMPLING_SCORES = ("chamfer_x1e4", "repeat_chamfer_x1e4")


def over_seeds(trials: list[Trial], keys: Iterable[str]) -> Metrics:
    """Average the held-out scores. Validation ones are marked, and stand in only without a test."""
    first = trials[0].metrics
    if "skipped" in first:
        return first
    split, prefix = ("test", "") if "test" in first else ("val", "val_")
    if split not in first:
        return {"skipped": "there are no held-out shapes to score"}
    summary = {}
    for key in keys:
        values = [trial.metrics[split][key] for trial in trials]
        summary[prefix + key] = round(fmean(values), 3)
        if len(values) > 1 and not key.startswith("repeat"):  # the baseline has no seed
            summary[f"{prefix}{key}_std"] = round(stdev(values), 3)
    return summary


def on_meshes(trials: list[Trial]) -> Metrics:
    """Average an upsampler's scores on meshes, which are by input, by method and by score."""
    seeds = [trial.metrics.get("meshes", {}) for trial in trials]
    return {
        kind: {
            method: {key: fmean(seed[kind][method][key] for seed in seeds) for key in scores}
            for method, scores in by_method.items()
        }
        for kind, by_method in seeds[0].items()
    }


def _shares_of_midpoints(trials: list[Trial]) -> Metrics:
    return {
        f"{kind}_chamfer_share": round(
            scores["model"]["chamfer_x1e3"] / scores["midpoints"]["chamfer_x1e3"], 3
        )
        for kind, scores in on_meshes(trials).items()
    }


def _by_variant(variants: list[Variant], keys: Iterable[str]) -> Metrics:
    return {
        variant.name: {init: over_seeds(trials, keys) for init, trials in variant.trials.items()}
        for variant in variants
    }


def summarise(outcomes: Outcomes) -> Metrics:
    summary: Metrics = {}
    if outcomes.classification:
        svm, scores = outcomes.classification.metrics, ("val_accuracy", "accuracy", "cv")
        headlines = ["skipped", *(prefix + key for prefix in METHODS.values() for key in scores)]
        summary["svm"] = {key: svm[key] for key in headlines if key in svm}
    if outcomes.segmentation:
        summary["segment"] = _by_variant(outcomes.segmentation.variants, SEGMENTATION_SCORES)
    if outcomes.upsampling:
        summary["upsample"] = _by_variant(outcomes.upsampling.variants, UPSAMPLING_SCORES)
        for name, _, by_init in outcomes.upsampling.variants:
            for init, trials in by_init.items():
                summary["upsample"][name][init] |= _shares_of_midpoints(trials)
    return summary
