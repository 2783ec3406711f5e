"""What each format holds besides geometry, read and written again."""

import laspy
import numpy as np
import pandas as pd
import pytest
import trimesh
from laspy.vlrs.known import WktCoordinateSystemVlr
from laspy.vlrs.vlrlist import VLRList
from pypcd4 import Encoding, PointCloud

import gsir
from gsir.data.scan import Scan
from gsir.writers import WRITERS, write_result
from gsir.writers.result import Result, with_labels
from tests.data.test_face_labels import FACES, OFF, PLY
from tests.helpers import cloud

POINTS = cloud(40).round(2)
COLOURS = np.random.default_rng(0).integers(0, 256, (40, 3), np.uint8)
PARTS = np.arange(40, dtype=np.int16) % 3
WKT = 'PROJCS["A grid",' + ",".join(f'PARAMETER["number {i}",{i}]' for i in range(90)) + "]"


def colours(scan):
    return np.column_stack([scan.fields[name] for name in ("red", "green", "blue")])


def labelled(scan):
    return with_labels(scan, {"part": PARTS}, {"part": {0: "top", 1: "left leg", 2: "=1"}})


def survey(path, point_format=7):
    """A LAS file with random bytes in every field."""
    header = laspy.LasHeader(point_format=point_format)
    header.scales, header.offsets = [0.01, 0.01, 0.001], [5e5, 5.4e6, 0]
    header.add_extra_dims(
        [
            laspy.ExtraBytesParams("part", "u1"),
            laspy.ExtraBytesParams("normal", "3i2"),
            laspy.ExtraBytesParams("height", "i2", scales=[0.1], offsets=[5.0]),
        ]
    )
    las = laspy.LasData(header, laspy.ScaleAwarePointRecord.zeros(40, header=header))
    content = las.points.array.view(np.uint8)
    content[:] = np.random.default_rng(0).integers(0, 256, content.shape)
    las.xyz, las.gps_time = POINTS + header.offsets, np.arange(40) + 3e8 + 1e-6
    las.red, las.green, las.blue = COLOURS.T * np.uint16(257)
    if point_format > 5:
        las.scanner_channel[:] = 1
        las.evlrs = VLRList([WktCoordinateSystemVlr(WKT)])
    else:
        las.vlrs.append(WktCoordinateSystemVlr(WKT))
    las.write(path)
    return las


@pytest.mark.parametrize(("point_format", "ending"), [(3, ".las"), (7, ".laz"), (8, ".las")])
def test_las_keeps_its_header_and_every_byte_of_each_point(tmp_path, point_format, ending):
    given = survey(tmp_path / "a.las", point_format)
    assert (
        write_result(out := tmp_path / f"b{ending}", labelled(gsir.read(tmp_path / "a.las"))) == []
    )
    written = laspy.read(out)
    for name in given.points.array.dtype.names:
        own = written.points.array["given_part" if name == "part" else name]
        assert (own == given.points.array[name]).all(), name
    assert (written.part == PARTS).all()
    for fact in ("scales", "offsets", "version"):
        assert np.array_equal(getattr(written.header, fact), getattr(given.header, fact))
    assert written.point_format.id == point_format
    [crs] = (written.evlrs or written.vlrs).get("WktCoordinateSystemVlr")
    assert crs.string == WKT and "part 1 left leg" in gsir.read(out).comments


def test_a_survey_passes_through_ply(tmp_path):
    given = survey(tmp_path / "a.las")
    write_result(tmp_path / "b.ply", Result(gsir.read(tmp_path / "a.las")))
    header = (tmp_path / "b.ply").read_bytes().partition(b"end_header")[0]
    assert max(map(len, header.splitlines())) < 1024
    assert (trimesh.load(tmp_path / "b.ply").colors[:, :3] == COLOURS).all()
    write_result(tmp_path / "c.las", Result(gsir.read(tmp_path / "b.ply")))
    written = laspy.read(tmp_path / "c.las")
    for name in {*given.point_format.dimension_names} - {*"XYZ", "normal"}:
        assert np.array_equal(written[name], given[name]), name
    assert written.vlrs.get("WktCoordinateSystemVlr")[0].string == WKT


