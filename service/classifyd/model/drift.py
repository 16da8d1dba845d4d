"""Whether the rows that are asked about still look like those trained on, from counts alone.

Each column is cut into bins. Drift is the largest change in the share of any bin, or of all the
bins up to one, as Cohen's h. On that scale 2% of cells turning empty, where none were, counts
as much as the median moving past 14% of the rows.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from classifyd.model.export.checks import field, floats, indices, require
from classifyd.network.histograms import BINS, EDGES, count_bins
from classifyd.tables.slots import lay_out
from classifyd.tables.typed import MISSING, Column, Dataset, Features

Counts = NDArray[np.float64]
"""[columns, BINS]"""

FEWEST_ROWS = 100
"""Fewer rows than this, in training or asked about, say nothing."""
MEMORY_ROWS = 250.0
"""A row's weight among the recent ones falls by a factor of e over this many later rows."""
LOWEST_BIN, MISSING_BIN = 0, BINS - 1
"""The lowest bin has the numbers below all those trained on, or a category's unseen values."""

_SMALLEST_CHANGE = 0.25
"""In Cohen's h. Less than this is no drift, however many rows show it."""
_FALSE_ALARMS = 0.0005
"""The chance, at one look, that some column is named though nothing has changed."""
_ROWS_AT_ONCE = 512
_MOST_REFERENCE_ROWS = 50_000
_ROUNDING = 1e-6
"""A number sent in single precision must fall in the same bin."""


@dataclass(frozen=True)
class Reference:
    """How a version's training rows fall into bins."""

    kinds: dict[str, str]
    """By the name of each column that is an input."""
    places: NDArray[np.int64]
    edges: NDArray[np.float64]
    """[columns, EDGES], rising"""
    counts: Counts

    def count(self, features: Features, counts: Counts, recent: Counts) -> None:
        """Adds the rows to both, in place."""
        inputs = features.numbers, features.codes, _text_lengths(features)
        room = np.empty(_ROWS_AT_ONCE)
        count_bins(*inputs, self.places, self.edges, counts, recent, MEMORY_ROWS, room)

    def drift(self, counts: Counts, rows: float | None = None) -> dict[str, float]:
        """By column, where 1 is the least change that both matters and cannot be chance."""
        rows, trained = rows or counts[0].sum(), self.counts[0].sum()
        if min(rows, trained) < FEWEST_ROWS:
            return {}
        sigmas = -NormalDist().inv_cdf(_FALSE_ALARMS / (4 * BINS * len(counts)))
        asked = counts * (rows / counts[0].sum())
        # Other units leave zeros alone, so where most cells are 0 only the rest can show them.
        rest = self.counts < trained / 2
        rest[:, MISSING_BIN] = False
        whole, others = (asked, self.counts), (asked * rest, self.counts * rest)
        changes = [
            _change(*whole, *whole, sigmas),
            *(
                _change(a.cumsum(axis=1), b.cumsum(axis=1), a, b, sigmas)
                for a, b in (whole, others)
            ),
            _shift(*others),
        ]
        return dict(zip(self.kinds, np.max(changes, axis=0).tolist(), strict=True))

    def recent_drift(self, recent: Counts) -> dict[str, float]:
        # Kish's effective sample size, for weights that fall off exponentially.
        full = recent[0].sum() / MEMORY_ROWS
        return self.drift(recent, 2 * MEMORY_ROWS * full / (2 - full))

    def describe_change(self, column: int, counts: NDArray[np.float64]) -> str:
        """In words, where that column's `counts` differ most from training."""
        now, then = counts / counts.sum(), self.counts[column] / self.counts[column].sum()
        edges = self.edges[column][np.isfinite(self.edges[column])]
        kind = list(self.kinds.values())[column]
        bins = {"are empty": slice(MISSING_BIN, None)}
        if kind == "category":
            bins["are new values"] = slice(LOWEST_BIN + 1)
        else:
            wording = "are over {:,.10g}" if kind == "number" else "have over {:.0f} characters"
            for place, edge in enumerate(edges):
                shown = float(f"{edge:.4g}") if abs(edge) > _ROUNDING**2 else 0
                bins[wording.format(shown)] = slice(place + 1, MISSING_BIN)
        shares = {text: (now[some].sum(), then[some].sum()) for text, some in bins.items()}
        text = max(shares, key=lambda text: _distance(*shares[text]))
        if _distance(*shares[text]) < _SMALLEST_CHANGE:
            return "its values occur in other proportions than in training"
        return (
            f"{shares[text][0]:.0%} of its cells {text}, against {shares[text][1]:.0%} in training"
        )

    def missing_share(self, column: int) -> float:
        return float(self.counts[column, MISSING_BIN] / self.counts[column].sum())

    def typical_size(self, column: int) -> tuple[float, float]:
        """Bounds on the median size of a column's numbers other than 0. Both are 0 if none is."""
        edges = self.edges[column][np.isfinite(self.edges[column])]
        ends = np.abs([edges[:-1], edges[1:]])
        least, most = ends.min(axis=0) * (edges[:-1] * edges[1:] > 0), ends.max(axis=0)
        counts = np.rint(self.counts[column, 1 : len(edges)] * (most > _ROUNDING**2)).astype(int)
        if not counts.any():
            return 0.0, 0.0
        return float(np.median(least.repeat(counts))), float(np.median(most.repeat(counts)))

    def to_json(self) -> dict[str, Any]:
        return {
            "columns": list(self.kinds.items()),
            "places": self.places.tolist(),
            "edges": [row[np.isfinite(row)].tolist() for row in self.edges],
            "counts": self.counts.astype(int).tolist(),
        }

    @staticmethod
    def from_json(document: Mapping[str, Any]) -> "Reference":
        places, counts = np.array(document["places"]), np.array(document["counts"], np.float64)
        return Reference(dict(document["columns"]), places, _padded(document["edges"]), counts)

    @staticmethod
    def from_export(document: Any, columns: Sequence[Column]) -> "Reference":
        """The document is untrusted, and the kernel that counts checks no bounds."""
        kinds, places = (
            {slot.column.name: slot.column.kind for slot in lay_out(columns).slots},
            _places(columns),
        )
        given, rows = field(document, "columns", list), field(document, "edges", list)
        require(len(given) == len(rows) == len(kinds), "'drift' has other columns than the inputs")
        for pair, (name, kind) in zip(given, list(kinds.items()), strict=True):
            require(pair in ([name, kind], [name, "date"]), f"'drift' does not describe {name!r}")
        edges = [floats({"edges": row}, "edges", np.float64, None) for row in rows]
        require(max(map(len, edges), default=0) <= EDGES, "'drift' has too many 'edges'")
        counts = indices(document, "counts", np.float64, (len(kinds), BINS), 0, 2**31)
        require(bool(counts.any(axis=1).all()), "'drift' has a column with no 'counts'")
        return Reference(dict(given), places, _padded([sorted(row) for row in edges]), counts)


