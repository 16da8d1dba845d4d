"""A search as an experiment: its rows, its space, and how each trial is measured.

It follows from the job alone, so every worker arrives at the same one and none is stored.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from classifyd.model import Classifier
from classifyd.model.fitting.fitted import Fitted
from classifyd.model.fitting.start import lineage
from classifyd.model.fitting.task import resolve_for
from classifyd.model.metrics import log_losses
from classifyd.model.splits import Mask, Scheme, draws, reserve, split
from classifyd.model.validation.choice import Choice
from classifyd.search.bookkeeping import too_few_rows
from classifyd.search.default_space import VARIED, default_space
from classifyd.search.space import Settings, Space, applied
from classifyd.store.records.jobs import Plan
from classifyd.tables.typed import Dataset

_RESERVED_SHARE = 0.2
_FOLDS = 5
_BLOCKS = 20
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

    def measure(self, fitted: Fitted, scheme: Scheme) -> dict[str, Any]:
        """`blocks` has sums over fixed parts of the rows, by which trials are compared in pairs."""
        dataset, rows, prediction = self.dataset, fitted.rows, fitted.prediction
        if self.validation:
            dataset, rows = self.validation, np.arange(len(self.validation.targets), dtype=np.int32)
            prediction = fitted.classifier.predict(dataset.features)
        if not len(rows):
            raise too_few_rows("with these settings there are none")
        targets = dataset.targets[rows]
        losses = log_losses(prediction, targets)
        return {
            "rows": len(rows),
            "log_loss": float(losses.mean()),
            "accuracy": float((prediction.indices == targets).mean()),
            "blocks": np.bincount(draws(dataset, scheme, rows) % _BLOCKS, losses).tolist(),
        }


@dataclass(frozen=True)
class Design:
    choice: Choice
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


def design_search(
    dataset: Dataset, choice: Choice, parent: Classifier | None, plan: Plan
) -> Design:
    own, scheme = plan.settings, choice.scheme
    resolved = resolve_for(dataset, choice.settings_for(dataset, own, parent), parent)
    space = plan.search.get("space") or _free_space(dataset, parent, plan, resolved)
    ordinary = split(dataset, scheme, resolved, lineage(dataset, parent))
    # A search from a version has only that version's held-out rows, and leaves half to its trials.
    share = min(_RESERVED_SHARE, ordinary.held.any(axis=0).mean() / 2 if parent else 1)
    reserved = reserve(dataset, ordinary, share)
    rest = dataset.take(np.flatnonzero(~reserved))
    rounds = _rounds(rest, scheme, resolved["seed"], space, bool(parent))
    if split(rest, scheme, resolved | rounds[0].overrides, lineage(rest, parent)).why_none:
        scarce = "were held out by from_version" if parent else "are distinct to spare any"
        raise too_few_rows(f"too few rows {scarce}")
    return Design(choice, own, resolved, space, reserved, rounds)


def _free_space(
    dataset: Dataset, parent: Classifier | None, plan: Plan, resolved: Settings
) -> Space:
    """The job's own settings stay fixed. The network's are a start, and so are their defaults."""
    free = [name for name in VARIED if name not in plan.fixed]
    starts = [resolved]
    if (usual := applied(plan.settings, dict.fromkeys(free))) != plan.settings:
        starts.append(resolve_for(dataset, usual, parent))
    space = default_space(starts, parent)
    return {name: space[name] for name in free if name in space}


def _rounds(rows: Dataset, scheme: Scheme, seed: int, space: Space, continues: bool) -> list[Round]:
    """A cheap look that weeds out the hopeless, then a thorough one."""
    if continues:
        return [Round(rows, {})]  # The parent's members and held-out rows cannot be changed.
    one_fold = {"members": 1, "validation_fraction": 1 / _FOLDS, "seed": seed}
    if space.keys() & _SPLITTING_SETTINGS:
        [held] = split(rows, scheme, one_fold | {"seed": seed ^ 1}).held
        rest, validation = (rows.take(np.flatnonzero(part)) for part in (~held, held))
        return [Round(rows, one_fold), Round(rest, {}, validation)]
    folds = min(math.ceil(_FOLDS * _ENOUGH_VALIDATION_ROWS / len(rows.targets)), _FOLDS)
    return [Round(rows, one_fold), Round(rows, one_fold | {"members": folds, "seed": seed ^ 1})]
