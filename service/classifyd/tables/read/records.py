"""Tables from Python values: named rows, positional rows, a query, or tensors."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from types import NoneType
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from classifyd.errors import Invalid, TooLarge
from classifyd.limits import Limits
from classifyd.tables.arrays import Cells, from_values, take
from classifyd.tables.cells import SCALARS, Cell, quoted
from classifyd.tables.options import NO_OPTIONS, ReadOptions
from classifyd.tables.table import (
    Columns,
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
    return Table(names, Columns.of_row(row), 1, options)


def table_from_columns(columns: Mapping[str, Any], options: ReadOptions = NO_OPTIONS) -> Table:
    """Lists of cells, or arrays, all of one length."""
    sent = list(columns.values())
    if len(sent[0]) == 1:
        row = [one[0] if isinstance(one, list) else one.item() for one in sent]
        return Table(tuple(columns), Columns.of_row(row), 1, options)
    arrays = [from_values(one) if isinstance(one, list) else pa.array(one) for one in sent]
    return Table(tuple(columns), Columns.of(arrays), len(sent[0]), options)


def table_from_matrix(matrix: NDArray[Any]) -> Table:
    """Positional rows."""
    if len(matrix) == 1 or matrix.dtype.kind not in "iuf":
        return table_from_rows(matrix.tolist(), NO_OPTIONS, Limits())
    columns = Columns.lazy(matrix.shape[1], lambda at: pa.array(matrix[:, at]), matrix)
    return Table(None, columns, len(matrix))


def table_from_rows(
    rows: Sequence[Any], options: ReadOptions, limits: Limits, first_row: int = 1
) -> Table:
    """Rows that are all lists or all objects."""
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
        check_width(len(rows[0]), limits)
        for row, cells in enumerate(rows, first_row):
            if len(cells) != len(rows[0]):
                raise ragged_row(row, len(cells), len(rows[0]))
            if not are_scalars(cells):
                detail = f"Row {row} holds a list or an object. Only named values can be nested."
                raise Invalid("invalid_rows", detail, row=row)
        return Table(None, transposed(rows), len(rows), options)
    nested: set[str] = set()
    if not are_scalars(chain.from_iterable(map(dict.values, rows))):
        rows = [_flatten(record, row, nested, limits) for row, record in enumerate(rows, first_row)]
    names = tuple(rows[0] if len(rows) == 1 else dict.fromkeys(chain.from_iterable(rows)))
    check_width(len(names), limits)
    if len(rows) == 1:
        columns = Columns.of_row(list(rows[0].values()))
    elif len(names) * len(rows) <= 8 * sum(map(len, rows)):
        columns = Columns.of([from_values([row.get(name) for row in rows]) for name in names])
    else:
        check_size(len(names) * len(rows) * _BYTES_PER_CELL, limits)
        columns = _sparse_columns(rows, names)
    return Table(names, columns, len(rows), options, nested=frozenset(nested))


def transposed(rows: Sequence[Sequence[Cell]]) -> Columns:
    if len(rows) == 1:
        return Columns.of_row(rows[0])
    return Columns.of(list(map(from_values, zip(*rows, strict=True))))


def _sparse_columns(records: Sequence[Mapping[str, Cell]], names: Sequence[str]) -> Columns:
    """Only the cells that were sent are held, and a column is spread out when it is asked for."""
    by_name: dict[str, dict[int, Cell]] = {name: {} for name in names}
    for row, record in enumerate(records):
        for name, cell in record.items():
            by_name[name][row] = cell
    sent = [(np.array(list(one)), from_values(list(one.values()))) for one in by_name.values()]
    length = len(records)

    def spread(position: int, span: slice) -> Cells:
        (rows, cells), (start, stop, _) = sent[position], span.indices(length)
        within = np.arange(*rows.searchsorted([start, stop]))
        sources = np.full(stop - start, -1, np.int32)
        sources[rows[within] - start] = within
        return take(cells, sources)

    return Columns(len(names), spread)


def _flatten(
    record: Mapping[str, Any], row: int, nested: set[str], limits: Limits
) -> dict[str, Cell]:
    """Objects and lists become dotted names, except that a list of words becomes one cell."""
    cells: dict[str, Cell] = {}

    def visit(prefix: str, members: Iterable[tuple[Any, Any]], depth: int) -> None:
        if depth > limits.max_json_depth:
            raise too_deep(limits)
        for key, value in members:
            name = f"{prefix}{key}"
            if isinstance(value, dict | list):
                nested.add(name)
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
                cells[name] = value
        check_width(len(cells), limits)

    visit("", record.items(), 1)
    return cells


def too_deep(limits: Limits) -> TooLarge:
    return TooLarge("json_too_deep", f"The JSON is nested more than {limits.max_json_depth} deep.")


def are_scalars(values: Iterable[Any]) -> bool:
    return SCALARS.issuperset(map(type, values))
