"""Copies the benchmark runs in results/ into the docs' tables and the shipped models."""

import json
import re
import shutil
from contextlib import chdir
from functools import reduce
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from gsir.files import whole
from gsir.params import load_params
from gsir.progress import log
from gsir.report import paper, tables
from gsir.report.summary import read_metrics
from stages._command import run

Rows = list[dict[str, str]]
PAGE = Path("docs/results.md")
# The first seed's, so that no test score picks a model.
SHIPPED = {
    "modelnet40": "modelnet40/models/classifier.safetensors",
    "shapenetpart": "shapenetpart/models/segment/5pct-pretrained-0/model.safetensors",
    "upsample2x": "shapenetpart/models/upsample/2x-pretrained-0/model.safetensors",
    "upsample4x": "shapenetpart/models/upsample/4x-pretrained-0/model.safetensors",
}


def _over_seeds(runs: list[dict[str, Any]], titles: dict[str, str]) -> Rows:
    """One row for each dotted key of svm.json, beside its control."""

    def cell(key: str) -> str:
        values: list[Any] = [reduce(dict.__getitem__, key.split("."), own) for own in runs]
        return f"{fmean(values):.2f}" + (f" ± {stdev(values):.2f}" if len(values) > 1 else "")

    return [
        {"": title, "pretrained": cell(key), "untrained": cell(f"untrained_{key}")}
        for key, title in titles.items()
    ]


def _tables() -> dict[str, Rows]:
    files = sorted(Path("results").glob("modelnet40*/metrics/svm.json"))
    runs = [json.loads(file.read_text()) for file in files]
    splits = {"accuracy": "test", "class_accuracy": "test, mean of classes"}
    accuracy = _over_seeds(runs, splits | {"val_accuracy": "validation"})
    accuracy[0]["paper"] = f"{paper.ACCURACY:.2f}"
    facts = {p.parent.name: json.loads(p.read_text()) for p in Path("results").glob("*/run.json")}
    found = {
        "runs": [
            {
                "run": f"[`{name}`](../results/{name})",
                "commit": own["commit"],
                "minutes": f"{own['seconds'] / 60:.0f}",
            }
            for name, own in sorted(facts.items())
        ],
        "classification": accuracy,
        "stress": _over_seeds(runs, {f"stress.{k}": t for k, t in tables.STRESSES.items()}),
        "few-shot": _over_seeds(runs, {f"few_shot.{k}": t for k, t in tables.FEW_SHOT.items()}),
    }
    with chdir("results/shapenetpart"):
        params, summary = load_params(), read_metrics("summary")
        return found | {
            "segmentation": tables.segmentation(params, summary, with_paper=True).rows,
            "categories": tables.categories(params, with_paper=True).rows,
            "upsampling": tables.upsampling(params, summary, with_paper=True).rows,
        }


def _markdown(rows: Rows) -> str:
    titles = list(rows[0])
    lines = [titles, ["---"] * len(titles), *([row.get(t, "") for t in titles] for row in rows)]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def current_page() -> str:
    """Return the page with a fresh table under each `<!-- table: NAME -->` line."""
    found = _tables()
    return re.sub(
        r"(<!-- table: (\S+) -->\n)(\|.*\n)*",
        lambda match: match[1] + _markdown(found[match[2]]),
        PAGE.read_text(encoding="utf-8"),
    )


def main() -> None:
    """Update docs/results.md, and gsir/models from the runs that were made on this machine."""
    page = current_page()
    with whole(PAGE) as draft:
        draft.write_text(page, encoding="utf-8", newline="\n")
    for name, source in SHIPPED.items():
        if not Path("results", source).exists():
            log(f"keeping {name}, since results/{source} is not here")
            continue
        with whole(Path(f"gsir/models/{name}.safetensors")) as draft:
            shutil.copyfile(Path("results", source), draft)


if __name__ == "__main__":
    run(main)
