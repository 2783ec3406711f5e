import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stages import paths
from stages._command import run

if TYPE_CHECKING:
    from pandas import DataFrame

    from gsir.params import Params
    from gsir.report.outcomes import Classification, DataSet, FineTuning, Pretraining, Variant


def _plot(path: Path, **options: Any) -> "DataFrame":
    import pandas as pd

    is_written = path.exists() and path.stat().st_size > 1  # a table without rows is a newline
    return pd.read_csv(path, na_filter=False, **options) if is_written else pd.DataFrame()


def _data_set(params: "Params", name: str) -> "DataSet":
    from gsir.report.outcomes import DataSet
    from gsir.store.shapes import Shapes

    return DataSet(name, Shapes(paths.prepared(name)).index, params.download[name].is_demo)


def _classification(params: "Params") -> "Classification | None":
    import numpy as np

    from gsir.report.outcomes import Classification, Mapped
    from gsir.store.features import read_features
    from gsir.store.shapes import Shapes

    if not params.extract.enabled:
        return None
    mistakes = _plot(paths.plot("svm", "mistakes"), dtype=str)
    rows = [int(row) for row in mistakes.get("row", [])]
    shapes = Shapes(paths.prepared(params.extract.data))
    allowed = shapes.index.rows("train", *shapes.index.scored_splits(params.score_test))
    mapped = np.sort(np.random.default_rng(0).permutation(allowed)[: params.report.map_shapes])
    return Classification(
        _data_set(params, params.extract.data),
        json.loads(paths.metrics("svm").read_text()),
        read_features(paths.FEATURES)[1],
        _plot(paths.plot("svm", "predictions"), dtype=str),
        mistakes,
        list(shapes.clouds(rows)),
        Mapped(mapped, list(shapes.clouds(mapped))),
    )


def read_variants(params: "Params", stage: str, root: Path = Path()) -> list["Variant"]:
    """Read the runs that params list, and never glob: files of earlier runs may lie about."""
    from gsir.report.outcomes import Trial, Variant

    variants: dict[str, Variant] = {}
    for cell in paths.runs(params, stage):
        # A segmentation and an upsampling run never share a name.
        categories = _plot(root / cell.categories, dtype={"category": str})
        metrics = json.loads((root / cell.metrics).read_text())
        trial = Trial(metrics, _plot(root / cell.curve, index_col=0), categories)
        variant = variants.setdefault(cell.variant, Variant(cell.variant, cell.value, {}))
        variant.trials.setdefault(cell.init, []).append(trial)
    return list(variants.values())


def _fine_tuning(params: "Params", stage: str) -> "FineTuning | None":
    import numpy as np

    from gsir.report.outcomes import FineTuning

    if not (cells := paths.runs(params, stage)):
        return None
    examples = {}
    for cell in cells:
        if (cell.value, cell.seed) == (cells[-1].value, cells[0].seed):
            with np.load(cell.examples) as file:
                examples[cell.init] = dict(file)
    data = _data_set(params, getattr(params, stage).data)
    return FineTuning(data, read_variants(params, stage), examples)


def _pretraining(params: "Params", name: str) -> "Pretraining":
    from gsir.params.base import NO_PATH
    from gsir.report.outcomes import Pretraining

    recipe = params.pretrain.recipe(name)
    start = None if recipe.encoder.start == NO_PATH else recipe.encoder.start
    losses, probe = (_plot(paths.plot(kind, name), index_col=0) for kind in ("pretrain", "probe"))
    return Pretraining(name, recipe.loss.weights["labels"] > 0, start, losses, probe)


def main() -> None:
    """Write metrics/summary.json and the offline page report/index.html."""
    from stages._stage import begin, is_active

    params = begin("report")

    from gsir.files import atomic_write, write_json
    from gsir.report.outcomes import Outcomes
    from gsir.report.page import render
    from gsir.report.summary import summarise

    encoders = [
        _pretraining(params, name)
        for name in params.pretrain.encoders
        if is_active(params, "pretrain", name)
    ]
    segmentation, upsampling = (_fine_tuning(params, stage) for stage in ("segment", "upsample"))
    outcomes = Outcomes(_classification(params), segmentation, upsampling, encoders)
    page = render(outcomes, params)
    with atomic_write(paths.REPORT) as draft:
        draft.write_text(page, encoding="utf-8", newline="\n")
    write_json(paths.metrics("summary"), summarise(outcomes))


if __name__ == "__main__":
    run(main)
