"""A new version against the live one, on the same rows, by weights that learned none of them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from classifyd.model.chance import standard_error
from classifyd.model.held_out import short_hashes
from classifyd.model.metrics import losses_of
from classifyd.model.outcome import Outcome
from classifyd.model.promotion.rival import Rival
from classifyd.model.splits import Mask, Ranks, Scheme, draws
from classifyd.tables.typed import Dataset

_FEWEST_ROWS = 20
_SURE = 2.33
"""In standard errors: 99%, on one side."""
_LEAST_SHARE = 0.01
"""Of the log loss. Another seed changes it as much, however many rows there are."""


class _Answers(NamedTuple):
    rows: Ranks
    right: Mask
    losses: NDArray[np.float64]

    def scores(self) -> dict[str, float]:
        return {"accuracy": float(self.right.mean()), "log_loss": float(self.losses.mean())}

    def joined(self, other: "_Answers") -> "_Answers":
        return _Answers._make(map(np.append, self, other))


@dataclass(frozen=True)
class Comparison:
    rows: int
    live: dict[str, float]
    new: dict[str, float]
    is_worse: bool
    """By more than chance."""

    @property
    def figures(self) -> dict[str, Any]:
        return {"rows": self.rows, "live": self.live, "new": self.new}


def compare(live: Rival, new: Outcome, dataset: Dataset) -> Comparison | None:
    """None if there are too few such rows."""
    measured, scheme = new.measured, new.classifier.holdout.scheme
    becomes = live.classes_in(new.classifier)
    held = np.zeros(len(dataset.targets), bool)
    held[measured.rows] = True
    is_known = np.isin(dataset.targets, becomes) & (live.targets >= 0)
    if (usable := held & is_known).sum() < _FEWEST_ROWS:
        return None
    # The record flatters the live version, which was calibrated on it; later rows make up for that.
    recalled = _recalled(live, scheme, usable, becomes)
    rest = usable & ~np.isin(np.arange(len(usable)), recalled.rows)
    old = recalled.joined(_predicted(live, scheme, rest, becomes, dataset))
    if len(old.rows) < _FEWEST_ROWS:
        return None
    others = np.flatnonzero(held & ~is_known)
    old = _with_new_classes(old, others[: len(others) * len(old.rows) // usable.sum()], dataset)
    places, targets = measured.rows.searchsorted(old.rows), dataset.targets[old.rows]
    chances = measured.prediction.probabilities[places, targets]
    ours = _Answers(old.rows, measured.prediction.indices[places] == targets, losses_of(chances))
    excess = ours.losses - old.losses
    chance = _SURE * standard_error(excess, draws(dataset, scheme, old.rows))
    is_worse = excess.mean() > max(chance, _LEAST_SHARE * old.losses.mean())
    return Comparison(len(old.rows), old.scores(), ours.scores(), bool(is_worse))


def _recalled(live: Rival, scheme: Scheme, usable: Mask, becomes: Ranks) -> _Answers:
    """After a split by time, the weights went on to learn every row. Only the record can tell."""
    record, hashes = live.classifier.held_out, short_hashes(live.dataset)
    alike = scheme.by == "time" and live.classifier.holdout.scheme == scheme
    merged = len(np.unique(becomes)) < len(becomes)
    recorded = record.hashes[: record.sampled if alike and not merged else 0]
    _, rows, entries = np.intersect1d(hashes, recorded, return_indices=True)
    kept = usable[rows] & (record.targets[entries] == live.targets[rows])
    rows, entries = rows[kept], entries[kept]
    right = record.predicted[entries] == record.targets[entries]
    return _Answers(rows, right, losses_of(record.label_probabilities[entries].astype(np.float64)))


def _predicted(
    live: Rival, scheme: Scheme, usable: Mask, becomes: Ranks, dataset: Dataset
) -> _Answers:
    """By as many members as the new version's rows are: one, or after a split by time, all."""
    classifier, rows = live.classifier, np.flatnonzero(usable)
    holdout, record = classifier.holdout, classifier.held_out
    judges = np.zeros((len(holdout.starts), len(rows)), bool)
    if holdout.scheme == scheme and scheme.by != "time":
        places = classifier.places_of(live.dataset.classes)
        judges = holdout.for_classes(places).held_out(live.dataset)[:, rows]
    # A row is as good as seen if others of its group, or of its stretch of time, were.
    own_draws = draws(dataset, scheme, rows)
    seen = np.isin(own_draws, own_draws[record.has_learned(live.dataset)[rows]])
    unseen = record.never_saw(live.dataset)[rows] & ~seen & ~judges.any(axis=0)
    judges[: None if scheme.by == "time" else 1] |= unseen
    judged, prediction = classifier.predict_by(live.features(rows), judges)
    targets = dataset.targets[rows[judged]]
    chances = (prediction.probabilities * (becomes == targets[:, np.newaxis])).sum(axis=1)
    return _Answers(rows[judged], becomes[prediction.indices] == targets, losses_of(chances))


def _with_new_classes(old: _Answers, rows: Ranks, dataset: Dataset) -> _Answers:
    """It never answers a class that it lacks, and is taken to guess at it by its frequency."""
    total, targets = len(old.rows) + len(rows), dataset.targets[rows]
    guessed = losses_of(np.bincount(targets)[targets] / total)
    rarer = old._replace(losses=old.losses - np.log(len(old.rows) / total))
    return rarer.joined(_Answers(rows, np.zeros(len(rows), bool), guessed))
