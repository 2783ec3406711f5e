from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from gsir.params.base import Count, Name, Optimisation, Positive, Section, Weight, Whole


class Loss(Section):
    contrast: Weight
    point_contrast: Weight
    chamfer: Weight
    temperature: Positive
    projection: Whole
    patch: Literal["random", "fixed"]

    @model_validator(mode="after")
    def _something_to_learn(self) -> Self:
        if not (self.contrast or self.point_contrast or self.chamfer):
            raise ValueError("one of contrast, point_contrast and chamfer must be above 0")
        if self.point_contrast and not self.projection:
            raise ValueError("point_contrast needs a projection above 0")
        return self


class EncoderRun(Section):
    data: Name
    widths: Annotated[list[Count], Field(min_length=1)]
    k: Count
    dynamic: bool
    view_points: Annotated[int, Field(ge=2)]
    local_shape: Weight
    epochs: Whole | None
    start: Annotated[str, Field(min_length=1)]


class Pretrain(Optimisation):
    epochs: Count
    sampler: Literal["uniform", "farthest", "local"]
    use_val: bool
    probe_every: Whole
    loss: Loss
    encoders: dict[Name, EncoderRun]
