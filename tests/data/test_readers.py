import h5py
import laspy
import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from pypcd4 import Encoding, PointCloud

from gsir.data import scan
from gsir.data.clouds import surface
from gsir.errors import BadShape
from tests.data.reading import read, saved
from tests.helpers import cloud, npy

# Millimetres, at survey coordinates that float32 would round to half a metre.
POINTS = (cloud(30) + [500_000, 5_400_000, 300]).round(3)
PARTS = np.arange(30) % 3
BOX = trimesh.creation.box([1, 2, 4])


def rows(template="{x} {y} {z}", end="\n"):
    values = zip(POINTS.tolist(), PARTS, strict=True)
    return "".join(
        template.format(x=x, y=y, z=z, i=i, part=part) + end
        for i, ((x, y, z), part) in enumerate(values)
    )


def ply(encoding, kind, body, count=30, extra="property int label\n"):
    properties = "".join(f"property {kind} {axis}\n" for axis in "xyz") + extra
    header = f"ply\nformat {encoding} 1.0\ncomment é\nelement vertex {count}\n{properties}"
    return f"{header}end_header\n".encode("latin-1") + body


def binary_ply(order="<", **options):
    body = np.rec.fromarrays([*POINTS.T, PARTS], formats=[f"{order}f8"] * 3 + [f"{order}i4"])
    encoding = "binary_little_endian" if order == "<" else "binary_big_endian"
    return ply(encoding, "double", body.tobytes(), **options)


def pcd(encoding):
    types = [np.float64] * 3 + [np.int32]
    points = PointCloud.from_points([*POINTS.T, PARTS], ("x", "y", "z", "label"), types)
    return saved(lambda file: points.save(file, encoding))


def las(compress):
    header = laspy.LasHeader(point_format=6, version="1.4")
    header.scales, header.offsets = np.full(3, 0.001), POINTS[0].round()
    header.add_extra_dim(laspy.ExtraBytesParams("part", np.uint8))
    data = laspy.LasData(header)
    data.x, data.y, data.z = POINTS.T
    data.part = PARTS
    return saved(lambda file: data.write(file, do_compress=compress))


def hdf5(**arrays):
    def write(file):
        with h5py.File(file, "w") as container:
            container.update(arrays)

    return saved(write)


def mesh(kind, **options):
    content = BOX.export(file_type=kind, **options)
    return content.encode() if isinstance(content, str) else content


LABELLED = {
    "text.ply": ply("ascii", "float", rows("{x} {y} {z} {part} ", "\r\n\r\n").encode()),
    "little.PLY": binary_ply(),
    "big.ply": binary_ply(">"),
    "text.pcd": pcd(Encoding.ASCII).replace(b"SIZE 8 8 8", b"SIZE 4 4 4"),
    "binary.pcd": pcd(Encoding.BINARY),
    "packed.pcd": pcd(Encoding.BINARY_COMPRESSED),
    "a.las": las(False),
    "a.laz": las(True),
    "a.npy": npy(np.column_stack([POINTS, PARTS])),
    "records.npy": npy(np.rec.fromarrays([PARTS, *POINTS.T], names="part,X,Y,Z")),
    "a.npz": saved(lambda file: np.savez(file, normals=-POINTS, points=POINTS, seg=PARTS)),
    "a.h5": hdf5(**{"scan/anything": POINTS, "labels": PARTS}),
    "columns.hdf5": hdf5(x=POINTS[:, 0], y=POINTS[:, 1], z=POINTS[:, 2], part=PARTS),
    "a.csv": ("Part,z,normal_x,y,x\n" + rows("{part},{z},0.5,{y},{x}")).encode(),
}
MESHES = {
    "a.ply": mesh("ply"),
    "text.ply": mesh("ply", encoding="ascii"),
    "a.off": mesh("off"),
    "fused.off": mesh("off").replace(b"OFF\n", b"OFF"),
    "a.obj": mesh("obj", include_normals=True),
    "a.stl": mesh("stl"),
    "text.stl": mesh("stl_ascii"),
    "a.glb": mesh("glb"),
}
TABLES = {
    "plain": rows(),
    "no last newline": rows().strip(),
    "padded": rows("  {x}   {y} {z} "),
    "tabs, CRLF and a mark": "\ufeff" + rows("{x}\t{y}\t{z}", "\r\n"),
    "old Mac": rows(end="\r"),
    "decimal commas": "X;Y;Z\n" + rows("{x};{y};{z};").replace(".", ","),
    "decimal commas and spaces": rows().replace(".", ","),
    "quoted decimal commas": rows('"{x}","{y}","{z}"').replace(".", ","),
    "title and empty rows": "Site 4, scan 2,,\n,,\nx,y,z\n" + rows("{x}, {y}, {z}", "\n,,\n\n"),
    "comments": "# 1 2 3\n//X Y Z R\n" + rows("{x} {y} {z} 9 # seen") + "# end\n",
    "a title with a word a column": "Time of flight scan\n" + rows("{x} {y} {z} 0.5"),
    "count": "30\n" + rows("{x} {y} {z} -1200 1 2 3"),
    "two scans": "10\n"
    + rows().replace("\n", "@", 9).replace("\n", "\n20\n", 1).replace("@", "\n"),
    "units": "id Easting (m) Northing (m) Elevation (m)\n" + rows("7 {x} {y} {z}"),
    "row numbers": rows("{i},{x},{y},{z},fence post"),
    "names first": rows('"P{i}, north",{x},{y},{z}'),
    "pandas": ",0,1,2\n" + rows("{i},{x},{y},{z}"),
    "pandas without an index": "0,1,2\n" + rows("{x},{y},{z}"),
    "R": '"x" "y" "z"\n' + rows('"{i}" {x} {y} {z}'),
    "gaps in other columns": "x,y,z,note\n" + rows("{x},{y},{z},"),
}


