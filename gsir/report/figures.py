"""The report's pictures, each returned as PNG bytes, which repeat exactly where SVG does not."""

import io
from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE
from sklearn.preprocessing import StandardScaler

# Users' class names may hold `$`, which must stay text.
mpl.rcParams.update(
    {"text.parse_math": False, "font.size": 9, "axes.spines.top": False, "axes.spines.right": False}
)
PALETTE = np.vstack([mpl.colormaps[name](range(20)) for name in ("tab20", "tab20b")])[
    np.r_[0:20:2, 1:20:2, 20:40]
]
Cloud = tuple[np.ndarray, np.ndarray]  # points, and a colour number for each


def _colours(numbers: np.ndarray) -> np.ndarray:
    return np.asarray(PALETTE[numbers % len(PALETTE)])


def _grid(rows: int, columns: int, height: float) -> tuple[Figure, Any]:
    figure = Figure(figsize=(10, rows * height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)


def _png(figure: Figure) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=120, metadata={"Software": None})
    return content.getvalue()


def curves(panels: dict[str, dict[str, pd.Series]]) -> bytes:
    """Draw one panel a title, with one line a series."""
    figure, axes = _grid(1, len(panels), 2.6)
    for axis, (title, lines) in zip(axes[0], panels.items(), strict=True):
        for name, line in lines.items():
            axis.plot(line.index, line, label=name, marker="o" if len(line) < 12 else None)
            axis.set(title=title, xlabel=line.index.name)
        axis.legend(frameon=False)
    return _png(figure)


def confusion(predictions: pd.DataFrame) -> bytes:
    names = sorted({*predictions["actual"], *predictions["predicted"]})
    shares = pd.crosstab(predictions["actual"], predictions["predicted"], normalize="index")
    figure, [[axis]] = _grid(1, 1, min(8, 3 + len(names) / 8))
    image = axis.imshow(
        shares.reindex(index=names, columns=names).fillna(0), cmap="Blues", vmin=0, vmax=1
    )
    axis.set_xticks(range(len(names)), names, rotation=90)
    axis.set_yticks(range(len(names)), names)
    axis.set(xlabel="predicted", ylabel="actual")
    figure.colorbar(image, label="share of the actual class")
    return _png(figure)


def embedding_map(
    features: dict[str, np.ndarray], labels: np.ndarray, classes: Sequence[str]
) -> bytes:
    """Lay each encoder's features out with t-SNE, and name each class at its median."""
    figure, axes = _grid(1, len(features), 5)
    for axis, (title, rows) in zip(axes[0], features.items(), strict=True):
        rows = PCA(min(50, *rows.shape), random_state=0).fit_transform(
            StandardScaler().fit_transform(rows)
        )
        tsne = TSNE(perplexity=min(30, len(rows) / 3), max_iter=500, random_state=0)
        places = tsne.fit_transform(rows)
        axis.scatter(*places.T, c=_colours(labels), s=8, linewidths=0)
        for label in np.unique(labels):
            axis.text(
                *np.median(places[labels == label], axis=0), classes[label], size=7, ha="center"
            )
        axis.set_title(title)
        axis.set_axis_off()
    return _png(figure)


def gallery(rows: dict[str, list[Cloud]]) -> bytes:
    """Draw a titled row of clouds for each entry, seen from above one corner."""
    turn, tilt = np.radians(-55), np.radians(25)
    right = np.array([np.cos(turn), 0, np.sin(turn)])
    towards = np.array([-np.sin(turn) * np.cos(tilt), np.sin(tilt), np.cos(turn) * np.cos(tilt)])
    camera = np.stack([right, np.cross(towards, right), towards], axis=1)
    figure, axes = _grid(len(rows), max(map(len, rows.values())), 1.9)
    for line, (title, clouds) in zip(axes, rows.items(), strict=True):
        for axis, (points, numbers) in zip(line, clouds, strict=True):
            seen = points @ camera
            order = seen[:, 2].argsort()
            axis.scatter(*seen[order, :2].T, c=_colours(numbers[order] % 10), s=3, linewidths=0)
            axis.set(
                xlim=(-1, 1), ylim=(-1, 1), aspect="equal", xticks=[], yticks=[], frame_on=False
            )
        line[0].set_ylabel(title, size=11)
    return _png(figure)
