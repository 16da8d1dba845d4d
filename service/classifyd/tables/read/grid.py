"""Rows as a spreadsheet shows them: the header among titles, and the totals below the table."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from statistics import mode

import numpy as np

from classifyd.errors import Invalid, Notice
from classifyd.tables.arrays import distinct
from classifyd.tables.cells import (
    TOTAL,
    TOTAL_WORD,
    Cell,
    counted,
    is_missing_measurement,
    quoted,
    spell,
)
from classifyd.tables.options import ReadOptions
from classifyd.tables.parse.column import ParsedColumn
from classifyd.tables.parse.notation import Notation, Resolver
from classifyd.tables.parse.numbers import read_number
from classifyd.tables.table import Table, no_rows, unnamed

Grid = Sequence[Sequence[Cell]]

HEAD_ROWS = 34
_HEADER_WITHIN = 30
_MOST_ADDED_ROWS = 3
_MOST_GROUPS = 64
"""That a subtotal may sum up, unless it sums up all."""
_NAMES_TOTAL = re.compile(rf"(?i){TOTAL_WORD}\b.{{0,60}}$|.{{1,60}} {TOTAL_WORD}\W*$")


@dataclass(frozen=True)
class Header:
    row: int
    """-1 if there is none."""
    first_data_row: int
    width: int
    positions: list[int]
    """The columns to read: all but those with neither a name nor a value."""
    names: tuple[str, ...] | None
    ends_in_separator: bool = False
    """The rows do and the header does not, so their last cell must be empty."""
    warnings: tuple[Notice, ...] = ()


def is_blank(row: Sequence[Cell]) -> bool:
    return not any(map(spell, row))


def read_header(
    rows: Grid, options: ReadOptions, is_quoted: Callable[[int], bool] = lambda _: False
) -> Header:
    """`rows` are a file's first. `is_quoted` tells whether a row's first cell was in quotes."""
    skipped = options.skip_rows or 0
    start = 0 if options.header_row is not None else _count_comments(rows)
    filled = (at for at in range(start, len(rows)) if not is_blank(rows[at]))
    top = list(islice(filled, HEAD_ROWS + (options.header_row or 0) + skipped))
    if not top:
        raise no_rows()
    if options.header_row == 0:
        width = len(rows[top[min(skipped, len(top) - 1)]])
        return Header(-1, top[:skipped][-1] + 1 if skipped else 0, width, list(range(width)), None)
    at = options.header_row - 1 if options.header_row else _find(rows, top[:_HEADER_WITHIN])
    if at >= len(rows) or is_blank(rows[at]):
        raise Invalid("invalid_option", f"_header_row is {at + 1}, and that row is empty.")
    names = list(map(spell, rows[at]))
    below = [other for other in top if other > at]
    warnings: tuple[Notice, ...] = ()
    if options.skip_rows is None and (skipped := _count_headers([rows[one] for one in below])):
        message = (
            f"Left out, as more of the header: {counted(skipped, 'row')} below it, starting with "
            f"{quoted(filter(None, rows[below[0]]))}. To keep them, add _skip_rows=0."
        )
        warnings = (Notice("header_rows", message),)
    first, body = [at, *below][min(skipped, len(below))] + 1, [rows[one] for one in below[skipped:]]
    ends_in_separator = False
    if body and all(len(row) == len(names) + 1 for row in body):
        if ends_in_separator := is_blank([row[-1] for row in body]):
            names.append("")
        elif _are_row_names([spell(row[0]) for row in body], is_quoted(below[-1])):
            names.insert(0, "")
    positions = [
        position
        for position, name in enumerate(names)
        if name or any(spell(row[position]) for row in rows[first:] if len(row) == len(names))
    ]
    kept = tuple(names[position] or unnamed(place) for place, position in enumerate(positions))
    return Header(at, first, len(names), positions, kept, ends_in_separator, warnings)


def _count_comments(rows: Grid) -> int:
    """How many leading rows are blank or comments. A header may start with # too: # of rooms."""
    unmarked = (at for at, row in enumerate(rows) if not is_blank(row) and not _is_marked(row))
    if not (start := next(unmarked, 0)):
        return 0
    # Rows of values may start with # as well.
    while start > 1 and _holds_numbers(rows[start - 1]) and _holds_numbers(rows[start]):
        start -= 1
    first, *body = (row for row in rows[start : start + HEAD_ROWS] if not is_blank(row))
    last = max((at for at in range(start) if not is_blank(rows[at])), default=start)
    if len(rows[last]) != len(first) or not any(map(spell, rows[last][1:])):
        return start if len(first) > 1 else last
    names_columns = _is_prose(rows[last], first) or _words_among_numbers(first, body)
    is_header = names_columns and not _holds_numbers(first) and all(map(spell, first[1:]))
    return start if is_header else last


