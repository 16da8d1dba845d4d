"""A table of cells as they were sent, whatever format they came in."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from numpy.typing import NDArray

from classifyd.errors import Invalid, TooLarge
from classifyd.limits import Limits
from classifyd.tables.arrays import Cells, Rows, take
from classifyd.tables.cells import Cell, counted, quoted
from classifyd.tables.options import ReadOptions

NO_OPTIONS = ReadOptions()


@dataclass(slots=True, eq=False)
class Table:
    names: tuple[str, ...] | None
    """None for positional rows, which follow the network's columns."""
    columns: Sequence[Cells] | NDArray[Any]
    """A table that is all numbers may be one array of [columns, rows]."""
    rows: int
    options: ReadOptions = NO_OPTIONS
    labels: Sequence[Cell] | None = None
    """Labels that were sent beside the rows."""
    has_header: bool = False
    """A file lists its columns. JSON rows and queries may leave out what they do not have."""
    separator: str | None = None
    """Set for delimited text, where every cell is a string whatever it means."""
    first_row: int = 1
    origin: Rows | None = None
    """Where each row stood before others were left out."""
    settled: dict[str, dict[str, str]] = field(default_factory=dict)
    """Decimal marks and date orders, by option and column. The chunks of a file share them."""
    clues: dict[str, set[str]] = field(default_factory=dict)
    """What the cells of all columns say about each of those options, once it has been asked."""
    witnesses: Sequence[int] | None = None
    """The columns that may be asked, if not all."""
    rows_apart: bool = False
    """No cell says anything of another, so that a row reads the same alone as among others."""

    def __len__(self) -> int:
        return self.rows

    def name(self, position: int) -> str:
        return f"x{position + 1}" if self.names is None else self.names[position]

    def row_number(self, row: int) -> int:
        """The number by which the user knows a row: 1 is the first below the header."""
        return self.first_row + int(row if self.origin is None else self.origin[row])

    def take(self, rows: Rows) -> "Table":
        columns = LazyColumns(len(self.columns), lambda at: take(self.columns[at], rows))
        origin = rows if self.origin is None else self.origin[rows]
        return replace(self, columns=columns, rows=len(rows), labels=None, origin=origin)


class LazyColumns(Sequence[Cells]):
    """Columns that are made when asked for, so that a large table is never held twice."""

    def __init__(self, count: int, make: Callable[[int], Cells]) -> None:
        self._positions = range(count)
        self._make = make

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, position: Any) -> Any:
        return self._make(self._positions[position])


def no_rows() -> Invalid:
    return Invalid(
        "no_rows", "There are no rows: send a header and at least one row, or JSON rows."
    )


def ragged_row(row: int, found: int, expected: int, cells: object = None) -> Invalid:
    shown = "" if cells is None else f" It reads {quoted([cells])}."
    detail = f"Row {row} has {counted(found, 'value')}, where {expected} were expected.{shown}"
    return Invalid("ragged_row", detail, row=row)


def check_width(columns: int, limits: Limits) -> None:
    if columns > limits.max_columns:
        detail = f"There are {columns:,} columns, and the limit is {limits.max_columns:,}."
        raise TooLarge("too_many_columns", detail)


def check_size(size: int, limits: Limits) -> None:
    if size > limits.max_body_bytes:
        detail = f"Unpacked, the table is larger than the limit of {limits.max_body_mb:,} MiB."
        raise TooLarge("body_too_large", f"{detail} Send it in several parts.")


def check_unique(names: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        name = Counter(names).most_common(1)[0][0]
        detail = f"The column {quoted([name])} appears more than once. Give each its own name."
        raise Invalid("duplicate_column", detail, column=name)
