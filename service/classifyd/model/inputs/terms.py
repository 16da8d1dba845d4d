"""Free text as sets of hashed terms: its words, its pairs of words, and its spelling.

A term's key tells its group. Each group is weighted by itself, so a version that knows only words
reads a text as if the other groups did not exist.
"""

import re
import unicodedata
from collections.abc import Iterable
from typing import Annotated, NamedTuple
from zlib import crc32

import numpy as np
from numba import types
from numpy.typing import NDArray

from classifyd.network.compiling import Floats, IndexMatrix, Indices, Offsets, inlined, kernel
from classifyd.tables.cells import UNSPACED

Bytes = Annotated[NDArray[np.uint8], types.Array(types.uint8, 1, "C", readonly=True)]

WORDS, PAIRS, SPELLINGS = range(3)
FIRST_PAIR, FIRST_SPELLING, TERM_KEYS = 2**18, 2**30, 2**31

_SPELLED_BYTES = 2_000
"""Spelling is read this far. It takes most of the time, and a longer text has words enough."""
_SHORTEST_SPELLING, _LONGEST_SPELLING = 2, 4
_SPACE = ord(" ")
_CRC_START = 0xFFFFFFFF
_CRC_STEPS = np.array([crc32(bytes([byte]), _CRC_START) ^ _CRC_START for byte in range(256)])
_IN_WORD = np.array([byte > 127 or chr(byte).isalnum() for byte in range(256)])
# Without the apostrophe, which is as often typed in a form outside ASCII.
_PUNCTUATION = '!"#$%&()*+,-./:;<=>?@[\\]^_`{|}~'
_IS_PUNCTUATION = np.array([chr(byte) in _PUNCTUATION for byte in range(256)])
_ACCENTS = "\u0300-\u036f\u0900-\u0dff"
_PICTOGRAPHS = "\u2600-\u27bf\U0001f300-\U0001faff"
_TOKEN = re.compile(
    rf"[{UNSPACED}{_PICTOGRAPHS}{re.escape(_PUNCTUATION)}]|(?:[^\W_{UNSPACED}]|[{_ACCENTS}])+"
)


class Terms(NamedTuple):
    """Text i has the distinct keys[starts[i]:starts[i + 1]]."""

    starts: Offsets
    keys: Indices


class Vocabulary(NamedTuple):
    """The terms that have an input, as a hash table whose slot is the low bits of the key."""

    slot_starts: Offsets
    entries: IndexMatrix
    """[terms, 3], by slot: the key, the number of its text column, and its input."""


def vocabulary_of(keys: Indices, columns: Offsets, inputs: Offsets) -> Vocabulary:
    size = 1 << len(keys).bit_length()
    order = np.argsort(slots := keys & (size - 1))
    entries = np.column_stack([keys, columns, inputs]).astype(np.int32)[order]
    return Vocabulary(slots[order].searchsorted(np.arange(size + 1)), entries)


def group_of(keys: Indices) -> NDArray[np.intp]:
    return np.digitize(keys, [FIRST_PAIR, FIRST_SPELLING])


def find_terms(texts: Iterable[str], with_spelling: bool) -> Terms:
    folded = list(map(_fold, texts))
    lengths = np.fromiter(map(len, folded), np.int64, len(folded))
    spelled = _SPELLED_BYTES if with_spelling else 0
    most = 2 * lengths + _LONGEST_SPELLING * np.minimum(lengths, spelled)
    terms = Terms(np.zeros(len(folded) + 1, np.int64), np.empty(most.sum(), np.int32))
    seen = np.zeros(1 << int(most.max(initial=0)).bit_length(), np.int64)
    _find_terms(np.frombuffer(b"".join(folded), np.uint8), lengths, spelled, seen, terms)
    return Terms(terms.starts, terms.keys[: terms.starts[-1]])


def known_terms(
    terms: Terms, vocabulary: Vocabulary, columns: int
) -> tuple[Indices, Floats, IndexMatrix]:
    """The inputs that the texts set, their values, and how many each text has of each group.

    The texts are those of the first row's `columns`, then those of the second, and so on.
    """
    inputs, values = np.empty_like(terms.keys), np.empty(len(terms.keys), np.float32)
    counts = np.zeros((len(terms.starts) - 1, 3), np.int32)
    total = _look_up(terms, vocabulary, columns, inputs, values, counts)
    return inputs[:total], values[:total], counts


