"""The optimisers of one task, stepped, saved and restored as one."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn, no_grad, zeros_like
from torch.optim.adamw import adamw

from gsir.params.base import Optimisation
from gsir.training.muon import Muon

DEFAULTS: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8}
DEFAULTS |= {"fused": True, "amsgrad": False, "maximize": False}


class AdamW:
    """Torch's fused update without its `Optimizer`, which takes over a second to import Dynamo."""

    def __init__(self, weights: list[nn.Parameter], weight_decay: float) -> None:
        self.weights, self.weight_decay, self.param_groups = weights, weight_decay, [{"lr": 0.0}]
        self.state = [
            {"exp_avg": zeros_like(w), "exp_avg_sq": zeros_like(w), "step": w.new_zeros(())}
            for w in weights
        ]

    @no_grad()
    def step(self) -> None:
        rows = [
            (weight, weight.grad, *state.values())
            for weight, state in zip(self.weights, self.state, strict=True)
            if weight.grad is not None
        ]
        if rows:
            weights, gradients, means, squares, steps = map(list, zip(*rows, strict=True))
            settings: dict[str, Any] = {
                "lr": self.param_groups[0]["lr"],
                "weight_decay": self.weight_decay,
            }
            adamw(weights, gradients, means, squares, [], steps, **settings, **DEFAULTS)

    def state_dict(self) -> dict[str, Any]:
        return {"state": {index: dict(state) for index, state in enumerate(self.state)}}

    def load_state_dict(self, saved: Mapping[str, Any]) -> None:
        for index, state in enumerate(self.state):
            for name, value in state.items():
                value.copy_(saved["state"][index][name])


class Optimisers:
    """AdamW, which with `muon` leaves the linear layers' matrices to Muon."""

    def __init__(self, task: nn.Module, settings: Optimisation) -> None:
        decay, matrices = settings.weight_decay, []
        if settings.optimiser == "muon":
            matrices = [layer.weight for layer in task.modules() if isinstance(layer, nn.Linear)]
        taken = set(map(id, matrices))
        rest = [weight for weight in task.parameters() if id(weight) not in taken]
        self._each: list[AdamW | Muon] = [AdamW(rest, decay)]
        if matrices:
            self._each.append(Muon(matrices, decay))

    def step(self, lr: float) -> None:
        for optimiser in self._each:
            optimiser.param_groups[0]["lr"] = lr
            optimiser.step()

    def state(self) -> dict[str, Tensor]:
        return {
            f"{number}/{index}/{name}": value
            for number, optimiser in enumerate(self._each)
            for index, moments in optimiser.state_dict()["state"].items()
            for name, value in moments.items()
        }

    def restore(self, state: Mapping[str, Tensor]) -> None:
        saved = [optimiser.state_dict() for optimiser in self._each]
        for key, value in state.items():
            number, index, name = key.split("/")
            saved[int(number)]["state"].setdefault(int(index), {})[name] = value.clone()
        for optimiser, values in zip(self._each, saved, strict=True):
            optimiser.load_state_dict(values)
