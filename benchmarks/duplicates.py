"""Plants copies among real shapes, and measures how many of them `gsir duplicates` finds."""

import io
import time
import zipfile
from collections import Counter
from collections.abc import Callable
from itertools import batched, combinations, cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import h5py
import numpy as np
import trimesh
import typer
from scipy.spatial.transform import Rotation

import gsir
from benchmarks.files import write_cloud
from gsir import runtime
from gsir.compare import TOLERANCE
from gsir.compare.fit import fit
from gsir.compare.poses import move
from gsir.data.clouds import surface
from gsir.data.scan import Scan
from gsir.inference.duplicates import Duplicate, outline_of
from gsir.inference.inputs import files_in
from gsir.pictures import gallery

POINTS = 1024
PAIRS_A_ROW, ROWS_A_PAGE = 3, 12

# Returns what stays in the collection, and its copy.
Copier = Callable[[Scan], tuple[Scan, Scan]]


def _halves(scan: Scan) -> tuple[Scan, Scan]:
    return Scan(scan.points[::2]), Scan(scan.points[1::2])


def _subdivided(scan: Scan) -> tuple[Scan, Scan]:
    return scan, Scan(*trimesh.remesh.subdivide(scan.points, scan.faces)[:2])


def _coarsened(scan: Scan) -> tuple[Scan, Scan]:
    """Merge the vertices in each cell of a grid, 50 cells along the longest side."""
    assert scan.faces is not None
    cells = np.floor(scan.points * 50 / np.ptp(scan.points, axis=0).max())
    merged = np.unique(cells, axis=0, return_inverse=True)[1].ravel()
    sums = np.column_stack([np.bincount(merged, axis) for axis in scan.points.T])
    faces = merged[scan.faces]
    has_area = (faces != np.roll(faces, 1, 1)).all(1)
    return scan, Scan(sums / np.bincount(merged)[:, None], faces[has_area])


CLOUD_COPIES: list[tuple[str, Copier]] = [
    ("the same points, rounded", lambda scan: (scan, Scan(scan.points.round(3)))),
    ("half of the points", lambda scan: (scan, Scan(scan.points[::2]))),
    ("disjoint halves", _halves),
    ("disjoint halves", _halves),
]
MESH_COPIES: list[tuple[str, Copier]] = [
    ("subdivided", _subdivided),
    ("coarsened", _coarsened),
    ("a cloud of 2,048 points", lambda scan: (scan, surface(scan, 2048, seed=1))),
    ("a cloud of 600 points", lambda scan: (scan, surface(scan, 600, seed=1))),
]


def _read_archive(path: Path, split: str) -> list[tuple[str, Scan]]:
    shapes = []
    with zipfile.ZipFile(path) as archive:
        members = {Path(name).name: name for name in sorted(archive.namelist())}
        classes = archive.read(members["shape_names.txt"]).decode().split()
        for name, member in members.items():
            if name.startswith(f"ply_data_{split}") and name.endswith(".h5"):
                with h5py.File(io.BytesIO(archive.read(member))) as file:
                    clouds, labels = file["data"][:, :POINTS], file["label"][:, 0]
                for cloud, label in zip(clouds, labels, strict=True):
                    shapes.append((classes[label], Scan(cloud.astype(float))))
    return shapes


def _write(path: Path, scan: Scan, turn: int) -> None:
    """Write in one of three formats."""
    if scan.faces is None:
        write_cloud(path.with_suffix((".npy", ".xyz", ".ply")[turn % 3]), scan.points)
    else:
        mesh = trimesh.Trimesh(scan.points, scan.faces, process=False)
        mesh.export(path.with_suffix((".off", ".stl", ".obj")[turn % 3]))


