import gzip
import hashlib
import io
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from gsir.data import sources
from gsir.data.sources import Address, fetch
from gsir.errors import GsirError
from tests.helpers import changed

CONTENT = b"some points " * 50


def zipped(name="a/b.txt"):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(zipfile.ZipInfo(name), CONTENT)
    return content.getvalue()


def tarred(name="a/b.txt"):
    content, member = io.BytesIO(), tarfile.TarInfo(name)
    member.size = len(CONTENT)
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        archive.addfile(member, io.BytesIO(CONTENT))
    return content.getvalue()


FILES = {
    "good.zip": zipped(),
    "good.tgz": tarred(),
    "cut.zip": zipped(),
    "page.zip": b"<html>Service unavailable</html>",
    "damaged.zip": zipped().replace(b"points", b"paints", 1),
    "damaged.tgz": tarred()[:-40],
    "checksum.tgz": tarred()[:-8] + bytes(8),
    "cut.tar": gzip.decompress(tarred())[:1536],
    "outside.zip": zipped("../b.txt"),
    "outside.tgz": tarred("/b.txt"),
}
GOOD_SHA256 = hashlib.sha256(FILES["good.zip"]).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if (content := FILES.get(self.path[1:])) is None:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[:100] if self.path == "/cut.zip" else content)


@pytest.fixture(scope="module")
def server():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def get(params, tmp_path):
    def get(**settings):
        target = tmp_path / "out" / "scans.zip"
        fetch("scans", changed(params.download["objects"], **settings), target)
        with zipfile.ZipFile(target) as archive:
            return {name: archive.read(name) for name in archive.namelist()}

    return get


@pytest.mark.parametrize("name", ["good.zip", "good.tgz"])
def test_an_archive_comes_from_a_url_or_a_path(get, server, tmp_path, name):
    (tmp_path / name).write_bytes(FILES[name])
    assert get(source=f"{server}/{name}") == get(path=str(tmp_path / name)) == {"a/b.txt": CONTENT}


def test_a_folder_is_packed(get, tmp_path):
    (tmp_path / "in/a").mkdir(parents=True)
    (tmp_path / "in/a/b.txt").write_bytes(CONTENT)
    assert get(path=str(tmp_path / "in")) == {"a/b.txt": CONTENT}


def test_bad_addresses_fall_through_to_the_next(get, server, monkeypatch):
    names = ["missing.zip", "cut.zip", "page.zip", "good.tgz", "good.zip"]
    addresses = [Address(f"{server}/{name}", GOOD_SHA256) for name in names]
    monkeypatch.setitem(sources.BENCHMARKS, "modelnet40", addresses)
    assert get(source="modelnet40") == {"a/b.txt": CONTENT}


@pytest.mark.parametrize(
    ("name", "sha256", "cause"),
    [
        ("missing.zip", None, "404"),
        ("cut.zip", None, "IncompleteRead"),
        ("page.zip", None, "not a zip file"),
        ("damaged.zip", None, "Bad CRC"),
        ("damaged.tgz", None, "not a usable zip or tar"),
        ("checksum.tgz", None, "CRC check failed"),
        ("cut.tar", None, "cut off"),
        ("outside.zip", None, "outside its folder"),
        ("outside.tgz", None, "outside its folder"),
        ("good.zip", "0" * 64, f"has SHA-256 {GOOD_SHA256}"),
    ],
)
def test_a_failure_names_the_cause_and_leaves_nothing(get, server, tmp_path, name, sha256, cause):
    with pytest.raises(GsirError, match=cause) as error:
        get(source=f"{server}/{name}", sha256=sha256)
    assert f"Fetch {name} yourself and set download.scans.path" in str(error.value)
    assert not list((tmp_path / "out").iterdir())


def test_a_missing_path_names_its_key(get, tmp_path):
    with pytest.raises(GsirError, match="download.scans.path: .*absent.zip does not exist"):
        get(path=str(tmp_path / "absent.zip"))
