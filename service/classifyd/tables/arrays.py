"""A column's cells, held as Python values, a numpy array or an Arrow array.

pyarrow imports pandas, where it is installed, as soon as it converts a Python value or is asked
for a numpy array. That costs more than most jobs, so arrays cross over as buffers.
"""

import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from classifyd.tables.cells import Cell, spell

ArrowCells: TypeAlias = Any
"""A pyarrow Array of strings, integers, floats or booleans."""
Cells: TypeAlias = "Sequence[Cell] | NDArray[Any] | ArrowCells"
Rows: TypeAlias = NDArray[np.intp]

_PLAIN_NUMBER = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$"
_GLANCE = 1024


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
        return np.array(values, dtype)[self.index]


def is_arrow(cells: Cells) -> bool:
    return isinstance(cells, pa.Array)


def holds_floats(cells: Cells) -> bool:
    if isinstance(cells, list | tuple):
        return float in set(map(type, cells))
    return isinstance(cells, np.ndarray | pa.FloatingPointArray)


def to_list(cells: Cells) -> Sequence[Cell]:
    if isinstance(cells, list | tuple):
        return cells
    values: list[Cell] = cells.tolist()  # type: ignore[union-attr]
    return values


def take(cells: Cells, rows: Rows) -> Cells:
    if isinstance(cells, np.ndarray):
        return cells[rows]
    if isinstance(cells, list | tuple):
        return [cells[row] for row in rows.tolist()]
    return pc.take(cells, from_numpy(np.asarray(rows, np.int64)))


def from_numpy(numbers: NDArray[Any]) -> ArrowCells:
    buffers = [None, pa.py_buffer(np.ascontiguousarray(numbers))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), buffers)


def to_ipc(cells: ArrowCells) -> bytes:
    batch = pa.RecordBatch.from_arrays([cells], ["cells"])
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return bytes(sink.getvalue())


def from_ipc(stream: bytes) -> ArrowCells:
    return pa.ipc.open_stream(stream).read_next_batch().column(0)


def distinct(cells: Cells) -> Distinct:
    if is_arrow(cells):
        coded = pc.dictionary_encode(cells, null_encoding="encode")
        return Distinct(
            list(map(spell, coded.dictionary.tolist())),
            np.asarray(np.from_dlpack(coded.indices), np.int32),
        )
    if isinstance(cells, np.ndarray):
        values, inverse = np.unique(cells, return_inverse=True)
        return Distinct(list(map(spell, values.tolist())), inverse.astype(np.int32))
    found = dict.fromkeys(cells)
    if (0 in found or 1 in found) and bool in set(map(type, cells)):
        return distinct(list(map(spell, cells)))  # as keys, True and 1 would be one
    positions = {cell: position for position, cell in enumerate(found)}
    index = np.fromiter(map(positions.__getitem__, cells), np.int32, len(cells))
    return Distinct(list(map(spell, found)), index)


def typed_numbers(cells: Cells) -> NDArray[Any] | None:
    """The cells, perhaps uncopied, if they are all numbers or booleans by their type."""
    if isinstance(cells, list | tuple):
        try:
            return np.frombuffer(struct.pack(f"{len(cells)}d", *cells))
        except struct.error:
            return None
    if isinstance(cells, np.ndarray):
        return cells
    is_complete = isinstance(cells, pa.NumericArray) and not cells.null_count
    return np.from_dlpack(cells) if is_complete else None  # type: ignore[arg-type]


def plain_numbers(cells: Cells, decimal: str | None) -> NDArray[np.float64]:
    """A new array of the cells that need no interpreting. What is not finite is left to read."""
    if isinstance(cells, np.ndarray):
        return cells.astype(np.float64)
    if is_arrow(cells):
        return _arrow_numbers(cells, decimal)
    types = set(map(type, cells))
    if types <= {float, int, type(None)}:
        return np.array(cells, np.float64)
    if decimal != "," and bool not in types and "_" not in _joined(cells):
        with suppress(ValueError):
            return np.array([np.nan if cell in (None, "") else float(cell) for cell in cells])
    return np.full(len(cells), np.nan)


