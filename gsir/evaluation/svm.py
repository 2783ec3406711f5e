"""The linear SVM that scores frozen features."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from gsir.data.store import Index
from gsir.errors import GsirError
from gsir.params.svm import Svm

GRAM_SHAPES = 16_000  # their Gram matrix takes 2 GB
BLOCK = 512
ITERATIONS = 150


def _products(rows: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Multiply in float32, a block at a time, into the float64 matrix that libsvm wants."""
    products = np.empty((len(rows), len(known)))
    for start in range(0, len(rows), BLOCK):
        block = slice(start, start + BLOCK)
        first = start if rows is known else 0  # a Gram matrix mirrors its upper half
        products[block, first:] = rows[block] @ known[first:].T
        if first:
            products[block, :first] = products[:first, block].T
    return products


def _one_against_rest(
    known: np.ndarray, labels: np.ndarray, asked: np.ndarray, c: float
) -> np.ndarray:
    """Fit a squared-hinge SVM in linear memory. All classes share each matrix product."""
    classes = np.unique(labels)
    sides = np.where(labels[:, None] == classes, np.float32(1), np.float32(-1))

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights, bias = np.split(flat.reshape(-1, len(classes)).astype(np.float32), [-1])
        slack = (1 - sides * (known @ weights + bias)).clip(0)
        pull = -2 * c * sides * slack
        loss = (weights**2).sum(dtype=float) / 2 + c * (slack**2).sum(dtype=float)
        return loss, np.vstack([weights + known.T @ pull, pull.sum(0)], dtype=float).ravel()

    start = np.zeros((known.shape[1] + 1, len(classes)))
    start[-1] = sides.mean(0)
    fit = minimize(
        objective, start.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": ITERATIONS}
    )
    weights, bias = np.split(fit.x.reshape(start.shape).astype(np.float32), [-1])
    return np.asarray(classes[(asked @ weights + bias).argmax(1)])


def predict(
    known: np.ndarray, labels: np.ndarray, asked: np.ndarray, costs: list[float]
) -> list[np.ndarray]:
    """Fit one SVM a cost on standardised `known`, and return each one's labels for `asked`."""
    scaler = StandardScaler(copy=False)  # both arrays are the caller's own copies
    for start in range(0, len(known), BLOCK):  # fitting at once takes a float64 copy
        scaler.partial_fit(known[start : start + BLOCK])
    known, asked = scaler.transform(known), scaler.transform(asked)
    if len(known) > GRAM_SHAPES:
        return [_one_against_rest(known, labels, asked, c) for c in costs]
    gram, cross = _products(known, known), _products(asked, known)
    solvers = [SVC(C=c, kernel="precomputed") for c in costs]
    with ThreadPoolExecutor() as pool:  # libsvm uses one core, and releases the GIL
        return list(pool.map(lambda solver: solver.fit(gram, labels).predict(cross), solvers))


def accuracy(predicted: np.ndarray, actual: np.ndarray) -> float:
    return round(100 * float((predicted == actual).mean()), 2)


def class_accuracies(predicted: np.ndarray, actual: np.ndarray) -> dict[int, float]:
    return {int(c): 100 * float((predicted[actual == c] == c).mean()) for c in np.unique(actual)}


@dataclass(frozen=True)
class Outcome:
    c: float
    predicted: dict[str, np.ndarray]  # for each scored split


def classify(features: np.ndarray, index: Index, params: Svm, score_test: bool) -> Outcome:
    """Choose C on validation; for the test split, fit again on training and validation together."""
    train, val, test = index.rows("train"), index.rows("val"), index.rows("test")
    costs = sorted(params.candidates) if params.c == "auto" else [params.c]
    c, predicted = costs[0], {}
    if len(val):
        guesses = predict(features[train], index.labels[train], features[val], costs)
        best = int(np.argmax([(guess == index.labels[val]).sum() for guess in guesses]))
        c, predicted["val"] = costs[best], guesses[best]
    elif len(costs) > 1:
        raise GsirError("there are no validation shapes to choose C on: set svm.c to a number")
    if score_test and len(test):
        known = index.rows("train", "val")
        [predicted["test"]] = predict(features[known], index.labels[known], features[test], [c])
    return Outcome(c, predicted)