def followed_by(earlier: Counts | None, later: Counts, later_rows: float) -> Counts:
    """The recent counts of two runs of rows, as if they had been counted as one."""
    return later if earlier is None else earlier * np.exp(-later_rows / MEMORY_ROWS) + later


def reference_of(dataset: Dataset, moving_on: str | None = None) -> Reference:
    """Dates, and the column `moving_on`, are meant to bring new values. They can only go empty."""
    features = dataset.features
    if len(features) > _MOST_REFERENCE_ROWS:
        features = features.take(
            np.random.default_rng(0).choice(len(features), _MOST_REFERENCE_ROWS, replace=False)
        )
    inputs = [*features.numbers.T, *features.codes.T, *_text_lengths(features).T]
    kinds: dict[str, str] = {}
    places, edges, first_sightings = _places(dataset.columns), [], []
    for slot, place in zip(lay_out(dataset.columns).slots, places, strict=True):
        name, kind, values = slot.column.name, slot.column.kind, inputs[place].astype(np.float64)
        if kind in ("category", "text"):
            values = values[values > (MISSING if kind == "category" else 0)]
        moves_on = kind == "date" or name == moving_on
        distinct, repeats = np.unique(values[~np.isnan(values)], return_counts=True)
        kinds[name] = "date" if moves_on else kind
        edges.append([] if moves_on or not len(distinct) else _edges(distinct, repeats))
        first_sightings.append(distinct[repeats == 1] if kinds[name] == "category" else [])
    counts = np.zeros((len(kinds), BINS))
    reference = Reference(kinds, places, _padded(edges), counts)
    reference.count(features, counts, counts.copy())
    # Good and Turing: new values will be about as common as those that were seen just once.
    for row, cuts, once in zip(counts, edges, first_sightings, strict=True):
        row -= np.bincount(np.searchsorted(cuts, once), minlength=BINS)
        row[LOWEST_BIN] += len(once)
    return reference


