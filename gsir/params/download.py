from typing import Annotated

from pydantic import Field, field_validator

from gsir.params.base import NO_PATH, Count, Section

NAMED_SOURCES = ("demo", "modelnet40", "shapenetpart")


class Download(Section):
    source: str
    path: Annotated[str, Field(min_length=1)]
    sha256: Annotated[str, Field(pattern=r"^[0-9a-fA-F]{64}$")] | None
    demo_shapes: Count

    @property
    def is_demo(self) -> bool:
        return self.source == "demo" and self.path == NO_PATH

    @field_validator("source")
    @classmethod
    def _named_or_url(cls, source: str) -> str:
        if source not in NAMED_SOURCES and not source.startswith(("http://", "https://")):
            names = ", ".join(NAMED_SOURCES)
            raise ValueError(f"must be {names} or an http(s) URL; a local file goes in `path`")
        return source
