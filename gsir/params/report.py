from typing import Annotated

from pydantic import Field

from gsir.params.base import Section


class Report(Section):
    map_shapes: Annotated[int, Field(ge=3)]
