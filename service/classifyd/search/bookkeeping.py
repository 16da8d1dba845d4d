"""A search's bookkeeping: which trials to queue, and what they have found.

A search is taken up twice: to open it, and after its last trial to train its version. Between the
two no worker holds it, and whoever ends a trial queues what comes next, in the same transaction.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from classifyd.errors import Invalid
from classifyd.store import Transaction, records
from classifyd.store.records.jobs import UNFINISHED, Job

TRIAL_STATES = ("succeeded", "running", "queued", "pruned", "cancelled", "failed")
"""In the leaderboard's order."""

MOST_TRIALS = 1_000
FEWEST_ROWS = 80
TRIALS_SHARE = 0.9
"""Of a search's progress. The rest is for training its version."""


def too_few_rows(problem: str) -> Invalid:
    detail = f"A search compares its trials on held-out rows, and {problem}. Train without one."
    return Invalid("too_few_rows", detail)


def learns_from(number: int, planned: int) -> int:
    """How many of the first trials this one is proposed from and compared with.

    It never depends on which happen to have ended, so neither does the search's result.
    """
    return max(number // 2, number - max(8, planned // 4))


def open_search(transaction: Transaction, search: Job, planned: int) -> list[str]:
    """Let go of the search and add its first trial. Gives the ids to offer to the workers."""
    plan = replace(search.plan, planned_trials=planned)
    records.jobs.change(transaction, search, due_at=None, kind="finish_search", plan=plan)
    return advance(transaction, search.id)


def advance(transaction: Transaction, search_id: str) -> list[str]:
    """Queue more trials, or the search again after its last. Gives the ids to offer."""
    search = records.jobs.by_id(transaction, search_id)
    trials = records.jobs.trials(transaction, search_id)
    pending = [number for number, each in enumerate(trials, 1) if each.state in UNFINISHED]
    planned = search.plan.planned_trials if seconds_left(transaction, search) > 0 else len(trials)
    if len(trials) == planned and not pending:
        records.jobs.requeue(transaction, search, progress=TRIALS_SHARE)
        return [search.id]
    # No more trials than workers: the next then joins the queue behind the jobs that came since.
    room = max(records.workers.count_alive(transaction), 1) - len(pending)
    added = []
    for number in range(len(trials) + 1, min(len(trials) + room, planned) + 1):
        if learns_from(number, planned) >= min(pending, default=number):
            break
        place = {"search_id": search.id, "trial": number, "findings": {"changes": {}, "rounds": []}}
        trial = records.jobs.add(
            transaction, search.network_id, search.clock, "trial", search.plan, **place
        )
        added.append(trial.id)
        pending.append(number)
    return added


def seconds_left(transaction: Transaction, search: Job) -> float:
    limit: float = search.plan.search.get("max_seconds") or math.inf
    return limit - records.jobs.seconds_since_start(transaction, search)


def progress(search: Job, trials: Sequence[Job]) -> float:
    done = sum(each.progress if each.state in UNFINISHED else 1 for each in trials if each.attempt)
    share: float = done / search.plan.planned_trials if trials else 0
    return max(search.progress, TRIALS_SHARE * share)


def leaderboard(trials: Sequence[Job]) -> list[dict[str, Any]]:
    """Best first. Of two that tie, the earlier."""
    return sorted(
        map(_entry, trials),
        key=lambda entry: (TRIAL_STATES.index(entry["state"]), entry["validation_log_loss"] or 0),
    )


def pooled(rounds: Sequence[dict[str, Any]], measure: str) -> float:
    total: float = sum(each[measure] * each["rows"] for each in rounds)
    return total / int(sum(each["rows"] for each in rounds))


def _entry(trial: Job) -> dict[str, Any]:
    # Only a trial that went through every round was measured on the same rows as the others.
    rounds = trial.findings["rounds"] if trial.state == "succeeded" else None
    seconds = trial.ended_at - trial.started_at if trial.started_at and trial.ended_at else None
    return {
        "trial": trial.trial,
        "state": trial.state,
        "settings": trial.findings["changes"],
        "validation_log_loss": pooled(rounds, "log_loss") if rounds else None,
        "validation_accuracy": pooled(rounds, "accuracy") if rounds else None,
        "seconds": seconds and round(seconds, 3),
        "error": trial.error,
    }
