"""Hashes that are the same in every process, unlike those of hash()."""

from collections.abc import Iterable
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

_SMALLEST_FLOAT32 = 1e-37


def hash_texts(texts: Iterable[str]) -> NDArray[np.uint64]:
    return hash_bytes(map(str.encode, texts))


def hash_bytes(texts: Iterable[bytes]) -> NDArray[np.uint64]:
    return scramble(np.fromiter(map(crc32, texts), np.uint64) + np.uint64(1))


def number_bits(numbers: NDArray[np.float64]) -> NDArray[np.uint64]:
    """Fractions are rounded to single precision, in which another file may hold the same ones."""
    with np.errstate(over="ignore"):
        rounded = numbers.astype(np.float32).astype(np.float64)
    exact = (numbers == np.rint(numbers)) | (np.abs(numbers) < _SMALLEST_FLOAT32)
    np.copyto(rounded, numbers, where=exact)
    rounded += 0.0  # turns -0.0 into 0.0, which has other bits
    return rounded.view(np.uint64)


def text_numbers(texts: Iterable[str]) -> NDArray[np.float64]:
    """For each text, a hash that a float holds exactly."""
    return (hash_texts(texts) >> np.uint64(11)).astype(np.float64)


def scramble(keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The finaliser of SplitMix64: every bit of a key affects every bit of its result."""
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))
