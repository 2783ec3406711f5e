"""Single points of a view must pick out their shape in the other view."""

from torch import Tensor

from gsir.nn.layers import projection_head
from gsir.params.pretrain import LossSettings
from gsir.pretrain.losses import Batch, Term
from gsir.pretrain.losses.contrast import cross_view


class Loss(Term):
    is_contrastive = True

    def __init__(self, channels: int, classes: int, settings: LossSettings) -> None:
        super().__init__(channels, classes, settings)
        self.head = projection_head(channels, settings.projection)

    def forward(self, batch: Batch) -> Tensor:
        queries = self.head(batch.some_features)
        return cross_view(queries, batch.keys, self.settings.temperature, self.settings.cosine)
