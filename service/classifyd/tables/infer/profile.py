"""What a column's cells look like.

Profiles are small and can be merged, so the kinds that a network shows after each upload are
those that a job decides on.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from classifyd.tables.arrays import MIXED, Cells, distinct, matches, take
from classifyd.tables.cells import EXACT_DIGITS, count_words, is_boolean, is_missing_measurement
from classifyd.tables.hashing import hash_bytes
from classifyd.tables.parse.column import ParsedColumn
from classifyd.tables.parse.dates import read_date
from classifyd.tables.parse.names import is_unnamed, name_hint
from classifyd.tables.parse.notation import UNCLEAR, Notation
from classifyd.tables.parse.numbers import read_bound, read_number

_SKETCH_SIZE = 128
_SAMPLE_ROWS = 4096
_NAME = re.compile(r"(?![A-Z]{1,4}$)[^\W\d_](?:[^\W\d_]|[ '’.,&/-]){1,60}")
_CODE = rf'^[\s"]*(?:0\d+|\d{{{EXACT_DIGITS + 1},}})[\s"]*$'


@dataclass
class Profile:
    batches: int = 1
    numbers: int = 0
    fractions: int = 0
    """Numbers that are not whole. Where there are any, the next four mean nothing."""
    codes: int = 0
    """Digits that are no quantity: with a leading zero, or too many to hold exactly."""
    lowest: int | None = None
    highest: int | None = None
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

    def measure_range(self, whole_numbers: NDArray[np.float64]) -> None:
        bounded = np.minimum(np.maximum(whole_numbers, -(2**31)), 2**31)
        self._widen(int(bounded.min()), int(bounded.max()))
        self.total += int(bounded.sum())

    def _widen(self, lowest: int | None, highest: int | None) -> None:
        if lowest is not None and highest is not None:
            self.lowest = lowest if self.lowest is None else min(lowest, self.lowest)
            self.highest = highest if self.highest is None else max(highest, self.highest)

    @property
    def notation(self) -> Notation:
        return Notation(self.decimal, self.date_order, self.unit)

    @notation.setter
    def notation(self, notation: Notation) -> None:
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
    profile.notation = column.notation
    return profile


def _count(column: ParsedColumn) -> Profile:
    profile, mark = Profile(), column.notation.decimal
    numbers, rows, rest = column.plain_numbers()
    texts: list[str] = []
    if len(rows):
        results = [read_number(text, mark) for text in rest.texts]
        for at, (text, count) in enumerate(zip(rest.texts, rest.counts(), strict=True)):
            if is_boolean(text):
                profile.booleans += count
                results[at] = None
            elif results[at] is not None:
                profile.percents += count * ("%" in text)
            elif is_missing_measurement(text):
                continue
            elif read_date(text, None) is not None:
                profile.dates += count
            else:
                profile.texts += count
                profile.words += count * count_words(text)
                profile.names += count * bool(_NAME.fullmatch(text))
                profile.bounds += count * (read_bound(text, mark) is not None)
                texts.append(text)
        numbers[rows] = rest.spread(results, np.float64)
        numbers = numbers[~np.isnan(numbers)]
    profile.numbers = len(numbers)
    profile.fractions = int(np.count_nonzero(numbers != np.rint(numbers)))
    if profile.numbers and not profile.fractions:
        profile.measure_range(numbers)
        if isinstance(column.amounts, pa.NumericArray):
            profile.codes = int(np.count_nonzero((numbers >= 10**EXACT_DIGITS) & (numbers < 2**64)))
        else:
            profile.codes = int(matches(_as_text(column.amounts), _CODE).sum())
        if profile.codes or name_hint(column.name) or is_unnamed(column.name):
            texts = [one for one in distinct(column.cells).texts if not is_missing_measurement(one)]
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
        texts = _as_text(column.cells).view(pa.binary())
        spans = (texts[start : start + 1024].tolist() for start in range(0, rows, 1024))
        profile.sketch = _sketch(chain.from_iterable(spans))
    if sample.numbers == _SAMPLE_ROWS and not sample.fractions and leads:
        profile.measure_range(np.nan_to_num(column.plain_numbers()[0]))
    return profile


def _as_text(cells: Cells) -> Cells:
    return cells.storage if cells.type == MIXED else cells.cast(pa.string())


def _sketch(texts: Iterable[bytes]) -> list[int]:
    hashes = np.sort(hash_bytes(texts) >> np.uint64(32))
    first_of_each = np.concatenate([hashes[:1], hashes[1:][np.diff(hashes) > 0]])
    return first_of_each[:_SKETCH_SIZE].tolist()  # type: ignore[no-any-return]
