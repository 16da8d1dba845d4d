"""The compiled loops over bytes, which find cells and read plain numbers without making objects.

They are all in this file, since numba's cache does not notice a change to another.

A scan gives cell k as the text between edges[2k] and edges[2k + 1]. So the edges are the offsets
of an Arrow array, whose even places are the cells and whose odd ones are the gaps between them.
"""

from typing import Annotated

import numpy as np
from numba import types
from numpy.typing import NDArray

from classifyd.network.compiling import (
    DoubleMatrix,
    Doubles,
    Flags,
    IndexMatrix,
    Indices,
    compiled,
    inlined,
    kernel,
)

Text = Annotated[NDArray[np.uint8], types.Array(types.uint8, 1, "C", readonly=True)]
Bytes = Annotated[NDArray[np.uint8], types.uint8[::1]]

NO_NUMBER, LONG_NUMBER = np.inf, -np.inf
"""In place of a cell's number. A long one has an exponent or over 15 digits, and Arrow reads it."""
UNCLOSED, BACKSLASHED, RUNS_ON = 1, 2, 3
"""What may be wrong with the quotes of a row."""
NOT_FLAT, TOO_NARROW = -1, -2
"""Why JSON rows were not scanned."""
WHOLE, FRACTION, STRING, OTHER = 1, 2, 4, 8
"""What a JSON column holds, as bits. A string with an escape, or a long integer, is OTHER."""

_LF, _CR, _SPACE, _QUOTE, _BACKSLASH, _COMMA, _COLON, _POINT, _PLUS, _MINUS = b'\n\r "\\,:.+-'
_ZERO, _NINE, _E, _F, _N, _LIST, _LIST_END, _OBJECT, _OBJECT_END = b"09efn[]{}"
_POWERS_OF_TEN = np.array([float(10**power) for power in range(16)])


@inlined
def _byte(text: Text, at: int) -> int:
    """An unsigned index spares the test for a negative one."""
    return np.int64(text[np.uint64(at)])  # type: ignore[return-value]


@inlined
def _digits(text: Text, at: int, end: int, value: int) -> tuple[int, int]:
    """Where the digits end, and the value with them appended."""
    while at < end and _ZERO <= _byte(text, at) <= _NINE:
        at, value = at + 1, 10 * value + _byte(text, at) - _ZERO
    return at, value


@inlined
def _after_sign(text: Text, at: int, end: int) -> int:
    return at + (at < end and (_byte(text, at) == _MINUS or _byte(text, at) == _PLUS))


@inlined
def _number(text: Text, start: int, end: int, mark: int) -> tuple[float, int, bool]:
    """The number that the text starts with, where it ends, and whether it is only digits.

    A float holds 15 digits and their power of ten exactly, so one division rounds correctly.
    """
    first = _after_sign(text, start, end)
    point, value = _digits(text, first, end, 0)
    at, decimals = point, 0
    if at < end and _byte(text, at) == mark:
        at, value = _digits(text, at + 1, end, value)
        decimals = at - point - 1
    if point - first + decimals == 0:
        return NO_NUMBER, start, False
    if at < end and _byte(text, at) | 32 == _E:
        exponent = _after_sign(text, at + 1, end)
        after, _ = _digits(text, exponent, end, 0)
        if after > exponent:
            return LONG_NUMBER, after, False
    if point - first + decimals > 15:
        return LONG_NUMBER, at, at == point
    sign = -1.0 if _byte(text, start) == _MINUS else 1.0
    return sign * value / _POWERS_OF_TEN[decimals], at, at == point


@inlined
def _cell_number(text: Text, start: int, end: int, mark: int) -> float:
    number, after, _ = _number(text, start, end, mark)
    return np.nan if start == end else number if after == end else NO_NUMBER


@kernel
def scan_numbers(text: Text, offsets: Indices, mark: int, numbers: Doubles) -> None:
    for cell in range(len(numbers)):
        numbers[cell] = _cell_number(text, offsets[cell], offsets[cell + 1], mark)


