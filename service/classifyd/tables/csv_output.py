"""Tables as CSV that is safe to open in a spreadsheet, and that reads back as the same rows."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from types import MappingProxyType

from classifyd.tables.arrays import Cells, count_matches, first_match, is_arrow, to_list
from classifyd.tables.cells import FORMULA_STARTS, Cell, spell
from classifyd.tables.reading import Reading
from classifyd.tables.table import Table

_FORMULA = rf"^ *[{re.escape(FORMULA_STARTS)}]"
_SIGNED_NUMBER = r"^ *[+-][0-9]*[.,]?[0-9][0-9.,]*(?:[eE][+-]?[0-9]+)?%? *$"


def to_csv(
    table: Table, added: Mapping[str, Sequence[Cell]] = MappingProxyType({}), *, header: bool = True
) -> bytes:
    """The table's columns, then the added ones. Where names clash, the table's gets a prefix."""
    positions = range(len(table.columns))
    names = list(map(table.name, positions))
    for position in positions:
        if names[position] in added:
            taken = {*names, *added}
            while names[position] in taken:
                names[position] = f"input_{names[position]}"
    columns = [*(_portable(table, position) for position in positions), *added.values()]
    text = io.StringIO()
    writer = csv.writer(text)
    if header:
        writer.writerow(_written([*names, *added]))
    writer.writerows(zip(*map(_written, columns), strict=True))
    return text.getvalue().encode()


def _portable(table: Table, position: int) -> Cells:
    """The cells, respelled if they could be misread without the options that they came with."""
    reading = Reading(table, position)
    cells = reading.unambiguous()
    return reading.cells if cells is None else cells.spread(cells.texts, object).tolist()


def _written(cells: Cells) -> Sequence[Cell]:
    values = to_list(cells)
    types = set(map(type, values))
    if bool in types or (float in types and any(value != value for value in values)):
        values = [value if isinstance(value, str) else spell(value) for value in values]
    if str in types and _may_hold_formulas(cells):
        values = [_guarded(value) if isinstance(value, str) else value for value in values]
    return values


def _may_hold_formulas(cells: Cells) -> bool:
    if not first_match(cells, _FORMULA):
        return False
    return not is_arrow(cells) or count_matches(cells, _FORMULA) > count_matches(
        cells, _SIGNED_NUMBER
    )


def _guarded(text: str) -> str:
    is_formula = re.match(_FORMULA, text) and not re.fullmatch(_SIGNED_NUMBER, text)
    return f"'{text.lstrip(' ')}" if is_formula else text
