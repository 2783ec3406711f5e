"""The one kind of error that users are meant to read."""


class GsirError(Exception):
    """Bad input or settings. The message names the file or key, and the cause."""
