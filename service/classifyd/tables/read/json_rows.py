"""JSON and JSON Lines."""

import re
from collections.abc import Iterator
from contextlib import suppress
from math import ceil
from typing import Any, BinaryIO

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from classifyd.errors import Invalid, Malformed, TooLarge, suggestion
from classifyd.limits import MEBIBYTE, Limits
from classifyd.tables.arrays import Cells, between, from_values, read_long_numbers
from classifyd.tables.cells import Cell, quoted
from classifyd.tables.options import ReadOptions
from classifyd.tables.read.records import are_scalars, table_from_columns, table_from_rows, too_deep
from classifyd.tables.scanning import FRACTION, STRING, TOO_NARROW, WHOLE, scan_json
from classifyd.tables.table import Columns, Table, check_width, ragged_row

_ENVELOPE = ("rows", "labels", "columns")
_CHUNK_BYTES = _LONGEST_FIRST_LINE = 2 * MEBIBYTE
_SCANNED_FROM_BYTES = 1024
_BYTES_PER_VALUE = 8
# JSON behind a comment, a code fence or a shell's quote is broken JSON, not a strange CSV file.
# A word in brackets with more text after it is a title or a header, such as [Draft] Orders.
_START = re.compile(rb'\s*(?:(?://|/\*|```).*\n\s*|\')?(?:\{|\[(?![^][{"\n]*\]\s*[^\s[]))')
_PLAIN_START = re.compile(rb'\s*[\[{]\s*[\[{"]')
_UP_TO_NAN = re.compile(
    rb'(?s)((?:"(?:[^"\\]++|\\.)*+"?|[^"NI-]++|(?!NaN|-?Infinity).)*+)(NaN|-?Infinity)?'
)
_VALUES = msgspec.json.Decoder()
# These check all of the JSON, and make no values of it.
_TEXT, _MEMBERS = msgspec.json.Decoder(msgspec.Raw), msgspec.json.Decoder(dict[str, msgspec.Raw])


def is_json(start: bytes, options: ReadOptions) -> bool:
    """A separator says that a header such as {a};b is none."""
    pattern = _PLAIN_START if options.separator else _START
    return pattern.match(start) is not None and b"\0" not in start[:64]


def is_in_lines(start: bytes) -> bool:
    """Within one document, a comma would come between the end of a row and the next."""
    first, _, rest = start.lstrip().partition(b"\n" if b"\n" in start else b"\r")
    return first.rstrip().endswith((b"]", b"}")) and rest.lstrip().startswith((b"[", b"{"))


def read_json_file(file: BinaryIO, options: ReadOptions, limits: Limits) -> Iterator[Table]:
    """JSON Lines come in chunks. A single document can only be read whole."""
    in_lines, size = is_in_lines(file.read(_LONGEST_FIRST_LINE)), file.seek(0, 2)
    file.seek(0)
    if in_lines:
        yield from _line_chunks(file, options, limits)
    else:
        _check_document(size, limits)
        _check_document(_BYTES_PER_VALUE * (body := file.read()).count(b","), limits)
        yield read_json(body, options, limits)


def _check_document(size: int, limits: Limits) -> None:
    if size > limits.max_document_mb * MEBIBYTE:
        detail = (
            f"One JSON document may have {limits.max_document_mb:,} MiB at most, with each value "
            f"counted as {_BYTES_PER_VALUE} bytes or more. Send JSON Lines, CSV, Parquet or Arrow."
        )
        raise TooLarge("body_too_large", detail)


def _line_chunks(file: BinaryIO, options: ReadOptions, limits: Limits) -> Iterator[Table]:
    line = row = 1
    while lines := (file.read(_CHUNK_BYTES) + file.readline()).splitlines():
        _check_document(max(len(lines[-1]), _BYTES_PER_VALUE * lines[-1].count(b",")), limits)
        if filled := {at: text for at, text in enumerate(lines, line) if text.strip()}:
            chunk = _read_flat(b"[%b]" % b",".join(filled.values()), options, limits)
            parsed = (_parse(text, limits, at) for at, text in filled.items())
            yield chunk or table_from_rows([*parsed], options, limits, row)
        line, row = line + len(lines), row + len(filled)


def read_json(body: bytes, options: ReadOptions, limits: Limits) -> Table:
    if len(body) > _SCANNED_FROM_BYTES and (table := _read_flat(body, options, limits)):
        return table
    document = _parse(body, limits)
    if isinstance(document, list):
        return table_from_rows(document, options, limits)
    if isinstance(document.get("rows"), list):
        return _open_envelope(document, table_from_rows(document["rows"], options, limits))
    return _read_object(document, options, limits)


def _read_object(document: dict[str, Any], options: ReadOptions, limits: Limits) -> Table:
    """One row, or a list for each column, as pandas and R write a frame."""
    values = list(document.values())
    if are_scalars(values):
        return table_from_rows([document], options, limits)
    if document.keys() >= {"format", "classes", "columns"}:
        detail = "This is an exported version, not rows. To import it, send it to .../versions."
        raise Invalid("invalid_rows", detail)
    if len(values) == 1 and values[0] and _is_list_of(values[0], dict | list):
        detail = f'The rows must be under "rows", not under {quoted(document)}.'
        raise Invalid("unknown_field", detail)
    if all(isinstance(one, dict) and list(one) == list(values[0]) for one in values):
        values = [list(one.values()) if "".join(one).isdecimal() else one for one in values]
    lengths = {len(one) if isinstance(one, list) and are_scalars(one) else 0 for one in values}
    if len(lengths) > 1 or 0 in lengths:
        return table_from_rows([document], options, limits)
    check_width(len(values), limits)
    table = table_from_columns(dict(zip(document, values, strict=True)), options)
    with suppress(TooLarge):
        table.as_one_row = table_from_rows([document], options, limits)
    return table


