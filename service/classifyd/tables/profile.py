"""What a column's cells look like.

Profiles are small and can be merged, so the kinds that a network shows after each upload are
those that a job decides on.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from classifyd.tables.arrays import count_matches, encoded
from classifyd.tables.cells import EXACT_DIGITS, count_words, is_boolean, is_missing_measurement
from classifyd.tables.dates import read_date
from classifyd.tables.hashing import hash_bytes
from classifyd.tables.names import name_hint
from classifyd.tables.notation import UNCLEAR
from classifyd.tables.numerals import read_number
from classifyd.tables.reading import Reading

_SKETCH_SIZE = 128
_SAMPLE_ROWS = 4096
_CODE = rf"^\s*(?:0\d+|\d{{{EXACT_DIGITS + 1},}})\s*$"
_QUANTITY = re.compile(r"-?[0-9][0-9.,]* ?[^\s0-9.,-]{1,8}")
_CELL_COUNTS = (
    "numbers",
    "fractions",
    "codes",
    "percents",
    "booleans",
    "dates",
    "texts",
    "words",
    "quantities",
    "serials",
)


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
    quantities: int = 0
    """Texts such as 12 kg."""
    serials: int = 0
    """Numbers in the batches whose rows they number. Another batch may use the same again."""
    sketch: list[int] = field(default_factory=list)
    """The smallest hashes of the values that may be ids or free text, to estimate their number."""
    decimal: str | None = None
    date_order: str | None = None

    @staticmethod
    def merge(profiles: Sequence["Profile"]) -> "Profile":
        if len(profiles) == 1:
            return profiles[0]
        merged = Profile(batches=0)
        for profile in profiles:
            for name in (*_CELL_COUNTS, "batches", "total"):
                vars(merged)[name] += vars(profile)[name]
            merged._widen(profile.lowest, profile.highest)
            merged.decimal = profile.decimal or merged.decimal
            merged.date_order = profile.date_order or merged.date_order
        merged.sketch = sorted({key for one in profiles for key in one.sketch})[:_SKETCH_SIZE]
        return merged

    def measure_range(self, whole_numbers: NDArray[np.float64]) -> None:
        bounded = whole_numbers.clip(-(2**31), 2**31)
        self._widen(int(bounded.min()), int(bounded.max()))
        self.total += int(bounded.sum())

    def _widen(self, lowest: int | None, highest: int | None) -> None:
        if lowest is not None and highest is not None:
            self.lowest = lowest if self.lowest is None else min(lowest, self.lowest)
            self.highest = highest if self.highest is None else max(highest, self.highest)

    @property
    def filled(self) -> int:
        return self.numbers + self.booleans + self.dates + self.texts

    @property
    def distinct(self) -> float:
        """Exact for a few values. The more there are, the smaller their smallest hashes."""
        if len(self.sketch) < _SKETCH_SIZE:
            return len(self.sketch)
        return min(self.filled, (_SKETCH_SIZE - 1) * 2**32 / self.sketch[-1])


def is_long(reading: Reading) -> bool:
    """Whether the column's profile is an estimate, which may miss a few stray cells."""
    return len(reading.cells) > 16 * _SAMPLE_ROWS


def profile_of(reading: Reading) -> Profile:
    profile = (is_long(reading) and _estimate(reading)) or _count(reading)
    if profile.dates:
        reading.settle_date_order()
        profile.date_order = None if reading.date_order == UNCLEAR else reading.date_order
    profile.decimal = None if reading.decimal == UNCLEAR else reading.decimal
    return profile


def _count(reading: Reading) -> Profile:
    profile = Profile()
    numbers, rows, rest = reading.plain_numbers()
    texts: list[str] = []
    if len(rows):
        results = [read_number(text, reading.decimal) for text in rest.texts]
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
                profile.quantities += count * bool(_QUANTITY.fullmatch(text))
                texts.append(text)
        numbers[rows] = rest.spread(results, np.float64)
        numbers = numbers[~np.isnan(numbers)]
    profile.numbers = len(numbers)
    profile.fractions = int(np.count_nonzero(numbers != np.rint(numbers)))
    if profile.numbers and not profile.fractions:
        profile.codes = count_matches(reading.cells, _CODE)
        profile.measure_range(numbers)
        if profile.codes or name_hint(reading.table.name(reading.position)):
            texts = [text for text in reading.distinct.texts if not is_missing_measurement(text)]
    profile.sketch = _sketch(map(str.encode, texts)) if texts else []
    return profile


def _estimate(reading: Reading) -> Profile | None:
    """A long column's shares, from a sample. Only what tells an id needs every row."""
    rows = len(reading.cells)
    sample = _count(reading.sample(np.random.default_rng(0).choice(rows, _SAMPLE_ROWS, False)))
    if 8 * sample.filled < _SAMPLE_ROWS:
        return None
    profile = Profile(sketch=sample.sketch, lowest=sample.lowest, highest=sample.highest)
    for name in _CELL_COUNTS:
        vars(profile)[name] = vars(sample)[name] * rows // _SAMPLE_ROWS
    if 2 * sample.distinct > sample.filled:
        profile.sketch = _sketch(encoded(reading.cells))
    if sample.numbers == _SAMPLE_ROWS and not sample.fractions and reading.position == 0:
        profile.measure_range(np.nan_to_num(reading.plain_numbers()[0]))
    return profile


def _sketch(texts: Iterable[bytes]) -> list[int]:
    hashes = np.sort(hash_bytes(texts) >> np.uint64(32))
    first_of_each = np.concatenate([hashes[:1], hashes[1:][np.diff(hashes) > 0]])
    return first_of_each[:_SKETCH_SIZE].tolist()  # type: ignore[no-any-return]
