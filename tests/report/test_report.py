import html
import json
import re

import numpy as np
import pandas as pd
import pytest

from gsir.params import check_params
from gsir.report import tables
from gsir.report.outcomes import Classification, DataSet, FineTuning, Mapped, Outcomes, Pretraining
from gsir.report.page import render
from gsir.report.summary import summarise
from gsir.store.shapes import Index
from stages import paths
from stages.report import read_variants
from tests.helpers import cloud

INDEX = Index(["a", "b"], np.array([0, 1]), np.array([0, 1]), ["cup", "mug"], [], None)
DATA = DataSet("own", INDEX, is_demo=False)


def segmentation(root, scores, split):
    """Write the instance mIoU of each start and seed, and read back the first three seeds."""
    for init, by_seed in scores.items():
        for seed, score in enumerate(by_seed):
            run = paths.Run("segment", 2.5, init, seed)
            metrics = {"val": {"instance_miou": 0, "category_miou": 0}}
            metrics[split] = {"instance_miou": score, "category_miou": score / 2}
            table = f"category,iou\ncup,{score}\n"
            for path, text in {run.metrics: json.dumps(metrics), run.categories: table}.items():
                (root / path).parent.mkdir(parents=True, exist_ok=True)
                (root / path).write_text(text)
    params = check_params({"segment": {"percents": [2.5], "seeds": [0, 1, 2]}}, "a test")
    return FineTuning(DATA, read_variants(params, "segment", root), {})


@pytest.mark.parametrize(("split", "prefix"), [("test", ""), ("val", "val_")])
def test_figures_are_means_over_the_listed_seeds(tmp_path, split, prefix):
    scores = {"pretrained": [70, 72, 80, 0], "scratch": [60, 60, 60, 0]}
    task = segmentation(tmp_path, scores, split)
    summary = summarise(Outcomes(None, task, None, []))
    assert set(summary) == {"segment"}
    assert summary["segment"]["2.5pct"]["pretrained"] == {
        f"{prefix}instance_miou": 74,
        f"{prefix}instance_miou_std": 5.292,
        f"{prefix}category_miou": 37,
        f"{prefix}category_miou_std": 2.646,
    }
    cells = [row["instance mIoU"] for row in tables.segmentation(task.variants, False).rows]
    note = " (validation)" if split == "val" else ""
    assert cells == [f"74.00 ± 5.29{note}", f"60.00 ± 0.00{note}"]
    [row] = tables.categories(task.variants, False).rows
    assert row == {"category": "cup", "2.5% pretrained": "74.0", "2.5% scratch": "60.0"}


def words(page):
    return " ".join(re.sub("<[^>]*>", " ", page).split())


def test_the_page_has_intervals_controls_mistakes_and_params():
    metrics = {"cross_validation": {"folds": 5, "repeats": 3, "shapes": 2, "groups": 2}}
    for prefix, score in {"": 70, "untrained_": 50, "descriptors_": 60}.items():
        ends = {"": score, "_low": score - 5, "_high": score + 4}
        metrics[f"{prefix}cv"] = {f"balanced_accuracy{end}": x for end, x in ends.items()}
    metrics |= {"val_stress": {"one_sided": 31}, "val_upright_stress": {"c_add_local": 32}}
    mistake = {"name": "<i>odd", "split": "cv", "actual": "cup", "predicted": "mug"}
    features = dict.fromkeys(["pretrained", "pretrained_upright", "untrained"], cloud(2))
    mistakes, mapped = pd.DataFrame([mistake]), Mapped(np.arange(2), [cloud(9)] * 2)
    task = Classification(DATA, metrics, features, pd.DataFrame(), mistakes, [cloud(9)], mapped)
    outcomes = Outcomes(task, None, None, [])
    page = render(outcomes, check_params({"svm": {"c": 0.25}}, "a test"))
    assert re.findall("<h2.*>(.+)</h2>", page) == ["Classification", "Parameters"]
    assert page.count("<img") == 1
    inset = html.unescape(re.search('srcdoc="([^"]*)"', page)[1])
    content = json.loads(re.search('id="content">(.*?)</script>', inset)[1])
    assert (content["names"], content["folders"]) == (INDEX.names, INDEX.classes)
    assert [view["title"] for view in content["views"]] == ["pretrained", "untrained"]
    for expected in (
        "pretrained untrained descriptors cross-validation, balanced 70.00 (65.0 to 74.0) "
        "50.00 (45.0 to 54.0) 60.00 (55.0 to 64.0)",
        "seen from one side 31.00",
        "clumps added 32.00",
        "&lt;i&gt;odd cup, taken for mug",
        "key value default svm.c 0.25 auto All parameters",
    ):
        assert expected in words(page)
    assert summarise(outcomes)["svm"]["descriptors_cv"]["balanced_accuracy_low"] == 55


@pytest.mark.parametrize("uses_labels", [False, True])
def test_the_page_says_whether_pretraining_used_labels(params, uses_labels):
    losses = pd.DataFrame({"loss": [2, 1], "contrast": [2, 1]})
    encoder = Pretraining("own", uses_labels, None, losses, pd.DataFrame())
    page = render(Outcomes(None, None, None, [encoder]), params)
    assert ("learnt from the class labels" in page) == uses_labels
    assert ("used no labels" in page) != uses_labels
