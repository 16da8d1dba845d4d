"""JSON and JSON Lines."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any, BinaryIO

import msgspec
import numpy as np
import pyarrow as pa
from msgspec.structs import asdict, astuple

from classifyd.errors import Invalid, Malformed, TooLarge, suggestion
from classifyd.limits import MEBIBYTE, Limits
from classifyd.tables.arrays import from_values
from classifyd.tables.cells import Cell, quoted
from classifyd.tables.options import ReadOptions
from classifyd.tables.read.records import (
    are_scalars,
    table_from_columns,
    table_from_rows,
    too_deep,
    transposed,
)
from classifyd.tables.table import Columns, Table, check_width, ragged_row

_ENVELOPE = ("rows", "labels", "columns")
_CHUNK_BYTES = 2 * MEBIBYTE
_BYTES_PER_VALUE = 8
# JSON behind a comment, a code fence or a shell's quote is broken JSON, not a strange CSV file.
# A word in brackets with more text after it is a title or a header, such as [Draft] Orders.
_START = re.compile(rb'\s*(?:(?://|/\*|```).*\n\s*|\')?(?:\{|\[(?![^][{"\n]*\]\s*[^\s[]))')
_FIRST_ROW = re.compile(
    rb'\s*(?P<envelope>\{\s*(?:"(?:columns|labels)"\s*:[^]]*+\]\s*,\s*)*"rows"\s*:\s*)?'
    rb"\[\s*(?P<row>[\[{][^][{}]++[]}])\s*,"
)


def is_json(start: bytes, options: ReadOptions) -> bool:
    return not options.separator and _START.match(start) is not None and b"\0" not in start[:64]


def read_json_file(file: BinaryIO, options: ReadOptions, limits: Limits) -> Iterator[Table]:
    """JSON Lines come in chunks. A single document can only be read whole."""
    size = file.seek(0, 2)
    file.seek(0)
    in_lines = size > _CHUNK_BYTES and _is_row(file.readline(_CHUNK_BYTES), limits)
    file.seek(0)
    if not in_lines:
        _check_document(size, limits)
        _check_document(_BYTES_PER_VALUE * (body := file.read()).count(b","), limits)
        yield read_json(body, options, limits)
        return
    # A first pass finds every name, so that all chunks have the same columns.
    names: dict[str, None] = {}
    for chunk in _line_chunks(file, options, limits):
        names.update(dict.fromkeys(chunk.names or ()))
        check_width(len(names), limits)
    file.seek(0)
    for chunk in _line_chunks(file, options, limits):
        yield chunk if chunk.names in (None, tuple(names)) else _widened(chunk, tuple(names))


def _check_document(size: int, limits: Limits) -> None:
    if size > limits.max_document_mb * MEBIBYTE:
        detail = (
            f"One JSON document may have {limits.max_document_mb:,} MiB at most, with each value "
            f"counted as {_BYTES_PER_VALUE} bytes or more. Send JSON Lines, CSV, Parquet or Arrow."
        )
        raise TooLarge("body_too_large", detail)


def _line_chunks(file: BinaryIO, options: ReadOptions, limits: Limits) -> Iterator[Table]:
    line = row = 1
    while lines := file.readlines(_CHUNK_BYTES):
        _check_document(max(len(lines[-1]), _BYTES_PER_VALUE * lines[-1].count(b",")), limits)
        if any(map(bytes.strip, lines)):
            yield (chunk := _read_lines(lines, options, limits, line, row))
            row += len(chunk)
        line += len(lines)


def _widened(chunk: Table, names: tuple[str, ...]) -> Table:
    own = {name: position for position, name in enumerate(chunk.names or ())}
    absent = pa.nulls(len(chunk), pa.float64())

    def part(at: int, span: slice) -> Any:
        return chunk.columns.part(own[names[at]], span) if names[at] in own else absent[span]

    return replace(chunk, names=names, columns=Columns(len(names), part))


def _read_lines(
    lines: list[bytes], options: ReadOptions, limits: Limits, line: int = 1, row: int = 1
) -> Table:
    listed = b"[%b]" % b",".join([text for text in lines if text.strip()])
    parsed = (_parse(text, limits, at) for at, text in enumerate(lines, line) if text.strip())
    return _read_alike(listed, options, limits) or table_from_rows([*parsed], options, limits, row)


def read_json(body: bytes, options: ReadOptions, limits: Limits) -> Table:
    """One JSON document, or one on each line."""
    if len(body) > 1024 and (table := _read_alike(body, options, limits)):
        return table
    try:
        document = _parse(body, limits)
    except Malformed:
        lines = body.strip().splitlines()
        if len(lines) < 2 or not _is_row(lines[0], limits):
            raise
        return _read_lines(lines, options, limits)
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
        raise Invalid(
            "unknown_field", f'The rows must be under "rows", not under {quoted(document)}.'
        )
    if all(isinstance(one, dict) and list(one) == list(values[0]) for one in values):
        values = [list(one.values()) if "".join(one).isdecimal() else one for one in values]
    if not all(
        isinstance(one, list) and len(one) == len(values[0]) > 0 for one in values
    ) or not all(map(are_scalars, values)):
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


def _read_alike(body: bytes, options: ReadOptions, limits: Limits) -> Table | None:
    """Flat rows with the columns of the first, read twice as fast by making no dict of each.

    Any others give None, and so do all faults, which the general way then words.
    """
    if not (start := _FIRST_ROW.match(body)):
        return None
    with suppress(msgspec.MsgspecError, ValueError, RecursionError):
        first = msgspec.json.decode(start["row"])
        names, cells = (tuple(first), first.values()) if isinstance(first, dict) else (None, first)
        check_width(len(cells), limits)
        are_numbers = set(map(type, cells)) <= {int, float}
        for kind in (float, Cell) if are_numbers else (Cell,):
            decoder = _decoder(names, len(cells), kind, bool(start["envelope"]))
            with suppress(msgspec.ValidationError):
                decoded = decoder.decode(body)
                document = asdict(decoded) if start["envelope"] else {"rows": decoded}
                rows = document.pop("rows")
                rows = list(map(astuple, rows)) if names or kind is not float else rows
                if columns := _matrix(rows, len(cells)) if kind is float else transposed(rows):
                    return _open_envelope(document, Table(names, columns, len(rows), options))
    return None


@lru_cache(maxsize=32)
def _decoder(names: tuple[str, ...] | None, width: int, kind: Any, in_envelope: bool) -> Any:
    fields = [f"cell_{position}" for position in range(width)]
    row = msgspec.defstruct(
        "Row",
        [(field, kind) for field in fields],
        rename=dict(zip(fields, names or fields, strict=True)),
        array_like=names is None,
        forbid_unknown_fields=True,
        gc=False,
    )
    rows = list[row]  # type: ignore[valid-type]
    members = [("rows", rows), ("labels", Any, None), ("columns", Any, None)]
    envelope = msgspec.defstruct("Envelope", members, forbid_unknown_fields=True)  # type: ignore[arg-type]
    return msgspec.json.Decoder(envelope if in_envelope else rows)


def _matrix(rows: list[Any], width: int) -> Columns | None:
    """MessagePack writes a float as a tag and 8 bytes, so numpy can read rows of them in place."""
    packed, stride = msgspec.msgpack.encode(rows), len(msgspec.msgpack.encode(rows[0]))
    length = len(rows)
    first = len(packed) - (length - 1) * stride - 9 * width + 1
    matrix = np.ndarray((length, width), ">f8", packed, first, (stride, 9)).astype(np.float64)
    # Longer integers have been rounded.
    return Columns.of_matrix(matrix) if np.abs(matrix).max() < 2**53 else None


def _is_row(line: bytes, limits: Limits) -> bool:
    try:
        row = _parse(line, limits)
    except Malformed:
        return False
    return isinstance(row, list) or (
        isinstance(row, dict) and not isinstance(row.get("rows"), list)
    )


def _parse(text: bytes, limits: Limits, line: int | None = None) -> Any:
    try:
        with suppress(msgspec.DecodeError, UnicodeError):
            return msgspec.json.decode(text)
        # Python's own parser accepts the NaN that Python writes, and says where a fault is.
        document = json.loads(text.decode(), parse_int=lambda n: int(n) if len(n) < 21 else n)
        json.dumps(document, ensure_ascii=False).encode()  # fails on half a surrogate pair
    except json.JSONDecodeError as error:
        where = f"line {line or error.lineno}, character {error.colno}"
        raise Malformed("malformed_json", f"The JSON is broken at {where}: {error.msg}.") from None
    except UnicodeError:
        raise Malformed("malformed_json", "The JSON holds text that is not valid UTF-8.") from None
    except RecursionError:
        raise too_deep(limits) from None
    return document
