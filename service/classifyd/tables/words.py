"""Free text as sets of hashed words."""

import re
import unicodedata
from itertools import chain
from zlib import crc32

import numpy as np

from classifyd.tables.arrays import Distinct
from classifyd.tables.cells import is_missing_category
from classifyd.tables.typed import WORD_BUCKETS, Words

# Chinese, Japanese and Thai are written without spaces, so each character counts as a word.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_MARKS = "\u0300-\u036f\u0900-\u0dff"
_PICTOGRAPHS = "\u2600-\u27bf\U0001f300-\U0001faff"
_WORD = re.compile(rf"[{_UNSPACED}{_PICTOGRAPHS}]|(?:[^\W_{_UNSPACED}]|[{_MARKS}])+")
_ASCII_WORD = re.compile(rb"[a-z0-9]+")
_SPACED_WORD = re.compile(rf"[{_UNSPACED}]|[^\s{_UNSPACED}]+")


def count_words(text: str) -> int:
    """Words as a reader counts them: an address or a code with hyphens is one."""
    return len(text.split() if text.isascii() else _SPACED_WORD.findall(text))


def hash_words(cells: Distinct) -> Words:
    buckets = [_buckets(text) for text in cells.texts]
    starts = np.cumsum([0, *map(len, buckets)], dtype=np.int64)
    once_each = Words(starts, np.fromiter(chain.from_iterable(buckets), np.int32, starts[-1]))
    return once_each.take(cells.index.astype(np.int64))


def _buckets(text: str) -> list[int]:
    if is_missing_category(text):
        return []
    if text.isascii():
        words = _ASCII_WORD.findall(text.lower().encode())
    else:
        folded = unicodedata.normalize("NFKC", text).casefold()
        words = [word.encode() for word in _WORD.findall(folded)]
    return sorted({crc32(word) % WORD_BUCKETS for word in words})
