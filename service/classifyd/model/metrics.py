"""How good predictions are. A figure that is undefined for the rows at hand is None."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from classifyd.model.chance import interval
from classifyd.network.inference import Prediction
from classifyd.tables.typed import Label

LEAST_PROBABILITY = 1e-15
"""It keeps a logarithm finite."""


def score(
    prediction: Prediction,
    targets: NDArray[np.integer[Any]],
    classes: Sequence[Label],
    draws: NDArray[np.int64] | None = None,
) -> dict[str, Any]:
    """`targets` are indices into `classes`. The baselines guess by these rows' frequencies."""
    return score_pieces([(prediction, targets)], classes, draws)


def score_pieces(
    pieces: Iterable[tuple[Prediction, NDArray[np.integer[Any]]]],
    classes: Sequence[Label],
    draws: NDArray[np.int64] | None = None,
) -> dict[str, Any]:
    """As `score`, for rows that come in pieces. Only a few numbers are kept for each row.

    A row with a negative index has no answer, and counts only towards the probabilities' figures.
    """
    kept = [
        (targets, piece.indices, log_losses(piece, targets), piece.probabilities[:, -1].copy())
        for piece, targets in pieces
    ]
    targets, indices, losses, last_class_chances = map(np.concatenate, zip(*kept, strict=True))
    count, rows = len(classes), len(targets)
    cells = targets.astype(np.int64) * count + indices
    confusion = np.bincount(cells[indices >= 0], minlength=count * count).reshape(count, count)
    right, support, predicted = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    per_class = [
        {
            "label": label,
            "precision": _ratio(right[index], predicted[index]),
            "recall": _ratio(right[index], support[index]),
            "f1": _ratio(2 * right[index], support[index] + predicted[index]),
            "support": int(support[index]),
        }
        for index, label in enumerate(classes)
    ]
    answered = np.flatnonzero(indices >= 0)
    own_draws = answered if draws is None else draws[answered]
    metrics = {
        "rows": rows,
        "accuracy": _ratio(right.sum(), support.sum()),
        "accuracy_interval": interval((indices == targets)[answered], own_draws),
        "balanced_accuracy": _mean([entry["recall"] for entry in per_class]),
        "macro_f1": _mean([entry["f1"] for entry in per_class]),
        "log_loss": _ratio(losses.sum(), rows),
        "baseline_accuracy": _ratio(support.max(), support.sum()),
        "baseline_log_loss": _ratio(np.log(rows / np.bincount(targets)[targets]).sum(), rows),
        "per_class": per_class,
        "confusion_matrix": confusion.tolist(),
    }
    if count == 2:
        metrics |= _ranking(last_class_chances, targets == 1)
    return metrics


def log_losses(prediction: Prediction, targets: NDArray[np.integer[Any]]) -> NDArray[np.float64]:
    return losses_of(prediction.probabilities[np.arange(len(targets)), targets])


def losses_of(chances: NDArray[np.float64]) -> NDArray[np.float64]:
    """The log loss of each row, from the probability that its label was given."""
    return np.asarray(-np.log(chances.clip(LEAST_PROBABILITY, 1)))


def _ranking(scores: NDArray[np.float64], positive: NDArray[np.bool_]) -> dict[str, float | None]:
    """The second class is the positive one. Rows with equal scores pass a threshold together."""
    _, level = np.unique(-scores, return_inverse=True)
    hits, alarms = np.bincount(level, positive), np.bincount(level, ~positive)
    found, raised = hits.cumsum(), alarms.cumsum()
    return {
        "roc_auc": _ratio(alarms @ (found - hits / 2), hits.sum() * alarms.sum()),
        "average_precision": _ratio(hits @ (found / (found + raised)), hits.sum()),
    }


def _ratio(part: Any, whole: Any) -> float | None:
    return float(part / whole) if whole else None


def _mean(values: Sequence[Any]) -> float | None:
    defined = [value for value in values if value is not None]
    return _ratio(sum(defined), len(defined))
