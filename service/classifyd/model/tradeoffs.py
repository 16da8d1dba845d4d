"""What answering fewer rows, or finding more of a rare class, would do on the held-out rows."""

from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from classifyd.model.chance import interval
from classifyd.model.held_out import HeldOut

_COVERAGE_STEPS = 200
_Z_99 = 2.33
"""One-sided."""
_TOLERATED_EXCESS = 1.2
_THRESHOLDS = 1 / (1 + np.exp(-np.linspace(-8, 8, 161)))
"""Even in log-odds, as those for the costs 1, 10 and 100 are."""


class CoveragePoint(TypedDict):
    confidence: float
    answered: float
    accuracy: float
    promised: float


def coverage(held_out: HeldOut) -> list[CoveragePoint]:
    """For each of some least confidences, lowest first: the share answered, and their accuracy.

    A point promises no more than its accuracy, and no more than leaves it 99% sure that the true
    error rate is at most a fifth above the promised one: 6%, for a promise of 95%.
    """
    order = np.argsort(-held_out.confidences[: held_out.sampled], kind="stable")
    confidences, draws = held_out.confidences[order], held_out.draws[order]
    right = held_out.predicted[order] == held_out.targets[order]
    places = np.linspace(0, len(order), _COVERAGE_STEPS + 1)[1:]
    points: list[CoveragePoint] = []
    for least in np.unique(confidences[np.ceil(places[places > 0]).astype(int) - 1]):
        count = np.count_nonzero(confidences >= least)
        accuracy = float(right[:count].mean())
        lowest, _ = interval(right[:count], draws[:count], _Z_99) or (0, 1)
        points.append(
            {
                # Rows less sure than any that was held out are few, and are answered with the rest.
                "confidence": float(least) if points else 0.0,
                "answered": count / len(order),
                "accuracy": accuracy,
                "promised": min(accuracy, 1 - (1 - lowest) / _TOLERATED_EXCESS),
            }
        )
    return points


def most_promised(points: list[CoveragePoint]) -> float | None:
    return max((point["promised"] for point in points), default=None)


def two_class_probabilities(held_out: HeldOut) -> NDArray[np.float64]:
    """[sampled rows, 2]"""
    targets, own = (
        each[: held_out.sampled, np.newaxis]
        for each in (held_out.targets, held_out.label_probabilities.astype(np.float64))
    )
    return np.where(targets == np.arange(2), own, 1 - own)


def thresholds(chances: NDArray[np.float64], positive: NDArray[np.bool_]) -> list[dict[str, Any]]:
    """For each of some least probabilities of a class, lowest first: its precision and recall."""
    flagged, found = (
        len(each) - np.sort(each).searchsorted(_THRESHOLDS) for each in (chances, chances[positive])
    )
    total = max(np.count_nonzero(positive), 1)
    return [
        {"threshold": threshold, "precision": hits / count, "recall": hits / total}
        for threshold, hits, count in zip(
            _THRESHOLDS.tolist(), found.tolist(), flagged.tolist(), strict=True
        )
        if count
    ]