@inlined
def _ends_cell(byte: int, separator: int) -> bool:
    return (byte == separator) | (byte == _LF) | (byte == _CR)


@inlined
def _after_spaces(text: Text, at: int) -> int:
    while _byte(text, at) == _SPACE:
        at += 1
    return at


@compiled
def _unquote(
    text: Text, cells: Bytes, at: int, separator: int, escapes: bool, backslashed: bool
) -> tuple[int, int, int, bool, int]:
    """Copies a cell without its quotes and escapes. Gives the copy's edges and the cell's end.

    Then it gives whether the row has had a backslash before a quote, and any fault. A quote out of
    place is forgiven where its meaning is plain, as in 1, "Smith, Jo" and 5" nail.
    """
    inside = _byte(text, _after_spaces(text, at)) == _QUOTE
    if inside:
        at = _after_spaces(text, at) + 1
    start, stop, has_lines = at, at, False
    while inside or not _ends_cell(_byte(text, at), separator):
        if at >= len(text) - 1:
            return start, stop, at, backslashed, UNCLOSED
        byte, following = _byte(text, at), _byte(text, at + 1)
        if inside and byte == _QUOTE and following != _QUOTE:
            inside, at = False, at + 1
            if separator != _SPACE and _ends_cell(text[_after_spaces(text, at)], separator):
                at = _after_spaces(text, at)
            if (backslashed or has_lines) and not _ends_cell(_byte(text, at), separator):
                return start, stop, at, backslashed, BACKSLASHED if backslashed else RUNS_ON
            continue
        if byte == _QUOTE and backslashed and not inside:
            return start, stop, at, backslashed, BACKSLASHED
        is_escape = byte == _BACKSLASH and following in (_QUOTE, _BACKSLASH)
        backslashed |= is_escape and following == _QUOTE and not escapes
        has_lines |= _ends_cell(byte, _LF)
        at += (inside and byte == _QUOTE) or (is_escape and escapes)
        cells[stop] = text[at]
        at, stop = at + 1, stop + 1
    return start, stop, at, backslashed, 0


@kernel
def scan_delimited(
    text: Text,
    separator: int,
    escapes: bool,
    cells: Bytes,
    edges: Indices,
    numbers: Doubles,
    firsts: Indices,
    filled: Flags,
) -> tuple[int, int, int]:
    """The text must end with a line break. `cells` is a copy of it, in which cells are unquoted.

    Each row gets its first cell, and whether any is not blank. Gives the number of rows, where they
    end, and what is wrong with the next. The cell at fault then comes first after theirs.
    """
    at = count = rows = 0
    reads_numbers = not (
        _ZERO <= separator <= _NINE or separator | 32 in (_POINT, _PLUS, _MINUS, _E)
    )
    while at < len(text):
        row_start, firsts[rows], has_content, backslashed = at, count, False, False
        while True:
            if separator == _SPACE:  # A run of them is one, and none ends a line.
                at = _after_spaces(text, at)
            if (at == row_start or separator == _SPACE) and _ends_cell(_byte(text, at), _LF):
                break
            start, fault = at, 0
            number, at, _ = _number(text, at, len(text) if reads_numbers else at, _POINT)
            stop, byte = at, _byte(text, at)
            if at == start or not _ends_cell(byte, separator):
                while not (_ends_cell(byte, separator) | (byte == _QUOTE) | (byte == _BACKSLASH)):
                    at, byte = at + 1, _byte(text, at + 1)
                stop, number = at, NO_NUMBER if at > start else np.nan
                if not _ends_cell(byte, separator):
                    found = _unquote(text, cells, start, separator, escapes, backslashed)
                    start, stop, at, backslashed, fault = found
                    number = _cell_number(cells, start, stop, _POINT)
            if fault:
                edges[2 * firsts[rows]], edges[2 * firsts[rows] + 1] = start, stop
                return rows, row_start, fault
            edges[2 * count], edges[2 * count + 1], numbers[count] = start, stop, number
            while start < stop and not has_content:
                has_content, start = _byte(cells, start) > _SPACE, start + 1
            count += 1
            if _byte(text, at) != separator:
                break
            at += 1
        at += 1 + (at + 1 < len(text) and text[at] == _CR and text[at + 1] == _LF)
        filled[rows], rows = has_content, rows + 1
    firsts[rows] = count
    return rows, at, 0