@pytest.mark.parametrize("name", LABELLED)
def test_every_format_keeps_millimetres_and_parts(name):
    [found] = read(name, LABELLED[name], "auto")
    np.testing.assert_allclose(found.points, POINTS, rtol=0, atol=1e-8)
    assert found.parts.tolist() == PARTS.tolist()
    assert (found.faces, found.up) == (None, "z" if ".la" in name else None)


@pytest.mark.parametrize("form", TABLES)
@pytest.mark.parametrize("block", [7, 1000])
def test_tables_as_people_save_them(form, block, monkeypatch):
    monkeypatch.setattr("gsir.readers.text.BLOCK_LINES", block)
    assert read("a.TXT", TABLES[form])[0].points.tolist() == POINTS.tolist()


def test_a_bad_line_is_named_across_blocks(monkeypatch):
    monkeypatch.setattr("gsir.readers.text.BLOCK_LINES", 7)
    with pytest.raises(BadShape, match="line 33 .*'1 2 x'"):
        read("a.xyz", "x y z\n\n" + rows() + "1 2 x\n" + rows())


def test_a_grid_is_not_taken_for_row_numbers():
    grid = [[x, y, 0] for y in range(2) for x in range(300)]
    assert read("a.xyz", "".join(f"{x} {y} {z} 1\n" for x, y, z in grid))[0].points.tolist() == grid


@given(
    st.lists(st.tuples(*[st.floats(-1e9, 1e9)] * 3), min_size=1, max_size=30),
    st.sampled_from([" ", "\t", ";", ","]),
)
def test_any_numbers_come_back_exactly(points, separator):
    text = "\n".join(separator.join(map(repr, point)) for point in points)
    assert read("a.xyz", text)[0].points.tolist() == list(map(list, points))


@pytest.mark.parametrize("name", MESHES)
def test_meshes_are_sampled_by_area_and_by_seed(name):
    [found] = read(name, MESHES[name])
    points = surface(found, 7000, seed=1).points
    on_face = np.isclose(abs(points), [0.5, 1, 2])
    np.testing.assert_allclose(on_face.mean(0), np.array([8, 4, 2]) / 14, atol=0.02)
    assert (points == surface(found, 7000, seed=1).points).all()
    assert found.up == ("y" if name == "a.glb" else None)


def test_polygons_materials_and_placed_copies():
    corners = "0 0 0\n1 0 0\n1 1 0\n0 1 0\n2 0 0\n"
    obj = "".join(f"v {line}\n" for line in corners.splitlines())
    files = {
        "a.off": f"OFF\n# note\n5 2 0\n{corners}4 0 1 2 3\n3 1 4 2\n",
        "a.obj": f"mtllib none.mtl\n{obj}vt 0 0\nusemtl a\nf 1/1 2/1 3/1 4/1\nusemtl b\nf 2 5 3\n",
    }
    for name, text in files.items():
        [found] = read(name, text)
        assert (len(found.points), trimesh.Trimesh(found.points, found.faces).area) == (5, 1.5)
    assert read("points.obj", obj)[0].faces is None
    scene = trimesh.Scene(BOX)
    scene.add_geometry(BOX, transform=trimesh.transformations.translation_matrix([9, 0, 0]))
    assert read("a.glb", scene.export(file_type="glb"))[0].points[:, 0].max() == 9.5