def _arrow_numbers(cells: ArrowCells, decimal: str | None) -> NDArray[np.float64]:
    if pa.types.is_boolean(cells.type):
        return np.full(len(cells), np.nan)
    if not _holds_text(cells):
        return _floats(cells)
    if decimal == ",":
        # A point then groups thousands, so such cells are spoiled for the cast below.
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "#"), ",", ".")
    # A cast that fails is slow to say so, and a glance spares most columns of words.
    if any(text and text[-1].isdigit() for text in cells[:8].tolist()):
        with suppress(pa.ArrowInvalid):
            return _floats(cells)
    numbers = np.full(len(cells), np.nan)
    rows = np.flatnonzero(_matches(cells, _PLAIN_NUMBER))
    if len(rows):
        numbers[rows] = _floats(take(cells, rows))
    return numbers


def iso_seconds(cells: Cells) -> NDArray[np.float64] | None:
    """A column of nothing but ISO 8601 times, in bulk: seconds since 1970, or NaN for null."""
    if _holds_text(cells):
        for zone in (None, "UTC"):
            with suppress(pa.ArrowInvalid):
                pc.cast(cells[:8], pa.timestamp("ns", zone))
                nanoseconds = pc.cast(cells, pa.timestamp("ns", zone)).view(pa.int64())
                whole = np.frombuffer(nanoseconds.buffers()[1], np.int64, len(cells))
                return np.where(flags(nanoseconds.is_null()), np.nan, whole // 1000 / 1e6)
    return None


def encoded(cells: Cells) -> Iterator[bytes]:
    """Every cell's text as UTF-8, untrimmed where that is quicker."""
    if not is_arrow(cells):
        return (spell(cell).encode() for cell in to_list(cells))
    texts = pc.cast(pc.drop_null(cells), pa.large_string()).view(pa.large_binary())
    return chain.from_iterable(
        texts[at : at + _GLANCE].tolist() for at in range(0, len(texts), _GLANCE)
    )


def _floats(cells: ArrowCells) -> NDArray[np.float64]:
    cast = cells.cast(pa.float64(), safe=False)
    numbers = np.frombuffer(cast.buffers()[1] or b"", np.float64, len(cast), 8 * cast.offset).copy()
    if cast.null_count:
        numbers[flags(cast.is_null())] = np.nan
    return numbers


def flags(booleans: ArrowCells) -> NDArray[np.bool_]:
    """An Arrow array of booleans as numpy, with null as false."""
    if booleans.null_count:
        booleans = pc.and_kleene(booleans, booleans.is_valid())
    bits = np.unpackbits(np.frombuffer(booleans.buffers()[1] or b"", np.uint8), bitorder="little")
    return bits[booleans.offset : booleans.offset + len(booleans)].view(bool)


def contains(cells: Cells, character: str) -> bool:
    """A very quick test that may say yes wrongly, and never says no wrongly."""
    if isinstance(cells, list | tuple):
        return character in _joined(cells)
    if not _holds_text(cells):
        return False
    return character.encode() in bytes(cells.buffers()[2] or b"")  # type: ignore[union-attr]


def first_match(cells: Cells, pattern: str) -> tuple[int, str] | None:
    """The first row whose text holds the pattern, which both re and RE2 must understand."""
    if isinstance(cells, list | tuple):
        search = re.compile(pattern, re.ASCII).search
        matches = (
            (row, cell) for row, cell in enumerate(cells) if isinstance(cell, str) and search(cell)
        )
        return next(matches, None)
    if not _holds_text(cells):
        return None
    for start, part in ((0, cells[:_GLANCE]), (_GLANCE, cells[_GLANCE:])):
        if len(part) and (found := _matches(part, pattern)).any():
            row = int(found.argmax())
            return start + row, str(to_list(part[row : row + 1])[0])
    return None


def count_matches(cells: Cells, pattern: str) -> int:
    """How many cells hold the pattern when spelled."""
    if is_arrow(cells):
        return int(_matches(pc.cast(cells, pa.large_string()), pattern).sum())
    found = distinct(cells)
    search = re.compile(pattern, re.ASCII).search
    return sum(
        count for text, count in zip(found.texts, found.counts(), strict=True) if search(text)
    )


def _matches(cells: ArrowCells, pattern: str) -> NDArray[np.bool_]:
    return flags(pc.match_substring_regex(cells, pattern))


def _holds_text(cells: ArrowCells) -> bool:
    return is_arrow(cells) and cells.type in (pa.string(), pa.large_string())


def _joined(cells: Sequence[Cell]) -> str:
    return "".join([cell for cell in cells if isinstance(cell, str)])
