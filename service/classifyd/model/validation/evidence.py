"""Signs that a table's rows are not independent, and so that a random split would flatter it.

This is a quick look, which nearly all shuffled tables pass. What it finds is then tried out.
"""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from classifyd.model.splits import Ranks, Scheme, cells_of, times
from classifyd.tables.hashing import scramble
from classifyd.tables.parse.names import name_hint
from classifyd.tables.slots import lay_out
from classifyd.tables.typed import Dataset, Series

_SAMPLE_ROWS = 20_000
_MOST_PAIRS = 4_000
_MOST_SIGNALS = 32
_STRETCHES = 10
_UNLIKELY = 4.5
"""In standard errors. It is high, since many signals and columns are looked at."""
_LEAST_LIKENESS = 0.2
"""A correlation. Equal measurements are often a little more alike than close ones."""
_HANDFUL = 100
_MOST_UNEVEN = 25
_FEWEST_GROUPS = 8
_MOST_GROUP_COLUMNS = 3
_OF_BIRTH = re.compile(r"birth|born|(?<![a-z])dob(?![a-z])", re.IGNORECASE)
_OF_ENTITY = re.compile(
    r"patient|customer|client|user|subject|person|account|device", re.IGNORECASE
)
_OF_TIME = re.compile(
    r"time|date|year|month|week|day|hour|step|period|epoch|tick|season|^ts?$", re.IGNORECASE
)


class _Signals(NamedTuple):
    """Yes-or-no facts about some rows, standardised: their classes, and their larger cells."""

    rows: Ranks
    values: NDArray[np.float32]
    """[rows, signals]"""
    owners: NDArray[np.str_]

    def apart_from(self, column: str | None) -> NDArray[np.float32]:
        return self.values[:, self.owners != column]

    def order_by(self, values: NDArray[np.generic]) -> Ranks:
        """Ties are shuffled, or the order of arrival would pass for that of the values."""
        shuffled = np.argsort(scramble(self.rows.astype(np.uint64)))
        return shuffled[np.argsort(values[shuffled], kind="stable")]


