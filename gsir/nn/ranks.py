"""Differentiable sums and gathers over the processes of a distributed run; identities in one."""

from typing import Any

import torch
from torch import Tensor, distributed


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def world_size() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


class _Sum(torch.autograd.Function):
    @staticmethod
    def forward(_ctx: Any, x: Tensor) -> Tensor:
        total = x.clone(memory_format=torch.contiguous_format)
        distributed.all_reduce(total)
        return total

    @staticmethod
    def backward(_ctx: Any, d_total: Tensor) -> Tensor:
        return _Sum.apply(d_total)


def sum_over_ranks(x: Tensor) -> Tensor:
    return _Sum.apply(x) if world_size() > 1 else x


def gather_over_ranks(x: Tensor) -> Tensor:
    """Join every rank's equally shaped tensor along the first axis, in rank order."""
    if world_size() == 1:
        return x
    shares = [x if other == rank() else torch.zeros_like(x) for other in range(world_size())]
    return sum_over_ranks(torch.cat(shares))


def own_share(x: Tensor) -> Tensor:
    """Take this rank's part of the first axis."""
    return x.chunk(world_size())[rank()]
