"""GLB, the binary form of glTF 2.0: the default scene's geometry, posed as a viewer shows it."""

import base64
import json
import re
import struct
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import numpy as np

from gsir.data.fields import Fields, colour_fields
from gsir.data.precision import check_precision
from gsir.data.scan import Scan, Wanted, check_claim, check_corners, check_count
from gsir.errors import BadShape
from gsir.readers.damage import decoding
from gsir.readers.meshes import from_mesh
from gsir.readers.polygons import fan, strip

COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
TRIANGLES, STRIP, FAN = 4, 5, 6
INSTANCING = "EXT_mesh_gpu_instancing"
# Extensions that are followed here, and those that change only a surface's look.
UNDERSTOOD = re.compile(rf"{INSTANCING}|KHR_mesh_quantization|.*_(materials?|texture|lights)_.*")
AT_REST = {"translation": [0, 0, 0], "rotation": [0, 0, 0, 1], "scale": [1, 1, 1]}

Json = dict[str, Any]


class Primitive(NamedTuple):
    points: np.ndarray  # (m, 3)
    triangles: np.ndarray
    copies: np.ndarray  # (n, 4, 4), the place of each
    colours: np.ndarray | None  # (m, 3), from 0 to 1


def _compose(translation: Any, rotation: Any, scale: Any) -> np.ndarray:
    """Make (n, 4, 4) matrices. Each argument is one vector or n; a rotation is x, y, z, w."""
    translation, rotation, scale = np.atleast_2d(translation, rotation, scale)
    rotation = rotation / np.linalg.norm(rotation.astype(np.float64), axis=1, keepdims=True)
    crossing = np.cross(np.eye(3), rotation[:, None, :3])  # multiplies as a cross product does
    turn = np.eye(3) + 2 * rotation[:, 3, None, None] * crossing + 2 * crossing @ crossing
    matrices = np.tile(np.eye(4), (max(len(translation), len(rotation), len(scale)), 1, 1))
    matrices[:, :3, :3] = turn * scale[:, None]
    matrices[:, :3, 3] = translation
    return matrices