def _fold(text: str) -> bytes:
    """In lower case, and such that every byte outside ASCII is part of a word."""
    if text.isascii():
        return text.lower().encode()
    return " ".join(_TOKEN.findall(unicodedata.normalize("NFKC", text).casefold())).encode()


@inlined
def _crc_step(crc: int, byte: int) -> int:
    return int(_CRC_STEPS[(crc ^ byte) & 0xFF] ^ (crc >> 8))


@inlined
def _add(terms: Terms, seen: Offsets, text: int, key: int) -> None:
    """Unless the text has the key already. In `seen`, earlier texts' entries count as free."""
    slot, entry = key & (len(seen) - 1), (text + 1) << 32 | key
    while seen[slot] >> 32 == text + 1:
        if seen[slot] == entry:
            return
        slot = (slot + 1) & (len(seen) - 1)
    seen[slot] = entry
    terms.keys[terms.starts[text + 1]] = key
    terms.starts[text + 1] += 1


@inlined
def _add_spelling(terms: Terms, seen: Offsets, text: int, word: Bytes) -> None:
    """Each short run of the word's characters, with a space before and after the word."""
    for first in range(-1, len(word)):
        if first >= 0 and _continues_character(word, first):
            continue
        crc, characters = _CRC_START, 0
        for at in range(first, len(word) + 1):
            crc = _crc_step(crc, word[at] if 0 <= at < len(word) else _SPACE)
            if not _continues_character(word, at + 1):
                characters += 1
                if characters >= _SHORTEST_SPELLING:
                    _add(terms, seen, text, FIRST_SPELLING + crc % (TERM_KEYS - FIRST_SPELLING))
                if characters == _LONGEST_SPELLING:
                    break


@inlined
def _continues_character(word: Bytes, at: int) -> bool:
    return at < len(word) and word[at] & 0xC0 == 0x80


@inlined
def _pair_key(first: int, second: int) -> int:
    return FIRST_PAIR + (first * 1_000_003 + second) % (FIRST_SPELLING - FIRST_PAIR)


@kernel
def _find_terms(data: Bytes, lengths: Offsets, spelled: int, seen: Offsets, terms: Terms) -> None:
    """A punctuation mark pairs up like a word, and alone it counts among the pairs."""
    end = 0
    for text, length in enumerate(lengths):
        terms.starts[text + 1] = terms.starts[text]
        at, end, spelled_end, previous = end, end + length, end + spelled, 0
        while at < end:
            first, crc = at, _CRC_START
            while at < end and _IN_WORD[data[at]]:
                crc, at = _crc_step(crc, data[at]), at + 1
            if at > first:
                token = crc ^ _CRC_START
                _add(terms, seen, text, token % FIRST_PAIR)
                if at <= spelled_end:
                    _add_spelling(terms, seen, text, data[first:at])
            else:
                token, at = _crc_step(crc, data[at]), at + 1
                if not _IS_PUNCTUATION[data[first]]:
                    continue
                _add(terms, seen, text, _pair_key(0, token))
            if previous:
                _add(terms, seen, text, _pair_key(previous, token))
            previous = token


@kernel
def _look_up(
    terms: Terms,
    vocabulary: Vocabulary,
    columns: int,
    inputs: Indices,
    values: Floats,
    counts: IndexMatrix,
) -> int:
    slot_starts, entries, total = vocabulary.slot_starts, vocabulary.entries, 0
    for text in range(len(counts)):
        first, column = total, text % columns
        for key in terms.keys[terms.starts[text] : terms.starts[text + 1]]:
            slot = key & (len(slot_starts) - 2)
            for entry in range(slot_starts[slot], slot_starts[slot + 1]):
                if entries[entry, 0] == key and entries[entry, 1] == column:
                    group = (key >= FIRST_PAIR) + (key >= FIRST_SPELLING)
                    inputs[total], values[total] = entries[entry, 2], group
                    counts[text, group] += 1
                    total += 1
        for at in range(first, total):
            values[at] = 1 / np.sqrt(counts[text, int(values[at])])
    return total
