"""From a request's body to tables. The format is told from the content alone."""

import codecs
import gzip
import io
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import BinaryIO, cast

from classifyd.errors import Malformed, Notice
from classifyd.limits import MEBIBYTE, Limits
from classifyd.tables.options import NO_OPTIONS, ReadOptions
from classifyd.tables.read.chunks import join_chunks, with_same_columns
from classifyd.tables.read.columnar import read_arrow, read_parquet
from classifyd.tables.read.delimited import read_delimited
from classifyd.tables.read.json_rows import is_in_lines, is_json, read_json, read_json_file
from classifyd.tables.read.text import find_encoding, refuse_other_format, undecodable
from classifyd.tables.read.workbook import read_workbook
from classifyd.tables.table import Table, check_length, check_size, check_width, no_rows

_Reader = Callable[[BinaryIO, ReadOptions, Limits], Iterator[Table]]
_BINARY_FORMATS = (
    (b"PAR1\x15", "Parquet", read_parquet),
    ((b"ARROW1", b"\xff\xff\xff\xff"), "Arrow", read_arrow),
    (b"PK\x03\x04", "xlsx", read_workbook),
)


def read_table(source: bytes | BinaryIO, options: ReadOptions, limits: Limits) -> Table:
    return join_chunks(read_chunks(source, options, limits, same_columns=False), limits)


def read_chunks(
    source: bytes | BinaryIO, options: ReadOptions, limits: Limits, same_columns: bool = True
) -> Iterator[Table]:
    """The rows, a bounded number at a time where the format allows it."""
    if isinstance(source, bytes):
        is_small = len(source) < MEBIBYTE and options == NO_OPTIONS
        if is_small and is_json(source, options) and not is_in_lines(source):
            table = read_json(source, options, limits)  # most predictions, without a file's cost
            check_length(len(table), limits)
            yield table
            return
        source = io.BytesIO(source)
    rows = 0
    notation: dict[str, dict[str, str]] = {}
    with ExitStack() as files:
        file, reader, warnings = _open(source, options, limits, files)

        def read() -> Iterator[Table]:
            file.seek(0)
            return filter(len, reader(file, options, limits))

        for table in with_same_columns(read, limits) if same_columns else read():
            check_width(len(table.columns), limits)
            check_length(rows + len(table), limits)
            table.first_row, table.notation = rows + 1, notation
            table.warnings += warnings
            rows += len(table)
            yield table
    if not rows:
        raise no_rows()


def _open(
    file: BinaryIO, options: ReadOptions, limits: Limits, files: ExitStack
) -> tuple[BinaryIO, _Reader, tuple[Notice, ...]]:
    """The file unzipped and in UTF-8, and the reader of its format."""
    if _start(file).startswith(b"\x1f\x8b"):
        file = _copy(_unzipped(file, limits), files)
    for signatures, form, read in _BINARY_FORMATS:
        if _start(file).startswith(signatures):
            options.check_fit(form)
            return file, read, ()
    encoding, warnings = find_encoding(file, options.charset or options.content_charset)
    if encoding != "utf-8":
        file = _copy(_recoded(file, encoding), files)
    if is_json(start := _start(file), options):
        options.check_fit("JSON")
        return file, read_json_file, warnings
    refuse_other_format(start)
    options.check_fit("CSV")
    return file, read_delimited, warnings


def _start(file: BinaryIO) -> bytes:
    file.seek(0)
    start = file.read(2**14)
    file.seek(0)
    return start


def _unzipped(file: BinaryIO, limits: Limits) -> Iterator[bytes]:
    try:
        with gzip.GzipFile(fileobj=file, mode="rb") as unzipped:
            while block := unzipped.read(MEBIBYTE):
                check_size(unzipped.tell(), limits)
                yield block
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise Malformed("malformed_file", f"The gzip data cannot be unpacked: {error}") from None


def _recoded(file: BinaryIO, encoding: str) -> Iterator[bytes]:
    file.seek(0)
    try:
        blocks = iter(partial(file.read, MEBIBYTE), b"")
        yield from map(str.encode, codecs.iterdecode(blocks, encoding))
    except UnicodeError:
        raise undecodable(encoding) from None


def _copy(blocks: Iterable[bytes], files: ExitStack) -> BinaryIO:
    file = files.enter_context(SpooledTemporaryFile(MEBIBYTE))  # noqa: SIM115 - `files` closes it
    for block in blocks:
        file.write(block)
    return cast(BinaryIO, file)