def candidates(dataset: Dataset) -> list[Scheme]:
    """Splits that may be harder than a random one: by the likeliest groups, and then by time."""
    distinct = np.sort(np.unique(dataset.row_hashes, return_index=True)[1])
    if len(distinct) > _SAMPLE_ROWS:
        # In runs, so that neighbours stay neighbours.
        runs = np.linspace(0, len(distinct) - 100, _SAMPLE_ROWS // 100).astype(np.int64)
        sample = distinct[(runs[:, np.newaxis] + np.arange(100)).ravel()]
    else:
        sample = distinct
    signals = _signals(dataset, sample)
    rows = dataset.take(sample)
    cells = cells_of(rows, {column.name for column in dataset.columns})
    likeness = {name: _group_evidence(signals, name, each, rows) for name, each in cells.items()}
    likeliest = sorted(likeness, key=likeness.__getitem__, reverse=True)[:_MOST_GROUP_COLUMNS]
    schemes = [Scheme("group", name) for name in likeliest if likeness[name]]
    for scheme in _orders(rows, cells):
        if _changes_along(signals, scheme.column, times(rows, scheme)):
            return [*schemes, scheme]
    return schemes


def _signals(dataset: Dataset, rows: Ranks) -> _Signals:
    targets, features = dataset.targets[rows], dataset.features
    commonest = np.argsort(-np.bincount(targets))[: min(len(dataset.classes) - 1, 4)]
    facts = [(dataset.label, targets == target) for target in commonest]
    slots = [s for s in lay_out(dataset.columns).slots if s.column.kind in ("number", "category")]
    for slot in slots[:: len(slots) // _MOST_SIGNALS + 1]:
        if slot.column.kind == "number":
            values = features.numbers[rows, slot.place]
        else:
            values = scramble(features.codes[rows, slot.place].astype(np.uint64))
        middle = np.sort(values)[np.count_nonzero(values == values) // 2 - 1]
        above = values > middle
        facts.append((slot.column.name, above if above.any() else values >= middle))
    values = np.array([fact for _, fact in facts], np.float32).T
    return _Signals(rows, _standardised(values), np.array([owner for owner, _ in facts]))


def _standardised(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """A fact of very few rows is shrunk, or two of them side by side would look like a pattern."""
    centred = values - values.mean(axis=0)
    return np.ascontiguousarray(centred / np.maximum(centred.std(axis=0), 0.2))


def _group_evidence(signals: _Signals, name: str, cells: Series, rows: Dataset) -> float:
    """0 unless each value covers a run or a handful of rows, and those rows are alike."""
    values = cells.values[~np.isnan(cells.values)]
    counts = np.unique(values, return_counts=True)[1]
    distinct = len(counts)
    if cells.kind == "date" or distinct < _FEWEST_GROUPS or 2 * len(values) < len(cells.values):
        return 0.0
    in_runs = np.count_nonzero(np.diff(values)) < min(2 * distinct, len(values) / 2)
    are_handfuls = counts.mean() <= _HANDFUL
    if cells.kind == "number":
        # A measurement also repeats, but seldom, or far more at one value, such as 0.
        are_handfuls &= counts.mean() > 1.15 and counts.max() <= _MOST_UNEVEN * counts.mean()
    is_marked = in_runs or name in rows.ignored
    if not (is_marked or (distinct >= 20 and are_handfuls)):
        return 0.0
    of_label, of_cells = _likeness(signals, name, cells.values, ordered=cells.kind == "number")
    # A column that bears on the label alone, with many rows for each value, is just a good input.
    is_named = name_hint(name) == "id" or _OF_ENTITY.search(name)
    is_entity = is_marked or is_named or of_cells or counts.mean() <= 12
    return 10 * of_label + of_cells if is_entity else 0.0


def _likeness(
    signals: _Signals, column: str, values: NDArray[np.float64], ordered: bool
) -> tuple[float, float]:
    """How much more alike rows of one value are than rows of adjacent values, beyond chance: in
    their labels, and in their other cells.
    """
    order = signals.order_by(values)
    steps = np.diff(values[order])
    facts = signals.apart_from(column)

    def correlation(chosen: NDArray[np.bool_]) -> tuple[NDArray[np.float32], int]:
        pairs = np.flatnonzero(chosen)
        pairs = pairs[:: len(pairs) // _MOST_PAIRS + 1]
        products = facts[order[pairs]] * facts[order[pairs + 1]]
        return products.sum(axis=0) / max(len(pairs), 1), max(len(pairs), 1)

    within, pairs = correlation(steps == 0)
    # Rows with close numbers are alike too, and a network rightly learns from that.
    across, others = correlation(steps > 0) if ordered else (0 * within, np.inf)
    excess = within - np.maximum(across, 0)
    least = max(_UNLIKELY * np.sqrt(1 / pairs + 1 / others), _LEAST_LIKENESS * ordered)
    is_label = signals.owners[signals.owners != column] == signals.owners[0]
    excess[excess <= least] = 0
    return float(excess[is_label].sum()), float(excess[~is_label].sum())


def _orders(rows: Dataset, cells: dict[str, Series]) -> list[Scheme]:
    """The orders that may be those of time. Of several dates, the latest is that of the event."""
    dates = {
        name: float(np.nanmedian(each.values))
        for name, each in cells.items()
        if each.kind == "date" and np.isnan(each.values).mean() < 0.2 and not _OF_BIRTH.search(name)
    }
    in_order = {name for name, each in cells.items() if _is_sorted(each)}
    by_date = sorted(dates, key=lambda name: (name not in in_order, -dates[name]))
    has_clock = any(map(_OF_TIME.search, in_order))
    was_sorted = not has_clock and (_is_by_class(rows.targets) or in_order - set(rows.ignored))
    return [Scheme("time", name) for name in by_date[:1]] + [Scheme("time")] * (not was_sorted)


def _is_by_class(targets: NDArray[np.int32]) -> bool:
    """Each class comes in a few runs, or the last fifth of the rows all but lacks a common one."""
    shares = np.bincount(targets) / len(targets)
    last = targets[-len(targets) // 5 :]
    is_lacking = np.bincount(last, minlength=len(shares)) / len(last) < shares / 5
    return bool(np.count_nonzero(np.diff(targets)) < 3 * len(shares) or shares @ is_lacking > 0.2)


def _is_sorted(cells: Series) -> bool:
    """A category counts if it is a few long runs. Many runs are entities, arriving in turn."""
    values = cells.values[~np.isnan(cells.values)]
    steps = np.diff(values)
    changes = np.count_nonzero(steps)
    if cells.kind in ("number", "date"):
        return bool(changes and ((steps >= 0).all() or (steps <= 0).all()))
    return bool(0 < changes < _FEWEST_GROUPS and changes < len(np.unique(values)))


def _changes_along(signals: _Signals, column: str | None, ranks: Ranks) -> bool:
    """Neighbours are alike; or a signal, or its bearing on the label, differs between stretches."""
    facts = signals.apart_from(column)[signals.order_by(ranks)]
    facts = np.hstack([facts, _standardised(facts[:, 1:] * facts[:, :1])])
    neighbours = (facts[1:] * facts[:-1]).sum(axis=0) / np.sqrt(len(facts))
    stretches = np.array_split(facts, _STRETCHES)
    chi_squared = sum(each.sum(axis=0) ** 2 / len(each) for each in stretches)
    return bool(neighbours.max() > _UNLIKELY or np.max(chi_squared) > 2 * _UNLIKELY**2)
