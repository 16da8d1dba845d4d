"""One trial, from its proposal to its verdict."""

import time
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from classifyd.catalog import searches
from classifyd.model import Fit
from classifyd.store import records
from classifyd.store.records.jobs import Job
from classifyd.training.data import TrainingData
from classifyd.training.runner import JobRunner
from classifyd.training.search.design import Design
from classifyd.training.search.proposals import propose

_SHARE_KEPT = 1 / 3
_NEARLY_THE_BEST = 1.01


class _OutOfTime(Exception):
    """The search's max_seconds have passed."""


def run_trial(runner: JobRunner, search: Job, data: TrainingData, design: Design) -> None:
    attempt, number = runner.attempt, runner.attempt.job.trial or 0
    with attempt.store.reading() as transaction:
        deadline = time.monotonic() + searches.seconds_left(transaction, search)
        trials = records.jobs.trials(transaction, search.id)
    earlier = trials[: searches.learns_from(number, search.plan.planned_trials)]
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
            elif _is_hopeless(rounds[0]["log_loss"], earlier):
                attempt.end("pruned", findings=findings)
                return
            else:
                attempt.start_over(findings=findings)
    except _OutOfTime:
        attempt.end("cancelled", findings=findings)


def _is_hopeless(first_loss: float, earlier: Sequence[Job]) -> bool:
    losses = [rounds[0]["log_loss"] for each in earlier if (rounds := each.findings["rounds"])]
    if not losses:
        return False
    return bool(first_loss > max(np.quantile(losses, _SHARE_KEPT), _NEARLY_THE_BEST * min(losses)))
