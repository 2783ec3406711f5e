"""Traces a model's module into an ONNX graph."""

import logging
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch.export import Dim

from gsir.errors import GsirError
from gsir.files import atomic_write
from gsir.inference.module import FeatureModule


def _stable_sort(x: Any, stable: bool, dim: int, descending: bool = False) -> Any:
    """Torch has no translation of its own. ONNX's TopK keeps equal values in order."""
    from onnxscript import opset18 as op

    return op.TopK(x, op.Shape(x, start=dim, end=dim + 1), axis=dim, largest=descending)


def export_onnx(module: FeatureModule, path: Path) -> None:
    """Write one file whose graph maps `points` (batch, count, 3) to `features` (batch, D)."""
    if not find_spec("onnxscript"):
        raise GsirError("ONNX export needs an extra: in gsir's folder, pip install '.[export]'")
    example = torch.rand(2, 3 * module.most_points, 3)
    for library in ("torch.onnx", "onnxscript"):  # they list what they skip, which is no concern
        logging.getLogger(library).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            module,
            (example,),
            input_names=["points"],
            output_names=["features"],
            dynamic_shapes=[{0: Dim.DYNAMIC, 1: Dim.DYNAMIC}],
            custom_translation_table={torch.ops.aten.sort.stable: _stable_sort},
            verbose=False,
        )
    assert program is not None
    graph = program.model.graph
    batch, count, _ = map(str, graph.inputs[0].shape or ())
    program.rename_axes({batch: "batch", count: "count"})
    for node in graph.all_nodes():  # these hold stack traces, with this machine's paths
        node.metadata_props.clear()
    with atomic_write(path) as draft:
        draft.write_bytes(program.model_proto.SerializeToString())
