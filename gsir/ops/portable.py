"""The kernels in plain torch, for any device and precision."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional

from gsir.ops.dense import gather_points, outer

DISTANCES_AT_ONCE = 1 << 25
# Up to this many channels, distances come from differences, which are exact at any offset.
DIRECT_CHANNELS = 4


def _distance_rows(queries: Tensor, points: Tensor) -> Iterator[tuple[int, Tensor]]:
    """Yield (first row, values ordered as the distances are), a few rows at a time."""
    batch, count, channels = points.shape
    if torch.compiler.is_exporting():  # a graph cannot loop over a size that is left free
        blocks = [(0, slice(None))]
    else:
        step = max(1, DISTANCES_AT_ONCE // (batch * count * min(channels, DIRECT_CHANNELS)))
        blocks = [(at, slice(at, at + step)) for at in range(0, queries.shape[1], step)]
    if channels > DIRECT_CHANNELS:
        centre = points.mean(1, keepdim=True)
        queries, points = queries - centre, points - centre
    for start, block in blocks:
        rows = queries[:, block]
        if channels > DIRECT_CHANNELS:
            yield start, torch.baddbmm(points.square().sum(2)[:, None], rows, points.mT, alpha=-2)
        else:
            yield start, (rows[:, :, None] - points[:, None]).square().sum(3)


def knn(x: Tensor, k: int) -> Tensor:
    found, places = [], torch.arange(x.shape[1], device=x.device)
    for start, distances in _distance_rows(x, x):
        is_itself = start + torch.arange(distances.shape[1], device=x.device)[:, None] == places
        distances.masked_fill_(is_itself, -torch.inf)
        found.append(distances.topk(k, largest=False).indices)
    return torch.cat(found, 1)


def nearest(queries: Tensor, points: Tensor) -> Tensor:
    return torch.cat([rows.argmin(2) for _, rows in _distance_rows(queries, points)], 1)


def farthest(x: Tensor, count: int) -> Tensor:
    """An exported graph repeats the loop's body, which is therefore kept to few operations."""
    chosen = [x.new_zeros(x.shape[0], 1, 1, dtype=torch.long)]
    planes, gap = x.mT.contiguous(), torch.full_like(x[:, None, :, 0], torch.inf)
    for _ in range(count - 1):
        latest = planes.gather(2, chosen[-1].expand(-1, 3, 1))
        gap = gap.minimum((planes - latest).square().sum(1, keepdim=True))
        gap = gap.scatter(2, chosen[-1], -1.0)
        chosen.append(gap.argmax(2, keepdim=True))
    return torch.cat(chosen, 2)[:, 0]


def window_moments(centres: Tensor, points: Tensor, counts: Tensor, reach: float) -> Tensor:
    """Sum powers of the points in one product, and then move their origin to each centre."""
    is_real = torch.arange(points.shape[1], device=points.device) < counts[:, None]
    centre_terms = functional.pad(2 * centres, (0, 1), value=1)
    centre_terms = torch.cat([centre_terms, reach**2 - centres.square().sum(2, True)], 2)
    point_terms = functional.pad(
        torch.cat([points, -points.square().sum(2, True)], 2), (0, 1), value=1
    )
    weights = (centre_terms / reach**2 @ point_terms.mT).relu_().pow_(4)
    powers = functional.pad(torch.cat([points, outer(points, points)], 2), (1, 0), value=1)
    mass, first, second = (weights @ (powers * is_real[..., None])).split([1, 3, 9], 2)
    steps = first - mass * centres
    return torch.cat([mass, steps, second - outer(first, centres) - outer(centres, steps)], 2)


def _edges(ab: Tensor, neighbours: Tensor, pivot: Tensor) -> Iterator[Tensor]:
    """Yield A_j + B_i − pivot for each point's first neighbour, then its second, and so on."""
    a, b = ab.chunk(2, dim=2)
    a, b = a.contiguous(), b - pivot
    for column in neighbours.unbind(2):
        yield gather_points(a, column) + b


def edge_max(ab: Tensor, neighbours: Tensor, pivot: Tensor) -> tuple[Tensor, Tensor]:
    peak = ab.new_full((*ab.shape[:2], len(pivot)), -torch.inf)
    sums = ab.new_zeros(2, len(pivot))
    for edge in _edges(ab, neighbours, pivot):
        peak = peak.maximum(edge)
        sums += torch.stack([edge.sum((0, 1)), edge.square().sum((0, 1))])
    return peak, sums


def edge_max_backward(
    ab: Tensor, neighbours: Tensor, pivot: Tensor, peak: Tensor, d_peak: Tensor, d_sums: Tensor
) -> Tensor:
    d_a, d_b = torch.zeros_like(peak), torch.zeros_like(peak)
    for column, edge in zip(neighbours.unbind(2), _edges(ab, neighbours, pivot), strict=True):
        won = edge == peak
        d_edge = d_sums[0] + 2 * d_sums[1] * edge + d_peak * won
        d_peak = d_peak * ~won  # among equal edges, only the first wins
        d_a.scatter_add_(1, column[..., None].expand_as(d_edge), d_edge)
        d_b += d_edge
    return torch.cat([d_a, d_b], 2)


def scale_relu(x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    return torch.addcmul(shift, x, scale).relu_()


def scale_relu_backward(
    x: Tensor, scale: Tensor, shift: Tensor, d_y: Tensor
) -> tuple[Tensor, Tensor]:
    d_y = d_y * (torch.addcmul(shift, x, scale) > 0)
    return d_y * scale, torch.stack([(d_y * x).sum(0), d_y.sum(0)])
