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
from classifyd.tables.table import Columns, Table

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
    columns = [
        *(_lines_as_sent(table) or (_written(portable_cells(table, at)) for at in positions))
    ]
    for cells in added.values():
        columns.append(
            _written(pa.array(cells) if isinstance(cells, np.ndarray) else from_values(cells))
        )
    lines = [f"{','.join(_written(from_values([*names, *added])).tolist())}\r\n".encode()] * header
    for start in range(0, len(table), _ROWS_AT_ONCE):
        *others, last = (cells[start : start + _ROWS_AT_ONCE] for cells in columns)
        lines.append(text_bytes(_joined(*others, _joined(last, "\r\n", ""), ",")))
    return b"".join(lines)


def _lines_as_sent(table: Table) -> Columns | None:
    """If no cell needs rewriting. Joining the cells again takes as long as predicting."""
    if table.lines is None or table.options.decimal or table.options.date_order or table.notation:
        return None
    worded = table.columns.worded(range(len(table.columns)))
    return None if any(_formulas(table.columns[at]).any() for at in worded) else table.lines


def _joined(*texts_then_separator: Any) -> Cells:
    return pc.binary_join_element_wise(*texts_then_separator, null_handling="replace")


def _written(cells: Cells) -> Cells:
    if isinstance(cells, pa.FloatingPointArray):
        numbers = arrays.to_floats(cells)
        if ((numbers == np.rint(numbers)) & (np.abs(numbers) < 2**53)).all():
            return _written(pa.array(numbers.astype(np.int64)))
        # orjson spells floats several times as fast as Arrow does.
        listed = orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1]
        texts = pc.split_pattern(pa.array([listed], pa.string()), ",").flatten()
        return texts if b"n" not in listed else pc.if_else(np.isfinite(numbers), texts, None)
    if cells.type == MIXED:
        values = arrays.to_list(cells)
        cells = from_values([str(c) if type(c) in (str, float) else spell(c) for c in values])
    if not isinstance(cells, pa.StringArray):
        return cells.cast(pa.string())
    if (formulas := _formulas(cells)).any():
        cells = pc.if_else(formulas, _joined("'", pc.utf8_ltrim(cells, " "), ""), cells)
    if any(map(text_bytes(cells).__contains__, b',"\r\n')):
        enclosed = _joined('"', pc.replace_substring(cells, '"', '""'), '"', "")
        cells = pc.if_else(matches(cells, '[,"\r\n]'), enclosed, cells)
    return cells


def _formulas(cells: Cells) -> NDArray[np.bool_]:
    """Most columns have none of the signs, or only in numbers, which spares them the patterns."""
    has_signs = any(map(text_bytes(cells).__contains__, FORMULA_STARTS.encode()))
    if not has_signs or not np.isinf(arrays.plain_numbers(cells, ".")).any():
        return np.zeros(len(cells), bool)
    return matches(cells, _FORMULA) & ~matches(cells, _SIGNED_NUMBER)
