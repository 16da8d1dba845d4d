"""Typed columns: what the table reader hands to the classifier."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from classifyd.errors import Notice

Label = str | int | float | bool
Kind = Literal["number", "category", "date", "text", "ignore"]
Texts = NDArray[np.object_]
"""[rows]: one text column's cells as trimmed strings, with "" for a missing one."""

MISSING = -1
UNSEEN = -2
DATE_PARTS = ("time", "year_sin", "year_cos", "week_sin", "week_cos", "day_sin", "day_cos")


@dataclass(frozen=True)
class Column:
    """How one column is read. It is decided once per job and frozen in the version."""

    name: str
    kind: Kind
    values: tuple[str, ...] = ()
    """A category's values as spelled in training; code i stands for values[i]."""
    saw_missing: bool = False
    required: bool = False
    """Every batch had the column, so a file without it is a mistake."""
    decimal: str | None = None
    date_order: str | None = None
    """How training wrote numbers and dates, for a row that cannot show it alone."""
    percent: bool = False
    """Training wrote the numbers as percentages."""
    unit: str | None = None
    """Training wrote it after every number, as in 12 kg."""
    keyed: bool = True
    """It is part of the rows' hashes, which a job that starts from this version must reproduce."""


@dataclass(frozen=True)
class Features:
    """Rows in compact form. Within each field, columns keep the order of the version's."""

    numbers: NDArray[np.float64]
    """[rows, k], C order, finite or NaN: one per number column, the DATE_PARTS per date column."""
    codes: NDArray[np.int32]
    """[rows, category columns], C order: an index into the column's values, MISSING or UNSEEN."""
    texts: tuple[Texts, ...] = ()

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: NDArray[np.int64] | slice) -> "Features":
        return Features(
            self.numbers[rows], self.codes[rows], tuple(cells[rows] for cells in self.texts)
        )


@dataclass(frozen=True)
class Series:
    """A column as one float for each row, enough to sort or to group the rows by it."""

    kind: Kind
    values: NDArray[np.float64]
    """The number, the date in seconds, or else a hash of the text. NaN is missing."""


@dataclass(frozen=True)
class Dataset:
    """All the labelled rows of a job, in the order of their arrival."""

    columns: tuple[Column, ...]
    """Every column but the label, ignored ones included, in the network's order."""
    label: str
    classes: tuple[Label, ...]
    classes_declared: bool
    features: Features
    targets: NDArray[np.int32]
    """[rows]: an index into classes."""
    row_hashes: NDArray[np.uint64]
    """[rows]: a hash of the row's keyed cells. Repeats share one, and from_version keeps it."""
    origins: NDArray[np.int32]
    """[rows, 2]: the place of the row's batch among the job's, and its number there, from 1."""
    ignored: Mapping[str, Series] = field(default_factory=dict)
    """The columns that are no inputs, of the kinds that they would have. A split may use them."""
    warnings: tuple[Notice, ...] = ()

    def take(self, rows: NDArray[np.int64]) -> "Dataset":
        ignored = {name: Series(one.kind, one.values[rows]) for name, one in self.ignored.items()}
        return replace(
            self,
            features=self.features.take(rows),
            targets=self.targets[rows],
            row_hashes=self.row_hashes[rows],
            origins=self.origins[rows],
            ignored=ignored,
        )
