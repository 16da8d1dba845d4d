"""The encoding of columns as inputs. It is plain data, read by training, serving and exports."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from classifyd.model.inputs.words import WORD_BUCKETS, hash_words
from classifyd.network.inputs import NO_INPUT, Encoder, Rows
from classifyd.network.vectors import aligned_zeros, padded
from classifyd.tables.typed import DATE_PARTS, Column, Features, Texts

RAMP_FIELDS = ("slopes", "intercepts", "lows", "highs", "fills")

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

    Sparse input j belongs to columns[owners[j]]. For a category it is 1 where the code is keys[j],
    with -1 for missing. For text it is 1 / sqrt(n) where the bucket keys[j] is one of the n in the
    cell that have an input. Otherwise it is 0.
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

    @property
    def dense(self) -> int:
        return len(self.sources)

    @property
    def sparse(self) -> int:
        return len(self.keys)

    @cached_property
    def encoder(self) -> Encoder:
        ramps = aligned_zeros(len(RAMP_FIELDS), padded(self.dense))
        ramps[:, : self.dense] = [getattr(self, field) for field in RAMP_FIELDS]
        is_category = self._has_kind("category")
        sizes = np.array([1 + len(column.values) for column in self.columns], np.int64)
        ends = np.cumsum(sizes * is_category)
        lookup_starts = np.concatenate([[0], ends[is_category]])
        lookup = np.full(lookup_starts[-1], NO_INPUT, np.int32)
        coded = np.flatnonzero(is_category[self.owners])
        lookup[(ends - sizes)[self.owners[coded]] + self.keys[coded] + 1] = self.dense + coded
        scaling = np.array([self.centres, self.scales])
        return Encoder(scaling, self.squash, self.sources, ramps, lookup_starts, lookup)

    def rows(self, features: Features) -> Rows:
        """The features as the kernels take them, which check no bounds themselves."""
        numbers, codes, encoder = features.numbers, features.codes, self.encoder
        if (
            numbers.shape[1] != len(self.centres)
            or codes.shape != (len(numbers), len(encoder.lookup_starts) - 1)
            or len(features.texts) != len(self._text_owners)
        ):
            raise ValueError("The features were not read with this classifier's columns.")
        words = self._known_words(features.texts, len(numbers)) if features.texts else _NO_WORDS
        return Rows(_writable(numbers), _writable(codes), *words)

    def _has_kind(self, kind: str) -> NDArray[np.bool_]:
        return np.array([column.kind == kind for column in self.columns], bool)

    @cached_property
    def _text_owners(self) -> list[int]:
        return [index for index, column in enumerate(self.columns) if column.kind == "text"]

    @cached_property
    def _vocabulary(self) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
        """Each word's owner and bucket as one sorted number, then a sentinel; and its input."""
        worded = np.flatnonzero(self._has_kind("text")[self.owners])
        names = self.owners[worded].astype(np.int64) * WORD_BUCKETS + self.keys[worded]
        order = np.argsort(names)
        inputs = (self.dense + worded[order]).astype(np.int32)
        return np.append(names[order], np.iinfo(np.int64).max), inputs

    def _known_words(
        self, texts: tuple[Texts, ...], count: int
    ) -> tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.float32]]:
        vocabulary, vocabulary_inputs = self._vocabulary
        rows, inputs, values = [], [], []
        for owner, words in zip(self._text_owners, map(hash_words, texts), strict=True):
            names = words.buckets.astype(np.int64) + owner * WORD_BUCKETS
            places = vocabulary.searchsorted(names)
            known = vocabulary[places] == names
            row = np.arange(count, dtype=np.int32).repeat(np.diff(words.starts))[known]
            rows.append(row)
            inputs.append(vocabulary_inputs[places[known]])
            values.append(np.bincount(row)[row].astype(np.float32) ** -0.5)
        row = np.concatenate(rows)
        order = row.argsort(kind="stable")
        starts = row[order].searchsorted(np.arange(count + 1, dtype=np.int32))
        return starts, np.concatenate(inputs)[order], np.concatenate(values)[order]


def _writable(array: NDArray[Any]) -> NDArray[Any]:
    """The kernels are compiled for C-ordered, writable arrays, though they write nothing here."""
    return array if array.flags.carray else array.copy()
