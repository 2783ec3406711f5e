from typing import Annotated, Self

from pydantic import Field, model_validator

from gsir.params.base import Count, Distinct, FineTuning, Whole


class Upsample(FineTuning):
    rates: Distinct[Annotated[int, Field(ge=2)]]
    points: Count
    refinements: Whole

    @model_validator(mode="after")
    def _whole_inputs(self) -> Self:
        if any(self.points % rate for rate in self.rates):
            raise ValueError("points must be a multiple of each of rates")
        return self
