"""Shares a network's weights out between AdamW and Muon."""

from torch import Tensor, nn
from torch.optim import AdamW, Muon, Optimizer

from gsir.params.base import Optimisation

NARROWEST = 32  # a thinner matrix reads coordinates or writes outputs, which Muon does not suit


def optimisers_for(network: nn.Module, settings: Optimisation, muon: bool) -> list[Optimizer]:
    def is_hidden(weight: Tensor) -> bool:
        return muon and weight.ndim == 2 and min(weight.shape) >= NARROWEST

    decay = settings.weight_decay
    rest = [weight for weight in network.parameters() if not is_hidden(weight)]
    optimisers: list[Optimizer] = [AdamW(rest, settings.lr, weight_decay=decay, fused=True)]
    if hidden := [weight for weight in network.parameters() if is_hidden(weight)]:
        # Scaled to the size of AdamW's steps, so that one rate serves both.
        optimisers.append(Muon(hidden, settings.lr, decay, adjust_lr_fn="match_rms_adamw"))
    return optimisers
