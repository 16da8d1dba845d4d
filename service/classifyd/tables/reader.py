"""From a request's body to tables. The format is told from the content alone."""

import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import chain
from math import inf
from tempfile import TemporaryFile
from typing import BinaryIO

from charset_normalizer import from_bytes

from classifyd.errors import Malformed
from classifyd.limits import Limits
from classifyd.tables.formats.columnar import read_arrow, read_parquet
from classifyd.tables.formats.delimited import read_delimited, unsupported_format
from classifyd.tables.formats.json_rows import read_json, read_json_chunks
from classifyd.tables.formats.workbook import read_workbook
from classifyd.tables.options import ReadOptions
from classifyd.tables.table import Table, check_size, check_width, no_rows

_BLOCK = 2**20
_SAMPLE = 2**14
_GZIP = b"\x1f\x8b"
# JSON behind a comment, a code fence or a shell's quote is broken JSON, not a strange CSV file.
_JSON_START = re.compile(rb"\s*(?:(?://|/\*|```).*\n\s*|')?[{[]")
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_WHOLE_CHARACTERS = re.compile(rb"(?s)(?:..)*(?=[\0-\x7f]{2})")
# UTF-8 read as Windows-1252: an accented letter, a dash or a quote, or two other characters.
_TAIL = f"[{bytes(range(0x80, 0xC0)).decode('cp1252', 'ignore')}]"
_GARBLED = re.compile(rf"[ÂÃ]{_TAIL}|â€{_TAIL}|(?:[Ä-ß]{_TAIL}|[à-ï]{_TAIL}{{2}}){{2}}")


def read_table(source: bytes | BinaryIO, options: ReadOptions, limits: Limits) -> Table:
    (table,) = _read(source, options, limits, whole=True)
    return table


def read_chunks(source: bytes | BinaryIO, options: ReadOptions, limits: Limits) -> Iterator[Table]:
    """The rows of `read_table`, a bounded number at a time where the format allows it."""
    return _read(source, options, limits, whole=False)


def _read(
    source: bytes | BinaryIO, options: ReadOptions, limits: Limits, whole: bool
) -> Iterator[Table]:
    if isinstance(source, bytes):
        if len(source) < 4 * _BLOCK and _is_json(source[:64], options):
            table = read_json(source, options, limits)
            check_width(len(table.columns), limits)
            yield table
            return
        source = io.BytesIO(source)
    rows = 0
    settled: dict[str, dict[str, str]] = {}
    with ExitStack() as files:
        for table in _tables(source, options, limits, whole, files):
            check_width(len(table.columns), limits)
            table.first_row, table.settled = rows + 1, settled
            rows += len(table)
            yield table
    if not rows:
        raise no_rows()


def _tables(
    file: BinaryIO, options: ReadOptions, limits: Limits, whole: bool, files: ExitStack
) -> Iterable[Table]:
    if _start(file).startswith(_GZIP):
        file = _copy(_unzipped(file, limits), files)
    start = _start(file)
    if start.startswith(b"PAR1\x15"):
        return read_parquet(file, options, limits, whole)
    if start.startswith((b"ARROW1", b"\xff\xff\xff\xff")):
        return read_arrow(file, options, limits, whole)
    if start.startswith(b"PK\x03\x04"):
        return [read_workbook(file, options, limits)]
    file = _as_utf8(file, files)
    if not _is_json(_start(file), options):
        return read_delimited(file, options, limits, whole)
    return (
        [read_json(file.read(), options, limits)]
        if whole
        else read_json_chunks(file, options, limits)
    )


def _start(file: BinaryIO) -> bytes:
    file.seek(0)
    start = file.read(1024)
    file.seek(0)
    return start


def _is_json(start: bytes, options: ReadOptions) -> bool:
    return _JSON_START.match(start) is not None and b"\0" not in start and not options.separator


def _unzipped(file: BinaryIO, limits: Limits) -> Iterator[bytes]:
    try:
        with gzip.GzipFile(fileobj=file, mode="rb") as unzipped:
            while block := unzipped.read(_BLOCK):
                check_size(unzipped.tell(), limits)
                yield block
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise Malformed("malformed_file", f"The gzip data cannot be unpacked: {error}") from None


def _as_utf8(file: BinaryIO, files: ExitStack) -> BinaryIO:
    sample = _first_block_beyond_ascii(file)
    file.seek(0)
    if not sample:
        return file
    matches = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=inf, preemptive_behaviour=False)
    # Nearly any bytes are valid Windows-1252, while hardly any are valid UTF-8 by chance.
    match = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
    if match is None:
        raise unsupported_format()
    if match.encoding == "utf_8" and not match.bom:
        return file
    text = io.TextIOWrapper(
        file, "utf_8_sig" if match.encoding == "utf_8" else match.encoding, newline=""
    )
    try:
        blocks = iter(partial(text.read, _BLOCK), "")
        checked = map(_refuse_garbled, blocks) if match.encoding == "cp1252" else blocks
        return _copy(map(str.encode, checked), files)
    except UnicodeError:
        detail = (
            f"The text begins as {match.encoding} and goes on as something else. Save it as UTF-8."
        )
        raise Malformed("malformed_file", detail) from None
    finally:
        text.detach()


def _refuse_garbled(text: str) -> str:
    if not text.isascii() and (found := _GARBLED.search(text)):
        around = text[max(0, found.start() - 10) : found.end() + 10]
        detail = f"The text mixes UTF-8 and Windows-1252, and would read as {around!r}."
        raise Malformed("malformed_file", f"{detail} Save all of it as UTF-8.")
    return text


def _first_block_beyond_ascii(file: BinaryIO) -> bytes:
    """It ends before two ASCII bytes, and so between characters in any of the encodings."""
    while block := file.read(_SAMPLE):
        if not block.isascii():
            block += file.read(_SAMPLE)
            whole = _WHOLE_CHARACTERS.match(block) if file.read(1) else None
            return whole[0] if whole else block
    return b""


def _copy(blocks: Iterator[bytes], files: ExitStack) -> BinaryIO:
    """The blocks as a file, which is on disk unless there is only one."""
    first, second = next(blocks, b""), next(blocks, b"")
    if not second:
        return io.BytesIO(first)
    file = files.enter_context(TemporaryFile())  # noqa: SIM115 - `files` closes it
    file.writelines(chain([first, second], blocks))
    file.seek(0)
    return file
