"""What a run produced, as the summary and the page take it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gsir.store.shapes import Index

Metrics = dict[str, Any]


@dataclass(frozen=True)
class DataSet:
    name: str
    index: Index
    is_demo: bool


class Mapped(NamedTuple):
    """The shapes on the map."""

    rows: np.ndarray
    clouds: list[np.ndarray]


class Classification(NamedTuple):
    data: DataSet
    metrics: Metrics
    features: dict[str, np.ndarray]  # by encoder
    predictions: pd.DataFrame
    mistakes: pd.DataFrame  # the worst first
    mistaken_clouds: list[np.ndarray]
    mapped: Mapped


class Trial(NamedTuple):
    """The fine-tuning of one seed."""

    metrics: Metrics
    curve: pd.DataFrame
    categories: pd.DataFrame  # empty for upsampling


class Variant(NamedTuple):
    """The trials of one share of labels, or of one rate."""

    name: str  # its key in the summary
    value: float
    trials: dict[str, list[Trial]]  # by the encoder's start, one a seed


class FineTuning(NamedTuple):
    data: DataSet
    variants: list[Variant]
    examples: dict[str, dict[str, np.ndarray]]  # of the last variant's first seed, by start


class Pretraining(NamedTuple):
    name: str
    uses_labels: bool
    start: str | None  # the saved model that it continued from
    losses: pd.DataFrame
    probe: pd.DataFrame


class Outcomes(NamedTuple):
    """A task that is off is None."""

    classification: Classification | None
    segmentation: FineTuning | None
    upsampling: FineTuning | None
    encoders: list[Pretraining]
