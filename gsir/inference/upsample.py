"""Adds points between those of a user's shape."""

import numpy as np

from gsir.data.clouds import surface
from gsir.data.scan import MOST_POINTS
from gsir.errors import BadShape, GsirError
from gsir.heads.projector import Projector
from gsir.heads.upsample import Upsampler
from gsir.inference.inputs import Shape
from gsir.inference.loaded import LoadedModel
from gsir.upsample.densify import densify


class Densifier:
    """Makes shapes `rate` times as dense, by default at the model's rate."""

    def __init__(self, loaded: LoadedModel, rate: int | None, up: str | None) -> None:
        model = loaded.model_for(up)
        if not isinstance(model.network, Upsampler | Projector):
            raise GsirError(f"{loaded.path} is not an upsampling model")
        if rate is not None and (rate < 2 or rate != int(rate)):
            raise GsirError(f"rate must be a whole number from 2, not {rate}")
        self._network, self._settings = model.network, model.preprocessing
        self.rate = model.network.rate if rate is None else int(rate)

    def __call__(self, shape: Shape) -> np.ndarray:
        scan = surface(shape.scan, self._settings.points, self._settings.seed)
        points = scan.real(scan.points)
        if (total := self.rate * len(points)) > MOST_POINTS:
            raise BadShape(f"it would get {total:,} points; the limit is {MOST_POINTS:,}")
        return densify(self._network, points, shape.up, self._settings.points, self.rate)