def _is_marked(row: Sequence[Cell]) -> bool:
    return bool(re.match(r"#(?!\w+$|N/A$)\D", spell(row[0])))


def is_comment(row: Sequence[Cell], others: Grid) -> bool:
    """Of a row in the table that starts with "# ", as a Markdown heading also does."""
    is_ragged = len(row) != len(others[0])
    return is_ragged or _is_prose(row, others[0]) or bool(_words_among_numbers(row, others))


def _is_prose(row: Sequence[Cell], other: Sequence[Cell]) -> bool:
    """A sentence has a space after each comma."""
    spaced = [all(str(cell).startswith(" ") for cell in one[1:]) for one in (row, other)]
    return spaced == [True, False]


def _words_among_numbers(row: Sequence[Cell], others: Grid) -> set[str]:
    return {
        text
        for text, column in zip(map(spell, row), _values(others, len(row)), strict=False)
        if not (is_missing_measurement(text) or _is_numeral(text))
        and 2 * sum(map(_is_numeral, column)) > len(column)
    }


def _values(rows: Grid, width: int) -> list[set[str]]:
    columns = zip(*(row for row in rows if len(row) == width), strict=True)
    return [set(map(spell, column)) - {""} for column in columns]


def _find(rows: Grid, candidates: list[int]) -> int:
    """The first row that is not a title or a row of group names."""
    lengths = [len(rows[at]) for at in reversed(candidates)]
    usual_length = mode(length for length in lengths if length > 1 or lengths[0] == 1)
    if len(top := rows[candidates[0]]) == usual_length and all(map(spell, top)):
        return candidates[0]
    filled = {at: sum(1 for cell in rows[at] if spell(cell)) for at in candidates}
    widest = max(filled[at] for at in candidates if len(rows[at]) == usual_length)
    first_usual = next(at for at in candidates if len(rows[at]) == usual_length)
    for at in candidates:
        first = spell(rows[at][0])
        above_index = widest == usual_length == len(rows[at]) == 2 and not first
        is_set_apart = not filled.keys() >= set(range(at, first_usual))
        aside = is_set_apart or (len(rows[at]) != usual_length and first.startswith("#"))
        if above_index or not (aside or 2 * filled[at] <= widest):
            break
    later = [rows[other] for other in candidates if other > at]
    if later and filled[after := candidates[-len(later)]] > filled[at]:
        # A fuller row of words is the header if it stands above numbers, or below a title's year.
        below_title = _holds_numbers(rows[at]) and spell(rows[at][0])
        if _count_headers(later) or (below_title and not _holds_numbers(later[0])):
            return after
    # A row with numbers is more likely the first of values, below a header with too few names.
    return at - 1 if _holds_numbers(rows[at]) and filled.get(at - 1, 0) > 1 else at


def _is_numeral(cell: Cell) -> bool:
    return read_number(spell(cell).lstrip("<>≤≥= "), None) is not None


def _holds_numbers(row: Sequence[Cell]) -> bool:
    return any(map(_is_numeral, row))


