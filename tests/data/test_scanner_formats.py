"""PCD of every version, and LAS and LAZ when they are damaged or written."""

import multiprocessing
import struct

import laspy
import lazrs
import lzf
import numpy as np
import pytest

from benchmarks.files import write_cloud
from gsir.data import laz
from gsir.errors import BadShape, GsirError
from tests.data.reading import read, saved

POINTS = np.random.default_rng(0).uniform(1, 2, (64, 3)).astype("<f4")
TEXT = "".join(f"{x} {y} {z}\n" for x, y, z in POINTS.tolist()).encode()
TYPED = "FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\n"
PADDED = "FIELDS _ x y z _ ring\nSIZE 1 4 4 4 1 2\nTYPE U F F F U U\nCOUNT 4 1 1 1 0 1\nPOINTS 64\n"


def compressed(content):
    packed = lzf.compress(content, 2 * len(content))
    return struct.pack("<II", len(packed), len(content)) + packed


@pytest.mark.parametrize(
    "header",
    [
        "# .PCD v.5 - Point Cloud Data file format\nCOLUMNS x y z\nPOINTS 64\n",
        f"VERSION .5\n{TYPED}WIDTH 64\nHEIGHT 1\nPOINTS 64\n",
        f"VERSION .6\n{TYPED}COUNT 1 1 1\nWIDTH 16\nHEIGHT 4\n",
        f"VERSION 0.7\n{TYPED}WIDTH 64\nHEIGHT 1\nPOINTS 64\n",
    ],
    ids=["columns", ".5", ".6 without POINTS", "no COUNT"],
)
@pytest.mark.parametrize("encoding", ["ascii", "binary"])
def test_older_pcd(header, encoding):
    body = TEXT if encoding == "ascii" else POINTS.tobytes() + bytes(4000)
    [found] = read("a.pcd", f"{header}DATA {encoding}\n".encode() + body)
    assert found.points.tolist() == POINTS.tolist()


def test_pcd_padding_fields():
    rings = np.arange(64, dtype="<u2")
    by_field = POINTS.T.tobytes() + rings.tobytes()
    bodies = [
        ("binary", np.rec.fromarrays([np.zeros(64, "<u4"), *POINTS.T, rings]).tobytes()),
        ("binary_compressed", compressed(by_field)),
        ("binary_compressed", compressed(bytes(4 * 64) + by_field)),
    ]
    for encoding, body in bodies:
        [found] = read("a.pcd", f"{PADDED}DATA {encoding}\n".encode() + body, "ring")
        assert (found.points.tolist(), found.parts.tolist()) == (POINTS.tolist(), rings.tolist())


def test_a_bad_pcd_header_is_one_plain_line():
    with pytest.raises(BadShape, match=r"\Aits header is damaged at 'COUNT 1 1'\Z"):
        read("a.pcd", f"{TYPED}COUNT 1 1\nPOINTS 64\nDATA ascii\n".encode() + TEXT)


@pytest.fixture
def packed(tmp_path):
    write_cloud(tmp_path / "a.laz", np.float64(POINTS))
    return (tmp_path / "a.laz").read_bytes()


@pytest.fixture
def parallel(monkeypatch):
    monkeypatch.setattr(laz, "PARALLEL_FROM", 1)


def chunk_table(content):
    [points_start] = struct.unpack_from("<I", content, 96)
    return struct.unpack_from("<Q", content, points_start)[0]


def with_wrong_chunk_size(content):
    vlr = lazrs.LazVlr.new_for_compression(6, 0)
    table = saved(lambda file: lazrs.write_chunk_table(file, [(64, 2**64 - 1)], vlr))
    return content[: chunk_table(content)] + table


@pytest.mark.parametrize("ending", [".las", ".laz"])
@pytest.mark.parametrize("parts", [None, np.arange(64) % 3], ids=["points", "parts"])
def test_las_output_has_its_wkt_bit_and_valid_returns(tmp_path, ending, parts):
    write_cloud(path := tmp_path / f"a{ending}", np.float64(POINTS), parts)
    cloud = laspy.read(path)
    assert path.read_bytes()[6] == 1 << 4
    assert {*np.array(cloud.return_number), *np.array(cloud.number_of_returns)} == {1}
    assert cloud.header.number_of_points_by_return.tolist() == [64] + [0] * 14


def test_a_panic_on_reading_is_one_line(packed, parallel, capfd):
    with pytest.raises(BadShape, match=r"\A[^\n]*not valid LAZ \(the LAZ library failed: .*\Z"):
        read("a.laz", with_wrong_chunk_size(packed))
    assert capfd.readouterr().err == ""


def test_a_panic_on_writing_is_one_line(packed, parallel, tmp_path, capfd, monkeypatch):
    def panic(*arguments, **options):
        laspy.read(with_wrong_chunk_size(packed))

    monkeypatch.setattr(laspy.LasWriter, "write_points", panic)
    with pytest.raises(GsirError, match=r"\Acannot write .*a.laz: the LAZ library failed: .*\Z"):
        write_cloud(tmp_path / "a.laz", np.float64(POINTS))
    assert (capfd.readouterr().err, (tmp_path / "a.laz").read_bytes()) == ("", packed)


def test_other_messages_outlast_a_call_to_the_library(capfd):
    with laz.quiet_panics(), open(laz.STDERR, "w", closefd=False) as stderr:
        stderr.write("from another thread")
    assert capfd.readouterr().err == "from another thread"


def test_counts_that_would_hang_or_abort_the_libraries_are_refused(packed):
    for place, what in {100: "header records", chunk_table(packed) + 4: "chunks"}.items():
        with pytest.raises(BadShape, match=f"claims more {what}"):
            read("a.laz", packed[:place] + b"\xff" * 4 + packed[place + 4 :])


def test_a_forked_worker_reads_laz_after_its_parent(packed, parallel):
    read("a.laz", packed)
    worker = multiprocessing.get_context("fork").Process(target=read, args=("a.laz", packed))
    worker.start()
    worker.join(20)
    worker.kill()
    assert worker.exitcode == 0
