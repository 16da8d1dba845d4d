"""Which split a job is validated by, and which inputs that leaves it."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from classifyd.errors import Invalid, TooLarge, TrainingFailed
from classifyd.limits import Limits
from classifyd.model.classifier import Classifier
from classifyd.model.fitting.fit import Fit
from classifyd.model.fitting.fitted import Fitted
from classifyd.model.inputs.codes import as_codes
from classifyd.model.inputs.left_out import NOTHING, LeftOut
from classifyd.model.splits import BY_ROWS, Scheme
from classifyd.model.validation.evidence import candidates
from classifyd.model.validation.probes import Prober
from classifyd.policy import Validation
from classifyd.tables.parse.names import match_names
from classifyd.tables.slots import lay_out, slot_of
from classifyd.tables.typed import Dataset

_FEWEST_ROWS = 100
_LATEST_SHARE = 0.2
_ENOUGH_LATEST_ROWS = 50_000


@dataclass(frozen=True)
class Choice:
    scheme: Scheme = BY_ROWS
    reason: str = "Rows were held out at random."
    left_out: LeftOut = NOTHING
    familiar: dict[str, float] | None = None
    """The accuracy and log loss on random rows, where the split is another."""

    def settings_for(
        self, dataset: Dataset, given: Mapping[str, Any], parent: Classifier | None
    ) -> dict[str, Any]:
        """By time all members hold out the same rows, so they hold out more than otherwise."""
        if self.scheme.by != "time" or parent:
            return dict(given)
        share = min(_LATEST_SHARE, _ENOUGH_LATEST_ROWS / len(dataset.targets))
        return {"validation_fraction": share, **given}


def choose(
    dataset: Dataset,
    wish: Validation,
    parent: Classifier | None,
    limits: Limits,
    run: Callable[[Fit], Fitted] = Fit.run,
) -> Choice:
    """`run` takes a trial to its end."""
    column = wish.get("column")
    if column is not None:
        column = match_names([column], [each.name for each in dataset.columns]).get(column, column)
    asked = None if wish["by"] == "auto" else Scheme(wish["by"], column)
    if parent:
        return _inherited(dataset, asked, parent)
    if asked == BY_ROWS:
        return Choice(reason="Random rows, as the network's `validation` asks.")
    # The probes have settings of their own, which the limits or the rows may not allow.
    with suppress(TooLarge, TrainingFailed):
        prober = Prober(dataset, limits, run)
        if asked:
            return _built_for(dataset, asked, asked, _as_asked(asked), prober)
        return _hardest(dataset, prober)
    return Choice(asked, _as_asked(asked), _entity(dataset, asked)) if asked else Choice()


def _hardest(dataset: Dataset, prober: Prober) -> Choice:
    schemes = candidates(dataset) if len(dataset.targets) >= _FEWEST_ROWS else []
    if not schemes:
        return Choice(reason="Random rows, since the rows show no sign of an order or of groups.")
    # New groups are a part of later rows, so time must be much the harder to be the cause.
    gaps = {scheme: prober.gap(scheme) / (2 if scheme.by == "time" else 1) for scheme in schemes}
    scheme = max(gaps, key=gaps.__getitem__)
    if gaps[scheme]:
        reason = f"In a trial, {_rows_of(scheme)} proved harder than random ones."
    else:
        tried = "; ".join(map(_rows_of, schemes))
        scheme, reason = BY_ROWS, f"Random rows, since these proved no harder: {tried}."
    # Without a date, the order may be no more than that of groups arriving in turn.
    order = scheme if scheme.by == "group" and not schemes[-1].column else schemes[-1]
    return _built_for(dataset, scheme, order, reason, prober)


def _built_for(
    dataset: Dataset, scheme: Scheme, order: Scheme, reason: str, prober: Prober
) -> Choice:
    """Where rows have an `order` in time, later ones will come, whichever split is harder."""
    left_out = prober.unhelpful_later(order) if order.by == "time" else NOTHING
    if scheme.by == "group":
        left_out, entity = replace(left_out, categories=()), _entity(dataset, scheme)
        # A number that each group has its own of may also be a measurement of the group.
        if not (entity.numbers and prober.helps(scheme, left_out, left_out | entity)):
            left_out |= entity
    if names := _names(dataset, left_out, but=scheme.column if scheme.by == "group" else None):
        reason += f" It does not use {names}: that did not help with later rows."
    easy = None if scheme == BY_ROWS else prober.familiar(scheme)
    return Choice(scheme, reason, left_out, easy.scores if easy else None)


def _inherited(dataset: Dataset, asked: Scheme | None, parent: Classifier) -> Choice:
    """Any other split would hold out rows that the parent has learned; but later rows are new."""
    scheme = asked or parent.holdout.scheme
    if scheme.by != "time" and scheme != parent.holdout.scheme:
        raise Invalid(
            "changed_architecture",
            f"from_version keeps that version's split: {_rows_of(parent.holdout.scheme)}. "
            "Train without it, or set the network's `validation` to auto.",
        )
    left_out = NOTHING
    if scheme != BY_ROWS:
        used = {parent.columns[owner].name for owner in np.unique(parent.inputs.owners)}
        slots = [slot for slot in lay_out(parent.columns).slots if slot.column.kind == "category"]
        unused = tuple(slot.place for slot in slots if slot.column.name not in used)
        left_out = LeftOut(tuple(np.flatnonzero(parent.inputs.scales == 0).tolist()), unused)
    reason = f"{_rows_of(scheme)} that the version it started from had not learned."
    return Choice(scheme, reason[0].upper() + reason[1:], left_out)


def _entity(dataset: Dataset, scheme: Scheme) -> LeftOut:
    """The name of a new group says nothing, so weights that are meant for it do without."""
    slot = slot_of(dataset.columns, scheme.column) if scheme.by == "group" else None
    if slot and slot.column.kind == "category":
        return LeftOut(categories=(slot.place,))
    return LeftOut(numbers=(slot.place,)) if slot and as_codes(dataset, scheme.column) else NOTHING


def _as_asked(scheme: Scheme) -> str:
    return f"The network's `validation` asks for {_rows_of(scheme)}."


def _rows_of(scheme: Scheme) -> str:
    if scheme.by == "group":
        return f"rows with a new {scheme.column!r}"
    if scheme.by == "time":
        return f"later rows by {scheme.column!r}" if scheme.column else "rows that arrived later"
    return "random rows"


def _names(dataset: Dataset, left_out: LeftOut, but: str | None) -> str:
    names = []
    for slot in lay_out(dataset.columns).slots:
        kind, name = slot.column.kind, repr(slot.column.name)
        places = {"category": left_out.categories, "text": ()}.get(kind, left_out.numbers)
        if slot.place in places and slot.column.name != but:
            names.append(f"the long-term trend in {name}" if kind == "date" else name)
    return ", ".join(names)
