from pathlib import Path
from typing import Any

from stages._command import run


def main() -> None:
    """Score the pretrained and the untrained features with a linear SVM."""
    from statistics import fmean

    from gsir.data.features import read_features
    from gsir.evaluation.svm import accuracy, class_accuracies, classify
    from gsir.files import write_csv, write_json
    from gsir.params import load_params
    from gsir.progress import track

    params = load_params()
    index, features = read_features(Path("data/features.h5"))
    metrics: dict[str, Any] = {}
    predictions, by_class = [], []
    if len(set(index.labels[index.rows("train")])) < 2:
        metrics, features = {"skipped": "the training shapes have only one class"}, {}
    for name in track(features, "fitting"):
        outcome = classify(features[name], index, params.svm, params.score_test)
        prefix = "" if name == "pretrained" else f"{name}_"
        metrics[f"{prefix}c"] = outcome.c
        for split, predicted in outcome.predicted.items():
            rows = index.rows(split)
            actual, key = index.labels[rows], prefix + ("val_" if split == "val" else "")
            classes = class_accuracies(predicted, actual)
            metrics[f"{key}accuracy"] = accuracy(predicted, actual)
            metrics[f"{key}class_accuracy"] = round(fmean(classes.values()), 2)
            if name == "pretrained":  # of the last split scored
                by_class = [{"class": index.classes[c], "accuracy": a} for c, a in classes.items()]
                predictions = [
                    {
                        "name": index.names[r],
                        "split": split,
                        "actual": index.classes[a],
                        "predicted": index.classes[p],
                    }
                    for r, a, p in zip(rows, actual, predicted, strict=True)
                ]
    write_csv(Path("plots/svm/predictions.csv"), predictions)
    write_csv(Path("plots/svm/classes.csv"), by_class)
    write_json(Path("metrics/svm.json"), metrics)


if __name__ == "__main__":
    run(main)
