"""Which spellings are one value; choosing a category's values, and finding them again later."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property

from classifyd.errors import Notice
from classifyd.tables.cells import (
    is_boolean,
    is_missing_category,
    plain_form,
    quoted,
    without_padding,
)
from classifyd.tables.typed import MISSING, UNSEEN

MOST_VALUES = 2**17
_MOST_SINGLE_VALUES = 2_000
_TRUTH_VALUES = {"1": "true", "0": "false", "true": "1", "false": "0"}
_LETTERS = re.compile(r"[^\W\d_]+")
_CAPITALS = re.compile(r"[A-Z]{2,5}")
_CASED_CODE = re.compile(r"..?|(?:([a-z])\1)+", re.IGNORECASE)
_SHORT_WORDS = frozenset({"no", "ok", "on", "ja", "si", "sí"})


def value_key(text: str) -> str:
    """Equal for the lower, UPPER and Title forms of one category or class. tAp is not tap."""
    key = caseless_key(text)
    if key == text or text.isupper() or all(map(_is_plainly_cased, _LETTERS.findall(text))):
        return key
    return plain_form(text)


def _is_plainly_cased(word: str) -> bool:
    return word.isupper() or word[1:] == word[1:].lower()


def caseless_key(text: str) -> str:
    """Without letter case, except in codes such as a and A, or the genotypes AABB and Aabb."""
    text = plain_form(text)
    folded = text.casefold()
    if folded != text and folded not in _SHORT_WORDS and _CASED_CODE.fullmatch(text):
        return text
    return folded


def missing_categories(texts: Collection[str]) -> set[str]:
    """The texts that stand for no value. Among codes such as DE and FR, NA is one more code."""
    missing = set(filter(is_missing_category, texts))
    if "NA" in missing:
        others = [text for text in texts if text not in missing and not is_boolean(text)]
        codes = sum(1 for text in others if _CAPITALS.fullmatch(text))
        if 2 * codes > len(others):
            missing.remove("NA")
    return missing


class Lookup:
    """From a cell's text to its code among a column's values."""

    def __init__(self, values: Sequence[str]) -> None:
        self.exact = {value: code for code, value in enumerate(values)}

    def code(self, text: str) -> int:
        if (code := self.exact.get(text)) is not None:
            return code
        # NA for "no value" must not be taken for the element Na, nor NaN for the name Nan.
        return MISSING if is_missing_category(text) else self.find(text)

    def find(self, text: str, in_any_case: bool = True) -> int:
        """`in_any_case`, iphone is iPhone if there is no other such value."""
        key, (keys, caseless) = value_key(text), self._by_key
        similar = caseless.get(caseless_key(text), UNSEEN) if in_any_case else UNSEEN
        return self.exact.get(text, keys.get(key, keys.get(_TRUTH_VALUES.get(key, key), similar)))

    def nearest_code(self, text: str) -> int:
        """For tx as TX, or 2.50 as 2.5, unless training showed that such differences matter."""
        return self._by_loose_key.get(_loose_key(text), UNSEEN)

    # These are made on first use, since most requests spell values as training did.
    @cached_property
    def _by_key(self) -> tuple[dict[str, int], dict[str, int]]:
        caseless: dict[str, int] = {}
        for key, code in zip(map(caseless_key, self.exact), self.exact.values(), strict=True):
            caseless[key] = UNSEEN if key in caseless else code
        return {value_key(value): code for value, code in self.exact.items()}, caseless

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
