"""The kinds of value that Python callers pass as clouds."""

import numpy as np
import pandas as pd
import pytest
import torch

import gsir
from gsir.inference.inputs import Inputs
from gsir.inference.reading import Reading
from tests.helpers import cloud

POINTS = np.round(cloud(40) * 8)  # exact in bfloat16
RECORDS = np.rec.fromarrays(POINTS.T, names="x,y,z")
FRAME = pd.DataFrame({"time": 0.5, "z": POINTS[:, 2], "x": POINTS[:, 0], "y": POINTS[:, 1]})


class Elsewhere(torch.Tensor):
    """Stands for a tensor on a GPU, which NumPy cannot read until it is moved."""

    def numpy(self, **_):
        raise TypeError("use Tensor.cpu() first")

    def cpu(self):
        return self.as_subclass(torch.Tensor)


ONE_CLOUD = {
    "lists": POINTS.tolist(),
    "tuples": tuple(map(tuple, POINTS)),
    "array rows": list(POINTS),
    "tensor rows": list(torch.tensor(POINTS, requires_grad=True)),
    "gradients": torch.tensor(POINTS, requires_grad=True),
    "bfloat16": torch.tensor(POINTS).bfloat16(),
    "device": torch.tensor(POINTS).as_subclass(Elsewhere),
    "records": RECORDS,
    "frame": FRAME,
}


def points_of(sources, columns=None):
    return list(
        Inputs(sources, Reading(columns=columns), None).map(lambda shape: shape.scan.points)
    )


@pytest.mark.parametrize("kind", ONE_CLOUD)
def test_one_cloud_is_one_cloud_alone_or_in_a_list(kind):
    np.testing.assert_array_equal(points_of(ONE_CLOUD[kind]), [POINTS])
    np.testing.assert_array_equal(points_of([ONE_CLOUD[kind]] * 2), [POINTS] * 2)


def test_stacks_and_generators_are_several_clouds():
    stack = np.stack([POINTS, -POINTS])
    for given in (stack, stack.tolist(), torch.tensor(stack, requires_grad=True), iter(stack)):
        np.testing.assert_array_equal(points_of(given), stack)
    assert [len(points) for points in points_of([POINTS.tolist(), POINTS[:30].tolist()])] == [
        40,
        30,
    ]


@pytest.mark.parametrize(
    "given",
    [
        cloud(5000)[:, :2].tolist(),
        [*cloud(5000).tolist(), [1, 2]],
        cloud(5000).ravel().tolist(),
        cloud(5000).ravel(),
        torch.zeros(5000),
        cloud(5000).astype(str).tolist(),
        [[None, 1, 2]] * 5000,
        None,
    ],
    ids=["pairs", "ragged", "flat list", "flat array", "flat tensor", "text", "holes", "none"],
)
def test_a_malformed_cloud_gets_one_short_line(given):
    with pytest.raises(gsir.GsirError, match=r"^cloud 0: .{10,120}$"):
        points_of(given)


def test_a_half_precision_tensor_is_checked_as_what_it_is():
    with pytest.raises(gsir.GsirError, match="float16 has rounded"):
        points_of(torch.tensor(cloud(500) + 2000).half())


def test_columns_are_chosen_by_name_or_number(tmp_path):
    wide = np.column_stack([cloud(40, 1)[:, 0], POINTS])
    pd.DataFrame(wide, columns=list("abcd")).to_csv(tmp_path / "t.csv", index=False)
    for columns in ((2, 3, 4), "2,3,4", ["b", "c", "d"], "b, c, d"):
        assert (gsir.read(tmp_path / "t.csv", columns=columns).points == POINTS).all()
    model = gsir.load("upsample2x")
    for method in (model.embed, model.embed_points, model.upsample):
        assert (method(wide, columns=(2, 3, 4)) == method(POINTS)).all()
    with pytest.raises(gsir.GsirError, match="columns must be three different"):
        model.embed(wide, columns="2,2,3")


def test_a_bug_is_not_blamed_on_the_file():
    with pytest.raises(ValueError, match="^invalid literal"):
        list(Inputs(POINTS, Reading(), None).map(lambda shape: int(shape.name)))
