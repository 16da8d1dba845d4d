"""CSV, TSV and their kin, in UTF-8. Every cell stays a string: inferring would turn 007 into 7."""

import csv
import io
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from clevercsv import Detector

from classifyd.errors import Malformed
from classifyd.limits import MEBIBYTE, Limits
from classifyd.tables.arrays import Cells, filled, flags, matches, take, text_bytes, to_floats
from classifyd.tables.options import ReadOptions
from classifyd.tables.read.grid import HEAD_ROWS, Header, read_header, without_totals
from classifyd.tables.read.quoting import MAX_ROW_BYTES, StrayQuote, row_blocks
from classifyd.tables.read.text import mixed_encodings
from classifyd.tables.table import Columns, Table, check_width, ragged_row

_BLOCK_BYTES = 2 * MEBIBYTE
_OUTLINE = bytes(b if b in b",;\t|\n" else b"x1"[b in b"0123456789"] for b in range(256))

csv.field_size_limit(2 * MAX_ROW_BYTES)


def read_delimited(file: BinaryIO, options: ReadOptions, limits: Limits) -> Iterator[Table]:
    sample = file.read(2**17)
    separator = options.separator or _find_separator(sample[: 2**13], options)
    # Each column of a block has a fixed cost, so a wide file needs larger blocks.
    width = max(line.count(separator.encode()) for line in sample.split(b"\n", 4)[:4])
    block_size = _BLOCK_BYTES * min(16, 1 + width // 256)
    header: Header | None = None
    rows = 0
    try:
        for block, is_last in row_blocks(file, separator.encode(), options.escape, block_size):
            start = 0
            if not block.isascii():
                block.decode()  # Arrow would check it too, but not word the refusal.
            if header is None:
                header, start = _read_head(block, separator, options, limits)
            columns = _parse(block, start, header, separator, rows)
            if block.find(b'"', start) >= 0:
                _refuse_swallowed_rows(columns, separator, rows)
            kept = Columns.of([columns[position] for position in header.positions])
            table = Table(header.names, kept, len(columns[0]), options, None, True, separator)
            table.first_row, table.warnings = rows + 1, header.warnings
            rows += len(table)
            yield without_totals(table) if is_last else table
    except StrayQuote as stray:
        raise stray.refusal(rows + 1) from None
    except UnicodeDecodeError:
        raise mixed_encodings() from None


def _find_separator(start: bytes, options: ReadOptions) -> str:
    lines = start.splitlines()
    below_title = lines[max(0, int(options.header_row or 0) - 1) :] or lines
    sample = re.sub(rb'"[^"]*"?', b"x", b"\n".join(below_title[:16]))
    # With each stretch of text as x and of digits as 1, nothing is taken for a quote or an escape,
    # and a client's requests have the same outline time after time.
    return _detect_separator(re.sub(rb"[x1]+(?=[x1])", b"", sample.translate(_OUTLINE)).decode())


@lru_cache(maxsize=64)
def _detect_separator(outline: str) -> str:
    dialect = Detector().detect(outline, delimiters=[",", ";", "\t", "|"])
    return str((dialect and dialect.delimiter) or ",")


def _read_head(
    block: bytes, separator: str, options: ReadOptions, limits: Limits
) -> tuple[Header, int]:
    """The header, and where in the block the rows below it start."""
    offset = 0

    def lines() -> Iterator[str]:
        nonlocal offset
        for line in io.TextIOWrapper(io.BytesIO(block), "utf-8", newline=""):
            offset += len(line.encode())
            yield line

    rows, starts = [], [0]
    count = HEAD_ROWS + int(options.header_row or 0) + int(options.skip_rows or 0)
    for row in islice(csv.reader(lines(), delimiter=separator), count):
        check_width(len(row), limits)
        rows.append(row)
        starts.append(offset)
    header = read_header(rows, options, lambda at: block.startswith(b'"', starts[at]))
    return header, starts[header.first_data_row]


def _parse(block: bytes, start: int, header: Header, separator: str, above: int) -> list[Cells]:
    """The block's columns, without its blank rows. `above` counts the rows of earlier blocks."""
    ragged: list[Any] = []

    def skip_ragged(row: Any) -> str:
        ragged.append(row)
        return "error" if row.text.replace(separator, "").replace('""', "").strip() else "skip"

    names = list(map(str, range(header.width)))
    try:
        parsed = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(block)[start:] or b"\n"),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(block)),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, invalid_row_handler=skip_ragged
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid as error:
        if not ragged:
            raise Malformed("malformed_file", f"The file cannot be read: {error}") from None
        row = ragged[-1]
        number = above + row.number - (len(ragged) - 1)
        raise ragged_row(number, row.actual_columns, header.width, row.text) from None
    columns = [
        column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
        for column in parsed.columns
    ]
    if header.ends_in_separator and (extra := filled(columns[-1])).any():
        raise ragged_row(above + int(extra.argmax()) + 1, header.width, header.width - 1)
    # A file of one column writes a missing value as "", which is a cell, unlike an empty line.
    return _without_blank_rows(columns) if header.width > 1 else columns


def _without_blank_rows(columns: list[Cells]) -> list[Cells]:
    blank = np.ones(len(columns[0]), bool)
    for cells in columns:
        if not blank.any() or not (cells.null_count or b" " in text_bytes(cells)):
            return columns
        blank &= flags(pc.or_kleene(cells.is_null(), pc.ascii_is_space(cells)))
    return [take(cells, np.flatnonzero(~blank)) for cells in columns]


def _refuse_swallowed_rows(columns: list[Cells], separator: str, above: int) -> None:
    """Two stray quotes, such as ditto marks, can be valid CSV. What lies between gives them away:
    lines that would be whole rows, with values that the other columns hold.
    """
    gaps = len(columns) - 1
    for position, cells in enumerate(columns if gaps else ()):
        if b"\n" not in text_bytes(cells):
            continue
        breaks, separators = (to_floats(pc.count_substring(cells, s)) for s in ("\n", separator))
        for row in np.flatnonzero((breaks > 0) & (separators == breaks * gaps))[:8].tolist():
            cell = cells[row].as_py()
            lines = [line.split(separator) for line in (separator * position + cell).splitlines()]
            if any(len(line) != gaps + 1 for line in lines[:-1]):
                continue
            others = [
                (at, text) for line in lines for at, text in enumerate(line) if at != position
            ]
            fits = [_could_hold(columns[at], text) for at, text in others[position:][:16]]
            if 2 * sum(fits) >= len(fits):
                raise StrayQuote(cell).refusal(above + row + 1)


def _could_hold(cells: Cells, text: str) -> bool:
    number = r"-?[0-9][0-9.,]*"
    if re.fullmatch(number, text):
        return bool(matches(cells, f"^{number}$").any())
    return text in cells.unique().tolist()