def _places(columns: Sequence[Column]) -> NDArray[np.int64]:
    """Of each input, among the numbers, the codes and the texts' lengths side by side."""
    layout = lay_out(columns)
    texts = count(layout.numbers + layout.categories)
    return np.array(
        [
            next(texts)
            if slot.column.kind == "text"
            else slot.place + layout.numbers * (slot.column.kind == "category")
            for slot in layout.slots
        ],
        np.int64,
    )


def _edges(distinct: NDArray[np.float64], repeats: NDArray[np.int64]) -> list[float]:
    """Just above some values, and just below as many as there is room for, the lowest first."""
    if len(distinct) >= EDGES:
        steps = np.arange(1, EDGES // 2 + 1) / (EDGES // 2)
        by_rows = np.searchsorted(repeats.cumsum() / repeats.sum(), steps)
        # In a column that is mostly one value, all of those fall on it.
        by_values = (steps[:-1] * len(distinct)).astype(int)
        distinct = distinct[np.union1d(by_rows, [0, *by_values[:-1]])]
    margins = np.maximum(np.abs(distinct) * _ROUNDING, _ROUNDING**2)
    return sorted([*distinct + margins, *distinct - margins][:EDGES])


def _padded(edges: list[list[float]]) -> NDArray[np.float64]:
    return np.array([[*row, *[np.inf] * (EDGES - len(row))] for row in edges])


def _text_lengths(features: Features) -> NDArray[np.int32]:
    """A text is watched by its length."""
    lengths = np.empty((len(features.numbers), len(features.texts)), np.int32)
    for place, cells in enumerate(features.texts):
        lengths[:, place] = list(map(len, cells))
    return lengths


def _change(hits: Counts, known: Counts, asked: Counts, trained: Counts, sigmas: float) -> Counts:
    """For each column, the largest change between `hits` of `asked` and `known` of `trained`."""
    rows, before = (each.sum(axis=1, keepdims=True) + 1e-9 for each in (asked, trained))
    now, then, pooled = hits / rows, known / before, (hits + known) / (rows + before)
    # The G-test, which unlike a normal approximation holds for bins that are nearly empty.
    g = 2 * ((rows + before) * _entropy(pooled) - rows * _entropy(now) - before * _entropy(then))
    matters, is_real = _distance(now, then) / _SMALLEST_CHANGE, np.sqrt(np.abs(g)) / sigmas
    return np.asarray(np.minimum(matters, is_real).max(axis=1))


def _shift(asked: Counts, trained: Counts) -> Counts:
    """Mann and Whitney's test, which needs fewer cells than any one bin to show a shift of all."""
    rows, before = (each.sum(axis=1) + 1e-9 for each in (asked, trained))
    pooled = (asked + trained) / (rows + before)[:, None]
    ranks = pooled.cumsum(axis=1) - pooled / 2 - 0.5
    gap = (asked * ranks).sum(axis=1) / rows - (trained * ranks).sum(axis=1) / before
    error = np.sqrt((pooled * ranks**2).sum(axis=1) * (1 / rows + 1 / before)) + 1e-9
    sigmas = -NormalDist().inv_cdf(_FALSE_ALARMS / (2 * len(asked)))
    matters = _distance(0.5 + gap, np.float64(0.5)) / _SMALLEST_CHANGE
    return np.asarray(np.minimum(matters, np.abs(gap) / error / sigmas))


def _distance(share: Any, other: Any) -> Any:
    """Cohen's h"""
    return 2 * abs(np.arcsin(np.sqrt(share.clip(0, 1))) - np.arcsin(np.sqrt(other.clip(0, 1))))


def _entropy(shares: Counts) -> Counts:
    shares = shares.clip(1e-15, 1 - 1e-15)
    return np.asarray(-shares * np.log(shares) - (1 - shares) * np.log1p(-shares))
