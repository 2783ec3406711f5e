"""The report's charts, each returned as PNG bytes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE
from sklearn.preprocessing import StandardScaler

from gsir.pictures import colours, grid, png


def curves(panels: dict[str, dict[str, pd.Series]]) -> bytes:
    """Draw one panel a title, with one line a series."""
    figure, axes = grid(1, len(panels), 2.6)
    for axis, (title, lines) in zip(axes[0], panels.items(), strict=True):
        for name, line in lines.items():
            axis.plot(line.index, line, label=name, marker="o" if len(line) < 12 else None)
            axis.set(title=title, xlabel=line.index.name)
        axis.legend(frameon=False)
    return png(figure)


def confusion(predictions: pd.DataFrame) -> bytes:
    names = sorted({*predictions["actual"], *predictions["predicted"]})
    shares = pd.crosstab(predictions["actual"], predictions["predicted"], normalize="index")
    figure, [[axis]] = grid(1, 1, min(8, 3 + len(names) / 8))
    image = axis.imshow(
        shares.reindex(index=names, columns=names).fillna(0), cmap="Blues", vmin=0, vmax=1
    )
    axis.set_xticks(range(len(names)), names, rotation=90)
    axis.set_yticks(range(len(names)), names)
    axis.set(xlabel="predicted", ylabel="actual")
    figure.colorbar(image, label="share of the actual class")
    return png(figure)


def embedding_map(
    features: dict[str, np.ndarray], labels: np.ndarray, classes: Sequence[str]
) -> bytes:
    """Lay each encoder's features out with t-SNE, and name each class at its median."""
    figure, axes = grid(1, len(features), 5)
    for axis, (title, rows) in zip(axes[0], features.items(), strict=True):
        rows = PCA(min(50, *rows.shape), random_state=0).fit_transform(
            StandardScaler().fit_transform(rows)
        )
        tsne = TSNE(perplexity=min(30, len(rows) / 3), max_iter=500, random_state=0)
        places = tsne.fit_transform(rows)
        axis.scatter(*places.T, c=colours(labels), s=8, linewidths=0)
        for label in np.unique(labels):
            axis.text(
                *np.median(places[labels == label], axis=0), classes[label], size=7, ha="center"
            )
        axis.set_title(title)
        axis.set_axis_off()
    return png(figure)
