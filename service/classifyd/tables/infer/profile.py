"""What a column's cells look like.

Profiles are small and can be merged, so the kinds that a network shows after each upload are
those that a job decides on.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, groupby, islice

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from classifyd.tables.arrays import MIXED, Cells, distinct, matches, take, to_list
from classifyd.tables.cells import Cell, count_words, is_boolean, is_missing_measurement, spell
from classifyd.tables.hashing import hash_bytes
from classifyd.tables.parse.column import ParsedColumn
from classifyd.tables.parse.dates import read_date
from classifyd.tables.parse.names import is_unnamed, name_hint
from classifyd.tables.parse.notation import UNCLEAR, Notation
from classifyd.tables.parse.numbers import read_bound, read_number

_SKETCH_SIZE = 128
_SAMPLE_ROWS = 4096
_NAME = re.compile(r"(?![A-Z]{1,4}$)[^\W\d_](?:[^\W\d_]|[ '’.,&/-]){1,60}")
_LARGEST = 2**31
# A double, and so any JavaScript client, holds only 15 digits without rounding.
_CODE = r'^[\s"]*(?:0\d+|\d{16,})[\s"]*$'


@dataclass
class Profile:
    batches: int = 1
    numbers: int = 0
    fractions: int = 0
    """Numbers that are not whole. Where there are any, the next four mean nothing."""
    codes: int = 0
    """Digits that are no quantity: with a leading zero, or too many to hold exactly."""
    lowest: int = _LARGEST
    highest: int = -_LARGEST
    total: int = 0
    percents: int = 0
    booleans: int = 0
    dates: int = 0
    texts: int = 0
    """Cells that are none of the above, and not missing."""
    words: int = 0
    names: int = 0
    """Texts of letters, such as Anna or data analyst, and not codes such as KLM or a3f."""
    bounds: int = 0
    """Texts such as <5."""
    serials: int = 0
    """Cells that are row numbers within their own batch. The next batch may start at 1 again."""
    sketch: list[int] = field(default_factory=list)
    """The smallest hashes of the values that may be ids or free text, to estimate their number."""
    decimal: str | None = None
    date_order: str | None = None
    unit: str | None = None

    @staticmethod
    def merge(profiles: Sequence["Profile"]) -> "Profile":
        if len(profiles) == 1:
            return profiles[0]
        merged = Profile(batches=0)
        sums = vars(merged)
        for profile in profiles:
            for name in _SUMMED:
                sums[name] += vars(profile)[name]
            merged._widen(profile.lowest, profile.highest)
            merged.decimal = profile.decimal or merged.decimal
            merged.date_order = profile.date_order or merged.date_order
            merged.unit = merged.unit or profile.unit
        merged.sketch = sorted({key for one in profiles for key in one.sketch})[:_SKETCH_SIZE]
        return merged

    def add_numbers(self, numbers: NDArray[np.float64]) -> None:
        self.numbers += len(numbers)
        self.fractions += int(np.count_nonzero(numbers != np.rint(numbers)))
        if len(numbers) and not self.fractions:
            bounded = numbers.clip(-_LARGEST, _LARGEST)
            self._widen(int(bounded.min()), int(bounded.max()))
            self.total += int(bounded.sum())

    def add_cell(self, cell: Cell, count: int, decimal: str | None) -> bool:
        """Tells whether it is a text."""
        text = spell(cell)
        if is_boolean(text):
            self.booleans += count
        elif (number := read_number(text, decimal if isinstance(cell, str) else None)) is not None:
            whole = int(max(-_LARGEST, min(number, _LARGEST)))
            self._widen(whole, whole)
            self.total += count * whole
            self.numbers += count
            self.fractions += count * (number % 1 != 0)
            self.percents += count * ("%" in text)
        elif read_date(text, None) is not None:
            self.dates += count
        elif not is_missing_measurement(text):
            self.texts += count
            self.words += count * count_words(text)
            self.names += count * bool(_NAME.fullmatch(text))
            self.bounds += count * (read_bound(text, decimal) is not None)
            return True
        return False

    def _widen(self, lowest: int, highest: int) -> None:
        self.lowest, self.highest = min(lowest, self.lowest), max(highest, self.highest)

    def adopt(self, notation: Notation) -> None:
        self.decimal = None if notation.decimal == UNCLEAR else notation.decimal
        self.date_order = None if notation.date_order == UNCLEAR else notation.date_order
        self.unit = notation.unit

    @property
    def filled(self) -> int:
        return self.numbers + self.booleans + self.dates + self.texts

    @property
    def distinct(self) -> float:
        """Exact for a few values. The more there are, the smaller their smallest hashes."""
        if len(self.sketch) < _SKETCH_SIZE:
            return len(self.sketch)
        return min(self.filled, (_SKETCH_SIZE - 1) * 2**32 / self.sketch[-1])


CELL_COUNTS = [name for name, value in vars(Profile()).items() if value == 0 and name != "total"]
_SUMMED = [*CELL_COUNTS, "batches", "total"]


def is_sampled(column: ParsedColumn) -> bool:
    """Whether the column's profile is an estimate, which may miss a few stray cells."""
    return bool(len(column.cells) - column.cells.null_count > 16 * _SAMPLE_ROWS)


