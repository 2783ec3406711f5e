import numpy as np
import pytest

from gsir.errors import GsirError
from tests.helpers import cloud, npy

# A strip of height 1: a concave pentagon, a quad, and four small triangles. Parts change at x = 1
# and x = 4, so they have an eighth, three eighths and half of the area, in another order of faces.
VERTICES = [[0, 0], [1, 0], [1, 1], [0, 1], [0.9, 0.5], [4, 0], [4, 1], [8, 0], [8, 1], [6, 0.5]]
FACES = [
    ([5, 7, 9], 2), ([1, 5, 6, 2], 1), ([7, 8, 9], 2), ([0, 1, 2, 3, 4], 0), ([8, 6, 9], 2),
    ([6, 5, 9], 2), ([0, 4, 3], 0),
]  # fmt: skip
POINT_ROWS = "".join(f"{x} {y} 0\n" for x, y in VERTICES)
LABELS = "".join(f"{part}\n" for _, part in FACES)


def face_rows(with_parts=False):
    rows = ([len(corners), *corners, *([part] if with_parts else [])] for corners, part in FACES)
    return "".join(" ".join(map(str, row)) + "\n" for row in rows)


OFF = f"OFF\n{len(VERTICES)} {len(FACES)} 0\n{POINT_ROWS}{face_rows()}"
PLY = (
    f"ply\nformat ascii 1.0\nelement vertex {len(VERTICES)}\n"
    + "".join(f"property float {axis}\n" for axis in "xyz")
    + f"element face {len(FACES)}\nproperty list uchar int vertex_indices\nproperty int label\n"
    + f"end_header\n{POINT_ROWS}{face_rows(with_parts=True)}"
)


@pytest.mark.parametrize(
    ("files", "column"),
    [
        ({"a.off": OFF, "a.seg": LABELS}, "auto"),
        ({"a.ply": PLY}, "auto"),
        ({"a.ply": PLY}, "label"),
    ],
)
def test_a_point_has_its_faces_part_and_parts_count_by_area(prepared, files, column):
    shapes = prepared([(name, text.encode()) for name, text in files.items()], 4000, parts=column)
    x, parts = shapes.points([0])[0, :, 0], shapes.parts([0])[0]
    assert (np.diff(parts[x.argsort()]) >= 0).all()
    np.testing.assert_allclose(np.bincount(parts) / 4000, [1 / 8, 3 / 8, 1 / 2], atol=0.025)


def test_labels_that_fit_neither_vertices_nor_faces_are_refused(prepared):
    with pytest.raises(GsirError, match="10 vertices and 7 faces, but a.seg has 8 labels"):
        prepared([("a.off", OFF.encode()), ("a.seg", LABELS.encode() + b"1")])


def test_parts_take_their_names_from_the_nearest_list(prepared):
    files = {"a/x.off": OFF, "a/x.seg": LABELS, "b/y.npy": npy(cloud(50, parts=[1, 4]))}
    files |= {"parts.names": "1 stem\n", "a/parts.names": "0 tip\n2, upper arm\n"}
    assert prepared(files.items()).index.part_names == ["tip", "1", "upper arm", "stem", "4"]
    with pytest.raises(GsirError, match="parts.names: 'stem' is not a part's number and its name"):
        prepared((files | {"parts.names": "stem"}).items())
