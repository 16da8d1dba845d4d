"""A search as an experiment: its rows, its space, and how each trial is measured.

It follows from the job alone, so every worker arrives at the same one and none is stored.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from classifyd.catalog.search_space import Settings, Space, applied
from classifyd.catalog.searches import too_few_rows
from classifyd.limits import Limits
from classifyd.model import Classifier, Fit, Outcome, score
from classifyd.model.repeats import as_observations
from classifyd.store.records.jobs import Plan
from classifyd.tables.typed import Dataset
from classifyd.training.data import TrainingData
from classifyd.training.search.default_space import VARIED, default_space
from classifyd.training.search.rows import Mask, sample, subset

_RESERVED_SHARE = 0.2
_FOLDS = 5
_ENOUGH_VALIDATION_ROWS = 4_000
_SPLITTING_SETTINGS = frozenset({"members", "validation_fraction", "seed"})
"""They decide which rows a fit holds out."""
_SWITCHES = frozenset({"recipe", "encoding", "loss", "optimizer"})
"""They call for other defaults."""


@dataclass(frozen=True)
class Round:
    """One fit of a trial."""

    dataset: Dataset
    overrides: Settings
    validation: Dataset | None = None
    """None where the trial is measured on the rows that its members hold out."""

    def measure(self, outcome: Outcome) -> dict[str, Any]:
        metrics = outcome.metrics
        if rows := self.validation:
            metrics = score(outcome.classifier.predict(rows.features), rows.targets, rows.classes)
        if metrics is None:
            raise too_few_rows("with these settings there are none")
        return {name: metrics[name] for name in ("rows", "log_loss", "accuracy")}


@dataclass(frozen=True)
class Design:
    data: TrainingData
    own: Settings
    """The job's settings, as given."""
    resolved: Settings
    """The same, with every default worked out."""
    space: Space
    reserved: Mask
    """The rows that no trial sees, on which the version is measured."""
    rounds: list[Round]

    def settings_with(self, changes: Settings) -> Settings:
        """Defaults are spelt out, or they would shift with a round's rows and members."""
        names = [*self.space, *([] if changes.keys() & _SWITCHES else VARIED)]
        return applied({name: self.resolved[name] for name in names} | self.own, changes)


def design_search(data: TrainingData, plan: Plan, limits: Limits) -> Design:
    own, dataset, parent = plan.settings, data.dataset, data.parent
    ordinary = _rehearse(dataset, own, parent, limits).classifier
    resolved: Settings = ordinary.settings | {"max_seconds": None} | own
    space = plan.search.get("space") or _free_space(data, plan, resolved, limits)
    reserved = _reserve(dataset, ordinary, bool(parent))
    rounds = _rounds(subset(dataset, ~reserved), resolved["seed"], space, bool(parent))
    first = _rehearse(rounds[0].dataset, applied(own, rounds[0].overrides), parent, limits)
    if first.metrics is None:
        scarce = "were held out by from_version" if parent else "are distinct to spare any"
        raise too_few_rows(f"too few rows {scarce}")
    return Design(data, own, resolved, space, reserved, rounds)


def _free_space(data: TrainingData, plan: Plan, resolved: Settings, limits: Limits) -> Space:
    """The job's own settings stay fixed. The network's are a start, and so are their defaults."""
    free = [name for name in VARIED if name not in plan.fixed]
    starts = [resolved]
    if (usual := applied(plan.settings, dict.fromkeys(free))) != plan.settings:
        starts.append(_rehearse(data.dataset, usual, data.parent, limits).classifier.settings)
    space = default_space(starts, data.parent)
    return {name: space[name] for name in free if name in space}


def _rehearse(
    dataset: Dataset, own: Settings, parent: Classifier | None, limits: Limits
) -> Outcome:
    """One harmless step of a fit, which shows its settings and the rows that it holds out."""
    harmless = {"max_seconds": 1e-9} | ({"learning_rate": 1e-9} if "learning_rate" in own else {})
    fit = Fit(dataset, own | harmless, parent=parent, limits=limits)
    while not fit.done:
        fit.advance(0, threads=1)
    return fit.finish()


def _reserve(dataset: Dataset, ordinary: Classifier, continues: bool) -> Mask:
    """Rows that an ordinary job's first members hold out, so that the version's will too."""
    held = np.logical_or.accumulate(ordinary.holdout.held_out(dataset))
    # A search from a version has only that version's held-out rows, and leaves half to its trials.
    share = min(_RESERVED_SHARE, held[-1].mean() / 2) if continues else _RESERVED_SHARE
    enough = next((rows for rows in held if rows.mean() >= share), held[-1])
    return sample(as_observations(dataset, ordinary.holdout.copies), share, among=enough)


def _rounds(rows: Dataset, seed: int, space: Space, continues: bool) -> list[Round]:
    """A cheap look that weeds out the hopeless, then a thorough one."""
    if continues:
        return [Round(rows, {})]  # The parent's members and held-out rows cannot be changed.
    one_fold = {"members": 1, "validation_fraction": 1 / _FOLDS, "seed": seed}
    if space.keys() & _SPLITTING_SETTINGS:
        held = sample(rows, 1 / _FOLDS)
        return [Round(rows, one_fold), Round(subset(rows, ~held), {}, subset(rows, held))]
    folds = min(math.ceil(_FOLDS * _ENOUGH_VALIDATION_ROWS / len(rows.targets)), _FOLDS)
    return [Round(rows, one_fold), Round(rows, one_fold | {"members": folds, "seed": seed ^ 1})]