def _plant(folder: Path, scans: list[Scan], copies: int, rng: np.random.Generator) -> list[str]:
    """Write shape N as N.* and any copy of it as N-copy.*, and return each copy's kind."""
    kinds = []
    copiers = cycle(CLOUD_COPIES if scans[0].faces is None else MESH_COPIES)
    for number, scan in enumerate(scans):
        if number < copies:
            kind, copier = next(copiers)
            scan, copy = copier(scan)
            points = copy.points + rng.normal(size=3) * np.ptp(copy.points, axis=0).max()
            points = points @ Rotation.random(rng=rng).as_matrix() * 10 ** rng.uniform(-1, 3)
            _write(folder / f"{number}-copy", Scan(points, copy.faces), number)
            kinds.append(kind)
        _write(folder / str(number), scan, 0)
    return kinds


def _number(member: Duplicate) -> int:
    return int(Path(member.name).stem.removesuffix("-copy"))


def _unplanted_pairs(group: list[Duplicate]) -> list[tuple[Duplicate, Duplicate]]:
    return [(a, b) for a, b in combinations(group, 2) if _number(a) != _number(b)]


def _draw(groups: list[list[Duplicate]], folder: Path) -> None:
    """Draw each pair that was not planted: one shape, the other, and both."""
    views = []
    for group in filter(_unplanted_pairs, groups):
        outlines = {member: outline_of(gsir.read(member.name)) for member in group}
        clouds = {}
        for member, shape in outlines.items():
            found = fit(shape, outlines[group[0]], TOLERANCE)
            assert found
            clouds[member] = move(shape.points(POINTS), found.pose)
        for pair in _unplanted_pairs(group):
            both = np.vstack([clouds[member] for member in pair])
            both /= np.linalg.norm(both, axis=1).max()
            colours = (np.arange(len(both)) >= len(clouds[pair[0]])).astype(int)
            shown = (colours == 0, colours == 1, colours >= 0)
            views.append([(both[rows], colours[rows]) for rows in shown])
    views += views[-1:] * (-len(views) % PAIRS_A_ROW)  # a gallery's rows must be full
    rows = {
        str(1 + PAIRS_A_ROW * line): [view for pair in pairs for view in pair]
        for line, pairs in enumerate(batched(views, PAIRS_A_ROW))
    }
    folder.mkdir(parents=True, exist_ok=True)
    for page, lines in enumerate(batched(rows.items(), ROWS_A_PAGE), 1):
        (folder / f"{page}.png").write_bytes(gallery(dict(lines), height=1.1))


def main(
    source: Annotated[Path, typer.Argument(help="ModelNet40's HDF5 zip, or a folder of meshes.")],
    shapes: int = 2000,
    copies: int = 200,
    split: str = "test",
    seed: int = 0,
    pictures: Annotated[Path | None, typer.Option(help="A folder for unplanted pairs.")] = None,
) -> None:
    runtime.start()
    if source.is_dir():
        collection = [(file.parent.name, gsir.read(file)) for file in files_in(source).shapes]
    else:
        collection = _read_archive(source, split)
    rng = np.random.default_rng(seed)
    chosen = [collection[place] for place in rng.permutation(len(collection))[:shapes]]
    model = gsir.load()
    model.duplicates([chosen[0][1]] * 2)  # loads the kernels
    with TemporaryDirectory() as folder:
        kinds = _plant(Path(folder), [scan for _, scan in chosen], copies, rng)
        start = time.process_time()
        groups = model.duplicates(folder)
        seconds = time.process_time() - start
        if pictures:
            _draw(groups, pictures)

    pairs = [(_number(a), _number(b)) for group in groups for a, b in combinations(group, 2)]
    found = Counter(kinds[a] for a, b in pairs if a == b)
    for kind, count in Counter(kinds).items():
        print(f"{kind}: {found[kind]} of {count}")
    print(f"all copies: {found.total()} of {len(kinds)}")
    across = Counter(
        f"{chosen[a][0]}/{chosen[b][0]}" for a, b in pairs if chosen[a][0] != chosen[b][0]
    )
    print(f"other pairs: {len(pairs) - found.total()}; across classes: {dict(across)}")
    total = len(chosen) + len(kinds)
    print(f"{total:,} shapes: {seconds:.1f} s of CPU, {1000 * seconds / total:.1f} ms a shape")


if __name__ == "__main__":
    typer.run(main)
