from typing import Annotated, Literal

from pydantic import Field

from gsir.params.base import Count, Distinct, FineTuning, Weight


class Segment(FineTuning):
    # Whole numbers stay whole, since they are part of file names.
    percents: Distinct[Annotated[int | float, Field(gt=0, le=100)]]
    draw: Literal["per_category", "random"]
    head_width: Annotated[int, Field(ge=2)]
    iou_loss: Weight
    part_scale: Annotated[float, Field(ge=1)]
    passes: Count
    points: Annotated[int, Field(ge=2)]
