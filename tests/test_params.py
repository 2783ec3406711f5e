import re
from pathlib import Path

import pytest

from gsir.errors import GsirError
from gsir.params import load_params
from profiles.run import read_profile
from tests.pipeline.project import ROOT, set_params


@pytest.fixture
def load(tmp_path):
    def load(*overrides):
        (tmp_path / "params.yaml").write_bytes((ROOT / "params.yaml").read_bytes())
        set_params(tmp_path, *overrides)
        return load_params(tmp_path / "params.yaml")

    return load


def test_an_exponent_is_a_number(tmp_path):
    text = re.sub(r"  lr: .*", "  lr: 1e-5", (ROOT / "params.yaml").read_text())
    (tmp_path / "params.yaml").write_text(text)
    assert load_params(tmp_path / "params.yaml").pretrain.lr == 1e-5


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("pretrain.epoch=3", "pretrain: unknown key 'epoch'; allowed: .*epochs"),
        ("pretrain.epochs=2.5", "pretrain.epochs: .*integer, not 2.5"),
        ("pretrain.epochs=true", "pretrain.epochs: .*integer"),
        ("pretrain.lr=0", "pretrain.lr: .*greater than 0"),
        ("pretrain.sampler=fps", "pretrain.sampler: .*'uniform', 'farthest' or 'local'"),
        ("svm.c=big", "svm.c: .*'auto'"),
        ("segment.percents=[0]", "segment.percents: .*greater than 0"),
        ("segment.seeds=[1,1]", "segment.seeds: .*twice"),
        ("upsample.rates=[3]", "upsample: points must be a multiple"),
        ("upsample.points=4096", "upsample.points must be at most preprocess.parts.points"),
        ("extract.data=scans", "extract.data must be one of objects, parts"),
        ("download.parts.source=my.zip", "download.parts.source: .*goes in `path`"),
    ],
)
def test_a_bad_value_names_its_key_and_what_is_allowed(load, override, message):
    with pytest.raises(GsirError, match=message):
        load(override)


@pytest.mark.parametrize("name", [path.stem for path in Path(ROOT, "profiles").glob("*.txt")])
def test_profiles_are_valid_and_pretrain_on_real_data(load, monkeypatch, name):
    monkeypatch.chdir(ROOT)
    base = re.match(r"# Goes after `(\w+)`", Path(f"profiles/{name}.txt").read_text())
    params = load(*(read_profile(base[1]) if base else ()), *read_profile(name))
    runs = params.pretrain.encoders.values()
    assert {params.download[run.data].is_demo for run in runs if run.epochs != 0} == {False}
