from typing import Annotated, Literal

from pydantic import Field

from gsir.params.base import Distinct, Positive, Section


class Svm(Section):
    c: Positive | Literal["auto"]
    candidates: Annotated[Distinct[Positive], Field(min_length=1)]
    whiten: bool
