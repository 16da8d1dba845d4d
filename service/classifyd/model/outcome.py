"""From a job's fits to a version: measured, and with its warnings."""

from dataclasses import asdict, dataclass, replace
from hashlib import sha256
from typing import Any

import numpy as np

from classifyd.errors import Notice
from classifyd.model.classifier import Classifier
from classifyd.model.decision import unanswered_classes
from classifyd.model.fitting.fitted import Fitted
from classifyd.model.held_out import record
from classifyd.model.importance import column_importance
from classifyd.model.metrics import log_losses, score
from classifyd.model.ranges import ranges_of
from classifyd.model.splits import Mask, draws
from classifyd.model.validation.choice import Choice
from classifyd.tables.typed import Dataset

_FEWEST_MEASURED_ROWS = 20
_FEW_ROWS_A_CLASS = 20
_IMPORTANCE_ROWS = (16, 500)
_IMPORTANCE_EFFORT = 0.1
"""Rows predicted to measure importance, for each row that was trained on."""


@dataclass(frozen=True)
class Outcome:
    classifier: Classifier
    measured: Fitted
    """The fit and the rows that the figures come from."""
    validation: dict[str, Any]
    metrics: dict[str, Any] | None
    beats_guessing: bool | None
    importance: dict[str, float]
    warnings: list[Notice]


def conclude(
    dataset: Dataset, choice: Choice, validated: Fitted, final: Classifier, among: Mask | None
) -> Outcome:
    """`final` is what will answer. Only the held-out rows `among` those given are measured."""
    rows = validated.rows
    classifier = replace(
        final,
        held_out=record(dataset, rows, validated.prediction, draws(dataset, choice.scheme, rows)),
        ranges=ranges_of(dataset.columns, dataset.features.numbers),
    )
    measured = validated if among is None else validated.restricted(among)
    why_none = measured.why_no_validation or _too_few(dataset, measured)
    metrics = beats_guessing = None
    if not why_none:
        targets = dataset.targets[measured.rows]
        own_draws = draws(dataset, choice.scheme, measured.rows)
        metrics = score(measured.prediction, targets, dataset.classes, own_draws)
        # Where the name of the group tells all, only the members that know the groups can.
        familiar = choice.familiar["log_loss"] if choice.familiar and final.familiar else np.inf
        helps_known = familiar < 0.95 * metrics["baseline_log_loss"]
        beats_guessing = bool(helps_known) or _beats_guessing(dataset, measured)
    return Outcome(
        classifier=classifier,
        measured=measured,
        validation=_describe(dataset, choice, measured, why_none, metrics),
        metrics=metrics,
        beats_guessing=beats_guessing,
        importance=_importance(dataset, classifier, validated.epochs),
        warnings=_warnings(dataset, classifier, why_none, beats_guessing)
        + unanswered_classes(metrics["per_class"] if metrics else ()),
    )


def _too_few(dataset: Dataset, measured: Fitted) -> str | None:
    if len(measured.rows) < _FEWEST_MEASURED_ROWS:
        return f"only {len(measured.rows)} rows could be held out"
    counts = np.bincount(dataset.targets)
    if 2 * np.count_nonzero(counts == 1) > len(dataset.targets):
        return "most rows are the only one of their class"
    return None


def _describe(
    dataset: Dataset,
    choice: Choice,
    measured: Fitted,
    why_none: str | None,
    metrics: dict[str, Any] | None,
) -> dict[str, Any]:
    reason = f"Nothing was measured, because {why_none}." if why_none else choice.reason
    if metrics and choice.familiar:
        reason += (
            f" It gets {metrics['accuracy']:.0%} of such rows right, against "
            f"{choice.familiar['accuracy']:.0%} of random ones."
        )
    if metrics and (each := len(dataset.targets) / len(dataset.classes)) < _FEW_ROWS_A_CLASS:
        reason += (
            f" With only about {each:.0f} rows a class, holding some out costs accuracy, so the "
            "version is likely to do better than these figures."
        )
    rows = measured.rows[:0] if why_none else measured.rows
    labelled = np.sort(dataset.row_hashes[rows] + dataset.targets[rows].astype(np.uint64))
    return asdict(choice.scheme) | {
        "rows": len(rows),
        "rows_id": sha256(labelled.tobytes()).hexdigest()[:16] if len(rows) else None,
        "reason": reason,
        "familiar": None if why_none else choice.familiar,
    }


def _beats_guessing(dataset: Dataset, measured: Fitted) -> bool:
    """By log loss, and by more than a standard error.

    The epoch and the calibration were chosen on these rows, so even noise wins by a hair.
    """
    targets = dataset.targets[measured.rows]
    shares = np.bincount(targets) / len(targets)
    gains = -np.log(shares[targets]) - log_losses(measured.prediction, targets)
    return bool(gains.mean() > gains.std() / np.sqrt(len(gains)))


def _importance(dataset: Dataset, classifier: Classifier, epochs: float) -> dict[str, float]:
    shuffled = np.random.default_rng(classifier.settings["seed"]).permutation(len(dataset.targets))
    affordable = _IMPORTANCE_EFFORT * epochs * len(shuffled) / max(len(dataset.columns), 1)
    sample = dataset.features.take(shuffled[: int(np.clip(affordable, *_IMPORTANCE_ROWS))])
    return column_importance(classifier, sample)


def _warnings(
    dataset: Dataset, classifier: Classifier, why_none: str | None, beats_guessing: bool | None
) -> list[Notice]:
    warnings = []
    if why_none:
        message = (
            f"The version has no metrics, because {why_none}. Post other labelled rows as an "
            "evaluation to measure it."
        )
        warnings.append(Notice("no_validation", message))
    if beats_guessing is False:
        message = (
            "On held-out rows, the log loss is no better than guessing by class frequency. The "
            "columns may say nothing about the label, or there may be too few rows or epochs."
        )
        warnings.append(Notice("no_better_than_guessing", message))
    unordered = not dataset.classes_declared and any(type(c) is str for c in dataset.classes)
    if classifier.network.floor and unordered and len(dataset.classes) > 2:
        message = (
            "The floor encoding puts the classes on a line, here in alphabetical order. If they "
            "have another order, declare it in `classes`; if not, `argmax` is more accurate."
        )
        warnings.append(Notice("unordered_classes", message))
    return warnings
