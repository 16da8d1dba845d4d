"""Which rows each member trains on, and which it holds out. Every split is made here."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from classifyd.errors import Invalid, suggestion
from classifyd.tables.hashing import scramble, text_numbers
from classifyd.tables.slots import lay_out
from classifyd.tables.typed import Dataset, Series

Mask = NDArray[np.bool_]
Hashes = NDArray[np.uint64]
Ranks = NDArray[np.int64]

CIRCLE = 2**32
_FEWEST_DISTINCT_ROWS = 30
_FEWEST_HELD_OUT = 10
_FEW_DISTINCT_ROWS = 1_000
_STRETCHES = 10
_RUN_ROWS = 200


@dataclass(frozen=True)
class Scheme:
    """Hold out random rows, whole groups of a column, or the latest by a column or by arrival."""

    by: Literal["rows", "group", "time"] = "rows"
    column: str | None = None


BY_ROWS = Scheme()


@dataclass(frozen=True, eq=False)
class Holdout:
    """A hash puts each row or group on a circle, and a member holds out an arc for each class.

    So equal rows are never parted, and the arcs alone tell which rows a member cannot have seen.
    """

    salt: int
    starts: NDArray[np.int64]
    """[members, classes]"""
    lengths: NDArray[np.int64]
    scheme: Scheme = BY_ROWS

    def held_out(self, dataset: Dataset) -> Mask:
        """[members, rows]"""
        points, first_rows, units = _points(dataset, self.scheme, self.salt)
        classes = dataset.targets[first_rows]
        arcs = zip(self.starts, self.lengths, strict=True)
        held = [(points - start[classes]) % CIRCLE < length[classes] for start, length in arcs]
        return np.asarray(np.array(held)[:, units])

    def for_classes(self, places: Ranks) -> "Holdout":
        """For a dataset whose class i is this one's `places[i]`. Of class -1 it saw no row."""
        lengths = np.where(places < 0, 0, self.lengths[:, places])
        return replace(self, starts=self.starts[:, places], lengths=lengths)


@dataclass(frozen=True)
class Split:
    held: Mask
    """[members, rows]. A member trains on the rows that it does not hold out."""
    holdout: Holdout
    """It has no arcs for a split by time, whose weights are not the version's."""
    why_none: str | None = None


@dataclass(frozen=True)
class Lineage:
    """What the weights that a fit starts from have seen."""

    holdout: Holdout
    places: Ranks
    """For each of the dataset's classes, its place among the parent's, or -1."""
    learned: Mask
    """The rows that are known to have been among the parent's."""


def split(
    dataset: Dataset, scheme: Scheme, settings: Mapping[str, Any], parent: Lineage | None = None
) -> Split:
    members, fraction = settings["members"], settings["validation_fraction"]
    no_arcs = np.zeros((members, len(dataset.classes)), np.int64)
    holdout = Holdout(0, no_arcs, no_arcs, scheme)
    held = np.zeros((members, len(dataset.targets)), bool)
    if fraction == 0:
        return Split(held, holdout, "validation_fraction is 0")
    distinct = len(np.unique(_identities(dataset)))
    if not parent and distinct < _FEWEST_DISTINCT_ROWS:
        return Split(held, holdout, f"{distinct} distinct rows are too few to spare any")
    if scheme.by == "time":
        wanted = held | _latest(dataset, scheme, fraction, parent.learned if parent else None)
        arcs = holdout
    else:
        arcs = _arcs(dataset, scheme, settings, parent)
        wanted = arcs.held_out(dataset)
    if wanted.any(axis=0).sum() >= _FEWEST_HELD_OUT and not wanted.all(axis=1).any():
        return Split(wanted, arcs)
    scarce = "too few rows can be spared"
    return Split(
        held, holdout, "the version it started from has seen the rows" if parent else scarce
    )


def reserve(dataset: Dataset, ordinary: Split, share: float) -> Mask:
    """About that share of the rows, from those that the first members of a job hold out."""
    held = np.logical_or.accumulate(ordinary.held)
    enough = next((rows for rows in held if rows.mean() >= share), held[-1])
    scheme = ordinary.holdout.scheme
    if scheme.by == "time":
        ranks = times(dataset, scheme)
        return np.asarray(enough & (ranks >= np.quantile(ranks, 1 - share)))
    return np.asarray(enough & sample(dataset, scheme, share / max(enough.mean(), share)))


