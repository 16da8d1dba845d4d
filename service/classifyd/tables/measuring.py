"""A request's numbers and dates, with warnings where they are written unlike training's."""

import numpy as np
from numpy.typing import NDArray

from classifyd.errors import Notice
from classifyd.tables.arrays import (
    contains,
    first_match,
)
from classifyd.tables.cells import quoted
from classifyd.tables.dates import date_parts
from classifyd.tables.notation import DATE_ORDER, DECIMAL
from classifyd.tables.notes import Notes
from classifyd.tables.reading import Reading
from classifyd.tables.table import Table
from classifyd.tables.typed import Column


def read_measurements(
    table: Table, column: Column, position: int, notes: Notes
) -> NDArray[np.float64]:
    reading = Reading(table, position, column.decimal, column.date_order)
    found = reading.measurements(column.kind)
    if not found.is_plain:
        notes.count_strays(column.kind, column.name, table, found)
        missing = np.isnan(found.values)
        missing[found.stray_rows] = False
        note_missing(table, column, missing, notes)
    if table.has_header:
        _note_other_notation(column, reading, notes)
    if column.kind == "number" and column.percent != contains(reading.cells, "%"):
        _note_percentages(column, found.values, notes)
    return date_parts(found.values) if column.kind == "date" else found.values[:, None]


def _note_other_notation(column: Column, reading: Reading, notes: Notes) -> None:
    table = reading.table
    if column.kind == "date":
        question, used, trained = DATE_ORDER, reading.date_order, column.date_order
    else:
        usual = "." if table.separator == "," else None
        question, used, trained = DECIMAL, reading.decimal, column.decimal or usual
    if None in (used, trained) or used == trained or getattr(table.options, question.option):
        return
    if found := first_match(reading.cells, question.unclear):
        message = (
            f"In the column {column.name!r}, cells such as {quoted([found[1]])} (row "
            f"{table.row_number(found[0])}) were read as the file suggests, with "
            f"_{question.option} as {used!r}, and not as in training. That option settles it."
        )
        notes.add(Notice("other_notation", message, column.name))


def _note_percentages(column: Column, values: NDArray[np.float64], notes: Notes) -> None:
    """Someone who trained on 12% and now sends 12, or the reverse, is out by a factor of 100."""
    if not column.percent or (np.abs(values) > 1).any():
        sides = "training and not here" if column.percent else "these rows and not in training"
        message = f"The column {column.name!r} has % signs in {sides}. 12% is read as 0.12."
        notes.add(Notice("percent_sign", message, column.name))


def note_missing(table: Table, column: Column, rows: NDArray[np.bool_], notes: Notes) -> None:
    if not column.saw_missing:
        notes.count_rows("missing_value", column.name, table, rows)
