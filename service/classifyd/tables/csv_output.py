"""Tables as CSV that is safe to open in a spreadsheet, and that reads back as the same rows."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from classifyd.tables import arrays
from classifyd.tables.arrays import MIXED, Cells, from_values, matches, text_bytes
from classifyd.tables.cells import FORMULA_STARTS, Cell, spell
from classifyd.tables.parse.column import portable_cells
from classifyd.tables.table import Table

_FORMULA = rf"^ *[{re.escape(FORMULA_STARTS)}]"
_SIGNED_NUMBER = r"^ *[+-][0-9]*[.,]?[0-9][0-9.,]*(?:[eE][+-]?[0-9]+)?%? *$"
_ROWS_AT_ONCE = 2**16

Added = Mapping[str, Sequence[Cell] | NDArray[Any]]


def to_csv(table: Table, added: Added | None = None, *, header: bool = True) -> bytes:
    """The table's columns, then the added ones. Where names clash, the table's gets a prefix."""
    positions, added = range(len(table.columns)), added or {}
    names = list(map(table.name, positions))
    for position in positions:
        if names[position] in added:
            taken = {*names, *added}
            while names[position] in taken:
                names[position] = f"input_{names[position]}"
    columns = [portable_cells(table, position) for position in positions]
    columns += [
        pa.array(cells) if isinstance(cells, np.ndarray) else from_values(cells)
        for cells in added.values()
    ]
    lines = [f"{','.join(_written(from_values([*names, *added])).tolist())}\r\n".encode()] * header
    for start in range(0, len(table), _ROWS_AT_ONCE):
        *others, last = (_written(cells[start : start + _ROWS_AT_ONCE]) for cells in columns)
        lines.append(text_bytes(_joined(*others, _joined(last, "\r\n", ""), ",")))
    return b"".join(lines)


def _joined(*texts_then_separator: Any) -> Cells:
    return pc.binary_join_element_wise(*texts_then_separator, null_handling="replace")


def _written(cells: Cells) -> Cells:
    if isinstance(cells, pa.FloatingPointArray):
        numbers = arrays.to_floats(cells)
        if ((numbers == np.rint(numbers)) & (np.abs(numbers) < 2**53)).all():
            return _written(pa.array(numbers.astype(np.int64)))
        # orjson spells floats several times as fast as Arrow does.
        listed = orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].decode()
        texts = pc.split_pattern(from_values([listed]), ",").flatten()
        return arrays.take(texts, np.where(np.isfinite(numbers), np.arange(len(numbers)), -1))
    if cells.type == MIXED:
        values = arrays.to_list(cells)
        cells = from_values([str(c) if type(c) in (str, float) else spell(c) for c in values])
    if not isinstance(cells, pa.StringArray):
        return cells.cast(pa.string())
    text = text_bytes(cells)
    # Most columns with a minus sign hold only numbers, which one look at all their bytes shows.
    if any(map(text.__contains__, FORMULA_STARTS.encode())) and not _are_numbers(cells, text):
        formulas = matches(cells, _FORMULA) & ~matches(cells, _SIGNED_NUMBER)
        if formulas.any():
            guarded = _joined("'", pc.utf8_ltrim(cells, " "), "")
            cells = _where(formulas, guarded, cells)
    if any(map(text.__contains__, b',"\r\n')):
        enclosed = _joined('"', pc.replace_substring(cells, '"', '""'), '"', "")
        cells = _where(matches(cells, '[,"\r\n]'), enclosed, cells)
    return cells


def _are_numbers(cells: Cells, text: bytes) -> bool:
    """Whether there are only digits and points, apart from a minus sign at the start of a cell."""
    signs = text.translate(None, b"0123456789.")
    return signs == b"-" * int(arrays.flags(pc.starts_with(cells, "-")).sum())


def _where(chosen: NDArray[np.bool_], cells: Cells, others: Cells) -> Cells:
    return pc.if_else(chosen, cells, others)
