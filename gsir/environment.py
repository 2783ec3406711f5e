"""Settings that come from the environment, since they change no result."""

import os
from contextlib import suppress

from gsir.errors import GsirError


def positive_setting[Number: (int, float)](name: str, default: Number) -> Number:
    """Read an environment variable as a number of the default's type."""
    text, kind = os.environ.get(name), type(default)
    with suppress(ValueError):
        if (value := kind(text or default)) > 0:
            return value
    raise GsirError(f"{name} must be a positive {kind.__name__}, not {text!r}")
