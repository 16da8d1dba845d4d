"""A search's version: the best trial's settings, trained on all rows and measured fairly."""

from dataclasses import replace
from typing import Any

import numpy as np

from classifyd.catalog import searches
from classifyd.catalog.search_space import Settings
from classifyd.errors import Notice, TooLarge
from classifyd.model import Classifier, Fit, Prediction, score
from classifyd.settings import FROM_THE_DATA, SETTINGS, with_defaults
from classifyd.store import records
from classifyd.tables.typed import Dataset
from classifyd.training.publish import publish
from classifyd.training.runner import JobRunner
from classifyd.training.search.design import Design
from classifyd.training.search.rows import Mask

_MORE_MEMBERS = 2

_NO_WINNER = Notice(
    "no_trial_succeeded",
    "No trial reached its end, so the version has the job's own settings. The leaderboard shows "
    "whether they failed or ran out of time.",
)
_NO_FAIR_ROWS = Notice(
    "no_validation",
    "Every row that the version held out took part in choosing its settings, so it has no "
    "metrics: post other labelled rows as an evaluation to measure it.",
)


def train_winner(runner: JobRunner, design: Design) -> None:
    attempt, data = runner.attempt, design.data
    with attempt.store.reading() as transaction:
        board = searches.leaderboard(records.jobs.trials(transaction, attempt.job.id))
    winners = [entry["settings"] for entry in board if entry["state"] == "succeeded"]
    settings = design.settings_with(winners[0] if winners else {})

    def report(fit: Fit) -> None:
        progress = searches.TRIALS_SHARE + (1 - searches.TRIALS_SHARE) * fit.progress
        attempt.report(progress=progress, history=fit.history)

    try:
        fit = runner.train(data.dataset, _enlarged(settings, design), data.parent, report)
    except TooLarge:
        fit = runner.train(data.dataset, settings, data.parent, report)
    outcome = fit.finish()
    metrics = reserved_metrics(outcome.classifier, data.dataset, design.reserved)
    warnings = outcome.warnings + ([] if winners else [_NO_WINNER])
    if outcome.metrics and not metrics:
        warnings.append(_NO_FAIR_ROWS)
    outcome = replace(outcome, metrics=metrics, warnings=warnings)
    publish(attempt.store, attempt.job, data, outcome, fit.history)


def _enlarged(settings: Settings, design: Design) -> Settings:
    """More members are nearly always better, so no trial is spent on finding that out."""
    is_free = with_defaults(settings)["members"] == FROM_THE_DATA and "members" not in design.space
    if not is_free or design.data.parent:
        return settings
    most = SETTINGS["members"].schema["maximum"]
    return settings | {"members": min(_MORE_MEMBERS * design.resolved["members"], most)}


def reserved_metrics(
    classifier: Classifier, dataset: Dataset, reserved: Mask
) -> dict[str, Any] | None:
    """Each reserved row, as predicted by a member that held it out."""
    held = classifier.holdout.held_out(dataset) & reserved
    rows = np.flatnonzero(held.any(axis=0))
    if len(rows) == 0:
        return None
    judges = held[:, rows].argmax(axis=0)
    parts, targets = [], []
    for member in np.unique(judges):
        own = rows[judges == member]
        alone = replace(classifier, weights=classifier.weights[member : member + 1])
        parts.append(alone.predict(dataset.features.take(own)))
        targets.append(dataset.targets[own])
    prediction = Prediction(*map(np.concatenate, zip(*parts, strict=True)))
    return score(prediction, np.concatenate(targets), dataset.classes)
