"""Free text as sets of hashed words."""

import re
import unicodedata
from itertools import chain
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from classifyd.tables.cells import UNSPACED
from classifyd.tables.typed import Texts

WORD_BUCKETS = 2**18

_MARKS = "\u0300-\u036f\u0900-\u0dff"
_PICTOGRAPHS = "\u2600-\u27bf\U0001f300-\U0001faff"
_WORD = re.compile(rf"[{UNSPACED}{_PICTOGRAPHS}]|(?:[^\W_{UNSPACED}]|[{_MARKS}])+")
_ASCII_WORD = re.compile(rb"[a-z0-9]+")


class Words(NamedTuple):
    """Row r holds the distinct buckets[starts[r]:starts[r + 1]]."""

    starts: NDArray[np.int64]
    buckets: NDArray[np.int32]


def hash_words(texts: Texts) -> Words:
    buckets = list(map(_buckets, texts))
    starts = np.cumsum([0, *map(len, buckets)], dtype=np.int64)
    return Words(starts, np.fromiter(chain.from_iterable(buckets), np.int32, starts[-1]))


def _buckets(text: str) -> list[int]:
    if text.isascii():
        words = _ASCII_WORD.findall(text.lower().encode())
    else:
        folded = unicodedata.normalize("NFKC", text).casefold()
        words = [word.encode() for word in _WORD.findall(folded)]
    return sorted({crc32(word) % WORD_BUCKETS for word in words})
