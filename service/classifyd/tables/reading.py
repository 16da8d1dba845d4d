"""One column of a table, read as numbers, dates or values. Each reading is done at most once."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from classifyd.tables import notation
from classifyd.tables.arrays import (
    Cells,
    Distinct,
    Rows,
    distinct,
    iso_seconds,
    plain_numbers,
    take,
)
from classifyd.tables.cells import comma_to_point, is_missing_measurement, spell
from classifyd.tables.dates import as_iso, date_from_number, read_date
from classifyd.tables.numerals import read_number
from classifyd.tables.table import Table
from classifyd.tables.typed import Kind

_NO_ROWS = np.empty(0, np.intp)
_NO_TEXTS = Distinct([], np.empty(0, np.int32))


@dataclass(frozen=True)
class Measurements:
    """A column of numbers or dates, and the cells in it that are neither those nor missing."""

    values: NDArray[np.float64]
    stray_rows: Rows
    strays: Distinct
    """The stray rows' texts, among others that no row refers to."""
    is_plain: bool = False
    """Every cell was a plain number, so there is nothing to warn of."""


class Reading:
    def __init__(
        self, table: Table, position: int, decimal: str | None = None, date_order: str | None = None
    ) -> None:
        """`decimal` and `date_order` say how the column was written before, where that is known."""
        self.table = table
        self.position = position
        self.cells: Cells = table.columns[position]
        self.decimal = notation.decimal_mark(table, position, self.cells, decimal)
        self.date_order = date_order
        """As written before, until the column has been read as dates."""
        self._distinct: Distinct | None = None

    @property
    def distinct(self) -> Distinct:
        if self._distinct is None:
            self._distinct = distinct(self.cells)
        return self._distinct

    def sample(self, rows: Rows) -> "Reading":
        sample = copy(self)
        sample.cells, sample._distinct = take(self.cells, rows), None
        return sample

    def plain_numbers(self) -> tuple[NDArray[np.float64], Rows, Distinct]:
        """The numbers that were read in bulk; the other rows, and their texts."""
        values = plain_numbers(self.cells, self.decimal)
        finite = np.isfinite(values)
        if finite.all():
            return values, _NO_ROWS, _NO_TEXTS
        rows = np.flatnonzero(~finite)
        rest = self.distinct if len(rows) == len(values) else distinct(take(self.cells, rows))
        return values, rows, rest

    def measurements(self, kind: Kind) -> Measurements:
        """The column as numbers, or as dates in seconds since 1970."""
        if kind != "date":
            self.refuse_unclear(kind)
            return _measure(*self.plain_numbers(), lambda text: read_number(text, self.decimal))
        if (seconds := iso_seconds(self.cells)) is not None:
            return Measurements(seconds, _NO_ROWS, _NO_TEXTS)
        self.settle_date_order()
        self.refuse_unclear(kind)
        rows = np.arange(len(self.cells))
        return _measure(np.empty(len(rows)), rows, self.distinct, self._date)

    def values(self) -> Distinct:
        """The cells as categories, where 1,5 in a file with decimal commas is the value 1.5."""
        if self.decimal != ",":
            return self.distinct
        return Distinct(list(map(with_decimal_point, self.distinct.texts)), self.distinct.index)

    def unambiguous(self) -> Distinct | None:
        """The cells with decimal points and ISO dates, where a mark or an order is settled."""
        if self.decimal == ",":
            return self.values()
        order = self.table.options.date_order or notation.settled(
            notation.DATE_ORDER, self.table, self.position
        )
        if order in (None, notation.UNCLEAR) or not notation.DATE_ORDER.arises_in(self.cells):
            return None
        return Distinct([as_iso(text, order) for text in self.distinct.texts], self.distinct.index)

    def settle_date_order(self) -> None:
        before = self.date_order
        self.date_order = notation.date_order(self.table, self.position, self.cells, before)

    def refuse_unclear(self, kind: Kind) -> None:
        if kind == "number" and self.decimal == notation.UNCLEAR:
            notation.refuse_unclear(notation.DECIMAL, self.table, self.position, self.cells)
        if kind == "date" and self.date_order == notation.UNCLEAR:
            notation.refuse_unclear(notation.DATE_ORDER, self.table, self.position, self.cells)

    def _date(self, text: str) -> float | None:
        by_points = self.table.rows_apart and not self.table.options.date_order
        order = "dmy" if by_points and notation.is_dotted(text) else self.date_order
        seconds = read_date(text, order)
        if seconds is None and (number := read_number(text, self.decimal)) is not None:
            return date_from_number(number)
        return seconds


def with_decimal_point(text: str) -> str:
    """A number from a file with decimal commas, with a decimal point. Other text stays."""
    if "," not in text and not notation.has_thousands_points(text):
        return text
    if (pointed := comma_to_point(text)) != text:
        return pointed
    number = read_number(text, ",")
    return text if number is None else spell(number)


def _measure(
    values: NDArray[np.float64], rows: Rows, rest: Distinct, read: Callable[[str], float | None]
) -> Measurements:
    if not len(rows):
        return Measurements(values, _NO_ROWS, _NO_TEXTS, is_plain=True)
    results = [np.nan if is_missing_measurement(text) else read(text) for text in rest.texts]
    values[rows] = rest.spread(results, np.float64)
    if None not in results:
        return Measurements(values, _NO_ROWS, _NO_TEXTS)
    stray = rest.spread([result is None for result in results], bool)
    return Measurements(values, rows[stray], Distinct(rest.texts, rest.index[stray]))