@inlined
def _json_string(text: Text, at: int) -> tuple[int, int]:
    """Where the string ends, and its kind."""
    at, kind = at + 1, STRING
    while _byte(text, at) != _QUOTE:
        if _byte(text, at) == _BACKSLASH:
            at, kind = at + 1, OTHER
        at += 1
    return at + 1, kind


@inlined
def _json_value(text: Text, at: int) -> tuple[int, int, float]:
    """Where a value that is not nested ends, its kind, which is 0 for null, and its number."""
    byte = _byte(text, at)
    if byte == _QUOTE:
        end, kind = _json_string(text, at)
        return end, kind, NO_NUMBER
    if byte == _N:
        return at + len("null"), 0, np.nan
    if byte > _NINE:
        return at + (len("false") if byte == _F else len("true")), OTHER, NO_NUMBER
    number, end, is_whole = _number(text, at, len(text), _POINT)
    return end, (OTHER if number == LONG_NUMBER else WHOLE) if is_whole else FRACTION, number


@inlined
def _find_key(text: Text, at: int, keys: IndexMatrix, width: int, column: int) -> tuple[int, int]:
    """The key's column, or else `width`; and how many others were tried, from `column` on."""
    for tried in range(width):
        column = 0 if column == width else column
        earlier, end, here = keys[column, 0], keys[column, 1], at
        while earlier < end and _byte(text, earlier) == _byte(text, here):
            earlier, here = earlier + 1, here + 1
        if earlier == end:
            return column, tried
        column += 1
    return width, width


@inlined
def _next_token(text: Text, at: int) -> int:
    while _byte(text, at) <= _SPACE or _byte(text, at) in (_COMMA, _COLON):
        at += 1
    return at


@kernel
def scan_json(
    text: Text,
    edges: Indices,
    places: IndexMatrix,
    numbers: DoubleMatrix,
    keys: IndexMatrix,
    kinds: Indices,
) -> tuple[int, int]:
    """The text must be a valid JSON list. Gives the numbers of its rows and columns, if it is flat.

    Each cell gets its even place among the edges, and its number. Null has no text. Each column
    gets the kinds of its cells and, if the rows are objects, the start and the end of its key.
    """
    count = rows = width = 0
    # Keys mostly come in the same order. If they are far from it, a dict finds them sooner.
    tries_left = 2 * len(text)
    at = _next_token(text, 1)
    form = _byte(text, at)
    while _byte(text, at) == form and form in (_LIST, _OBJECT):
        at, column = _next_token(text, at + 1), 0
        while _byte(text, at) not in (_LIST_END, _OBJECT_END):
            if form == _OBJECT and rows:
                column, tried = _find_key(text, at, keys, width, column)
                tries_left -= tried
            if column == len(kinds):
                return TOO_NARROW, 0
            if form == _OBJECT:
                if column == width:
                    keys[column, 0], keys[column, 1] = at, _json_string(text, at)[0]
                at = _next_token(text, at + keys[column, 1] - keys[column, 0])
            if _byte(text, at) in (_LIST, _OBJECT) or tries_left < 0:
                return NOT_FLAT, 0
            end, kind, numbers[rows, column] = _json_value(text, at)
            edges[2 * count], edges[2 * count + 1] = at, end if kind else at
            places[rows, column] = 2 * count
            kinds[column] |= kind
            at, count, column = _next_token(text, end), count + 1, column + 1
            width = max(width, column)
        at, rows = _next_token(text, at + 1), rows + 1
        if form == _LIST and count != rows * width:
            return NOT_FLAT, 0
    edges[2 * count :] = at
    return (rows, width) if at == len(text) - 1 else (NOT_FLAT, 0)
