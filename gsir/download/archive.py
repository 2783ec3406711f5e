"""Turns a source into one zip file, which later stages read without extracting it."""

import posixpath
import re
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Container, Iterable, Iterator
from gzip import BadGzipFile
from lzma import LZMAError
from pathlib import Path, PureWindowsPath

from gsir.errors import GsirError
from gsir.progress import track

DAMAGE = (zipfile.BadZipFile, tarfile.TarError, BadGzipFile, LZMAError, zlib.error, EOFError)
TILE_ENDINGS = (".las", ".laz", ".ply", ".pcd", ".csv", ".xyz", ".txt", ".npy", ".npz", ".h5")


def _check_member(name: str) -> None:
    path = PureWindowsPath(name)  # understands both separators, and drives
    if path.anchor or ".." in path.parts:
        raise tarfile.TarError(f"its member {name!r} points outside its folder")


def write_zip(target: Path, members: Iterable[tuple[str, bytes]]) -> None:
    with zipfile.ZipFile(target, "w") as archive:
        for name, content in track(members, "packing"):
            # A bare ZipInfo has a fixed date, so that the same files give the same bytes.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)


def _is_utf8(name: str) -> bool:
    """Python reads each byte of a file name that is not UTF-8 as a lone surrogate."""
    return not re.search("[\udc80-\udcff]", name)


def _from_latin1(name: str) -> str:
    return "/".join(
        part if _is_utf8(part) else part.encode(errors="surrogateescape").decode("latin-1")
        for part in name.split("/")
    )


def _with_unicode_names[File](files: Iterable[tuple[str, File]]) -> Iterator[tuple[str, File]]:
    """Read names that are not UTF-8, which a zip cannot hold, as Latin-1.

    These come last, so that one which then equals another's can get a `~`. That goes by stems, to
    keep a shape and its labels together.
    """
    stem_owners, postponed = {}, []
    for name, file in files:
        if _is_utf8(name):
            stem = posixpath.splitext(name)[0]
            stem_owners[stem] = stem
            yield name, file
        else:
            postponed.append((name, file))
    for name, file in postponed:
        raw_stem, raw_suffix = posixpath.splitext(name)
        owner = raw_stem if _is_utf8(raw_suffix) else name
        stem, suffix = posixpath.splitext(_from_latin1(name))
        while stem_owners.setdefault(stem, owner) != owner:
            stem += "~"
        yield stem + suffix, file


def _folder_files(folder: Path, omit: Container[Path]) -> Iterator[tuple[str, Path]]:
    for path in sorted(folder.rglob("*")):
        if path.is_symlink() and path.is_dir():
            raise GsirError(f"{path} is a link to a folder, whose changes DVC cannot track")
        if path.is_file() and path not in omit:
            yield path.relative_to(folder).as_posix(), path


def _folder_members(folder: Path, omit: Container[Path]) -> Iterator[tuple[str, bytes]]:
    for name, path in _with_unicode_names(_folder_files(folder, omit)):
        yield name, path.read_bytes()


def _tar_files(archive: tarfile.TarFile) -> Iterator[tuple[str, tarfile.TarInfo]]:
    for member in archive:
        _check_member(member.name)
        if member.issym() or member.islnk():
            raise tarfile.TarError(f"its member {member.name!r} is a link")
        if not member.isdir():
            yield member.name.removeprefix("./"), member
    # tarfile takes a cut or broken header for the end, and stops short of gzip's checksum.
    if set(archive.fileobj.read(-1)) != {0}:
        raise tarfile.TarError("it is cut off or has a damaged header")


def _tar_members(source: Path) -> Iterator[tuple[str, bytes]]:
    with tarfile.open(source, encoding="utf-8") as archive:
        for name, member in _with_unicode_names(_tar_files(archive)):
            if content := archive.extractfile(member):
                yield name, content.read()


def as_zip(source: Path, target: Path, origin: str, omit: Container[Path] = ()) -> None:
    """Write a folder, zip, tar or single tile to `target`, checking every member.

    Errors name `origin`. A folder's files in `omit` are left out.
    """
    try:
        if source.is_dir():
            write_zip(target, _folder_members(source, omit))
        elif source.suffix.lower() in TILE_ENDINGS:
            write_zip(target, [(_from_latin1(source.name), source.read_bytes())])
        elif tarfile.is_tarfile(source):
            write_zip(target, _tar_members(source))
        else:
            with zipfile.ZipFile(source) as archive:
                for name in track(archive.namelist(), "checking"):
                    _check_member(name)
                    with archive.open(name) as member:
                        while member.read(1 << 24):  # the checksum is tested at a member's end
                            pass
            shutil.copyfile(source, target)
    except (*DAMAGE, RuntimeError) as error:  # the last for passwords and unknown compression
        raise GsirError(f"{origin} is not a usable zip or tar archive: {error}") from error
