"""Tables from Python values: named rows, positional rows, a query, or tensors."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from itertools import chain
from operator import itemgetter
from types import NoneType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from classifyd.errors import Invalid, TooLarge
from classifyd.limits import Limits
from classifyd.tables.arrays import Cells
from classifyd.tables.cells import SCALARS, Cell, quoted
from classifyd.tables.options import ReadOptions
from classifyd.tables.table import (
    NO_OPTIONS,
    Table,
    check_size,
    check_unique,
    check_width,
    no_rows,
    ragged_row,
)

_BYTES_PER_CELL = 8


def table_from_query(pairs: Iterable[tuple[str, str]], options: ReadOptions) -> Table:
    """One row, from a query string's keys and values."""
    names, row = tuple(zip(*pairs, strict=True)) or ((), ())
    check_unique(names)
    return Table(names, list(zip(row)), 1, options)


def table_from_columns(columns: Mapping[str, NDArray[Any] | list[Any]]) -> Table:
    cells = [_tensor_cells(name, values) for name, values in columns.items()]
    rows = len(cells[0]) if cells else 0
    for name, values in zip(columns, cells, strict=True):
        if len(values) != rows:
            detail = f"The column {name!r} has {len(values)} values, and the first has {rows}."
            raise Invalid("ragged_columns", detail, column=name)
    if not rows:
        raise no_rows()
    return Table(tuple(columns), cells, rows)


def table_from_matrix(matrix: NDArray[Any] | list[Any]) -> Table:
    """Positional rows."""
    if not isinstance(matrix, np.ndarray):
        return table_from_rows(matrix, NO_OPTIONS, Limits())
    if matrix.ndim != 2:
        raise Invalid("invalid_rows", f"Rows need two dimensions, not the shape {matrix.shape}.")
    if matrix.dtype.kind not in "iuf" or not matrix.size:
        return table_from_matrix([_tensor_cells("rows", row) for row in matrix.tolist()])
    return Table(None, matrix.T, len(matrix))


def _tensor_cells(name: str, values: NDArray[Any] | list[Any]) -> Cells:
    if isinstance(values, np.ndarray):
        if values.ndim == 1 and values.dtype.kind in "iuf" and len(values) > 1:
            return values
        values = (values[:, 0] if values.shape[1:] == (1,) else values).tolist()
    if _are_scalars(values):
        return values
    try:
        cells = [value.decode() if isinstance(value, bytes) else value for value in values]
    except UnicodeDecodeError:
        raise Invalid("invalid_rows", f"The text in {name!r} is not UTF-8.", column=name) from None
    if not _are_scalars(cells):
        raise Invalid("invalid_rows", f"{name!r} must have one value for each row.", column=name)
    return cells


def table_from_rows(
    rows: Sequence[Any],
    options: ReadOptions,
    limits: Limits,
    first_row: int = 1,
    flat: bool = False,
) -> Table:
    """Rows that are all lists or all objects. `flat` promises that none of them holds another."""
    if not rows:
        raise no_rows()
    form = list if isinstance(rows[0], list) else dict
    if set(map(type, rows)) != {form}:
        row = first_row + next(at for at, value in enumerate(rows) if type(value) is not form)
        detail = (
            f"Row {row} is not in the form of a row. Rows are all objects, as in "
            '[{"length": 5.1, "width": 3.5}], or all lists, as in [[5.1, 3.5]].'
        )
        raise Invalid("invalid_rows", detail, row=row)
    if form is list:
        return Table(None, _positional_columns(rows, first_row, flat), len(rows), options)
    if not (flat or _are_scalars(chain.from_iterable(map(dict.values, rows)))):
        rows = [_flatten(record, row, limits) for row, record in enumerate(rows, first_row)]
    names = tuple(rows[0])
    columns = _uniform_columns(rows, names)
    if columns is None:
        names = tuple(dict.fromkeys(chain.from_iterable(rows)))
        check_width(len(names), limits)
        check_size(len(names) * len(rows) * _BYTES_PER_CELL, limits)
        columns = sparse_columns(rows, names)
    return Table(names, columns, len(rows), options)


def _positional_columns(rows: Sequence[Any], first_row: int, flat: bool) -> list[Cells]:
    try:
        columns: list[Cells] = list(zip(*rows, strict=True))
    except ValueError:
        row = next(at for at, cells in enumerate(rows) if len(cells) != len(rows[0]))
        raise ragged_row(first_row + row, len(rows[row]), len(rows[0])) from None
    if not (flat or _are_scalars(chain.from_iterable(rows))):
        row = first_row + next(at for at, cells in enumerate(rows) if not _are_scalars(cells))
        detail = f"Row {row} holds a list or an object. Only rows with named values can be nested."
        raise Invalid("invalid_rows", detail, row=row)
    return columns


def _uniform_columns(records: Sequence[Any], names: tuple[str, ...]) -> list[Cells] | None:
    if len(records) == 1:
        return list(zip(records[0].values()))
    if len(names) < 2 or set(map(len, records)) != {len(names)}:
        return None
    try:
        cells = list(chain.from_iterable(map(itemgetter(*names), records)))
    except KeyError:
        return None
    return [cells[position :: len(names)] for position in range(len(names))]


def sparse_columns(records: Sequence[Mapping[str, Cell]], names: Iterable[str]) -> list[Cells]:
    columns: dict[str, list[Cell]] = {name: [None] * len(records) for name in names}
    for row, record in enumerate(records):
        for name, cell in record.items():
            columns[name][row] = cell
    return list(columns.values())


def _flatten(record: Mapping[Any, Any], row: int, limits: Limits) -> dict[str, Cell]:
    """Objects and lists become dotted names, except that a list of words becomes one cell."""
    cells: dict[str, Cell] = {}

    def visit(prefix: str, members: Iterable[tuple[Any, Any]], depth: int) -> None:
        if depth > limits.max_json_depth:
            raise too_deep(limits)
        for key, value in members:
            name = f"{prefix}{key}"
            if isinstance(value, dict):
                visit(f"{name}.", value.items(), depth + 1)
            elif isinstance(value, list) and (types := set(map(type, value)) - {NoneType}) != {str}:
                visit(f"{name}.", enumerate(value if types else ()), depth + 1)
            elif name in cells:
                detail = f"Row {row} has {quoted([name])} twice: nested, and as a dotted name."
                raise Invalid("duplicate_column", detail, row=row, column=name)
            elif isinstance(value, list):
                cells[name] = ", ".join(word for word in value if word is not None)
            else:
                cells[name] = as_cell(value)
        check_width(len(cells), limits)

    visit("", record.items(), 1)
    return cells


def as_cell(value: Any) -> Cell:
    """Dates, times and decimals, which only typed files hold, become their standard text."""
    if isinstance(value, timedelta):
        return value.total_seconds()
    return value if type(value) in SCALARS else str(value)


def too_deep(limits: Limits) -> TooLarge:
    return TooLarge("json_too_deep", f"The JSON is nested more than {limits.max_json_depth} deep.")


def _are_scalars(values: Iterable[Any]) -> bool:
    return SCALARS.issuperset(map(type, values))
