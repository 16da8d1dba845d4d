"""A column of cells, which is an Arrow array, and the few things that are done with one.

Its type is text, integers, floats or booleans. Cells of several types, as JSON and workbooks
allow, are kept in Arrow's JSON type, so that the number 7.125 stays unlike the text "7.125".
"""

import re
import struct
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from types import NoneType
from typing import Any, TypeAlias

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from classifyd.tables.cells import Cell, spell
from classifyd.tables.scanning import LONG_NUMBER, scan_numbers

Cells: TypeAlias = Any
"""A pyarrow Array."""
Rows: TypeAlias = NDArray[np.intp]

MIXED = pa.json_()
_GLANCE = 32
_ARROW_TYPES = {str: pa.string(), bool: pa.bool_(), int: pa.int64(), float: pa.float64()}


@dataclass(frozen=True)
class Distinct:
    """Row r is spelled texts[index[r]]. Rules run once for each text, not once for each row."""

    texts: list[str]
    index: NDArray[np.int32]

    def counts(self) -> list[int]:
        counts: list[int] = np.bincount(self.index, minlength=len(self.texts)).tolist()
        return counts

    def spread(self, values: Sequence[Any], dtype: type[Any]) -> NDArray[Any]:
        """From one value for each text to one for each row."""
        return np.array(values, dtype).take(self.index)

    def each(self, rule: Callable[[str], Any], dtype: type[Any]) -> NDArray[Any]:
        return self.spread(list(map(rule, self.texts)), dtype)

    def rewritten(self, rule: Callable[[str], str]) -> "Distinct":
        return Distinct(list(map(rule, self.texts)), self.index)

    def to_cells(self) -> Cells:
        return take(from_values(self.texts), self.index)


def from_values(values: Sequence[Cell]) -> Cells:
    types = set(map(type, values)) - {NoneType}
    if len(types) < 2 or types == {int, float}:
        with suppress(OverflowError, pa.ArrowInvalid):  # for an integer that would be rounded
            return pa.array(values, _ARROW_TYPES[types.pop() if len(types) == 1 else float])
    exact = (str(v) if type(v) is int and not -(2**63) <= v < 2**64 else v for v in values)
    texts = [None if value is None else msgspec.json.encode(value) for value in exact]
    return MIXED.wrap_array(pa.array(texts, pa.string()))


def between(text: NDArray[np.uint8], edges: NDArray[np.int32]) -> Cells:
    """The text from each edge to the next, or null if there is none."""
    present = np.packbits(edges[1:] > edges[:-1], bitorder="little")
    buffers = list(map(pa.py_buffer, [present, edges, text]))
    return pa.Array.from_buffers(pa.string(), max(0, len(edges) - 1), buffers)


def to_list(cells: Cells) -> list[Cell]:
    values: list[Any] = cells.tolist()
    if cells.type == MIXED:
        return [text and msgspec.json.decode(text) for text in values]
    return values


def to_floats(cells: Cells) -> NDArray[np.float64]:
    """A new array, with NaN for null."""
    return np.array(cells.to_numpy(zero_copy_only=False), np.float64)


def plain_numbers(texts: Cells, mark: str) -> NDArray[np.float64]:
    """With NaN for an empty text, and an infinity for one that is not simply digits."""
    numbers, (_, offsets, data) = np.empty(len(texts)), texts.buffers()
    offsets = np.frombuffer(offsets, np.int32, len(texts) + 1, 4 * texts.offset).copy()
    scan_numbers(np.frombuffer(data or b"", np.uint8), offsets, ord(mark), numbers)
    if texts.null_count:
        numbers[flags(texts.is_null())] = np.nan
    if mark != "." and LONG_NUMBER in numbers:
        texts = pc.replace_substring(texts, mark, ".")
    return read_long_numbers(numbers, texts.take)


def read_long_numbers(
    numbers: NDArray[np.float64], texts_at: Callable[[Rows], Cells]
) -> NDArray[np.float64]:
    """Completes the numbers of a scan, in place."""
    if len(long := np.flatnonzero(numbers == LONG_NUMBER)):
        numbers.put(long, texts_at(long).cast(pa.float64()).to_numpy())
    return numbers


def flags(booleans: Cells) -> NDArray[np.bool_]:
    """An Arrow array of booleans as numpy, with null as false."""
    booleans = booleans.fill_null(False) if booleans.null_count else booleans
    return np.asarray(booleans.to_numpy(zero_copy_only=False), bool)


def any_in_columns(chosen: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """numpy looks through a whole matrix many times as fast as down its columns."""
    return np.asarray(chosen.any(axis=0)) if chosen.any() else np.zeros(chosen.shape[1], bool)


def take(cells: Cells, rows: NDArray[np.integer]) -> Cells:
    """A negative row gives null."""
    return cells.take(pa.array(rows, mask=rows < 0 if rows.min(initial=0) < 0 else None))


def concat(pieces: Sequence[Cells]) -> Cells:
    if len(pieces) == 1:
        return pieces[0]
    if any(piece.type != pieces[0].type for piece in pieces):
        return from_values(list(chain.from_iterable(map(to_list, pieces))))
    return pa.concat_arrays(pieces)


def distinct(cells: Cells) -> Distinct:
    if len(cells) == 1:
        return Distinct([spell(to_list(cells)[0])], np.zeros(1, np.int32))
    is_mixed = cells.type == MIXED
    coded = pc.dictionary_encode(cells.storage if is_mixed else cells, null_encoding="encode")
    values = MIXED.wrap_array(coded.dictionary) if is_mixed else coded.dictionary
    return Distinct(list(map(spell, to_list(values))), coded.indices.to_numpy())


def filled(cells: Cells) -> NDArray[np.bool_]:
    return distinct(cells).each(bool, bool)


def strings(cells: Cells) -> Cells | None:
    """The cells that were sent as text, with null for the others; None if there can be none."""
    if cells.type == MIXED:
        cells = from_values([cell if isinstance(cell, str) else None for cell in to_list(cells)])
    return cells if isinstance(cells, pa.StringArray) else None


def text_bytes(cells: Cells) -> bytes:
    """All the text of the cells, end to end: the quickest way to learn that none holds a sign."""
    if (texts := strings(cells)) is None or not len(texts):
        return b""
    _, offsets, data = texts.buffers()
    (start,) = struct.unpack_from("i", offsets, 4 * texts.offset)
    (end,) = struct.unpack_from("i", offsets, 4 * (texts.offset + len(texts)))
    return bytes(memoryview(data or b"")[start:end])


def matches(texts: Cells, pattern: str) -> NDArray[np.bool_]:
    return flags(pc.match_substring_regex(texts, pattern))


def first_match(cells: Cells, pattern: str) -> tuple[int, str] | None:
    """The first row whose text holds the pattern, which both re and RE2 must understand."""
    if (texts := strings(cells)) is None:
        return None
    # Arrow compiles the pattern at every call, and the first few cells often settle the matter.
    search = re.compile(pattern, re.ASCII).search
    for row, text in enumerate(texts[:_GLANCE].tolist()):
        if text and search(text):
            return row, text
    if len(texts) > _GLANCE and (found := matches(texts, pattern)).any():
        return int(found.argmax()), texts[int(found.argmax())].as_py()
    return None
