"""Rows of cells as a spreadsheet shows them: finding the header, and the table below it."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mode

from classifyd.errors import Invalid
from classifyd.tables.cells import Cell, spell
from classifyd.tables.names import unnamed
from classifyd.tables.numerals import read_number
from classifyd.tables.options import ReadOptions
from classifyd.tables.table import Table, no_rows, ragged_row

Grid = Sequence[Sequence[Cell]]

_HEADER_WITHIN = 30


@dataclass(frozen=True)
class Header:
    first_data_row: int
    width: int
    positions: list[int]
    """The columns to read: all but those with neither a name nor a value."""
    names: tuple[str, ...] | None


def is_blank(row: Sequence[Cell]) -> bool:
    return not any(map(spell, row))


def read_header(rows: Grid, options: ReadOptions) -> Header:
    """`rows` are all the rows of a file, or its first ones."""
    top = [at for at, row in zip(range(10_000), rows, strict=False) if not is_blank(row)]
    if not top:
        raise no_rows()
    if options.header_row == 0:
        return Header(0, len(rows[top[0]]), list(range(len(rows[top[0]]))), None)
    at = int(options.header_row) - 1 if options.header_row else _find(rows, top[:_HEADER_WITHIN])
    if at >= len(rows) or is_blank(rows[at]):
        raise Invalid("invalid_option", f"_header_row is {at + 1}, and that row is empty.")
    names = list(map(spell, rows[at]))
    below = [row for row in rows[at + 1 :] if len(row) == len(names)]
    positions = [
        position
        for position, name in enumerate(names)
        if name or any(spell(row[position]) for row in below)
    ]
    kept = tuple(names[position] or unnamed(place) for place, position in enumerate(positions))
    return Header(at + 1, len(names), positions, kept)


def _find(rows: Grid, candidates: list[int]) -> int:
    """The first row that is not a title, a comment or a row of group names."""
    lengths = [len(rows[at]) for at in reversed(candidates)]
    usual_length = mode(length for length in lengths if length > 1 or lengths[0] == 1)
    if len(top := rows[candidates[0]]) == usual_length and all(map(spell, top)):
        return candidates[0]
    filled = {at: sum(1 for cell in rows[at] if spell(cell)) for at in candidates}
    widest = max(filled[at] for at in candidates if len(rows[at]) == usual_length)
    for at in candidates:
        first = spell(rows[at][0])
        above_index = widest == usual_length == len(rows[at]) == 2 and not first
        aside = len(rows[at]) != usual_length and (
            first.startswith("#") or (at + 1 not in filled and at != candidates[-1])
        )
        if above_index or not (aside or 2 * filled[at] <= widest):
            break
    if _holds_numbers(rows[at]):
        # That is more likely the first row of values, below a header with too few names.
        earlier = [other for other in candidates if other < at and filled[other] > 1]
        if earlier and earlier[-1] == at - 1:
            return at - 1
    return at


def _holds_numbers(row: Sequence[Cell]) -> bool:
    return any(read_number(spell(cell), None) is not None for cell in row)


def table_from_grid(
    rows: Grid, header: Header, options: ReadOptions, separator: str | None = None
) -> Table:
    # A file of one column writes a missing value as "", which is a cell, unlike an empty line.
    keeps_lone_cells = separator is not None and header.width == 1
    body = [
        row
        for row in rows[header.first_data_row :]
        if not is_blank(row) or (keeps_lone_cells and len(row) == 1)
    ]
    if not body:
        raise no_rows()
    for number, row in enumerate(body, 1):
        if len(row) != header.width:
            raise ragged_row(
                number, len(row), header.width, (separator or ",").join(map(spell, row))
            )
    columns = list(zip(*body, strict=True))
    kept = [columns[position] for position in header.positions]
    return Table(header.names, kept, len(body), options, has_header=True, separator=separator)
