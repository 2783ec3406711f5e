from typing import Annotated

from pydantic import Field

from gsir.params.base import Count, Name, Section, Weight


class Extract(Section):
    enabled: bool
    data: Name
    encoder: Name
    points: Count | None
    passes: Count
    doublings: Annotated[int, Field(ge=0, le=16)]
    dimensions: Count | None
    nuisance: Weight
    size: bool
    stress: bool
