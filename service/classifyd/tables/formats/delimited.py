"""CSV, TSV and their kin, in UTF-8.

A short file is split by the csv module, which has no start-up cost, and a long one by pyarrow.
Either way every cell stays a string: inferring types would turn 007 into 7.
"""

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

from classifyd.errors import ClassifydError, Malformed
from classifyd.limits import Limits
from classifyd.tables.arrays import ArrowCells, flags, take
from classifyd.tables.formats.blocks import gather
from classifyd.tables.formats.grid import Header, read_header, table_from_grid
from classifyd.tables.formats.quotes import QuoteCheck
from classifyd.tables.options import ReadOptions
from classifyd.tables.table import Table, check_width, ragged_row

_SHORT_FILE_BYTES = 2**14
_HEAD_ROWS = 64
_SAMPLE_LINES = 16
_SAMPLE_BYTES = 2**13
_BLOCK_BYTES = 2**20
_BETWEEN_SEPARATORS = re.compile(rb'(?:"[^"]*"|[^,;\t|\n"]+|")+')


def read_delimited(
    file: BinaryIO, options: ReadOptions, limits: Limits, whole: bool
) -> Iterator[Table]:
    start = file.read(_SHORT_FILE_BYTES)
    if b"\0" in start.partition(b"\n")[0]:
        raise unsupported_format()
    separator = options.separator or _find_separator(start, options)
    # pyarrow does not see a quote that follows a space, as in: 1, "Smith, Jo".
    all_at_once = len(start) < _SHORT_FILE_BYTES or f'{separator} "'.encode() in start
    count = None if all_at_once else _HEAD_ROWS + int(options.header_row or 0)
    rows, starts = _split(file, separator, count, limits)
    is_whole = count is None or len(rows) < count
    if is_whole:
        _refuse_open_quote(file, rows[-1][-1] if rows and rows[-1] else "")
    header = read_header(rows, options)
    if is_whole:
        table = table_from_grid(rows, header, options, separator)
        if b'"' in start or len(start) == _SHORT_FILE_BYTES:
            quotes = QuoteCheck(header, separator)
            quotes.add(list(table.columns))
            quotes.finish(file)
        yield table
        return
    file.seek(starts[header.first_data_row])
    for columns, length in gather(_blocks(file, header, separator), whole):
        yield Table(header.names, columns, length, options, has_header=True, separator=separator)


def unsupported_format() -> Malformed:
    detail = (
        "The body is not CSV, TSV, JSON, JSON Lines, Parquet, Arrow or xlsx, nor one of them in "
        "gzip. Text must be UTF-8, Windows-1252, or UTF-16 with a byte-order mark."
    )
    return Malformed("unsupported_format", detail)


def _find_separator(start: bytes, options: ReadOptions) -> str:
    lines = start[:_SAMPLE_BYTES].splitlines()
    below_title = lines[max(0, int(options.header_row or 0) - 1) :] or lines
    sample = b"\n".join(below_title[:_SAMPLE_LINES])
    # With each stretch of text as x and of digits as 1, nothing is taken for a quote or an escape,
    # and a client's requests have the same outline time after time.
    outline = _BETWEEN_SEPARATORS.sub(lambda text: b"1" if text[0][-1:].isdigit() else b"x", sample)
    return _detect_separator(outline.decode())


@lru_cache(maxsize=64)
def _detect_separator(outline: str) -> str:
    dialect = Detector().detect(outline, delimiters=[",", ";", "\t", "|"])
    return str((dialect and dialect.delimiter) or ",")


def _split(
    file: BinaryIO, separator: str, count: int | None, limits: Limits
) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the offset in the file at which each begins."""
    file.seek(0)
    text = io.TextIOWrapper(file, "utf-8", newline="")
    offset = 0

    def lines() -> Iterator[str]:
        nonlocal offset
        for line in text:
            offset += len(line.encode())
            check_width(line.count(separator) // 16, limits)  # quoted text may hold separators
            yield line

    rows, starts = [], [0]
    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=separator not in " \t")
    try:
        for row in islice(reader, count):
            check_width(len(row), limits)
            rows.append(row)
            starts.append(offset)
    except (csv.Error, UnicodeDecodeError) as error:
        detail = f"The file cannot be read at line {reader.line_num}: {error}."
        raise Malformed("malformed_file", f"{detail} Is a quote left open?") from None
    finally:
        text.detach()
    return rows, starts


def _blocks(file: BinaryIO, header: Header, separator: str) -> Iterator[list[ArrowCells]]:
    ragged: list[ClassifydError] = []

    def on_ragged(row: Any) -> str:
        if not row.text.replace(separator, "").strip():
            return "skip"
        ragged.append(ragged_row(row.number, row.actual_columns, header.width, row.text))
        return "error"

    names = list(map(str, range(header.width)))
    block_size = _BLOCK_BYTES * min(8, 1 + header.width // 256)
    last_cell = None
    quotes = QuoteCheck(header, separator)
    try:
        with pyarrow.csv.open_csv(
            file,
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=block_size),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, invalid_row_handler=on_ragged
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        ) as reader:
            for block in filter(len, reader):
                last_cell = block.column(header.width - 1)[-1].as_py()
                columns = [block.column(at) for at in header.positions]
                if header.width > 1:
                    columns = _without_blank_rows(columns)
                quotes.add(columns)
                yield columns
    except pa.ArrowException as error:
        if ragged:
            raise ragged[0] from None
        raise Malformed("malformed_file", f"The file cannot be read: {error}") from None
    _refuse_open_quote(file, last_cell or "")
    quotes.finish(file)


def _without_blank_rows(columns: list[ArrowCells]) -> list[ArrowCells]:
    blank = np.ones(len(columns[0]), bool)
    for cells in columns:
        blank &= flags(cells.is_null()) | flags(pc.ascii_is_space(cells))
        if not blank.any():
            return columns
    return [take(cells, np.flatnonzero(~blank)) for cells in columns]


def _refuse_open_quote(file: BinaryIO, last_cell: str) -> None:
    """Both parsers let a quote that is never closed swallow the rest of the file as one cell."""
    if len(last_cell.strip().splitlines()) > 1:
        file.seek(max(0, file.seek(0, io.SEEK_END) - 1024))
        if b'"' not in file.read().strip().splitlines()[-1]:
            detail = f"A quote is opened before {last_cell[:20]!r}, and never closed."
            raise Malformed("malformed_file", detail)
