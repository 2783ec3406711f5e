"""Point-cloud operations: one interface over portable, CPU and CUDA kernels."""

from gsir.ops import forks  # noqa: F401
from gsir.ops.dense import (
    gather_points,
    gram,
    lesser,
    max_in_groups,
    max_over_points,
    outer,
    pointwise_linear,
    sort_rows,
)
from gsir.ops.edges import edge_conv, edge_max, scale_relu, scale_relu_pool
from gsir.ops.pairs import pair_attention, pair_layers, step_invariants
from gsir.ops.precision import rounded_products
from gsir.ops.search import (
    chamfer_distance,
    farthest_point_sample,
    knn,
    knn_around,
    nearest,
    nearest_squared,
    window_moments,
)

__all__ = [
    "chamfer_distance",
    "edge_conv",
    "edge_max",
    "farthest_point_sample",
    "gather_points",
    "gram",
    "knn",
    "knn_around",
    "lesser",
    "max_in_groups",
    "max_over_points",
    "nearest",
    "nearest_squared",
    "outer",
    "pair_attention",
    "pair_layers",
    "pointwise_linear",
    "rounded_products",
    "scale_relu",
    "scale_relu_pool",
    "sort_rows",
    "step_invariants",
    "window_moments",
]