def test_nan_points_keep_their_places_and_are_counted():
    [found] = read("a.xyz", "nan nan nan\n" + rows() + "1 2 NaN\n")
    assert (found.dropped, found.real(found.points).tolist()) == (2, POINTS.tolist())
    assert read("a.csv", rows("{x},{y},{z},1") + ",,,0\n")[0].dropped == 1


def test_a_stack_is_several_shapes_and_an_unnamed_column_no_part():
    assert len(read("a.h5", hdf5(data=np.stack([POINTS] * 4), label=np.arange(4)), "auto")) == 4
    table = rows("{x} {y} {z} {part}")
    assert read("a.xyz", table, "auto")[0].parts is None
    assert read("a.xyz", table, 4)[0].parts.tolist() == PARTS.tolist()
    with pytest.raises(BadShape, match="no column kind for the parts; it has x, y, z, label"):
        read("a.ply", binary_ply(), "kind")


@pytest.mark.parametrize("files", [LABELLED, MESHES], ids=["clouds", "meshes"])
@pytest.mark.parametrize("share", [0, 0.1, 0.6, 0.93])
def test_a_file_that_promises_more_is_never_read_in_part(files, share):
    for name, content in files.items():
        if not name.endswith((".csv", ".obj")):  # these promise nothing
            with pytest.raises(BadShape, match=r"\A[^\n]+\Z"):
                read(name, content[: int(share * len(content))])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.xyz", rows() + "1 2", "line 31 is cut off"),
        ("a.xyz", rows("{x} {y} {z} 1 2")[:-5], "cut off within line 30"),
        ("a.csv", "x,y,z\n1,2,oops\n" + rows("{x},{y},{z}"), "line 2 .*oops"),
        ("a.csv", "x,y,z\n" + rows("{x},{y},{z}").replace(".", ","), "both columns and decimals"),
        ("a.csv", "#DIV/0!,1,2\n" + rows("{x},{y},{z}"), "line 1 .*DIV"),
        ("a.pts", "31\n" + rows(), "promises 31 points, and it has 30"),
        ("a.txt", rows().encode("utf-16"), "not UTF-8"),
        ("a.txt", "x y z\n", "no rows"),
        ("a.xyz", "nan nan nan\n", "not finite"),
        ("a.obj", "# nothing\n", "no points"),
        ("a.obj", "v 0 0 0\nv 1 0", "cut off"),
        ("a.npy", npy(POINTS.T), "rows of x, y, z"),
        ("a.npz", saved(lambda file: np.savez(file, a=POINTS, b=POINTS)), "name its array"),
        ("a.e57", "x", "ending"),
        ("a.ply", binary_ply(count=10**12), "limit"),
        ("a.off", "OFF\n999999999999 0 0\n", "limit"),
        ("a.pts", "999999999999\n" + rows(), "limit"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_bad_files_give_their_cause(name, content, cause):
    with pytest.raises(BadShape, match=cause):
        read(name, content)


def test_every_header_is_held_to_the_limit(monkeypatch):
    monkeypatch.setattr(scan, "MOST_POINTS", 7)
    for name, content in [*LABELLED.items(), *MESHES.items()]:
        with pytest.raises(BadShape, match="the limit is 7"):
            read(name, content)


@pytest.mark.parametrize("name", LABELLED | MESHES)
def test_damage_is_read_or_blamed_on_the_file(name):
    content = np.frombuffer((MESHES | LABELLED)[name], np.uint8)
    rng, causes = np.random.default_rng(0), []
    for _ in range(40):
        damaged = content.copy()
        damaged[rng.integers(min(len(content), 400), size=2)] = rng.choice(list(b"\0 -09x\n"), 2)
        try:
            read(name, damaged[: rng.choice([len(content), 300])].tobytes())
        except BadShape as error:
            causes.append(str(error))
    assert causes and not any("\n" in cause for cause in causes)


def test_a_bug_is_not_blamed_on_the_file(monkeypatch):
    monkeypatch.setattr("gsir.readers.text.from_columns", lambda *_, **__: int("bug"))
    with pytest.raises(ValueError) as caught:
        read("a.xyz", rows())
    assert not isinstance(caught.value, BadShape)
