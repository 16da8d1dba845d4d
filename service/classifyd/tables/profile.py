"""What a column's cells look like, and the kind that follows from it.

Profiles are small and merge exactly, so the kinds that a network shows after each upload are
those that a job decides on, however the rows were split into batches.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from classifyd.tables.arrays import count_matches
from classifyd.tables.cells import EXACT_DIGITS, is_boolean, is_missing_measurement
from classifyd.tables.dates import read_date
from classifyd.tables.names import is_unnamed
from classifyd.tables.notation import UNCLEAR
from classifyd.tables.numerals import read_number
from classifyd.tables.reading import Reading
from classifyd.tables.typed import Kind
from classifyd.tables.words import count_words

_SKETCH_SIZE = 128
_CODE = rf"^\s*(?:0\d+|\d{{{EXACT_DIGITS + 1},}})\s*$"
_NAME_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|#")
_ID_WORDS = frozenset({"id", "uuid", "guid", "uid", "pk", "rowid"})
_ROW_NAMES = frozenset({"index", "idx", "row", "rownames", "rownum", "key", "record", "#"})
_SERIAL_WORDS = frozenset({"no", "nr", "num", "number", "serial", "ref", "key", "#"})
_COUNTS = (
    "batches",
    "numbers",
    "fractions",
    "codes",
    "booleans",
    "dates",
    "texts",
    "words",
    "total",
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
    booleans: int = 0
    dates: int = 0
    texts: int = 0
    """Cells that are none of the above, and not missing."""
    words: int = 0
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
            for name in _COUNTS:
                vars(merged)[name] += vars(profile)[name]
            merged._widen(profile.lowest, profile.highest)
            merged.decimal = profile.decimal or merged.decimal
            merged.date_order = profile.date_order or merged.date_order
        merged.sketch = sorted({key for one in profiles for key in one.sketch})[:_SKETCH_SIZE]
        return merged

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


def profile_of(reading: Reading) -> Profile:
    profile = Profile()
    numbers, rows, rest = reading.plain_numbers()
    texts: list[str] = []
    if len(rows):
        results = [read_number(text, reading.decimal) for text in rest.texts]
        for at, (text, count) in enumerate(zip(rest.texts, rest.counts(), strict=True)):
            if is_boolean(text):
                profile.booleans += count
                results[at] = None
            elif results[at] is not None or is_missing_measurement(text):
                continue
            elif read_date(text, None) is not None:
                profile.dates += count
            else:
                profile.texts += count
                profile.words += count * count_words(text)
                texts.append(text)
        numbers[rows] = rest.spread(results, np.float64)
        numbers = numbers[~np.isnan(numbers)]
    _count_numbers(profile, numbers, reading)
    if profile.codes or (
        _name_hint(reading.table.name(reading.position)) and not profile.fractions
    ):
        texts = [text for text in reading.distinct.texts if not is_missing_measurement(text)]
    if texts:
        profile.sketch = np.unique(hash_texts(texts) >> np.uint64(32))[:_SKETCH_SIZE].tolist()
    if profile.dates:
        reading.settle_date_order()
        profile.date_order = None if reading.date_order == UNCLEAR else reading.date_order
    profile.decimal = None if reading.decimal == UNCLEAR else reading.decimal
    return profile


def _count_numbers(profile: Profile, numbers: NDArray[np.float64], reading: Reading) -> None:
    profile.numbers = len(numbers)
    profile.fractions = int(np.count_nonzero(numbers != np.rint(numbers)))
    if profile.numbers and not profile.fractions:
        profile.codes = count_matches(reading.cells, _CODE)
        bounded = numbers.clip(-(2**31), 2**31)
        profile.lowest, profile.highest = int(bounded.min()), int(bounded.max())
        profile.total = int(bounded.sum())


def hash_texts(texts: Iterable[str]) -> NDArray[np.uint64]:
    """Hashes that are the same in every process, unlike those of hash()."""
    return scramble(np.array([crc32(text.encode()) + 1 for text in texts], np.uint64))


def scramble(keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The finaliser of SplitMix64: every bit of a key affects every bit of its result."""
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))


def guess_kind(name: str, profile: Profile, leads: bool) -> Kind:
    """`leads` is true of the first among several columns, which is where row numbers are put."""
    if is_unnamed(name) or not profile.filled:
        return "ignore"
    if _outweighs(profile.dates, profile.filled - profile.dates):
        return "date"
    if _is_free_text(profile):
        return "text"
    strays = profile.texts + profile.dates
    if profile.fractions and profile.numbers > strays:
        return "number"
    numeric = profile.numbers > 0 and _outweighs(profile.numbers + profile.booleans, strays)
    if numeric and 100 * profile.codes < profile.numbers and _name_hint(name) != "id":
        return "ignore" if _is_serial_number(name, profile, leads) else "number"
    return "ignore" if _is_id(name, profile) else "category"


def _outweighs(cells: int, strays: int) -> bool:
    return cells > 0 and (9 * strays <= cells or (strays == 1 and cells >= 2))


def _is_free_text(profile: Profile) -> bool:
    """The longer the phrases, the fewer different ones it takes to expect yet others."""
    if 2 * profile.texts <= profile.filled:
        return False
    length, distinct = profile.words / profile.texts, profile.distinct
    rarely_repeats = profile.texts < 2.5 * distinct
    return (
        (length >= 4 and distinct >= 8)
        or (length >= 2.5 and (distinct >= 30 or (rarely_repeats and distinct >= 6)))
        or (length >= 1.5 and rarely_repeats and distinct >= 20)
    )


def _is_id(name: str, profile: Profile) -> bool:
    if _name_hint(name) == "id":
        # Loose enough to hold when the same file is uploaded again.
        most_repeats = 3.5 if profile.distinct >= 20 else 1
        return profile.filled <= most_repeats * profile.distinct
    return _is_unique(profile)


def _is_unique(profile: Profile) -> bool:
    estimated = len(profile.sketch) == _SKETCH_SIZE
    return profile.filled >= 20 and profile.distinct >= (0.7 if estimated else 0.9) * profile.filled


def _is_serial_number(name: str, profile: Profile, leads: bool) -> bool:
    if _name_hint(name) and _is_unique(profile):
        return True
    if profile.lowest is None or profile.highest is None:
        return False
    counts_up = (
        profile.highest - profile.lowest + 1 == profile.numbers
        and 2 * profile.total == (profile.lowest + profile.highest) * profile.numbers
    )
    # A short table may well have one row for each age or year, and x may be a plain variable.
    return counts_up and leads and profile.numbers >= 100 and len(name) > 2


def _name_hint(name: str) -> str | None:
    """ "id" for a name like customer_id, and "serial" for one like ticket_no."""
    parts = [part.lower() for part in _NAME_PART.findall(name[-100:])] or [""]
    if parts[-1] in _ID_WORDS or parts[0] == "id":
        return "id"
    if parts[-1] in _SERIAL_WORDS or "".join(parts) in _ROW_NAMES:
        return "serial"
    return None
