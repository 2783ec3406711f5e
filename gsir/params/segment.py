from typing import Annotated, Literal

from pydantic import Field

from gsir.params.base import Distinct, FineTuning


class Segment(FineTuning):
    # Whole numbers stay whole, since they are part of file names.
    percents: Distinct[Annotated[int | float, Field(gt=0, le=100)]]
    draw: Literal["per_category", "random"]
    points: Annotated[int, Field(ge=2)]
