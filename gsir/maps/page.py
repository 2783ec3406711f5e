"""Writes a map as one HTML page that needs no network."""

import os
from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from bokeh import events, models, palettes
from bokeh.core.properties import value
from bokeh.embed import json_item
from bokeh.resources import Resources

from gsir.files import printable
from gsir.maps.layout import Layout
from gsir.maps.review import oddness, suspects

POINTS_A_PAGE = 6_000_000  # 24 MB, at four characters a point
FEWEST_POINTS, MOST_POINTS = 128, 2048  # of a picture
NEIGHBOURS_SHOWN = 6
# The strong colours come first. Grey is kept for dots that are dimmed.
_PAIRS = palettes.Category20_20[:14] + palettes.Category20_20[16:]
PALETTE = [
    *_PAIRS[::2],
    *palettes.Category20b_20[::4],
    *palettes.Category20b_20[2::4],
    *_PAIRS[1::2],
    *palettes.Category20b_20[1::2],
]
INK = "#1c2430"


def points_a_picture(shapes: int) -> int:
    return int(np.clip(POINTS_A_PAGE // shapes, FEWEST_POINTS, MOST_POINTS))


def miniature(cloud: np.ndarray) -> np.ndarray:
    """Round a centred, y-up cloud in random order to the bytes that the page draws."""
    cloud = cloud[:MOST_POINTS]
    return np.asarray(np.rint(cloud * (127 / np.linalg.norm(cloud, axis=1).max())), np.int8)


def _plot() -> models.Plot:
    """Build the empty plot. The page's script finds its sources by name, and fills them."""
    zoom = models.WheelZoomTool()
    plot = models.Plot(
        name="plot",
        sizing_mode="stretch_both",
        match_aspect=True,
        min_border=0,
        outline_line_color=None,
        lod_threshold=None,
        toolbar=models.Toolbar(
            tools=[models.PanTool(), zoom, models.ResetTool()], active_scroll=zoom, logo=None
        ),
    )
    layers = {
        "shapes": models.Scatter(
            size="size", fill_color="colour", fill_alpha="alpha", line_color=None
        ),
        "links": models.Segment(x0="x", y0="y", line_color=INK, line_alpha=0.5),
        "labels": models.Text(
            text_color=INK,
            text_font=value("system-ui, sans-serif"),
            text_font_size="12px",
            text_align="center",
            text_baseline="middle",
            background_fill_color="white",
            background_fill_alpha=0.6,
            padding=2,  # type: ignore[arg-type]
        ),
        "rings": models.Scatter(size="size", fill_color=None, line_color=INK, line_width=1.5),
    }
    for name, glyph in layers.items():
        columns = ("x", "y", "x1", "y1", "size", "colour", "alpha", "text")
        plot.add_glyph(models.ColumnDataSource({key: [] for key in columns}, name=name), glyph)
    for event in (events.MouseMove, events.MouseLeave, events.Tap):
        plot.js_on_event(event, models.CustomJS(code="onPointer(cb_obj)"))
    return plot


def _view(title: str, layout: Layout, folders: Sequence[str]) -> dict[str, Any]:
    x, y = layout.places.T.round(3).tolist()
    return {
        "title": title,
        "x": x,
        "y": y,
        "clusters": layout.clusters.tolist(),
        "neighbours": layout.neighbours[:, :NEIGHBOURS_SHOWN].tolist(),
        "similarities": layout.similarities[:, :NEIGHBOURS_SHOWN].astype(float).round(3).tolist(),
        "oddness": oddness(layout).astype(float).round(4).tolist(),
        "suspects": suspects(layout, folders),
    }


def render_map(
    names: Sequence[str],
    folders: Sequence[str],
    miniatures: Sequence[np.ndarray],
    layouts: dict[str, Layout],
) -> str:
    """Return the page. It switches among the titled `layouts`; an empty miniature is no picture."""
    names, folders = [printable(name) for name in names], [printable(name) for name in folders]
    shared = os.path.commonprefix(names)
    root = shared[: shared.rfind(os.sep) + 1]
    most = points_a_picture(len(names))
    clouds = [cloud[:most] for cloud in miniatures]
    content = {
        "root": root,
        "names": [name.removeprefix(root) for name in names],
        "folders": folders,
        "starts": np.cumsum([0, *map(len, clouds)]).tolist(),
        "views": [_view(title, layout, folders) for title, layout in layouts.items()],
        "palette": PALETTE,
        "plot": json_item(_plot()),
    }
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template("page.html").render(
        title=Path(root).name,
        content=content,
        points=b64encode(np.concatenate(clouds).tobytes()).decode(),
        bokeh=Resources("inline", components=["bokeh"], log_level="error").render_js(),
    )
