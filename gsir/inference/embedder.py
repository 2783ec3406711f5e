"""Features as a step of a scikit-learn pipeline."""

import os
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from gsir.data.scan import Columns
from gsir.errors import GsirError
from gsir.inference.predictor import load
from gsir.inference.reading import Axis
from gsir.inference.shipped import DEFAULT_MODEL


class Embedder(TransformerMixin, BaseEstimator):
    """Gives each cloud or file its row of features. Fitting learns nothing.

    The arguments are those of `gsir.load` and `embed`. The model is loaded for each call, so an
    `Embedder` is cheap to clone and to send to other processes.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] = DEFAULT_MODEL,
        up: Axis | None = None,
        columns: Columns | None = None,
    ) -> None:
        self.model, self.up, self.columns = model, up, columns

    def fit(self, X: Any, y: Any = None) -> Self:
        return self

    def transform(self, X: Any) -> np.ndarray:
        """`X` is a list, array or column of clouds or paths."""
        if getattr(X, "ndim", None) == 2 and X.shape[1] == 1:  # as ColumnTransformer passes one
            X = np.asarray(X)[:, 0]
        sources = [X] if isinstance(X, str | os.PathLike) else list(X)
        features = load(self.model).embed(sources, self.up, self.columns)
        if len(features) != len(sources):
            raise GsirError(
                f"each sample must be one shape, and {len(sources):,} gave {len(features):,}: "
                "list files, not folders"
            )
        return features

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.array([f"f{i}" for i in range(load(self.model).width)], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags
