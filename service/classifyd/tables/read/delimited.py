"""CSV, TSV and their kin, in UTF-8. Every cell stays a string: inferring would turn 007 into 7."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import BinaryIO

import numpy as np
import pyarrow.compute as pc
from clevercsv import Detector

from classifyd.errors import Malformed, Notice, TooLarge
from classifyd.limits import MEBIBYTE, Limits
from classifyd.tables.arrays import (
    Cells,
    Rows,
    between,
    filled,
    matches,
    read_long_numbers,
    text_bytes,
    to_floats,
)
from classifyd.tables.cells import counted, quoted
from classifyd.tables.options import ReadOptions
from classifyd.tables.read.grid import HEAD_ROWS, Header, is_comment, read_header, without_totals
from classifyd.tables.read.text import undecodable
from classifyd.tables.scanning import RUNS_ON, UNCLOSED, scan_delimited
from classifyd.tables.table import Columns, Table, check_width, ragged_row

_MAX_ROW_BYTES = 16 * MEBIBYTE
_BLOCK_BYTES = MEBIBYTE
_OUTLINE = bytes(b if b in b",;\t|\n" else b"x1"[b in b"0123456789"] for b in range(256))


def read_delimited(file: BinaryIO, options: ReadOptions, limits: Limits) -> Iterator[Table]:
    sample = file.read(2**17)
    separator = options.separator or _find_separator(sample[: 2**13], options)
    # Each column of a block has a fixed cost, so a wide file needs larger blocks.
    width = max(line.count(separator.encode()) for line in sample.split(b"\n", 4)[:4])
    size = _BLOCK_BYTES * min(32, 1 + width // 128)
    header: Header | None = None
    total, unread, above, is_last = file.seek(0, 2), b"", 0, False
    file.seek(0)
    while not is_last:
        # The last block takes a short remainder too, so that its end has rows to be judged by.
        is_last = total - file.tell() <= 1.5 * size
        text = b"".join([unread, file.read(-1 if is_last else size), b"\n" * is_last])
        block = _Block(text[: max(map(text.rfind, b"\r\n")) + 1], separator, options)
        unread, top = text[block.end :], 0
        if header is None and block.filled.any():
            header = block.header(limits)
            top = header.first_data_row
        if table := header and block.table(header, top, above):
            above += len(table)
        if block.fault and (is_last or block.fault != UNCLOSED or len(unread) > _MAX_ROW_BYTES):
            raise block.refusal(above + 1)
        if len(unread) > _MAX_ROW_BYTES:
            detail = f"A row is longer than the limit of {_MAX_ROW_BYTES // MEBIBYTE} MiB."
            raise TooLarge("row_too_long", detail)
        if table:
            yield without_totals(table) if is_last else table


def _find_separator(start: bytes, options: ReadOptions) -> str:
    lines = start.splitlines()
    below_title = lines[max(0, (options.header_row or 0) - 1) :] or lines
    below_title = [line for line in below_title if not line.startswith(b"# ")] or below_title
    sample = re.sub(rb'"[^"]*"?', b"x", b"\n".join(below_title[:16]))
    # With each stretch of text as x and of digits as 1, nothing is taken for a quote or an escape,
    # and a client's requests have the same outline time after time.
    outline = np.frombuffer(sample.translate(_OUTLINE) + b"\n", np.uint8)
    is_text = (outline == ord("x")) | (outline == ord("1"))
    return _detect_separator(outline[:-1][~(is_text[:-1] & is_text[1:])].tobytes().decode())


@lru_cache(maxsize=64)
def _detect_separator(outline: str) -> str:
    dialect = Detector().detect(outline, delimiters=[",", ";", "\t", "|"])
    return str((dialect and dialect.delimiter) or ",")


class _Block:
    """Whole lines, split into rows as far as their quotes allow."""

    def __init__(self, text: bytes, separator: str, options: ReadOptions) -> None:
        try:
            text.isascii() or text.decode()
        except UnicodeDecodeError:
            raise undecodable("UTF-8") from None
        data = np.frombuffer(text, np.uint8)
        lines = np.count_nonzero(data <= ord("\r"))  # Tabs only make for more room.
        most = lines + np.count_nonzero(data == ord(separator)) + 1
        self._text, self._separator, self._options = text, separator, options
        unquoted, edges, numbers = data.copy(), np.empty(2 * most, np.int32), np.empty(most)
        firsts, used = np.empty(lines + 1, np.int32), np.empty(lines, bool)
        rows, self.end, self.fault = scan_delimited(
            data, ord(separator), bool(options.escape), unquoted, edges, numbers, firsts, used
        )
        self._unquoted, self._edges = unquoted, edges
        self._firsts, self.filled = firsts[: rows + 1].astype(np.intp), used[:rows]
        self._marked: list[int] = []  # the rows that start as a comment does
        if b"#" in text:
            starts = edges[2 * self._firsts[:-1][self.filled]]
            before, first, second = (data.take(starts + at, mode="wrap") for at in (-1, 0, 1))
            is_marked = (first == ord("#")) & np.isin(second, list(b"# "))
            self._marked = np.flatnonzero(self.filled)[is_marked & (before != ord('"'))].tolist()
        self._cells = between(unquoted, edges[: 2 * firsts[rows]])
        self._numbers = read_long_numbers(numbers[: firsts[rows]], self._take)

    def _take(self, cells: Rows) -> Cells:
        return self._cells.take(2 * cells)

    def _rows(self, start: int, stop: int) -> list[list[str | None]]:
        firsts = self._firsts[start : stop + 1]
        cells = self._take(np.arange(firsts[0], firsts[-1])).tolist()
        return [cells[first:last] for first, last in pairwise((firsts - firsts[0]).tolist())]

    def header(self, limits: Limits) -> Header:
        options = self._options
        count = HEAD_ROWS + (options.header_row or 0) + (options.skip_rows or 0)
        count += min(len(self._marked), 1000)  # Comments may go on for pages.
        check_width(int(np.diff(self._firsts[: count + 1]).max(initial=0)), limits)

        def is_quoted(row: int) -> bool:
            return self._text.endswith(b'"', 0, self._edges[2 * self._firsts[row]])

        return read_header(self._rows(0, count), options, is_quoted)

    def table(self, header: Header, top: int, above: int) -> Table | None:
        """Of the rows from `top` on. `above` counts those of earlier blocks."""
        comments = self._blank_comments(header, top)
        if not len(firsts := self._body(header, top, above)):
            return None
        positions, width = header.positions, header.width
        has_all, matrix = len(positions) == width, self._numbers[firsts[0] : firsts[-1] + width]
        if has_all and len(matrix) == len(firsts) * width:
            matrix = matrix.reshape(-1, width)
        else:
            matrix = self._numbers[np.add.outer(firsts, positions)]
        columns = Columns.lazy(
            len(positions), lambda at: self._take(firsts + positions[at]), matrix
        )
        table = Table(
            header.names, columns, len(firsts), self._options, None, True, self._separator
        )
        table.first_row, table.warnings = above + 1, header.warnings
        if comments:
            first = quoted([self._rows(comments[0], comments[0] + 1)[0][0]])
            message = f"Left out, as comments: lines such as {first}. To keep one, quote its start."
            table.warnings += (Notice("comment_rows", message),)
        if self._text.find(b'"', max(0, self._edges[2 * firsts[0]] - 1)) >= 0:
            _refuse_swallowed_rows(table, self._separator)
        elif has_all and self._separator == "," and not self._options.escape:
            table.lines = Columns.lazy(1, lambda _: self._lines(firsts, width))
        return table

    def _blank_comments(self, header: Header, top: int) -> list[int]:
        if header.width == 1 or not (marked := [at for at in self._marked if at >= top]):
            return []
        usual = np.flatnonzero(self.filled & (np.diff(self._firsts) == header.width))
        others = [self._rows(at, at + 1)[0] for at in np.setdiff1d(usual[usual >= top], marked)[:8]]
        found = [at for at in marked if others and is_comment(self._rows(at, at + 1)[0], others)]
        self.filled[found] = False
        return found

    def _body(self, header: Header, top: int, above: int) -> Rows:
        """The first cell of each row that is not blank."""
        lengths = np.diff(self._firsts[top:])
        # A file of one column writes a missing value as "", which is a cell, unlike an empty line.
        rows = np.flatnonzero(self.filled[top:] | ((lengths == 1) & (header.width == 1)))
        firsts, ragged = self._firsts[top + rows], lengths[rows] != header.width
        if header.ends_in_separator:
            ragged |= filled(self._take(firsts + lengths[rows] - 1))
        for row in np.flatnonzero(ragged)[:1].tolist():
            (cells,) = self._rows(top + rows[row], top + rows[row] + 1)
            expected = header.width - (len(cells) == header.width)
            line = self._separator.join(cell or "" for cell in cells)
            raise ragged_row(above + row + 1, len(cells), expected, line)
        return firsts

    def _lines(self, firsts: Rows, width: int) -> Cells:
        edges = self._edges[np.add.outer(2 * firsts, [0, 2 * width - 1])].ravel()
        return between(self._unquoted, edges).take(np.arange(0, len(edges), 2))

    def refusal(self, row: int) -> Malformed:
        """Of the row that ended the scan."""
        start, stop = self._edges[2 * self._firsts[-1] :][:2]
        cell = self._unquoted[start:stop].tobytes().decode(errors="replace")
        if self.fault == RUNS_ON:
            return _stray_quote(cell, row)
        detail = f"A quote is opened before {cell[:20]!r}, and never closed."
        if (at := self._text.find(b'\\"', self.end)) >= 0:
            around = self._text[max(0, at - 20) : at + 20].decode(errors="replace")
            detail = f'The file writes a quote inside a cell as \\", as in: {around}.'
            detail += " Add _escape=backslash to the query."
        return Malformed("malformed_file", detail)


def _stray_quote(cell: str, row: int) -> Malformed:
    first, *others = cell.splitlines()
    detail = (
        f"In row {row}, the quote before {quoted([first])} runs on over "
        f"{counted(len(others), 'more row')}. Remove it, or put the cell in quotes "
        "and double those inside it. If it is all one cell, send JSON or Parquet."
    )
    return Malformed("malformed_file", detail, row=row)


def _refuse_swallowed_rows(table: Table, separator: str) -> None:
    """Two stray quotes, such as ditto marks, can be valid CSV. What lies between gives them away:
    lines that would be whole rows, with values that the other columns hold.
    """
    columns, gaps = table.columns, len(table.columns) - 1
    for position in columns.worded(range(len(columns))) if gaps else ():
        if b"\n" not in text_bytes(cells := columns[position]):
            continue
        breaks, separators = (to_floats(pc.count_substring(cells, s)) for s in ("\n", separator))
        for row in np.flatnonzero((breaks > 0) & (separators == breaks * gaps))[:8].tolist():
            cell = cells[row].as_py().replace("\r\n", "\n")
            lines = [line.split(separator) for line in (separator * position + cell).split("\n")]
            if any(len(line) != gaps + 1 for line in lines[:-1]):
                continue
            others = [
                (at, text) for line in lines for at, text in enumerate(line) if at != position
            ]
            fits = [_could_hold(columns[at], text) for at, text in others[position:][:16]]
            if 2 * sum(fits) >= len(fits):
                raise _stray_quote(cell, table.row_number(row))


def _could_hold(cells: Cells, text: str) -> bool:
    number = r"-?[0-9][0-9.,]*"
    if re.fullmatch(number, text):
        return bool(matches(cells, f"^{number}$").any())
    return text in cells.unique().tolist()
