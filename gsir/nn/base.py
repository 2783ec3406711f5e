"""What every kind of encoder, and every encoder with a head, offers to the rest of gsir."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal, NamedTuple

from torch import Tensor, nn

from gsir.nn.pooling import pool, pool_and_take

Pose = Literal["aligned", "upright", "any"]


class Summary(NamedTuple):
    parts: Sequence[Tensor]  # the features of `summarise`, yet to be joined along their channels
    pooled: Tensor  # (B, 2 · channels)
    taken: Tensor  # the features' first few rows


class Backbone(nn.Module):
    """An encoder. A new kind is a subclass, and an entry in `gsir.nn.ENCODERS`.

    Clouds are (B, N, 3), with y up unless the pose is `any`. In training, `up` (B, 3) may give
    other directions, or zero for an unknown one.
    """

    channels: int
    pose: Pose = "aligned"  # what it assumes of shapes

    def settings(self) -> dict[str, Any]:
        """Return the constructor's arguments, as JSON can hold them."""
        raise NotImplementedError

    def forward(self, points: Tensor, up: Tensor | None = None) -> Tensor:
        """Return each point's features, (B, N, channels)."""
        raise NotImplementedError

    def summarise(self, points: Tensor, up: Tensor | None, counts: Tensor) -> Tensor:
        """Return the features that are pooled, (B, M, channels). Points past `counts` repeat."""
        return self(points, up)

    def summary(self, points: Tensor, up: Tensor | None, counts: Tensor, rows: int) -> Summary:
        """Return what pretraining's losses read, with `rows` rows taken."""
        features = self.summarise(points, up, counts)
        return Summary([features], *pool_and_take(features, rows))

    def padded_length(self, count: int, usual: int) -> int:
        """Return how many points `describe` wants of a cloud: its first repeats to fill them."""
        return count

    def describe(self, points: Tensor, density: float) -> Tensor:
        """Return (B, 2 · channels) for clouds with that share of the points it was trained on."""
        return pool(self(points))


class Headed(nn.Module):
    """An encoder joined with the layers of a task. Its module in `gsir.heads` is named `task`."""

    task: ClassVar[str]
    encoder: Backbone

    def settings(self) -> dict[str, Any]:
        """Return the constructor's arguments after the encoder, as JSON can hold them."""
        raise NotImplementedError

    def probe(self, points: Tensor) -> Tensor:
        """Return an output for each point that depends on all of the head's layers."""
        return self(points)