def sample(dataset: Dataset, scheme: Scheme, share: float) -> Mask:
    """About that share of the rows, of the groups, or of the runs of time."""
    units = _units(dataset, scheme)
    if scheme.by == "time":
        ranks = times(dataset, scheme)
        units = (np.sort(ranks).searchsorted(ranks) // _RUN_ROWS + 1).astype(np.uint64)
    return np.asarray(scramble(units) / 2.0**64 < share)


def draws(dataset: Dataset, scheme: Scheme, rows: NDArray[np.integer[Any]]) -> Ranks:
    """For each of those rows, which independent draw it is part of, from 0.

    Rows of one group, or of one stretch of time, go right or wrong together.
    """
    if scheme.by != "time":
        return np.unique(_units(dataset, scheme)[rows], return_inverse=True)[1]
    ranks = times(dataset, scheme)[rows]
    stretches = np.sort(ranks).searchsorted(ranks) * _STRETCHES // len(rows)
    return np.unique(stretches, return_inverse=True)[1]


def cells_of(dataset: Dataset, names: Collection[str]) -> dict[str, Series]:
    """Those columns, whether they are inputs or not."""
    found = {name: cells for name, cells in dataset.ignored.items() if name in names}
    features, texts = dataset.features, iter(dataset.features.texts)
    for slot in lay_out(dataset.columns).slots:
        name, kind = slot.column.name, slot.column.kind
        text = next(texts) if kind == "text" else None
        if name not in names:
            continue
        if text is not None:
            values = np.where(text == "", np.nan, text_numbers(text))
        elif kind == "category":
            # A negative code finds one of the two NaNs at the end.
            hashes = np.append(text_numbers(slot.column.values), [np.nan, np.nan])
            values = hashes[features.codes[:, slot.place]]
        else:
            values = features.numbers[:, slot.place]
        found[name] = Series(kind, values)
    return found


def _column(dataset: Dataset, name: str) -> Series:
    if found := cells_of(dataset, [name]):
        return found[name]
    names = [column.name for column in dataset.columns]
    detail = f"The network's `validation` names the column {name!r}, which no batch has."
    raise Invalid("invalid_validation", detail + suggestion(name, names), column=name)


def _identities(dataset: Dataset) -> Hashes:
    """Equal rows count as one, lest a table that was uploaded twice flatter the metrics.

    But where a few rows recur by their nature, as in a survey or a truth table, so will they at
    prediction. A row is then known by its place in its batch, and a batch by its contents.
    """
    hashes = dataset.row_hashes
    first = hashes[: 2 * _FEW_DISTINCT_ROWS]  # Spares a large table the sorting of them all.
    if len(np.unique(first)) > _FEW_DISTINCT_ROWS or len(np.unique(hashes)) > _FEW_DISTINCT_ROWS:
        return hashes
    _, batches, sizes = np.unique(dataset.origins[:, 0], return_inverse=True, return_counts=True)
    numbers, streamed = dataset.origins[:, 1].astype(np.uint64), sizes < _FEWEST_HELD_OUT
    if not _recur_naturally(dataset, np.where(streamed[batches], 0, batches + 1)):
        return hashes
    contents = np.where(streamed, np.arange(len(sizes)), 0).astype(np.uint64)
    np.add.at(contents, batches, scramble(hashes + numbers))
    return scramble(contents[batches] + numbers)


def _recur_naturally(dataset: Dataset, uploads: Ranks) -> bool:
    """Within an upload: unevenly, or because the columns allow few more rows than there are."""
    _, repeats = np.unique(dataset.row_hashes + uploads.astype(np.uint64), return_counts=True)
    if repeats.mean() < 2:
        return False
    distinct = dataset.features.take(np.unique(dataset.row_hashes, return_index=True)[1])
    columns = (*distinct.numbers.T, *distinct.codes.T, *distinct.texts)
    log_combinations = sum(math.log(len(np.unique(column))) for column in columns)
    return log_combinations <= math.log(4 * len(distinct)) or len(np.unique(repeats)) >= 4


def _units(dataset: Dataset, scheme: Scheme) -> Hashes:
    """A hash that the rows which must stay together share. A row without a group is its own."""
    identities = _identities(dataset)
    if scheme.by != "group" or scheme.column is None:
        return identities
    values = _column(dataset, scheme.column).values + 0.0  # -0.0 has other bits than 0.0
    return np.where(np.isnan(values), identities, scramble(values.view(np.uint64)))


def _points(dataset: Dataset, scheme: Scheme, salt: int) -> tuple[Ranks, Ranks, Ranks]:
    """The distinct points in order, the first row at each, and each row's index among them."""
    bits = _units(dataset, scheme) ^ np.uint64(salt)
    for _ in range(2):
        bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    points = (bits >> np.uint64(32)).astype(np.int64)
    return np.unique(points, return_index=True, return_inverse=True)


def _arcs(
    dataset: Dataset, scheme: Scheme, settings: Mapping[str, Any], parent: Lineage | None
) -> Holdout:
    """The members take successive arcs, and always leave some of each class to train on."""
    members, fraction = settings["members"], settings["validation_fraction"]
    salt = parent.holdout.salt if parent else settings["seed"]
    points, first_rows, _ = _points(dataset, scheme, salt)
    # A group has no one class, so all classes share the arcs of groups.
    strata = np.arange(len(dataset.classes)) * (scheme.by == "rows")
    stratum = strata[dataset.targets[first_rows]]
    counts = np.bincount(stratum, minlength=len(strata))
    by_stratum = np.split(points[np.argsort(stratum, kind="stable")], np.cumsum(counts)[:-1])
    starts, lengths = np.zeros((2, members, len(counts)), np.int64)
    carried = 0.5
    for index, own in enumerate(by_stratum):
        if len(own) < 2:
            continue
        # Rounding is carried from class to class, or many small ones would all round to none.
        edges = (carried + np.arange(members + 1) * fraction * len(own)).astype(np.int64)
        carried = (carried + fraction * len(own)) % 1
        ends = edges[:-1] + np.diff(edges).clip(max=len(own) - 1)
        starts[:, index] = own[edges[:-1] % len(own)]
        lengths[:, index] = (own[ends % len(own)] - starts[:, index]) % CIRCLE
    starts, lengths = starts.take(strata, axis=1), lengths.take(strata, axis=1)
    if parent:
        kept = (parent.places >= 0) | (scheme.by == "group")
        inherited = parent.holdout.for_classes(parent.places.clip(min=0))
        starts[:, kept], lengths[:, kept] = inherited.starts[:, kept], inherited.lengths[:, kept]
    return Holdout(salt, starts, lengths, scheme)


def times(dataset: Dataset, scheme: Scheme) -> Ranks:
    """Each row's rank in time. A repeat has that of its first copy, and no time comes first."""
    _, first_rows, copies = np.unique(_identities(dataset), return_index=True, return_inverse=True)
    if scheme.column is None:
        return first_rows[copies]
    cells = _column(dataset, scheme.column)
    if cells.kind not in ("date", "number"):
        detail = (
            f"`validation` by time needs dates or numbers, and {scheme.column!r} holds neither."
        )
        raise Invalid("invalid_validation", detail, column=scheme.column)
    values = np.nan_to_num(cells.values[first_rows], nan=-np.inf)
    return np.unique(values, return_inverse=True)[1][copies]


def _latest(dataset: Dataset, scheme: Scheme, fraction: float, learned: Mask | None) -> Mask:
    """The latest rows, but at most half of any class: one that is new must be learned as well."""
    ranks = times(dataset, scheme)
    cut = min(np.quantile(ranks, 1 - fraction, method="lower"), ranks.max() - 1)
    if learned is not None:
        cut = ranks[learned].max(initial=cut)
    by_class = ranks[np.lexsort((ranks, dataset.targets))]
    counts = np.bincount(dataset.targets)
    medians = by_class[(np.cumsum(counts) - counts // 2 - 1).clip(min=0)]
    return np.asarray(ranks > np.maximum(medians, cut)[dataset.targets])
