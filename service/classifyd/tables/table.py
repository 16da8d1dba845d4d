"""A table of cells as they were sent, whatever format they came in."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from classifyd.errors import Invalid, Notice, TooLarge
from classifyd.limits import Limits
from classifyd.tables.arrays import Cells, Rows, any_in_columns, from_values, take
from classifyd.tables.cells import Cell, counted, quoted
from classifyd.tables.options import NO_OPTIONS, ReadOptions

_ALL_ROWS = slice(None)


@dataclass(slots=True, eq=False)
class Columns(Sequence[Cells]):
    """Columns that are made when asked for, so that a large table is never held twice."""

    width: int
    part: Callable[[int, slice], Cells]
    """Makes a span of rows of the column at a position."""
    row: Sequence[Cell] | None = None
    """The one row that they are made from, if they are. Making arrays would outlast predicting."""
    matrix: NDArray[Any] | None = None
    """What `numbers` gives for all the columns, if that is known without making them."""

    @staticmethod
    def of(arrays: Sequence[Cells]) -> "Columns":
        return Columns.lazy(len(arrays), arrays.__getitem__)

    @staticmethod
    def lazy(
        width: int, make: Callable[[int], Cells], matrix: NDArray[Any] | None = None
    ) -> "Columns":
        """Each is made whole, and kept."""
        made: dict[int, Cells] = {}

        def part(position: int, span: slice) -> Cells:
            if position not in made:
                made[position] = make(position)
            return made[position] if span is _ALL_ROWS else made[position][span]

        return Columns(width, part, None, matrix)

    @staticmethod
    def of_row(row: Sequence[Cell]) -> "Columns":
        columns = Columns.lazy(len(row), lambda position: from_values([row[position]]))
        columns.row = row
        return columns

    def __len__(self) -> int:
        return self.width

    def __getitem__(self, position: Any) -> Cells:
        return self.part(range(self.width)[position], _ALL_ROWS)

    def numbers(self, positions: Sequence[int], rows: int) -> NDArray[np.float64]:
        """[rows, positions]: NaN for a missing cell, and an infinity for one that takes parsing."""
        if self.matrix is not None:
            return np.asarray(self.matrix.take(positions, axis=1), np.float64, order="C")
        by_column = np.empty((len(positions), rows))
        for place, cells in enumerate(map(self.__getitem__, positions)):
            by_column[place] = (
                cells.to_numpy(False) if isinstance(cells, pa.NumericArray) else np.inf
            )
        return np.ascontiguousarray(by_column.T)

    def worded(self, positions: Sequence[int], rows: slice = _ALL_ROWS) -> Sequence[int]:
        """Those of the columns that may hold more than plain numbers, in those rows."""
        if self.matrix is None:
            return positions
        return list(compress(positions, any_in_columns(np.isinf(self.matrix[rows]))[positions]))

    def select(self, positions: Sequence[int]) -> "Columns":
        matrix = None if self.matrix is None else self.matrix.take(positions, axis=1)
        return Columns(
            len(positions), lambda at, span: self.part(positions[at], span), None, matrix
        )

    def take(self, rows: Rows) -> "Columns":
        """The rows must be in order."""

        def part(position: int, span: slice) -> Cells:
            wanted = rows[span]
            first, last = (wanted[0], wanted[-1]) if len(wanted) else (0, 0)
            cells = self.part(position, slice(first, last + 1))
            return cells if len(cells) == len(wanted) else take(cells, wanted - first)

        matrix = None if self.matrix is None else self.matrix.take(rows, axis=0)
        return Columns(self.width, part, None, matrix)


@dataclass(slots=True, eq=False)
class Table:
    names: tuple[str, ...] | None
    """None for positional rows, which follow the network's columns."""
    columns: Columns
    rows: int
    options: ReadOptions = NO_OPTIONS
    labels: Cells | None = None
    """Labels that were sent beside the rows."""
    has_header: bool = False
    """A file lists its columns. JSON rows and queries may leave out what they do not have."""
    separator: str | None = None
    """Set for delimited text, where every cell is a string whatever it means."""
    lines: Columns | None = None
    """One column of the rows as they were sent, if they are standard CSV without quotes."""
    nested: frozenset[str] = frozenset()
    """The names under which lists or objects were sent."""
    as_one_row: "Table | None" = None
    """A JSON object of lists may mean columns, as here, or one row whose values are lists."""
    first_row: int = 1
    places: Rows | None = None
    """Where each row stood before others were left out."""
    warnings: tuple[Notice, ...] = ()
    notation: dict[str, dict[str, str]] = field(default_factory=dict)
    """The decimal marks and date orders that the file has shown, by option and column name.

    The chunks of a file share it, so that what an early row shows holds for the later ones.
    """

    def __len__(self) -> int:
        return self.rows

    def name(self, position: int) -> str:
        return f"x{position + 1}" if self.names is None else self.names[position]

    def row_number(self, row: int) -> int:
        """The number by which the user knows a row: 1 is the first below the header."""
        return self.first_row + int(row if self.places is None else self.places[row])

    def row_numbers(self) -> Rows:
        return self.first_row + (np.arange(self.rows) if self.places is None else self.places)

    def take(self, rows: Rows) -> "Table":
        return replace(
            self,
            columns=self.columns.take(rows),
            lines=self.lines and self.lines.take(rows),
            rows=len(rows),
            labels=None if self.labels is None else take(self.labels, rows),
            places=rows if self.places is None else self.places[rows],
        )


def unnamed(position: int) -> str:
    """The name that pandas gives a column with an empty header, so that its files match too."""
    return f"Unnamed: {position}"


def no_rows() -> Invalid:
    detail = "There are no rows: send a header and at least one row, or JSON rows."
    return Invalid("no_rows", detail)


def ragged_row(row: int, found: int, expected: int, cells: object = None) -> Invalid:
    shown = "" if cells is None else f" It reads {quoted([cells])}."
    detail = f"Row {row} has {counted(found, 'value')}, where {expected} were expected.{shown}"
    return Invalid("ragged_row", detail, row=row)


def check_width(columns: int, limits: Limits, label: bool = True) -> None:
    """The limit does not count the label, which may be among the columns."""
    if columns > limits.max_columns + label:
        detail = f"There are {columns:,} columns, and the limit is {limits.max_columns:,}."
        raise TooLarge("too_many_columns", detail)


def check_length(rows: int, limits: Limits) -> None:
    if rows > limits.max_rows:
        detail = f"The table has more than the limit of {limits.max_rows:,} rows."
        raise TooLarge("too_many_rows", f"{detail} Send it in several parts.")


def check_size(size: int, limits: Limits) -> None:
    if size > limits.max_body_bytes:
        detail = f"Unpacked, the table is larger than the limit of {limits.max_body_mb:,} MiB."
        raise TooLarge("body_too_large", f"{detail} Send it in several parts.")


def check_unique(names: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        name = Counter(names).most_common(1)[0][0]
        detail = f"The column {quoted([name])} appears more than once. Give each its own name."
        raise Invalid("duplicate_column", detail, column=name)
