"""Which trials are given up early, and which settings win."""

import math
from collections.abc import Sequence

import numpy as np

from classifyd.model.chance import standard_error
from classifyd.search.bookkeeping import pooled
from classifyd.search.space import Settings
from classifyd.store.records.jobs import Job

_SHARE_KEPT = 1 / 3
_NEARLY_THE_BEST = 1.01


def is_hopeless(first_loss: float, earlier: Sequence[Job]) -> bool:
    losses = [rounds[0]["log_loss"] for each in earlier if (rounds := each.findings["rounds"])]
    if not losses:
        return False
    return bool(first_loss > max(np.quantile(losses, _SHARE_KEPT), _NEARLY_THE_BEST * min(losses)))


def winning_changes(finished: Sequence[Job], tried: int) -> Settings:
    """The best trial's, if it beats the job's own by more than the luckiest of so many would."""
    if not finished:
        return {}
    best = min(finished, key=lambda trial: pooled(trial.findings["rounds"], "log_loss"))
    changes: Settings = best.findings["changes"]
    if finished[0].trial != 1:
        return changes  # The job's own settings failed.
    # The last round played no part in the pruning, so it is the fairer one.
    own, its = (trial.findings["rounds"][-1]["blocks"] for trial in (finished[0], best))
    gains = np.subtract(own, its)
    luck = math.sqrt(2 * math.log(max(tried, 4))) * standard_error(gains, np.arange(len(gains)))
    return changes if gains.mean() > luck else {}
