"""The report's charts, each returned as PNG bytes."""

import pandas as pd

from gsir.pictures import grid, png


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
