"""The keys that name rows."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress
from typing import Any

from classifyd.errors import Invalid, suggestion
from classifyd.tables.arrays import distinct, to_list
from classifyd.tables.cells import Cell, plain_form, quoted, spell
from classifyd.tables.notes import Notes
from classifyd.tables.parse.labels import class_places, split_labels
from classifyd.tables.parse.names import align, match_names, name_positions
from classifyd.tables.table import Table
from classifyd.tables.typed import MISSING

LONGEST_KEY = 200


def key_text(cell: Cell) -> str:
    """7, "7" and "7.0" are one key. "007" is another, and letter case counts."""
    return plain_form(spell(cell))


def column_named(name: str, names: Sequence[str]) -> str | None:
    """As it is spelled among `names`."""
    return match_names([name], names).get(name)


def keys_of(table: Table, column: str) -> list[str]:
    """Refuses a table in which some row has no key of its own."""
    names = table.names or ()
    if (name := column_named(column, names)) is None:
        detail = f"There is no column {column!r}, which is the network's key."
        raise Invalid("missing_key", detail + suggestion(column, names), column=column)
    keys = list(map(key_text, to_list(table.columns[names.index(name)])))
    if "" in keys:
        row = table.row_number(keys.index(""))
        detail = f"Row {row} has no key in the column {column!r}."
        raise Invalid("missing_key", detail, row=row, column=column)
    if len(longest := max(keys, key=len, default="")) > LONGEST_KEY:
        row = table.row_number(keys.index(longest))
        detail = f"Row {row} has a key of more than {LONGEST_KEY} characters."
        raise Invalid("key_too_long", detail, row=row, column=column)
    if len(set(keys)) < len(keys):
        key = next(key for key, count in Counter(keys).items() if count > 1)
        first = keys.index(key)
        first, row = table.row_number(first), table.row_number(keys.index(key, first + 1))
        detail = f"Rows {first} and {row} both have the key {quoted([key])}. Keep one of them."
        raise Invalid("duplicate_key", detail, row=row, column=column)
    return keys


def read_outcomes(
    table: Table, key: str, label: str
) -> tuple[dict[str, Any], list[dict[str, str]]]:
    """The label of each key that has one, and the warnings."""
    if table.names is None:
        table = name_positions(table, [key], label)
    table, cells = split_labels(align(table, [key, label]), label)
    keys, notes, labels = keys_of(table, key), Notes(table.warnings), distinct(cells)
    missing = (class_places(labels.texts, []) == MISSING)[labels.index]
    notes.count_rows("missing_label", label, table, missing, cells)
    outcomes = dict(compress(zip(keys, to_list(cells), strict=True), ~missing))
    return outcomes, [notice.to_json() for notice in notes.to_list()]
