"""Lists the shapes in a zip archive, whichever known layout it has."""

import re
from pathlib import PurePosixPath
from zipfile import ZipFile

from gsir.data.scan import Wanted
from gsir.errors import GsirError
from gsir.preprocess.layouts import releases
from gsir.preprocess.layouts.catalogue import Catalogue, Entry
from gsir.preprocess.layouts.folders import class_folders
from gsir.readers import READERS, is_shape_file

__all__ = ["Catalogue", "Entry", "read_catalogue"]

MARKERS = {
    r"train_files\.txt": releases.modelnet_hdf5,
    r"modelnet40_train\.txt": releases.modelnet_resampled,
    r"ply_data_train\d+\.h5": releases.shapenet_hdf5,
    r"synsetoffset2category\.txt": releases.shapenet_text,
    r"training_objectdataset\w*\.h5": releases.scanobjectnn,
}


def read_catalogue(archive: ZipFile, wanted: Wanted, ignored: str | None = None) -> Catalogue:
    members = sorted(name for name in archive.namelist() if name != ignored)
    paths = list(filter(is_shape_file, map(PurePosixPath, members)))
    for marker, read in MARKERS.items():
        for path in paths:
            if re.fullmatch(marker, path.name):
                return read(archive, str(path).removesuffix(path.name))
    if not paths:
        endings = " ".join(READERS)
        raise GsirError(f"{archive.filename} has no known layout, and no file ending in {endings}")
    return class_folders(archive, paths, wanted)
