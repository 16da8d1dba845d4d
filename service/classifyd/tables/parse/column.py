"""One column, in a notation that is known, read as numbers, dates or categories."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from classifyd.errors import Invalid
from classifyd.tables import arrays
from classifyd.tables.arrays import MIXED, Cells, Distinct, distinct
from classifyd.tables.cells import Cell, comma_to_point, is_missing_measurement, quoted, spell
from classifyd.tables.parse.dates import as_iso, date_from_number, read_date
from classifyd.tables.parse.notation import QUESTIONS, UNCLEAR, Notation, Resolver
from classifyd.tables.parse.numbers import read_bound, read_number
from classifyd.tables.table import Table
from classifyd.tables.typed import Kind

# One capital after digits, as in 12B, is more often a seat or a flat than a unit.
_QUANTITY = re.compile(
    r"[<>]?[-+−]?\.?[0-9][0-9.,]*(?:\s+|(?![A-Z]$|[eE][+-]?\d))((?:[^\W\d_]|°)[^\s\d,]{0,10}[23]?)"
)
_THOUSANDS_POINTS = re.compile(r"[^0-9A-Za-z.,]*[1-9]\d{0,2}(?:\.\d{3})+[^0-9A-Za-z.,]*$")


@dataclass
class ParsedColumn:
    name: str
    cells: Cells
    notation: Notation
    row_number: Callable[[int], int]

    @staticmethod
    def resolve(
        resolver: Resolver, position: int, decimal: str | None, unit: str | None = None
    ) -> "ParsedColumn":
        """With its decimal mark. `decimal` is the one that the column had in the past."""
        name, cells = resolver.table.name(position), resolver.table.columns[position]
        mark = resolver.decimal(name, _without_unit(cells, unit), decimal)
        return ParsedColumn(name, cells, Notation(mark, None, unit), resolver.table.row_number)

    def with_date_order(self, resolver: Resolver, before: str | None) -> "ParsedColumn":
        """A step of its own, since the search is wasted on columns without dates."""
        order = resolver.date_order(self.name, self.cells, before)
        is_settled = order == "ymd" or resolver.table.options.date_order
        dotted = "dmy" if resolver.rows_apart and not is_settled else None
        return replace(self, notation=replace(self.notation, date_order=order, dotted_dates=dotted))

    @cached_property
    def amounts(self) -> Cells:
        """The cells without the column's unit."""
        return _without_unit(self.cells, self.notation.unit)

    def plain_numbers(self) -> NDArray[np.float64]:
        """With NaN for a missing cell, and an infinity for one that takes parsing."""
        cells = self.amounts
        if isinstance(cells, pa.NumericArray):
            return arrays.to_floats(cells)
        if cells.type == MIXED:
            return arrays.plain_numbers(cells.storage, ".")  # JSON, where only numbers lack quotes
        if isinstance(cells, pa.BooleanArray):
            return np.full(len(cells), np.inf)
        return arrays.plain_numbers(cells, "," if self.notation.decimal == "," else ".")

    def measurements(self, kind: Kind) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Numbers, or dates in seconds since 1970; and the stray cells, which count as missing."""
        self.refuse_unclear(kind)
        read = self._date if kind == "date" else self._number
        values = _iso_seconds(self.cells) if kind == "date" else self.plain_numbers()
        if (unread := np.isinf(values)).any():
            rest = distinct(self.amounts.filter(unread))
            found = [np.nan if is_missing_measurement(text) else read(text) for text in rest.texts]
            values[unread] = rest.spread(found, np.float64)
            unread[unread] = rest.spread([value is None for value in found], bool)
        return values, unread

    def categories(self) -> Distinct:
        """In a file with decimal commas, 1,5 is the value 1.5."""
        found = distinct(self.cells)
        return found.rewritten(with_decimal_point) if self.notation.decimal == "," else found

    def refuse_unclear(self, kind: Kind) -> None:
        for question in QUESTIONS.get(kind, ()):
            if getattr(self.notation, option := QUESTIONS[kind][0].option) != UNCLEAR:
                return
            if found := arrays.first_match(self.amounts, question.unclear):
                row = self.row_number(found[0])
                cell = f"In row {row} of the column {self.name!r}, {quoted([found[1]])}"
                detail = f"{cell} {question.advice} to the query."
                raise Invalid(f"ambiguous_{option}", detail, row=row, column=self.name)

    def _number(self, text: str) -> float | None:
        number = read_number(text, self.notation.decimal)
        return read_bound(text, self.notation.decimal) if number is None else number

    def _date(self, text: str) -> float | None:
        seconds = read_date(text, self.notation.order_of(text))
        if seconds is None and (number := read_number(text, self.notation.decimal)) is not None:
            return date_from_number(number)
        return seconds


def portable_cells(table: Table, position: int) -> Cells:
    """The cells with decimal points and ISO dates, if they would be misread away from the file."""
    name, cells = table.name(position), table.columns[position]
    mark, order = (QUESTIONS[kind][0].known_answer(table, name) for kind in ("number", "date"))
    if arrays.strings(cells) is None or (mark != "," and order in (None, UNCLEAR)):
        return cells
    found = distinct(cells).rewritten(lambda text: as_iso(text, order) if order else text)
    return (found.rewritten(with_decimal_point) if mark == "," else found).to_cells()


def portable_values(table: Table, position: int, mark: str | None) -> list[Cell]:
    """For rows that will be uploaded again. `mark` is the decimal mark of a column of numbers.

    A network that is used to decimal commas would take the text 1.250 for thousands.
    """
    if mark != ",":
        return arrays.to_list(portable_cells(table, position))
    return list(map(_as_number, arrays.to_list(table.columns[position])))


def _as_number(cell: Cell) -> Cell:
    if not isinstance(cell, str):
        return cell
    number = None if "%" in cell else read_number(cell, ",")
    return with_decimal_point(cell) if number is None else number


def with_decimal_point(text: str) -> str:
    """A number from a file with decimal commas, with a decimal point. Other text stays."""
    if "," not in text and not _THOUSANDS_POINTS.match(text):
        return text
    if (pointed := comma_to_point(text)) != text:
        return pointed
    if quantity := _QUANTITY.fullmatch(text):
        return f"{with_decimal_point(text[: quantity.start(1)].strip())} {quantity[1]}"
    number = read_number(text, ",")
    return text if number is None else spell(number)


def find_unit(cells: Cells) -> str | None:
    """The unit that all the column's numbers have, as in 12.5 kg, if they are most of its cells."""
    first = (cells.drop_null() if cells.null_count else cells)[:8]
    if not arrays.first_match(first, r"^\W*\d[\d.,]*\s*[^\d\s.,]"):
        return None
    found = distinct(cells)
    units, quantities, others = set(), 0, 0
    for text, count in zip(found.texts, found.counts(), strict=True):
        if quantity := _QUANTITY.fullmatch(text):
            units.add(quantity[1])
            quantities += count
        elif text[:1].isdigit() and text != "0":
            return None
        elif not is_missing_measurement(text):
            others += count
        if len(units) > 1:
            return None
    return units.pop() if quantities > others else None


def _without_unit(cells: Cells, unit: str | None) -> Cells:
    if unit is None or arrays.strings(cells) is None:
        return cells
    texts = distinct(cells).to_cells() if cells.type == MIXED else cells
    return pc.replace_substring_regex(texts, rf"(\d)[\s\pZ]*{re.escape(unit)}\s*$", r"\1")


def _iso_seconds(cells: Cells) -> NDArray[np.float64]:
    """A long column of nothing but ISO 8601 times, in bulk. Any other is all infinities."""
    for zone in (None, "UTC") if isinstance(cells, pa.StringArray) and len(cells) > 8 else ():
        with suppress(pa.ArrowInvalid):
            cells[:8].cast(pa.timestamp("ns", zone))  # A cast that fails is slow to say so.
            times = cells.cast(pa.timestamp("ns", zone)).to_numpy(zero_copy_only=False)
            return np.where(np.isnat(times), np.nan, times.view(np.int64) // 1000 / 1e6)
    return np.full(len(cells), np.inf)
