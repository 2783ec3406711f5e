import io

import numpy as np


def npy(array):
    content = io.BytesIO()
    np.save(content, array)
    return content.getvalue()


def cloud(points, seed=0, parts=None):
    rows = np.random.default_rng(seed).normal(size=(points, 3))
    return rows if parts is None else np.column_stack([rows, np.resize(parts, points)])


def changed(section, **values):
    return section.model_copy(update=values)
