"""Finding a stray quote, which makes one cell of all the rows up to the next quote."""

import re
from collections.abc import Sequence
from typing import BinaryIO

from classifyd.errors import Malformed
from classifyd.tables.arrays import Cells, contains, to_list
from classifyd.tables.cells import counted, quoted
from classifyd.tables.formats.grid import Header

_LINE_BREAK = re.compile(r"\r\n?|\n")


class QuoteCheck:
    """Takes a file's rows a block at a time, and judges them at the end."""

    def __init__(self, header: Header, separator: str) -> None:
        self._header, self._separator = header, separator
        self._rows = 0
        self._suspects: list[tuple[int, int, str]] = []

    def add(self, columns: Sequence[Cells]) -> None:
        for position, cells in zip(self._header.positions, columns, strict=True):
            if contains(cells, "\n") or contains(cells, "\r"):
                self._suspects += [
                    (row, position, cell)
                    for row, cell in enumerate(to_list(cells), self._rows + 1)
                    if isinstance(cell, str) and self._splits_into_rows(cell, position)
                ]
        self._rows += len(columns[0])

    def finish(self, file: BinaryIO) -> None:
        if not self._suspects:
            return
        file.seek(0)
        content, offset = file.read(), 0
        for row, _, cell in sorted(self._suspects):
            # Both parsers forgive text after a closing quote, which no CSV writer produces.
            offset = content.find(b'"%s"' % cell.replace('"', '""').encode(), offset)
            if offset < 0 or not self._could_be_prose(cell):
                lines = _LINE_BREAK.split(cell)
                detail = (
                    f"In row {row}, the quote before {quoted(lines[:1])} runs on over "
                    f"{counted(len(lines) - 1, 'more row')}. Remove it, or put the cell in quotes "
                    "and double those inside it. If it is all one cell, send JSON or Parquet."
                )
                raise Malformed("malformed_file", detail, row=row)

    def _splits_into_rows(self, cell: str, position: int) -> bool:
        """Whether, but for the quotes, each of its lines would be part of a complete row."""
        first, *others = _LINE_BREAK.split(cell)
        gaps, separator = self._header.width - 1, self._separator
        return (
            bool(others)
            and first.count(separator) == gaps - position
            and others[-1].count(separator) == position
            and all(line.count(separator) == gaps for line in others[:-1] if line.strip())
        )

    def _could_be_prose(self, cell: str) -> bool:
        """Prose has a space after a comma, except perhaps in a number."""
        tight = re.findall(rf"{re.escape(self._separator)}(?!\s|\d{{3}}\b)", cell)
        return self._separator == " " or len(tight) < (1 if self._separator == "\t" else 2)
