"""The encoding of columns as inputs. It is plain data, read by training, serving and exports."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from classifyd.model.inputs import terms
from classifyd.model.inputs.text_encoder import TextEncoder
from classifyd.model.inputs.vectors import Vectors
from classifyd.network.inputs import LARGEST_INPUT, NO_INPUT, Encoder, Rows
from classifyd.network.vectors import aligned_zeros, padded
from classifyd.tables.typed import DATE_PARTS, UNSEEN, Column, Features, Texts

RAMP_FIELDS = ("slopes", "intercepts", "lows", "highs", "fills")

_PLAIN_RAMP = (1, 0, -LARGEST_INPUT, LARGEST_INPUT, 0)
_NO_WORDS = (np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0, np.float32))


def number_count(columns: Sequence[Column]) -> int:
    """How many columns of `Features.numbers` these columns take."""
    widths = {"number": 1, "date": len(DATE_PARTS)}
    return sum(widths.get(column.kind, 0) for column in columns)


@dataclass(frozen=True, eq=False)
class Inputs:
    """The dense inputs come first, and are made from numbers. The sparse ones follow.

    Number i is scaled to z = (x - centres[i]) * scales[i], and squashed to
    z / sqrt(1 + (z / 3)**2) if `squash`. Dense input j is clip(z * slopes[j] + intercepts[j],
    lows[j], highs[j]) for the number sources[j], or fills[j] where that number is missing.
    The last dense inputs are the z of each number in the texts' `vectors`, or 0 for no text.

    Sparse input j belongs to columns[owners[j]]. For a category it is 1 where the code is keys[j],
    with -1 for missing, and for a number where that equals keys[j]. For text it is
    text_scale / sqrt(n) where the term keys[j] is one of the n of its group that are in the cell
    and have an input. Otherwise it is 0.
    """

    columns: tuple[Column, ...]
    squash: bool
    centres: NDArray[np.float64]
    scales: NDArray[np.float64]
    sources: NDArray[np.int32]
    slopes: NDArray[np.float32]
    intercepts: NDArray[np.float32]
    lows: NDArray[np.float32]
    highs: NDArray[np.float32]
    fills: NDArray[np.float32]
    owners: NDArray[np.int32]
    keys: NDArray[np.int32]
    vectors: Vectors | None = None
    text_scale: float = 1.0

    @property
    def text_encoder(self) -> TextEncoder | None:
        return self.vectors.encoder if self.vectors else None

    @property
    def dense(self) -> int:
        return len(self.sources) + (len(self.vectors.centres) if self.vectors else 0)

    @property
    def sparse(self) -> int:
        return len(self.keys)

    @cached_property
    def encoder(self) -> Encoder:
        ramps = aligned_zeros(len(RAMP_FIELDS), padded(self.dense))
        ramps[:, : len(self.sources)] = [getattr(self, field) for field in RAMP_FIELDS]
        ramps[:, len(self.sources) : self.dense].T[:] = _PLAIN_RAMP
        is_category = self._has_kind("category")
        sizes = np.array([1 + len(column.values) for column in self.columns], np.int64)
        ends = np.cumsum(sizes * is_category)
        lookup_starts = np.concatenate([[0], ends[is_category]])
        lookup = np.full(lookup_starts[-1], NO_INPUT, np.int32)
        coded = np.flatnonzero(is_category[self.owners])
        lookup[(ends - sizes)[self.owners[coded]] + self.keys[coded] + 1] = self.dense + coded
        for _, _, inputs in self._coded_numbers:
            lookup = np.concatenate([lookup, [NO_INPUT], inputs], dtype=np.int32)
            lookup_starts = np.append(lookup_starts, len(lookup))
        scaling = np.array([self.centres, self.scales])
        if self.vectors:
            scaling = np.hstack([scaling, [self.vectors.centres, self.vectors.scales]])
        sources = np.append(self.sources, np.arange(len(self.centres), scaling.shape[1]))
        return Encoder(scaling, self.squash, sources.astype(np.int32), ramps, lookup_starts, lookup)

    def rows(self, features: Features) -> Rows:
        """The features as the kernels take them, which check no bounds themselves."""
        numbers, codes = features.numbers, features.codes
        categories = len(self.encoder.lookup_starts) - 1 - len(self._coded_numbers)
        if (
            numbers.shape[1] != len(self.centres)
            or codes.shape != (len(numbers), categories)
            or len(features.texts) != len(self._text_owners)
        ):
            raise ValueError("The features were not read with this classifier's columns.")
        if self._coded_numbers:
            more = (_places_among(keys, numbers[:, at]) for at, keys, _ in self._coded_numbers)
            codes = np.column_stack([codes, *more])
        if not features.texts:
            return Rows(_writable(numbers), _writable(codes), *_NO_WORDS)
        if self.vectors:
            numbers = self.vectors.after(numbers, features.texts)
        found = self._terms(features.texts)
        inputs, values, counts = terms.known_terms(found, self._vocabulary, len(features.texts))
        values *= self.text_scale
        starts = np.append(0, counts.sum(axis=1).cumsum())[:: len(features.texts)].copy()
        return Rows(_writable(numbers), _writable(codes), starts, inputs, values)

    def has_input(self, owner: int, features: Features) -> NDArray[np.bool_]:
        """The rows whose category or number, in that column, has a sparse input of its own."""
        before, keys = self.columns[:owner], self.keys[self.owners == owner]
        if self.columns[owner].kind == "number":
            return np.isin(features.numbers[:, number_count(before)], keys)
        return np.isin(features.codes[:, sum(each.kind == "category" for each in before)], keys)

    def unfamiliar(self, features: Features) -> dict[str, NDArray[np.bool_]]:
        """For each text column, the rows with no known word and a mostly unknown spelling."""
        if not features.texts:
            return {}
        found = self._terms(features.texts)
        _, _, counts = terms.known_terms(found, self._vocabulary, len(features.texts))
        strange = (counts[:, terms.WORDS] == 0) & (
            2 * counts[:, terms.SPELLINGS] <= np.diff(found.starts)
        )
        return {
            self.columns[owner].name: strange[place :: len(features.texts)] & (cells != "")
            for place, (owner, cells) in enumerate(
                zip(self._text_owners, features.texts, strict=True)
            )
        }

    def places_of(self, parent: "Inputs") -> NDArray[np.int64]:
        """Where the inputs are that these took over from a parent's."""
        vectors, sparse = parent.dense - len(parent.sources), self.dense + parent.sparse
        own = len(self.sources)
        return np.asarray(np.r_[: len(parent.sources), own : own + vectors, self.dense : sparse])

    def _has_kind(self, kind: str) -> NDArray[np.bool_]:
        return np.array([column.kind == kind for column in self.columns], bool)

    @cached_property
    def _coded_numbers(self) -> list[tuple[int, NDArray[np.float64], NDArray[np.int64]]]:
        """For each number with sparse inputs: its place, their keys in order, and those inputs."""
        found = []
        for owner in np.unique(self.owners[self._has_kind("number")[self.owners]]):
            own = np.flatnonzero(self.owners == owner)
            own = own[self.keys[own].argsort()]
            place = number_count(self.columns[:owner])
            found.append((place, self.keys[own].astype(np.float64), self.dense + own))
        return found

    @cached_property
    def _text_owners(self) -> list[int]:
        return [index for index, column in enumerate(self.columns) if column.kind == "text"]

    @cached_property
    def _vocabulary(self) -> terms.Vocabulary:
        worded = np.flatnonzero(self._has_kind("text")[self.owners])
        places = np.searchsorted(self._text_owners, self.owners[worded])
        return terms.vocabulary_of(self.keys[worded], places, self.dense + worded)

    @cached_property
    def _knows_spelling(self) -> bool:
        return bool(self.keys.max(initial=0) >= terms.FIRST_SPELLING)

    def _terms(self, texts: tuple[Texts, ...]) -> terms.Terms:
        return terms.find_terms(np.column_stack(texts).ravel(), self._knows_spelling)


def _places_among(keys: NDArray[np.float64], cells: NDArray[np.float64]) -> NDArray[np.int32]:
    places = keys[:-1].searchsorted(cells)
    return np.where(keys[places] == cells, places, UNSEEN).astype(np.int32)


def _writable(array: NDArray[Any]) -> NDArray[Any]:
    """The kernels are compiled for C-ordered, writable arrays, though they write nothing here."""
    return array if array.flags.carray else array.copy()
