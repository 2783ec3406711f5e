from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest

from gsir.data.scan import Wanted
from gsir.errors import BadShape
from gsir.preprocess.layouts import read_catalogue
from gsir.readers.arrays import from_array
from tests.data.reading import read, saved, table

RNG = np.random.default_rng(0)
POINTS = RNG.uniform(1, 2, (64, 3))
SORTED = POINTS[POINTS[:, 0].argsort()]
INTENSITY = RNG.random(64)
GRID = np.indices((4, 4, 4)).reshape(3, -1).T
LEADING = {
    "IDs with gaps": np.cumsum(RNG.integers(2, 15, 64)),
    "IDs that restart": np.arange(64) % 20 + 1,
    "shuffled IDs": RNG.permutation(64),
    "one frame's number": np.full(64, 7),
    "a clock": np.arange(64) / 100,
    "frames' times": np.arange(64) // 8 / 10,
    "uneven times": 1.7e9 + np.cumsum(RNG.exponential(0.01, 64)),
}
READERS = {
    "text": lambda rows, **options: read("a.txt", table(rows), **options)[0],
    "array": lambda rows, **options: from_array(rows, **options)[0],
    "frame": lambda rows, **options: from_array(pd.DataFrame(rows), **options)[0],
}


@pytest.fixture(params=READERS)
def reader(request):
    return READERS[request.param]


@pytest.mark.parametrize("leading", LEADING)
def test_a_leading_column_in_doubt_is_named_and_can_be_passed_over(reader, leading):
    rows = np.column_stack([LEADING[leading], POINTS])
    with pytest.raises(
        BadShape, match="column 1 seems to hold .* choose 2,3,4 or 1,2,3 with --col"
    ):
        reader(rows)
    assert reader(rows, columns=(2, 3, 4)).points.tolist() == POINTS.tolist()
    assert reader(rows, columns=(1, 2, 3)).points.tolist() == rows[:, :3].tolist()


@pytest.mark.parametrize("leading", ["IDs with gaps", "IDs that restart", "shuffled IDs"])
def test_ids_before_whole_coordinates_are_in_doubt(reader, leading):
    with pytest.raises(BadShape, match="seems to hold IDs"):
        reader(np.column_stack([LEADING[leading], (POINTS * 1000).round()]))


def test_row_numbers_are_passed_over_and_the_next_column_is_checked(reader):
    numbers = np.arange(64)
    assert (
        reader(np.column_stack([numbers, numbers + 1, POINTS])).points.tolist() == POINTS.tolist()
    )
    with pytest.raises(BadShape, match="column 2 seems to hold times: choose 3,4,5"):
        reader(np.column_stack([numbers, LEADING["a clock"], POINTS]))


@pytest.mark.parametrize(
    "columns",
    [
        [POINTS, INTENSITY],
        [SORTED, INTENSITY],
        [SORTED + [500_000, 5_400_000, 0], INTENSITY],
        [SORTED * [0.001, 1, 1], np.tile([0.6, 0.64, 0.48], (64, 1))],
        [(SORTED * [0.2, 3, 1]).round(2), INTENSITY],
        [GRID, INTENSITY],
        [GRID[:, ::-1], GRID],
        [GRID * 0.1, INTENSITY],
        [(POINTS * 100).round(), GRID],
    ],
    ids=["plain", "sorted", "map", "normals", "rounded", "grid", "x fastest", "fine grid", "whole"],
)
def test_ordinary_clouds_with_more_columns_are_not_in_doubt(reader, columns):
    assert reader(np.column_stack(columns)).points.tolist() == columns[0].tolist()


def test_a_leading_column_of_parts_is_no_coordinate(reader):
    found = reader(np.column_stack([GRID[:, 0], POINTS]), part=1)
    assert (found.points.tolist(), found.parts.tolist()) == (POINTS.tolist(), GRID[:, 0].tolist())


@pytest.mark.parametrize(
    ("header", "places"),
    [
        ("time,px,py,pz", [1, 2, 3]),
        ("Point ID,a,b,c", [1, 2, 3]),
        ("gps_time,label,a,b,c", [2, 3, 4]),
        ("Z (m),other,Y (m),X (m)", [3, 2, 0]),
        ("vel_x,vel_y,vel_z,pos_x,pos_y,pos_z", [3, 4, 5]),
        ("x_m,y_m,z_m,x_error,y_error,z_error", [0, 1, 2]),
    ],
)
def test_names_choose_the_columns(header, places):
    names = header.split(",")
    rows = np.random.default_rng(0).random((20, len(names)))
    [text], [frame] = (
        read("a.csv", table(rows, header=header)),
        from_array(pd.DataFrame(rows, None, names)),
    )
    assert text.points.tolist() == frame.points.tolist() == rows[:, places].tolist()


def test_a_frame_may_hold_text_gaps_and_parts():
    frame = pd.DataFrame(POINTS, columns=["a", "b", "c"], dtype="Float64")
    frame.insert(0, "name", "post")
    frame.loc[0, "b"], frame["label"] = pd.NA, GRID[:, 0]
    [found] = from_array(frame, "auto")
    assert found.real(found.points).tolist() == POINTS[1:].tolist()
    assert found.parts.tolist() == GRID[:, 0].tolist()
    with pytest.raises(BadShape, match="not all plain numbers"):
        from_array(frame, columns=["name", "a", "b"])


@pytest.mark.parametrize(
    ("header", "columns", "cause"),
    [
        ("t,a_x,a_y,a_z,b_x,b_y,b_z", None, "choose a_x,a_y,a_z or b_x,b_y,b_z"),
        ("id,x,y", None, "no columns x, y and z, only id, x, y: choose three"),
        ("a,b,c", ["a", "b", "d"], "no column d for the coordinates; it has a, b, c"),
        ("a,b,c", [0, 1, 2], "no column 0"),
        ("a,b,c", ["a", 1, 2], "three different"),
    ],
)
def test_columns_that_cannot_be_told_are_refused(header, columns, cause):
    rows = np.random.default_rng(0).random((20, header.count(",") + 1))
    with pytest.raises(BadShape, match=cause):
        read("a.csv", table(rows, header=header), columns=columns)


def test_the_choice_reaches_containers_and_archives(tmp_path):
    arrays = saved(lambda file: np.savez(file, **dict(zip("uvw", POINTS.T, strict=True))))
    with ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("chair/a.csv", table(POINTS, header="u,v,w"))
        archive.writestr("chair/b.npz", arrays)
        entries = read_catalogue(archive, Wanted("auto", ["w", "v", "u"])).entries
        assert [entry.read().points.tolist() for entry in entries] == [POINTS[:, ::-1].tolist()] * 2
