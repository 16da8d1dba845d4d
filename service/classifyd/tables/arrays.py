"""A column of cells, which is an Arrow array, and the few things that are done with one.

Its type is text, integers, floats or booleans. Cells of several types, as JSON and workbooks
allow, are kept in Arrow's JSON type, so that the number 7.125 stays unlike the text "7.125".

pyarrow imports pandas, where it is installed, as soon as it converts a Python value or is asked
for a numpy array. That costs more than most jobs, so arrays cross over as buffers.
"""

import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, chain
from types import NoneType
from typing import Any, TypeAlias

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from classifyd.tables.cells import Cell, spell

Cells: TypeAlias = Any
"""A pyarrow Array."""
Rows: TypeAlias = NDArray[np.intp]

MIXED = pa.json_()
_GLANCE = 32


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

    def to_cells(self) -> Cells:
        return take(from_values(self.texts), self.index)


def from_values(values: Sequence[Cell]) -> Cells:
    types = set(map(type, values))
    present = None
    if NoneType in types:
        types.remove(NoneType)
        present = _bits([value is not None for value in values])
    plain = [value or ("" if str in types else 0) for value in values] if present else values
    if types == {str}:
        return _strings(plain, present)
    if types == {bool}:
        return pa.Array.from_buffers(pa.bool_(), len(values), [present, _bits(plain)])
    if types <= {float} or (types <= {int, float} and max(map(abs, plain)) < 2**53):  # type: ignore[arg-type]
        kind, code = (pa.int64(), "q") if types == {int} else (pa.float64(), "d")
        numbers = pa.py_buffer(struct.pack(f"{len(plain)}{code}", *plain))
        return pa.Array.from_buffers(kind, len(values), [present, numbers])
    exact = (str(v) if type(v) is int and not -(2**63) <= v < 2**64 else v for v in values)
    texts = [msgspec.json.encode(value).decode() for value in exact]
    return pa.ExtensionArray.from_storage(MIXED, _strings(texts, present))


def _strings(texts: Sequence[Any], present: Any) -> Cells:
    joined = "".join(texts)
    ends = accumulate(map(len, texts if joined.isascii() else map(str.encode, texts)))
    buffers = map(pa.py_buffer, [struct.pack(f"{len(texts) + 1}i", 0, *ends), joined.encode()])
    return pa.Array.from_buffers(pa.string(), len(texts), [present, *buffers])


def _bits(truths: Any) -> Any:
    return pa.py_buffer(np.packbits(np.asarray(truths, bool), bitorder="little"))


def from_numpy(numbers: NDArray[Any], present: NDArray[np.bool_] | None = None) -> Cells:
    buffers = [
        None if present is None else _bits(present),
        pa.py_buffer(np.ascontiguousarray(numbers)),
    ]
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), buffers)


def to_list(cells: Cells) -> list[Cell]:
    values: list[Any] = cells.tolist()
    if cells.type == MIXED:
        return [text and msgspec.json.decode(text) for text in values]
    return values


def to_floats(cells: Cells) -> NDArray[np.float64]:
    """A new array, with NaN for null. Text that is no number raises ArrowInvalid."""
    cast = cells if isinstance(cells, pa.DoubleArray) else cells.cast(pa.float64(), safe=False)
    numbers = np.frombuffer(cast.buffers()[1] or b"", np.float64, len(cast), 8 * cast.offset).copy()
    if cast.null_count:
        numbers[flags(cast.is_null())] = np.nan
    return numbers


def flags(booleans: Cells) -> NDArray[np.bool_]:
    """An Arrow array of booleans as numpy, with null as false."""
    if booleans.null_count:
        booleans = pc.and_kleene(booleans, booleans.is_valid())
    bits = np.unpackbits(np.frombuffer(booleans.buffers()[1] or b"", np.uint8), bitorder="little")
    return bits[booleans.offset : booleans.offset + len(booleans)].view(bool)


def take(cells: Cells, rows: NDArray[np.integer]) -> Cells:
    """A negative row gives null."""
    return cells.take(from_numpy(rows, rows >= 0))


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
    index = np.asarray(np.from_dlpack(coded.indices), np.int32)
    return Distinct(list(map(spell, to_list(values))), index)


def filled(cells: Cells) -> NDArray[np.bool_]:
    found = distinct(cells)
    return found.spread(list(map(bool, found.texts)), bool)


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
