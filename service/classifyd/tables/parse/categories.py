"""A category column's values: choosing them in training, and finding them again later."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from classifyd.errors import Notice
from classifyd.tables.cells import (
    caseless_key,
    is_boolean,
    is_missing_category,
    missing_categories,
    plain_form,
    quoted,
    value_key,
    without_padding,
)
from classifyd.tables.typed import MISSING, UNSEEN

MOST_VALUES = 2**17
_MOST_SINGLE_VALUES = 2_000
_TRUTH_VALUES = {"1": "true", "0": "false", "true": "1", "false": "0"}


class Lookup:
    """From a cell's text to its code among a column's values."""

    def __init__(self, values: Sequence[str]) -> None:
        self.exact = {value: code for code, value in enumerate(values)}

    def code(self, text: str) -> int:
        if (code := self.exact.get(text)) is not None:
            return code
        # NA for "no value" must not be taken for the element Na, nor NaN for the name Nan.
        if is_missing_category(text):
            return MISSING
        key = value_key(text)
        keys = self._by_key
        return keys.get(key, keys.get(caseless_key(text), keys.get(_TRUTH_VALUES.get(key), UNSEEN)))

    def nearest_code(self, text: str) -> int:
        """For tx as TX, or 2.50 as 2.5, unless training showed that such differences matter."""
        return self._by_loose_key.get(_loose_key(text), UNSEEN)

    # These are made on first use, since most requests spell values as training did.
    @cached_property
    def _by_key(self) -> dict[str | None, int]:
        """With iPhone as the only such value, iphone is that too."""
        keys: dict[str | None, int] = {}
        for value, code in self.exact.items():
            keys[caseless_key(value)] = UNSEEN if caseless_key(value) in keys else code
        return keys | {value_key(value): code for value, code in self.exact.items()}

    @cached_property
    def _by_loose_key(self) -> dict[str, int]:
        keys = {_loose_key(value): code for value, code in self.exact.items()}
        return keys if len(keys) == len(self.exact) else {}


def _loose_key(text: str) -> str:
    return without_padding(value_key(text).casefold())


def choose_values(
    counts: Mapping[str, int], inherited: Sequence[str]
) -> tuple[tuple[str, ...], int]:
    """The inherited values, then the commonest others; and how many did not fit.

    Each is in its commonest spelling. The order of the rows makes no difference.
    """
    missing = missing_categories({*counts, *inherited})
    known = set(map(value_key, inherited))
    totals: Counter[str] = Counter()
    spelling: dict[str, str] = {}
    for text in _commonest_first(counts):
        if text not in missing and (key := value_key(text)) not in known:
            totals[key] += counts[text]
            spelling.setdefault(key, text)
    # Nothing is learned from a value seen once, and many of them would only swell the version.
    fewest = 2 if len(totals) > _MOST_SINGLE_VALUES else 1
    common = [key for key in _commonest_first(totals) if totals[key] >= fewest]
    chosen = common[: max(0, MOST_VALUES - len(inherited))]
    return (*inherited, *(spelling[key] for key in sorted(chosen))), len(totals) - len(chosen)


def _commonest_first(counts: Mapping[str, int]) -> list[str]:
    return sorted(sorted(counts), key=counts.__getitem__, reverse=True)


def case_notices(column: str, texts: Iterable[str]) -> list[Notice]:
    """Says what became of the values that differ only in letter case."""
    first: dict[str, str] = {}
    notices: dict[str, Notice] = {}
    for text in map(plain_form, texts):
        other = first.setdefault(text.casefold(), text)
        if other == text or is_missing_category(text) or is_boolean(text):
            continue
        if value_key(other) == value_key(text):
            code, outcome = "case_folded", "count as one value"
        else:
            code, outcome = "case_kept", "stay apart, since case can carry meaning there"
        pair = f"{quoted([other])} and {quoted([text])}"
        message = f"In the column {column!r}, spellings such as {pair} {outcome}."
        notices.setdefault(code, Notice(code, message, column))
    return list(notices.values())