def _open_envelope(document: dict[str, Any], table: Table) -> Table:
    for key in document.keys() - _ENVELOPE:
        detail = f'Beside "rows" there may be "labels" and "columns", but not {quoted([key])}.'
        raise Invalid("unknown_field", detail + suggestion(key, _ENVELOPE))
    if (names := document.get("columns")) is not None:
        if table.names is not None or not _is_list_of(names, str):
            detail = '"columns" must be a list of names, for rows that are lists.'
            raise Invalid("invalid_rows", detail)
        if len(names) != len(table.columns):
            raise ragged_row(1, len(table.columns), len(names))
        table.names = tuple(names)
    if (labels := document.get("labels")) is not None:
        if not _is_list_of(labels, Cell) or len(labels) != len(table):
            detail = f'"labels" must be a list with one value for each of the {len(table):,} rows.'
            raise Invalid("invalid_labels", detail)
        table.labels = from_values(labels)
    return table


def _is_list_of(values: Any, kind: Any) -> bool:
    return isinstance(values, list) and all(isinstance(value, kind) for value in values)


def _read_flat(body: bytes, options: ReadOptions, limits: Limits) -> Table | None:
    """Rows without nesting, read several times as fast by making no object of each cell.

    Any others give None, and so do all faults, which the general way then words.
    """
    try:
        body.isascii() or body.decode()
        is_object = body.lstrip().startswith(b"{")
        members = _decode(body, _MEMBERS) if is_object else {"rows": _decode(body, _TEXT)}
        rows = members.pop("rows")
        others = {key: _VALUES.decode(text) for key, text in members.items()}
    except (msgspec.DecodeError, UnicodeError, RecursionError, KeyError):
        return None
    table = _scan(np.frombuffer(rows, np.uint8), options, limits)
    return table and _open_envelope(others, table)


def _scan(text: NDArray[np.uint8], options: ReadOptions, limits: Limits) -> Table | None:
    # [ and { differ in one bit. Those within strings only make for more room.
    most_rows = int(np.count_nonzero(text | 32 == ord("{"))) - 1
    most_cells = int(np.count_nonzero(text == ord(","))) + 1
    if text[0] != ord("[") or most_rows < 2:
        return None
    edges = np.empty(2 * most_cells + 2, np.int32)
    room, rows = ceil(most_cells / most_rows), TOO_NARROW
    while rows == TOO_NARROW and room * most_rows <= 4 * most_cells:
        places = np.full((most_rows, room), 2 * most_cells, np.int32)  # a cell without text
        numbers = np.full((most_rows, room), np.nan)
        keys, kinds = np.zeros((room, 2), np.int32), np.zeros(room, np.int32)
        rows, width = scan_json(text, edges, places, numbers, keys, kinds)
        room *= 2
    if rows < 2 or not width:
        return None
    check_width(width, limits)
    tokens = between(text, edges)
    read_long_numbers(numbers, lambda cells: tokens.take(places.take(cells)))

    def column(at: int) -> Cells:
        if kinds[at] <= WHOLE | FRACTION:
            floats = pa.array(numbers[:rows, at], from_pandas=True)  # which makes null of NaN
            return floats.cast(pa.int64()) if kinds[at] == WHOLE else floats
        cells = tokens.take(places[:rows, at])
        if kinds[at] == STRING:
            return pc.binary_slice(cells.view(pa.binary()), 1, -1).view(pa.string())
        coded = cells.dictionary_encode()
        values = _parse(f"[{','.join(coded.dictionary.tolist())}]".encode(), limits)
        return from_values(values).take(coded.indices)

    names = [_VALUES.decode(text[start:end].data) for start, end in keys[:width].tolist() if end]
    if len(set(names)) < len(names):
        return None
    return Table(tuple(names) or None, Columns.lazy(width, column, numbers[:rows]), rows, options)


def _decode(text: bytes, decoder: msgspec.json.Decoder[Any]) -> Any:
    """Python writes NaN and Infinity, which are no JSON. They are read as null."""
    with suppress(msgspec.DecodeError):
        return decoder.decode(text)
    if b"NaN" in text or b"Infinity" in text:
        text = _UP_TO_NAN.sub(lambda found: found[1] + b"null" * bool(found[2]), text)
    return decoder.decode(text)


def _parse(text: bytes, limits: Limits, line: int = 1) -> Any:
    try:
        return _decode(text, _VALUES)
    except msgspec.DecodeError as error:
        cause, _, byte = str(error).removeprefix("JSON is malformed: ").partition(" (byte ")
        *above, last = text[: int(byte[:-1]) if byte else None].rstrip(b"\r\n").split(b"\n")
        where = f"line {line + len(above)}, character {len(last.decode(errors='replace')) + 1}"
        cause = cause.replace("must be strings", "must be strings, in double quotes")
        raise Malformed("malformed_json", f"The JSON is broken at {where}: {cause}.") from None
    except UnicodeError:
        raise Malformed("malformed_json", "The JSON holds text that is not valid UTF-8.") from None
    except RecursionError:
        raise too_deep(limits) from None