def _count_headers(rows: Grid) -> int:
    """How many leading rows have words where the others have numbers, and nothing that those hold.

    Surveys put their questions there, and instruments their units. SQL clients draw a line.
    """
    if rows and re.fullmatch(r"[-=:]+", "".join(map(spell, rows[0]))):
        return int(any(len(spell(cell)) > 2 for cell in rows[0]))
    starts = (at for at, row in enumerate(rows[: _MOST_ADDED_ROWS + 1]) if _holds_numbers(row))
    if not (count := next(starts, 0)):
        return 0
    body = [row for row in rows[count:] if len(row) == len(rows[0])]
    for at, row in enumerate(rows[:count]):
        cells = list(zip(map(spell, row), _values(body, len(rows[0])), strict=False))
        words = _words_among_numbers(row, body)
        # One word might be a stray cell, unless it is beside a value unlike any of a few others,
        # or beside nothing but gaps.
        is_odd = any(text and 0 < 5 * len(column) <= len(body) for text, column in cells)
        values = [text for text, _ in cells if not is_missing_measurement(text)]
        is_odd |= len(cells) > 2 and words.issuperset(values)
        if len(words) < (1 if is_odd else 2) or any(text in column for text, column in cells):
            return at
    return count


def _are_row_names(texts: list[str], are_quoted: bool) -> bool:
    """As R writes them: all different, and in quotes or else counting up."""
    if are_quoted:
        return len(set(texts)) == len(texts)
    numbers = [int(text) for text in texts if text.isdecimal() and len(text) < 10]
    return len(numbers) == len(texts) > 2 and all(b == a + 1 for a, b in pairwise(numbers))


def without_totals(table: Table) -> Table:
    """The last chunk of a file. If it ends in a total, without that and any subtotals."""
    columns, positions = table.columns, range(len(table.columns))
    last = (str(columns[at][-1].as_py()) for at in columns.worded(positions, slice(-1, None)))
    if len(table) < 3 or not any(_NAMES_TOTAL.match(text.strip('" ')) for text in last):
        return table
    words: dict[int, str] = {}
    for column in (distinct(columns[at]) for at in columns.worded(positions)):
        # A word that comes twice running is a value, such as the grade Average.
        repeated = np.isin(column.index, column.index[1:][np.diff(column.index) == 0])
        for row in np.flatnonzero(column.each(_NAMES_TOTAL.match, bool) & ~repeated).tolist():
            words.setdefault(row, column.texts[column.index[row]])
    if len(table) - 1 not in words or len(table) - 1 not in (totals := _totals(table, words)):
        return table
    message = (
        f"Left out, as totals of the rows above: {counted(len(totals), 'row')} "
        f"(row {table.row_number(totals[0])} says {quoted([words[totals[0]]])})."
    )
    warnings = (*table.warnings, Notice("total_row", message))
    return replace(table.take(np.delete(np.arange(len(table)), totals)), warnings=warnings)


def _totals(table: Table, words: dict[int, str]) -> list[int]:
    """Those of the rows that sum up others. Total may also be a brand or an answer."""
    has_commas = Resolver(table, range(len(table.columns))).has_decimal_commas
    notation = Notation(table.options.decimal or ("," if has_commas else None))
    parsed = (ParsedColumn("", cells, notation, table.row_number) for cells in table.columns)
    read = (one.measurements("number") for one in parsed)
    values, are_text = map(np.column_stack, zip(*read, strict=True))
    gaps, values = np.isnan(values) & ~are_text, np.nan_to_num(values)
    always_filled = ~np.delete(gaps, list(words), axis=0).any(axis=0)
    found, start = [], 0
    sums = [np.zeros(len(table.columns))]  # of the ordinary rows above each total
    for row in sorted(words):
        above, stated = sums[-1] + values[start:row].sum(axis=0), values[row] != 0
        runs = above - np.array([sums[0], *sums[-_MOST_GROUPS:]])
        agree = np.isclose(runs, values[row], rtol=0.005)[:, stated]
        is_total = agree.any() and (are_text[row].sum() == 1 or agree.all(axis=1).any())
        if are_text[row].sum() == 1 and TOTAL.match(words[row]):
            # An average sums up nothing, and a total may count the rows of earlier chunks.
            is_total |= 0 < start == row or (gaps[row] & always_filled).any()
            is_total |= table.first_row > 1 and (values[row] > runs[-1]).any()
        if is_total:
            found.append(row)
            sums.append(above)
            start = row + 1
    ordinary = {words[row] for row in words.keys() - found}
    return [row for row in found if words[row] not in ordinary]
