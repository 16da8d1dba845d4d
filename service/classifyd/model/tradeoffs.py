"""What answering fewer rows, or finding more of a rare class, would do on the held-out rows."""

from typing import Any, TypedDict

import numpy as np

from classifyd.model.chance import interval
from classifyd.model.held_out import THRESHOLDS, HeldOut

_COVERAGE_STEPS = 200
_Z_99 = 2.33
"""One-sided."""
_TOLERATED_EXCESS = 1.2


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


def thresholds(held_out: HeldOut, index: int) -> list[dict[str, Any]]:
    """For each of some thresholds, lowest first: a class's precision and recall."""
    total = max(np.count_nonzero(held_out.targets[: held_out.sampled] == index), 1)
    points = np.column_stack([THRESHOLDS, held_out.found[index], held_out.flagged[index]])
    return [
        {
            "threshold": threshold,
            "precision": found / flagged,
            "recall": found / total,
            "flagged": flagged / held_out.sampled,
        }
        for threshold, found, flagged in points.tolist()
        if flagged
    ]
