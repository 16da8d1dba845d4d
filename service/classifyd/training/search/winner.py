"""A search's version: the best trial's settings, trained on all rows and measured fairly."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from classifyd.catalog import searches
from classifyd.catalog.search_space import Settings
from classifyd.errors import Notice, TooLarge
from classifyd.model import Training
from classifyd.model.chance import standard_error
from classifyd.settings import FROM_THE_DATA, SETTINGS, with_defaults
from classifyd.store import records
from classifyd.store.records.jobs import Job
from classifyd.training.data import TrainingData
from classifyd.training.publish import publish
from classifyd.training.runner import JobRunner
from classifyd.training.search.design import Design

_MORE_MEMBERS = 2

_NO_WINNER = Notice(
    "no_trial_succeeded",
    "No trial reached its end, so the version has the job's own settings. The leaderboard shows "
    "whether they failed or ran out of time.",
)


def train_winner(runner: JobRunner, data: TrainingData, design: Design) -> None:
    attempt = runner.attempt
    with attempt.store.reading() as transaction:
        trials = records.jobs.trials(transaction, attempt.job.id)
    finished = [trial for trial in trials if trial.state == "succeeded"]
    settings = design.settings_with(winning_changes(finished, len(trials)))

    def report(training: Training) -> None:
        progress = searches.TRIALS_SHARE + (1 - searches.TRIALS_SHARE) * training.progress
        attempt.report(progress=progress, history=training.history)

    def train(settings: Settings) -> Training:
        start = partial(Training, data.dataset, settings, design.choice, parent=data.parent)
        return runner.train(start, report)

    try:
        training = train(settings if data.parent else _enlarged(settings, design))
    except TooLarge:
        training = train(settings)
    outcome = training.finish(among=design.reserved)
    outcome = replace(outcome, warnings=outcome.warnings + ([] if finished else [_NO_WINNER]))
    publish(attempt.store, attempt.job, data, outcome, training.history)


def winning_changes(finished: Sequence[Job], tried: int) -> Settings:
    """The best trial's, if it beats the job's own by more than the luckiest of so many would."""
    if not finished:
        return {}
    best = min(finished, key=lambda trial: searches.pooled(trial.findings["rounds"], "log_loss"))
    changes: Settings = best.findings["changes"]
    # The last round played no part in the pruning, so it is the fairer one.
    own, its = (trial.findings["rounds"][-1].get("blocks") for trial in (finished[0], best))
    if finished[0].trial != 1 or not (own and its):
        return changes
    gains = np.subtract(own, its)
    luck = math.sqrt(2 * math.log(max(tried, 4))) * standard_error(gains, np.arange(len(gains)))
    return changes if gains.mean() > luck else {}


def _enlarged(settings: Settings, design: Design) -> Settings:
    """More members are nearly always better, so no trial is spent on finding that out."""
    is_free = with_defaults(settings)["members"] == FROM_THE_DATA and "members" not in design.space
    if not is_free:
        return settings
    most = SETTINGS["members"].schema["maximum"]
    return settings | {"members": min(_MORE_MEMBERS * design.resolved["members"], most)}
