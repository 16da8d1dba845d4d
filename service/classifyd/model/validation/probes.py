"""Small fits that show how hard a split is, and which inputs carry over to later rows.

They have `auto`'s settings whatever the job's are, so the same rows always get the same split.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from classifyd.limits import Limits
from classifyd.model.chance import standard_error
from classifyd.model.fitting.fit import Fit
from classifyd.model.fitting.fitted import Fitted
from classifyd.model.inputs.left_out import NOTHING, LeftOut
from classifyd.model.metrics import log_losses
from classifyd.model.splits import BY_ROWS, Ranks, Scheme, draws, sample, times
from classifyd.tables.slots import lay_out
from classifyd.tables.typed import DATE_PARTS, Dataset

_MOST_ROWS = 40_000
_FOLDS = 5
_ENOUGH_HELD_OUT = 5_000
_SURE, _LIKELY = 1.65, 1.0
"""In standard errors. A split that is wrongly taken costs little beside one that is missed."""
_LEAST_GAPS = {"time": 0.02, "group": 0.05}
"""As shares of the log loss. Later rows are sure to come, and new groups are not."""
_YEAR_DAYS = 365.25


@dataclass(frozen=True)
class Probe:
    """How the held-out rows fared."""

    rows: Ranks
    losses: NDArray[np.float64]
    accuracy: float
    draws: Ranks

    @property
    def scores(self) -> dict[str, float]:
        return {"accuracy": self.accuracy, "log_loss": float(self.losses.mean())}


class Prober:
    """Works on a sample that keeps whole groups, or whole runs of time."""

    def __init__(self, dataset: Dataset, limits: Limits, run: Callable[[Fit], Fitted]) -> None:
        self._dataset, self._limits, self._run = dataset, limits, run
        self._share = _MOST_ROWS / len(dataset.targets)
        self._probes: dict[tuple[Scheme | None, Scheme, LeftOut, float], Probe | None] = {}

    def familiar(self, beside: Scheme) -> Probe | None:
        return self._probe(beside, BY_ROWS)

    def gap(self, scheme: Scheme) -> float:
        """How much higher the split's log loss is than that of random rows; 0 if by chance."""
        hard, easy = self._probe(scheme, scheme), self.familiar(scheme)
        if hard is None or easy is None:
            return 0.0
        _, in_hard, in_easy = np.intersect1d(hard.rows, easy.rows, return_indices=True)
        # On the same rows; and against the figure that a random split would have reported.
        gaps = (
            _mean_beyond(_LIKELY, hard.losses[in_hard] - easy.losses[in_easy], hard.draws[in_hard]),
            _mean_beyond(_SURE, hard.losses - easy.losses.mean(), hard.draws),
        )
        least = _LEAST_GAPS[scheme.by] * max(easy.losses.mean(), 0.2)
        return max(gaps) if max(gaps) > least else 0.0

    def unhelpful_later(self, scheme: Scheme) -> LeftOut:
        """What cannot extrapolate, unless it helps. Dates are tried apart from other columns."""
        dates, others = _cannot_extrapolate(self._rows(scheme), scheme)
        if others != NOTHING and self.helps(scheme, dates, dates | others):
            others = NOTHING
        if dates != NOTHING and self.helps(scheme, others, dates | others):
            dates = NOTHING
        return dates | others

    def helps(self, scheme: Scheme, few: LeftOut, many: LeftOut) -> bool:
        """Whether leaving out `few` beats `many`; by time, on each of the last three fifths.

        One fifth is not enough: the time helps for as long as the latest state of things lasts.
        """
        for until in (1.0, 0.8, 0.6) if scheme.by == "time" else (1.0,):
            kept, dropped = (self._probe(scheme, scheme, each, until) for each in (few, many))
            if not (
                kept and dropped and _mean_beyond(_SURE, dropped.losses - kept.losses, kept.draws)
            ):
                return False
        return True

    def _rows(self, scheme: Scheme) -> Dataset:
        if self._share >= 1:
            return self._dataset
        return self._dataset.take(np.flatnonzero(sample(self._dataset, scheme, self._share)))

    def _probe(
        self, sampled_by: Scheme, scheme: Scheme, left_out: LeftOut = NOTHING, until: float = 1.0
    ) -> Probe | None:
        key = (sampled_by if self._share < 1 else None, scheme, left_out, until)
        if key not in self._probes:
            rows = self._rows(sampled_by)
            if until < 1:
                ranks = times(rows, scheme)
                rows = rows.take(np.flatnonzero(ranks <= np.quantile(ranks, until)))
            self._probes[key] = self._fit(rows, scheme, left_out, 1 / _FOLDS / until)
        return self._probes[key]

    def _fit(self, rows: Dataset, scheme: Scheme, left_out: LeftOut, share: float) -> Probe | None:
        folds = min(math.ceil(_FOLDS * _ENOUGH_HELD_OUT / len(rows.targets)), _FOLDS)
        settings = {"members": 1 if scheme.by == "time" else folds, "validation_fraction": share}
        settings["pruning"] = 0  # It only makes answers quicker.
        fit = Fit(rows, settings, scheme=scheme, left_out=left_out, limits=self._limits)
        if (fitted := self._run(fit)).why_no_validation:
            return None
        targets = rows.targets[fitted.rows]
        return Probe(
            rows=fitted.rows.astype(np.int64),
            losses=log_losses(fitted.prediction, targets),
            accuracy=float((fitted.prediction.indices == targets).mean()),
            draws=draws(rows, scheme, fitted.rows),
        )


def _mean_beyond(errors: float, values: NDArray[np.float64], own_draws: Ranks) -> float:
    """The mean, if it is that many standard errors above 0; otherwise 0."""
    is_beyond = len(values) and values.mean() > errors * standard_error(values, own_draws)
    return float(values.mean()) if is_beyond else 0.0


def _cannot_extrapolate(dataset: Dataset, scheme: Scheme) -> tuple[LeftOut, LeftOut]:
    """Of dates, the time itself and seasons seen under twice. Of the rest, numbers that move
    with time and values that do not come again.
    """
    order = np.argsort(times(dataset, scheme), kind="stable")
    earlier, later = np.split(order, [len(order) * (_FOLDS - 1) // _FOLDS])
    features, dates, numbers, categories = dataset.features, [], [], []
    for slot in lay_out(dataset.columns).slots:
        kind, place = slot.column.kind, slot.place
        if kind == "category":
            if np.isin(features.codes[later, place], features.codes[earlier, place]).mean() < 0.5:
                categories.append(place)
        elif kind == "number" and _moves_on(features.numbers[order, place]):
            numbers.append(place)
        elif kind == "date" and _moves_on(days := features.numbers[order, place]):
            is_short = np.nanmax(days) - np.nanmin(days) < 2 * _YEAR_DAYS
            parts = ("time", "year_sin", "year_cos") if is_short else ("time",)
            dates += [place + DATE_PARTS.index(part) for part in parts]
    return LeftOut(tuple(dates)), LeftOut(tuple(numbers), tuple(categories))


def _moves_on(values: NDArray[np.float64]) -> bool:
    """Whether values in the order of time all but only rise, or only fall."""
    ranks = np.unique(values[~np.isnan(values)], return_inverse=True)[1]
    return bool(ranks.any() and abs(np.corrcoef(ranks, np.arange(len(ranks)))[0, 1]) > 0.85)
