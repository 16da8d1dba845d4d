"""Cutting delimited text into blocks of whole rows, with their quotes in the standard form.

A parser forgives quotes that are out of place, and so can make one cell of many rows in silence.
Here they are put right where their meaning is plain, and refused where it is not.
"""

import re
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from classifyd.errors import Malformed, TooLarge
from classifyd.limits import MEBIBYTE
from classifyd.tables.cells import counted, quoted

MAX_ROW_BYTES = 16 * MEBIBYTE
_ESCAPED = re.compile(rb'\\(["\\])')
_RUNS_OF_SPACES = re.compile(rb'("[^"]*+")|(?<![^\r\n]) +| ++(?![^\r\n])|( ) +')


def row_blocks(
    file: BinaryIO, separator: bytes, escape: str | None, size: int
) -> Iterator[tuple[bytes, bool]]:
    """Each block, and whether it is the last."""
    total = file.seek(0, 2)
    file.seek(0)
    unfinished_line = unfinished_row = b""
    while file.tell() < total:
        # The last block takes a short remainder too, so that its end has rows to be judged by.
        text = unfinished_line + file.read(size if total - file.tell() > 1.5 * size else -1)
        is_last = file.tell() == total
        end = len(text) if is_last else _after_last_line(text, len(text))
        text, unfinished_line = text[:end], text[end:]
        if escape:
            text = _ESCAPED.sub(lambda found: b'""' if found[1] == b'"' else b"\\", text)
        text = unfinished_row + text
        try:
            text, unfinished_row = _whole_rows(text, separator)
        except StrayQuote as stray:
            # The rows above it come first, so that its own row's number is known.
            if above := _whole_rows(text[: _after_last_line(text, stray.start)], separator)[0]:
                yield above, False
            raise
        if unfinished_row and (is_last or len(unfinished_row) > MAX_ROW_BYTES):
            _refuse_backslash(unfinished_row)
            after = unfinished_row.partition(b'"')[2][:20].decode(errors="replace")
            raise Malformed(
                "malformed_file", f"A quote is opened before {after!r}, and never closed."
            )
        if len(unfinished_line) > MAX_ROW_BYTES:
            detail = f"A row is longer than the limit of {MAX_ROW_BYTES // MEBIBYTE} MiB."
            raise TooLarge("row_too_long", detail)
        if text:
            yield _RUNS_OF_SPACES.sub(rb"\1\2", text) if separator == b" " else text, is_last


def _after_last_line(text: bytes, end: int) -> int:
    return max(text.rfind(b"\n", 0, end), text.rfind(b"\r", 0, end)) + 1


def _whole_rows(text: bytes, separator: bytes) -> tuple[bytes, bytes]:
    """The rows that end outside quotes, and the start of the one that does not."""
    if (last := text.rfind(b'"')) < 0:
        return text, b""
    quoted_part = text[: last + 2]
    if not _is_standard(quoted_part, separator):
        text = quoted_part = _standardised(text, separator)
    end, quotes = len(text), quoted_part.count(b'"')
    while quotes % 2:
        earlier = _after_last_line(text, text.rfind(b'"', 0, end))
        quotes -= text.count(b'"', earlier, end)
        end = earlier
    return text[:end], text[end:]


def _is_standard(text: bytes, separator: bytes) -> bool:
    """Whether quotes take turns to open and to close, each at a cell's edge or beside another."""
    data = np.frombuffer(b"\n%b\n" % text, np.uint8)
    quotes = np.flatnonzero(data == ord('"'))
    is_edge = np.zeros(256, bool)
    is_edge[list(separator + b'\r\n"')] = True
    return bool(is_edge[data[quotes[::2] - 1]].all() and is_edge[data[quotes[1::2] + 1]].all())


def _standardised(text: bytes, separator: bytes) -> bytes:
    """Reads 1, "Smith, Jo" as two cells, and the quote of 5" nail as part of the text."""
    edges, padding = re.escape(separator) + b"\r\n", b"" if separator == b" " else b" *+"
    enclosed = rb'%b"((?:[^"]++|"")*+)(?:"([^%b]*+)|\Z)' % (padding, edges)
    bare = rb'([^"%b]++"[^%b]*+)' % (edges, edges)
    pattern = re.compile(rb"(?<![^%b])(?:%b|%b)" % (edges, enclosed, bare))

    def standard(found: re.Match[bytes]) -> bytes:
        inside, after, unenclosed = found.groups()
        if unenclosed is not None:
            _refuse_backslash(text[max(0, found.start() - 200) : found.start()])
            return b'"%b"' % unenclosed.replace(b'"', b'""')
        if after is None:
            return b'"' + inside
        if after.strip():
            _refuse_backslash(found[0])
            if len(inside.splitlines()) > 1:
                raise StrayQuote(inside.decode(errors="replace"), found.start())
        return b'"%b%b"' % (inside, after.rstrip().replace(b'"', b'""'))

    return pattern.sub(standard, text)


def _refuse_backslash(text: bytes) -> None:
    if (at := text.find(b'\\"')) >= 0:
        around = text[max(0, at - 20) : at + 20].decode(errors="replace")
        detail = f'The file writes a quote inside a cell as \\", as in: {around}.'
        raise Malformed("malformed_file", f"{detail} Add _escape=backslash to the query.")


class StrayQuote(Exception):
    """A quote that makes one cell of several rows. Whoever counts the rows words the refusal."""

    def __init__(self, cell: str, start: int = 0) -> None:
        self.lines = cell.splitlines()
        self.start = start

    def refusal(self, row: int) -> Malformed:
        detail = (
            f"In row {row}, the quote before {quoted(self.lines[:1])} runs on over "
            f"{counted(len(self.lines) - 1, 'more row')}. Remove it, or put the cell in quotes "
            "and double those inside it. If it is all one cell, send JSON or Parquet."
        )
        return Malformed("malformed_file", detail, row=row)
