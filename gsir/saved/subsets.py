"""Runs a network on whole shapes, one subset of the training density at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import batched, chain

import numpy as np
import torch
from torch import Tensor, nn

from gsir.nn import Backbone
from gsir.ops import rounded_products
from gsir.saved.threads import map_in_threads

POINTS_AT_ONCE = 8192  # keeps a layer's output in the processor's cache
POINTS_AT_ONCE_ON_GPU = 16 * POINTS_AT_ONCE  # fewer leave it waiting for launches
SHAPES_AT_ONCE, SHAPES_AT_ONCE_ON_GPU = 16, 512
LARGE_BLOCK = 31 << 20


@contextmanager
def _in_evaluation_mode(network: nn.Module) -> Iterator[None]:
    learning = [module for module in network.modules() if module.training]
    for module in learning:
        module.training = False
    try:
        yield
    finally:
        for module in learning:
            module.training = True


@contextmanager
def evaluating(network: nn.Module) -> Iterator[torch.device]:
    with _in_evaluation_mode(network), torch.no_grad():
        yield next(network.parameters()).device


def cover(count: int, size: int, passes: int) -> np.ndarray:
    """Index subsets of min(size, count) distinct points that cover a shape `passes` times.

    Points come in random order, so the first pass takes them as they are. With no passes, only
    its first subset is returned.
    """
    size = min(size, count)
    places = np.arange(-(-count // size) * size).reshape(-1, size) % count
    orders = (np.random.default_rng(seed).permutation(count) for seed in range(1, passes))
    return np.vstack([places, *(order[places] for order in orders)]) if passes else places[:1]


def in_batches(
    network: nn.Module,
    run: Callable[[Tensor], Tensor],
    stacks: Iterable[np.ndarray],
    times: int = 1,
) -> Iterator[Tensor]:
    """Yield `run`'s output for each stack of clouds (S, n, 3), joining stacks of equal n.

    A `run` that holds little for each point can take several `times` the usual batch on the CPU.
    """
    most = times * POINTS_AT_ONCE if next(network.parameters()).is_cpu else POINTS_AT_ONCE_ON_GPU

    def flush(pending: list[np.ndarray]) -> Iterable[Tensor]:
        clouds = torch.from_numpy(np.concatenate(pending))
        with evaluating(network) as device:
            batches = clouds.to(device).split(max(1, most // clouds.shape[1]))
            outputs = torch.cat([run(batch) for batch in batches]).cpu()
        return outputs.split([len(stack) for stack in pending])

    pending: list[np.ndarray] = []
    for stack in stacks:
        points = sum(map(len, (*pending, stack))) * stack.shape[1]
        if pending and (stack.shape[1] != pending[0].shape[1] or points > most):
            yield from flush(pending)
            pending = []
        pending.append(stack)
    if pending:
        yield from flush(pending)


def embed_blocks(
    encoder: Backbone,
    clouds: Iterable[np.ndarray],
    size: int,
    passes: int,
    doublings: int = 0,
    exact: bool = False,
) -> Iterator[np.ndarray]:
    """Yield the clouds' pooled features, averaged over their subsets, a few rows at a time.

    Each doubling adds subsets of twice the last size, and all sizes count equally. Unless `exact`,
    wide layers may use `rounded_products`.
    """

    def at_size(block: Sequence[np.ndarray], points: int) -> np.ndarray:
        def describe(subsets: Tensor) -> Tensor:
            return encoder.describe(subsets, density=subsets.shape[1] / points)

        def stack(cloud: np.ndarray) -> np.ndarray:
            subsets = cover(len(cloud), points, passes)
            if missing := encoder.padded_length(subsets.shape[1], points) - subsets.shape[1]:
                subsets = np.hstack([subsets, subsets[:, :1].repeat(missing, 1)])
            return cloud.take(subsets, 0)

        described = in_batches(encoder, describe, map(stack, block), times=2)
        return np.stack([features.numpy().mean(0) for features in described])

    def embed(block: Sequence[np.ndarray]) -> np.ndarray:
        with rounded_products(not exact):
            return np.stack([at_size(block, size << i) for i in range(1 + doublings)]).mean(0)

    # Having freed so large a block, glibc keeps smaller ones for reuse, and does not fault each
    # batch's pages in anew. No setting of the host changes, and no page is touched.
    np.empty(LARGE_BLOCK, np.uint8)
    with _in_evaluation_mode(encoder):
        if next(encoder.parameters()).is_cpu:
            yield from map_in_threads(embed, batched(clouds, SHAPES_AT_ONCE))
        else:
            yield from map(embed, batched(clouds, SHAPES_AT_ONCE_ON_GPU))


def embed_clouds(
    encoder: Backbone, clouds: Iterable[np.ndarray], size: int, passes: int, doublings: int = 0
) -> np.ndarray:
    """Return all of `embed_blocks` at once."""
    blocks = embed_blocks(encoder, clouds, size, passes, doublings)
    return joined(blocks, 2 * encoder.channels)


def joined(blocks: Iterable[np.ndarray], width: int) -> np.ndarray:
    """Stack blocks of features without holding them twice."""
    return np.fromiter(chain.from_iterable(blocks), np.dtype((np.float32, width)))


def point_means(
    network: nn.Module, run: Callable[[Tensor], Tensor], cloud: np.ndarray, size: int, passes: int
) -> Tensor:
    """Average `run`'s output for each point over the subsets that hold it."""
    subsets = cover(len(cloud), size, passes)
    [outputs] = in_batches(network, run, [cloud[subsets]])
    places = torch.from_numpy(subsets.ravel())
    sums = torch.zeros(len(cloud), outputs.shape[2]).index_add_(0, places, outputs.flatten(0, 1))
    return sums / places.bincount()[:, None]
