from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from gsir.params.base import Count, Distinct, FineTuning, Whole


class Upsample(FineTuning):
    network: Literal["decoder", "projector"]
    rates: Distinct[Annotated[int, Field(ge=2)]]
    points: Count
    refinements: Whole
    meshes: Whole
    mesh_points: Annotated[int, Field(ge=32, le=16_384)]

    @model_validator(mode="after")
    def _whole_inputs(self) -> Self:
        if any(self.points % rate for rate in self.rates):
            raise ValueError("points must be a multiple of each of rates")
        return self
