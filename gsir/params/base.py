"""What all sections of params.yaml have in common."""

from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

T = TypeVar("T")
NO_PATH = "archives/README.md"  # DVC needs a dep that exists even when no file is named


def _distinct(items: list[T]) -> list[T]:
    if len(set(items)) < len(items):
        raise ValueError("an item is listed twice")
    return items


Count = Annotated[int, Field(ge=1)]
Whole = Annotated[int, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]
Weight = Annotated[float, Field(ge=0)]
Name = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]*$")]
Distinct = Annotated[list[T], AfterValidator(_distinct)]
Init = Literal["pretrained", "scratch"]


class Section(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}; allowed: {', '.join(cls.model_fields)}")
        return values


class Augment(Section):
    scale: Annotated[float, Field(ge=1)]
    shift: Weight
    crop: Annotated[float, Field(ge=0, lt=1)]
    mirror: bool
    rotation: Literal["none", "quarter", "up", "any"]


class Optimisation(Section):
    batch_size: Annotated[int, Field(ge=2)]  # over all ranks
    lr: Positive
    weight_decay: Weight
    warmup: Annotated[float, Field(ge=0, lt=1)]
    augment: Augment


class FineTuning(Optimisation):
    data: Name
    encoder: Name
    inits: Distinct[Init]
    seeds: Distinct[Whole]
    steps: Count
