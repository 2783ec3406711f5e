from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, ValidationError, model_validator

from gsir.params.base import (
    DEFAULTS,
    Count,
    Name,
    Optimisation,
    Positive,
    Section,
    Weight,
    Whole,
    problems,
)


class LossSettings(Section):
    """Every other key is the weight of the module of that name in `gsir.pretrain.losses`."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Weight]

    temperature: Positive
    cosine: bool
    projection: Whole
    patch: Literal["random", "fixed"]

    @classmethod
    def allowed_keys(cls) -> list[str]:
        return [*DEFAULTS["pretrain"]["loss"], "local_shape"]

    @property
    def weights(self) -> dict[str, float]:
        return self.__pydantic_extra__


class EncoderRun(Section):
    data: Name
    pose: Literal["auto", "aligned", "upright", "any"]
    kind: Name
    widths: Annotated[list[Count], Field(min_length=1)]
    k: Count
    dynamic: bool
    options: dict[str, Any]
    view_points: Annotated[int, Field(ge=2)]
    local_shape: Weight
    epochs: Whole | None
    start: Annotated[str, Field(min_length=1)]
    augment: dict[str, Any]
    loss: dict[str, Any]


class Training(Optimisation):
    sampler: Literal["uniform", "farthest", "local"]
    use_val: bool
    probe_every: Whole
    loss: LossSettings


class Recipe(Training):
    """All that decides how one encoder is trained."""

    key: str  # of its entry in params.yaml, for messages
    encoder: EncoderRun
    epochs: Whole

    @model_validator(mode="after")
    def _losses_can_work(self) -> Self:
        weights = self.loss.weights
        if not any(weights.values()):
            raise ValueError(f"one of the losses {', '.join(weights)} must be above 0")
        if weights["point_contrast"] and not self.loss.projection:
            raise ValueError("loss.point_contrast needs a loss.projection above 0")
        if weights["labels"] and self.use_val:
            raise ValueError("loss.labels with use_val would train on the validation labels")
        return self


class Pretrain(Training):
    epochs: Count
    encoders: dict[Name, EncoderRun]

    def recipe(self, name: str) -> Recipe:
        """Put an encoder's own settings over the shared ones."""
        run, values = self.encoders[name], self.model_dump(exclude={"encoders"})
        values["augment"] |= run.augment
        values["loss"] = {"local_shape": run.local_shape} | values["loss"] | run.loss
        if run.epochs is not None:
            values["epochs"] = run.epochs
        return Recipe.model_validate(values | {"key": f"pretrain.encoders.{name}", "encoder": run})

    def check_recipes(self) -> None:
        for name in self.encoders:
            try:
                self.recipe(name)
            except ValidationError as error:
                raise ValueError("; ".join(problems(error, f"pretrain.encoders.{name}"))) from None