def _move(points: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """Apply each of (n, 4, 4) matrices to (m, 3) points, giving (n, m, 3)."""
    with np.errstate(all="ignore"):  # Scan reports vertices that are not finite
        return np.asarray(points @ matrices[:, :3, :3].mT + matrices[:, None, :3, 3])


class _Asset:
    def __init__(self, description: Json, binary: memoryview) -> None:
        self._description, self._buffers = description, {}
        for place, buffer in enumerate(description.get("buffers", [])):
            if (uri := buffer.get("uri")) is None:
                self._buffers[place] = binary
            elif uri.startswith("data:"):
                self._buffers[place] = memoryview(base64.b64decode(uri.partition(",")[2]))
        self._nodes: list[Json] = description.get("nodes", [])
        self._placements = self._place_nodes()

    def _place_nodes(self) -> dict[int, np.ndarray]:
        """Give each node of the default scene its matrix in the world."""
        if scenes := self._description.get("scenes"):
            roots = scenes[self._description.get("scene", 0)].get("nodes", [])
        else:
            children = {child for node in self._nodes for child in node.get("children", [])}
            roots = [place for place in range(len(self._nodes)) if place not in children]
        placements, waiting = {}, [(root, np.eye(4)) for root in roots]
        while waiting:
            place, parent = waiting.pop()
            if place in placements:
                raise BadShape(f"its scene reaches node {place} twice")
            node = self._nodes[place]
            if "matrix" in node:
                local = np.reshape(node["matrix"], (4, 4)).T
            else:
                local = _compose(*(node.get(key, rest) for key, rest in AT_REST.items()))[0]
            placements[place] = parent @ local
            waiting += [(child, placements[place]) for child in node.get("children", [])]
        return placements

    def _stored(self, source: Json, component: int, count: int, width: int) -> np.ndarray:
        view, dtype = self._description["bufferViews"][source["bufferView"]], COMPONENTS[component]
        if view["buffer"] not in self._buffers:
            raise BadShape("its geometry is stored in other files")
        content = self._buffers[view["buffer"]][view.get("byteOffset", 0) :][: view["byteLength"]]
        size = np.dtype(dtype).itemsize
        strides = (view.get("byteStride") or width * size, size)
        return np.ndarray((count, width), dtype, content, source.get("byteOffset", 0), strides)

    def _accessor(self, place: int) -> np.ndarray:
        accessor = self._description["accessors"][place]
        component, count = accessor["componentType"], accessor["count"]
        width = WIDTHS[accessor["type"]]
        check_claim(count // 3 if width == 1 else count)
        if "bufferView" in accessor:
            values = self._stored(accessor, component, count, width)
        else:
            values = np.zeros((count, width), COMPONENTS[component])
        if sparse := accessor.get("sparse"):
            indices, values = sparse["indices"], values.copy()
            rows = self._stored(indices, indices["componentType"], sparse["count"], 1)[:, 0]
            values[rows] = self._stored(sparse["values"], component, sparse["count"], width)
        if accessor.get("normalized") and values.dtype.kind != "f":
            return np.maximum(values / np.iinfo(values.dtype).max, -1)
        return values

    def _triangles(self, primitive: Json, count: int) -> np.ndarray:
        corners = np.arange(count)
        if "indices" in primitive:
            corners = self._accessor(primitive["indices"])[:, 0].astype(np.int64)
            check_corners(corners, count)
        mode = primitive.get("mode", TRIANGLES)
        if mode == TRIANGLES:
            return corners[: len(corners) // 3 * 3].reshape(-1, 3)
        if mode in (STRIP, FAN):
            return strip(corners) if mode == STRIP else fan(corners)
        return np.empty((0, 3), np.int64)

    def _skinned(self, points: np.ndarray, attributes: Json, skin: Json) -> np.ndarray:
        joints = np.array([self._placements[joint] for joint in skin["joints"]])
        if "inverseBindMatrices" in skin:
            inverses = self._accessor(skin["inverseBindMatrices"]).reshape(-1, 4, 4).mT
            joints = joints @ inverses[: len(joints)]
        points, posed = np.column_stack([points, np.ones(len(points))]), np.zeros(points.shape)
        for name in (name for name in attributes if name.startswith("JOINTS_")):
            indices = self._accessor(attributes[name])
            weights = self._accessor(attributes[name.replace("JOINTS", "WEIGHTS")])
            for index, weight in zip(indices.T, weights.T, strict=True):
                posed += np.einsum("n,nij,nj->ni", weight, joints[index, :3], points)
        return posed

    def _instances(self, node: Json) -> np.ndarray:
        given = node.get("extensions", {}).get(INSTANCING, {}).get("attributes", {})
        if not given:
            return np.eye(4)[None]
        parts = {key: self._accessor(given[key.upper()]) for key in AT_REST if key.upper() in given}
        return _compose(**(AT_REST | parts))

    def primitives(self, with_colours: bool) -> Iterator[Primitive]:
        for place, placement in self._placements.items():
            if "mesh" not in (node := self._nodes[place]):
                continue
            mesh = self._description["meshes"][node["mesh"]]
            weights = node.get("weights", mesh.get("weights", []))
            copies = placement @ self._instances(node)
            for primitive in mesh["primitives"]:
                if "POSITION" not in (attributes := primitive["attributes"]):
                    continue
                points = self._accessor(attributes["POSITION"])
                points = points.reshape(len(points), 3)
                for weight, target in zip(weights, primitive.get("targets", []), strict=False):
                    if weight and "POSITION" in target:
                        points = points + np.float64(weight) * self._accessor(target["POSITION"])
                triangles = self._triangles(primitive, len(points))
                colours = None
                if with_colours and "COLOR_0" in attributes:
                    colours = self._accessor(attributes["COLOR_0"])[:, :3].reshape(len(points), 3)
                if "skin" in node and "JOINTS_0" in attributes:  # its joints alone place it
                    skin = self._description["skins"][node["skin"]]
                    posed = self._skinned(points, attributes, skin)
                    yield Primitive(posed, triangles, np.eye(4)[None], colours)
                else:
                    yield Primitive(points, triangles, copies, colours)


def _open(content: bytes) -> _Asset:
    _, version, length, json_length = struct.unpack_from("<4sIII", content)
    if version != 2:
        raise BadShape(f"it is glTF version {version}: export it as version 2")
    check_count(length, min(length, len(content)), "bytes")
    description = json.loads(content[20 : 20 + json_length])
    required = description.get("extensionsRequired", [])
    for name in [*required, *description.get("extensionsUsed", [])]:
        if name.endswith(("_draco_mesh_compression", "_meshopt_compression")):
            raise BadShape(f"its meshes are compressed ({name}): export it without compression")
    if unknown := [name for name in required if not UNDERSTOOD.fullmatch(name)]:
        raise BadShape(f"it needs the extension {unknown[0]}: export it without that")
    return _Asset(description, memoryview(content)[28 + json_length : length])


def _colours(pieces: list[Primitive]) -> Fields:
    if all(piece.colours is None for piece in pieces):
        return {}
    each = [
        np.tile(np.ones(points.shape) if colours is None else colours, (len(copies), 1))
        for points, _, copies, colours in pieces
    ]
    return colour_fields(np.concatenate(each))


def read_glb(file: IO[bytes], wanted: Wanted) -> list[Scan]:
    """Join the meshes, each in its place. Points and lines count only where there is no mesh."""
    if not (content := file.read()).startswith(b"glTF"):
        raise BadShape("it does not begin with glTF")
    pieces, total = [], 0
    # Any key of the description may be missing or of the wrong type.
    with decoding("GLB"), np.errstate(all="ignore"):
        for piece in _open(content).primitives(wanted.fields):
            total += len(piece.copies) * max(len(piece.points), len(piece.triangles))
            check_claim(total)
            pieces.append(piece)
    if not total:
        raise BadShape("it holds no points")
    pieces = [piece for piece in pieces if len(piece.triangles)] or pieces
    check_precision(np.concatenate([piece.points for piece in pieces]))  # as they are stored
    vertices, faces, count = [], [], 0
    for points, triangles, copies, _ in pieces:
        firsts = count + len(points) * np.arange(len(copies))
        faces.append((triangles + firsts[:, None, None]).reshape(-1, 3))
        vertices.append(_move(points, copies).reshape(-1, 3))
        count += len(vertices[-1])
    joined = np.concatenate(vertices), np.concatenate(faces)
    return from_mesh(*joined, wanted, up="y", fields=_colours(pieces))
