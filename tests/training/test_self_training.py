import numpy as np
import pytest
import torch
from torch.testing import assert_close

from gsir.nn import Encoder
from gsir.training.checkpoint import Checkpoint
from gsir.training.loop import Schedule, Trainer
from gsir.training.segmentation import Segmentation, draw_labelled
from gsir.training.self_training import SelfTraining
from tests.helpers import changed


@pytest.fixture
def train(params, demo, tmp_path):
    def train(name, kind=SelfTraining, percent=1, record=lambda curve: None):
        settings = changed(params.segment, self_training=1.0, steps=10, points=32, head_width=8)
        torch.manual_seed(0)
        rows = draw_labelled(demo.index, percent, "per_category", seed=0)
        task = kind(demo, rows, Encoder([8, 8], k=4), settings, seed=0)
        trainer = Trainer(task, Schedule("segment", 0, 10, settings), torch.device("cpu"))
        trainer.run(Checkpoint(tmp_path / name, seconds=0), record)
        return trainer

    return train


def test_it_reads_only_training_shapes_and_only_the_drawn_ones_labels(train, demo, monkeypatch):
    read = {"points": set(), "parts": set()}
    for name, rows in read.items():
        reader = getattr(demo, name)
        monkeypatch.setattr(demo, name, lambda own, r=reader, s=rows: s.update(own) or r(own))
    labelled = set(train("c").task.rows)
    assert read["parts"] == labelled
    assert labelled < read["points"] <= set(demo.index.rows("train"))


def test_guesses_join_after_the_wait_and_the_teacher_follows(train):
    plain, taught = train("plain", Segmentation), train("taught")
    assert torch.equal(taught.history[:2], plain.history[:2])
    assert (taught.history[2:] > plain.history[2:]).all()
    norms = (own.encoder.layers[0].norm for own in (taught.task.teacher, taught.task.network))
    followed, reached = (np.abs(norm.running_var.numpy() - 1) for norm in norms)
    assert (followed > 0).all() and (followed < reached).all()


def test_with_every_shape_labelled_it_is_plain_training(train):
    plain, taught = train("plain", Segmentation, 100), train("taught", percent=100)
    assert torch.equal(taught.history, plain.history)


def test_resuming_changes_nothing(train):
    def interrupt(curve):
        if len(curve) == 6:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train("c", record=interrupt)
    assert_close(train("c").task.state_dict(), train("other").task.state_dict(), rtol=0, atol=0)
