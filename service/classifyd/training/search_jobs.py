"""A worker's parts in a search: running one trial, and training the version after the last."""

import time
from dataclasses import replace
from functools import partial
from typing import Any

from classifyd.errors import Notice
from classifyd.model import Fit, Training
from classifyd.search import bookkeeping
from classifyd.search.design import Design
from classifyd.search.proposals import propose
from classifyd.search.verdicts import is_hopeless, winning_changes
from classifyd.store import records
from classifyd.store.records.jobs import Job
from classifyd.training.data import TrainingData
from classifyd.training.publish import publish
from classifyd.training.runner import JobRunner

_NO_WINNER = Notice(
    "no_trial_succeeded",
    "No trial reached its end, so the version has the job's own settings. The leaderboard shows "
    "whether they failed or ran out of time.",
)


class _OutOfTime(Exception):
    """The search's max_seconds have passed."""


def run_trial(runner: JobRunner, search: Job, data: TrainingData, design: Design) -> None:
    attempt, number = runner.attempt, runner.attempt.job.trial or 0
    with attempt.store.reading() as transaction:
        deadline = time.monotonic() + bookkeeping.seconds_left(transaction, search)
        trials = records.jobs.trials(transaction, search.id)
    earlier = trials[: bookkeeping.learns_from(number, search.plan.planned_trials)]
    changes = propose(design, number, search.plan.search["trials"], earlier)
    rounds: list[dict[str, Any]] = list(attempt.job.findings["rounds"])
    scheme, left_out = design.choice.scheme, design.choice.left_out
    findings = {"changes": changes, "rounds": rounds}

    def report(fit: Fit | None = None) -> None:
        if time.monotonic() > deadline:
            raise _OutOfTime
        progress = (len(rounds) + (fit.progress if fit else 0)) / len(design.rounds)
        attempt.report(progress=progress, findings=findings)

    try:
        report()
        for each in design.rounds[len(rounds) :]:
            settings = design.settings_with(changes) | each.overrides
            start = partial(
                Fit, each.dataset, settings, scheme=scheme, left_out=left_out, parent=data.parent
            )
            rounds.append(each.measure(runner.train(start, report).finish(), scheme))
            if len(rounds) == len(design.rounds):
                attempt.end("succeeded", findings=findings)
            elif is_hopeless(rounds[0]["log_loss"], earlier):
                attempt.end("pruned", findings=findings)
                return
            else:
                attempt.start_over(findings=findings)
    except _OutOfTime:
        attempt.end("cancelled", findings=findings)


def train_winner(runner: JobRunner, data: TrainingData, design: Design) -> None:
    attempt = runner.attempt
    with attempt.store.reading() as transaction:
        trials = records.jobs.trials(transaction, attempt.job.id)
    finished = [trial for trial in trials if trial.state == "succeeded"]
    settings = design.settings_with(winning_changes(finished, len(trials)))

    def report(training: Training) -> None:
        progress = bookkeeping.TRIALS_SHARE + (1 - bookkeeping.TRIALS_SHARE) * training.progress
        attempt.report(progress=progress, history=training.history)

    start = partial(Training, data.dataset, settings, design.choice, parent=data.parent)
    training = runner.train(start, report)
    outcome = training.finish(among=design.reserved)
    outcome = replace(outcome, warnings=outcome.warnings + ([] if finished else [_NO_WINNER]))
    publish(attempt.store, attempt.job, data, outcome, training.history)
