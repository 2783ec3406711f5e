"""Draws clouds as PNG bytes, which repeat exactly where SVG does not."""

import io
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

# Users' class names may hold `$`, which must stay text.
mpl.rcParams.update(
    {"text.parse_math": False, "font.size": 9, "axes.spines.top": False, "axes.spines.right": False}
)
PALETTE = np.vstack([mpl.colormaps[name](range(20)) for name in ("tab20", "tab20b")])[
    np.r_[0:20:2, 1:20:2, 20:40]
]
Cloud = tuple[np.ndarray, np.ndarray]  # points, and a colour number for each


def colours(numbers: np.ndarray) -> np.ndarray:
    return np.asarray(PALETTE[numbers % len(PALETTE)])


def grid(rows: int, columns: int, height: float) -> tuple[Figure, Any]:
    figure = Figure(figsize=(10, rows * height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)


def png(figure: Figure) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=120, metadata={"Software": None})
    return content.getvalue()


def gallery(rows: dict[str, list[Cloud]], height: float = 1.9) -> bytes:
    """Draw a titled row of clouds for each entry, seen from above one corner."""
    turn, tilt = np.radians(-55), np.radians(25)
    right = np.array([np.cos(turn), 0, np.sin(turn)])
    towards = np.array([-np.sin(turn) * np.cos(tilt), np.sin(tilt), np.cos(turn) * np.cos(tilt)])
    camera = np.stack([right, np.cross(towards, right), towards], axis=1)
    figure, axes = grid(len(rows), max(map(len, rows.values())), height)
    most = max(len(points) for clouds in rows.values() for points, _ in clouds)
    area = np.clip(1700 * height**2 / most, 2, 1.5 * height**1.2)  # sparse clouds get larger dots
    for line, (title, clouds) in zip(axes, rows.items(), strict=True):
        for axis, (points, numbers) in zip(line, clouds, strict=True):
            seen = points @ camera
            order = seen[:, 2].argsort()
            axis.scatter(*seen[order, :2].T, c=colours(numbers[order] % 10), s=area, linewidths=0)
            axis.set(
                xlim=(-1, 1), ylim=(-1, 1), aspect="equal", xticks=[], yticks=[], frame_on=False
            )
        line[0].set_ylabel(title, size=11)
    return png(figure)