@pytest.mark.parametrize("ending", WRITERS)
def test_each_format_holds_the_fields_or_says_so(tmp_path, ending):
    fields = {
        "intensity": np.random.default_rng(0).random(40),
        "serial number": np.arange(40) + 2**40,
        "kind": np.array(["oak, old", 'a "b"', "", "x"] * 10, np.dtypes.StringDType()),
    }
    points = np.vstack([POINTS[:39], [[np.nan] * 3]])
    scan = Scan(points, fields=fields, comments=["crs EPSG:25832"])
    lost = " ".join(write_result(out := tmp_path / f"a{ending}", labelled(scan)))
    written = gsir.read(out)
    assert ("reference system" in lost) == ("crs EPSG:25832" not in written.comments)
    assert ("kind" in lost) == ("kind" not in written.fields)
    found = [values.tolist() for values in written.fields.values()]
    assert PARTS[:39].tolist() in found
    for name, values in fields.items():
        assert values[:39].tolist() in found or f"text field {name}" in lost


def test_a_csv_names_the_parts_as_text(tmp_path):
    write_result(tmp_path / "a.csv", labelled(Scan(POINTS)))
    assert pd.read_csv(tmp_path / "a.csv").part_name[:3].tolist() == ["top", "left leg", "'=1"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x;y;z;h;who\n1,5;2;3;0,5;Li, A\n4;5;6;;B\n", {"h": [0.5, np.nan], "who": ["Li, A", "B"]}),
        (
            "1.5 2 3 7 8\n# a note\n\n4.5 5 6 9 8 # why\n.5 1 2 6\n",
            {"column4": [7, 9, 6], "column5": [8, 8, np.nan]},
        ),
        ("1\n1.5 2 3 -7\n1\n4.5 5 6 9\n", {"column4": [-7, 9]}),
        ("1.5,2,3,\n4.5,5,6,\n", {}),
        ("id,z,y,x\n007a,1,2,3\nb,4,5,6\n", {"id": ["007a", "b"]}),
    ],
    ids=["decimal commas", "ragged", "counted scans", "trailing commas", "text first"],
)
def test_a_tables_other_columns_are_read(tmp_path, text, expected):
    (tmp_path / "a.txt").write_text(text)
    fields = gsir.read(tmp_path / "a.txt").fields
    np.testing.assert_equal({name: values.tolist() for name, values in fields.items()}, expected)


@pytest.mark.parametrize("ending", ["ply", "obj", "glb"])
def test_a_meshs_colours_are_read(tmp_path, ending):
    faces = np.arange(39).reshape(-1, 3)
    mesh = trimesh.Trimesh(POINTS[:39], faces, vertex_colors=COLOURS[:39], process=False)
    mesh.export(tmp_path / f"a.{ending}")
    assert (colours(gsir.read(tmp_path / f"a.{ending}")) == COLOURS[:39]).all()


def test_off_has_normals_before_colours_and_colours_on_faces(tmp_path):
    rows = "".join(f"{x} {y} 0 0 0 1 {x} 20 30 255\n" for x, y in [(0, 0), (1, 0), (0, 1)])
    (tmp_path / "a.off").write_text(f"CNOFF\n3 1 0\n{rows}3 0 1 2 1.0 0.2 0\n")
    scan = gsir.read(tmp_path / "a.off")
    assert (colours(scan)[1].tolist(), scan.fields["nz"][0]) == ([1, 20, 30], 1)
    assert [values[0] for values in scan.face_fields.values()] == [255, 51, 0]


@pytest.mark.parametrize("encoding", [Encoding.BINARY, Encoding.BINARY_COMPRESSED])
def test_pcd_colours_are_unpacked(tmp_path, encoding):
    rows = np.column_stack([np.float32(POINTS), PointCloud.encode_rgb(COLOURS)])
    PointCloud.from_xyzrgb_points(rows).save(tmp_path / "a.pcd", encoding)
    assert (colours(gsir.read(tmp_path / "a.pcd")) == COLOURS).all()


def test_a_containers_other_arrays_are_fields(tmp_path):
    pickled = np.array([{}] * 40)
    np.savez(tmp_path / "a.npz", points=POINTS, colors=COLOURS, scale=2, notes=pickled)
    write_result(tmp_path / "b.ply", Result(scan := gsir.read(tmp_path / "a.npz")))
    assert list(scan.fields) == ["colors"]
    assert (colours(gsir.read(tmp_path / "b.ply")) == COLOURS).all()


@pytest.mark.parametrize(("name", "text"), [("a.off", OFF), ("a.ply", PLY)], ids=["off", "ply"])
def test_polygons_come_back_as_they_were(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    given, on_faces = gsir.read(tmp_path / name), {"part": PARTS[:7]}
    write_result(tmp_path / "b.ply", with_labels(given, {"part": PARTS[:10]}, {}, on_faces))
    written = gsir.read(tmp_path / "b.ply")
    assert written.polygons.corners.tolist() == [i for corners, _ in FACES for i in corners]
    np.testing.assert_equal(written.face_fields, given.face_fields | on_faces)
    assert write_result(tmp_path / "b.xyz", Result(given)) == ["the faces"]