def profile_of(column: ParsedColumn, leads: bool) -> Profile:
    """`leads` is true of the first column, which is where row numbers are put."""
    if column.cells.null_count:
        column = replace(column, cells=column.cells.drop_null())
    profile = (is_sampled(column) and _estimate(column, leads)) or _count(column)
    profile.adopt(column.notation)
    return profile


def _count(column: ParsedColumn) -> Profile:
    profile, cells, mark = Profile(), column.amounts, column.notation.decimal
    if len(cells) == 1:
        others = [(to_list(cells)[0], 1)]
    else:
        numbers, others = column.plain_numbers(), []
        if not (plain := np.isfinite(numbers)).all():
            rest = distinct(cells.filter(~plain))
            numbers, others = numbers[plain], list(zip(rest.texts, rest.counts(), strict=True))
        profile.add_numbers(numbers)
    texts = [spell(cell) for cell, count in others if profile.add_cell(cell, count, mark)]
    if profile.numbers and not profile.fractions:
        if profile.highest == _LARGEST or not isinstance(cells, pa.NumericArray):
            profile.codes = int(matches(_as_text(cells), _CODE).sum())
        if profile.codes or name_hint(column.name) or is_unnamed(column.name):
            profile.sketch = _sketch(_encoded(cells))
            return profile
    profile.sketch = _sketch(map(str.encode, texts)) if texts else []
    return profile


def _estimate(column: ParsedColumn, leads: bool) -> Profile | None:
    """A long column's shares, from a sample. Only what tells an id needs every row."""
    rows = len(column.cells)
    chosen = np.random.default_rng(0).choice(rows, _SAMPLE_ROWS, False)
    sample = _count(replace(column, cells=take(column.cells, chosen)))
    if 8 * sample.filled < _SAMPLE_ROWS:
        return None
    profile = Profile(sketch=sample.sketch, lowest=sample.lowest, highest=sample.highest)
    for name in CELL_COUNTS:
        vars(profile)[name] = vars(sample)[name] * rows // _SAMPLE_ROWS
    if 2 * sample.distinct > sample.filled:
        profile.sketch = _sketch(_encoded(column.cells))
    if sample.numbers == _SAMPLE_ROWS and not sample.fractions and leads:
        (exact := Profile()).add_numbers(np.nan_to_num(column.plain_numbers(), posinf=0, neginf=0))
        profile.lowest, profile.highest, profile.total = exact.lowest, exact.highest, exact.total
    return profile


def _as_text(cells: Cells) -> Cells:
    return cells.storage if cells.type == MIXED else cells.cast(pa.string())


def _encoded(cells: Cells) -> Iterable[bytes]:
    texts = _as_text(cells).view(pa.binary())
    return chain.from_iterable(texts[at : at + 1024].tolist() for at in range(0, len(texts), 1024))


def _sketch(texts: Iterable[bytes]) -> list[int]:
    hashes = np.sort(hash_bytes(texts) >> np.uint64(32))
    return [int(key) for key, _ in islice(groupby(hashes), _SKETCH_SIZE)]
