"""JSON and JSON Lines."""

import json
from collections.abc import Iterator, Sized
from contextlib import suppress
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
import orjson
import simdjson

from classifyd.errors import Invalid, Malformed, suggestion
from classifyd.limits import Limits
from classifyd.tables.cells import quoted
from classifyd.tables.formats.records import table_from_rows, too_deep
from classifyd.tables.options import ReadOptions
from classifyd.tables.table import Table, check_width, ragged_row

_ENVELOPE = ("rows", "labels", "columns")
_CHUNK_BYTES = 2**21
_LONG_BODY_BYTES = 1024
_DIGITS_ALIKE = bytes(48 if 48 <= byte <= 57 else 46 if byte == 46 else 32 for byte in range(256))
_LONG_INTEGER = b" " + b"0" * 19


def read_json(body: bytes, options: ReadOptions, limits: Limits) -> Table:
    """One JSON document, or one on each line."""
    if len(body) >= _LONG_BODY_BYTES and (table := _number_matrix(body, options)):
        return table
    try:
        document = _parse(body, limits)
    except Malformed:
        lines = body.strip().splitlines()
        if len(lines) < 2 or not _is_row(lines[0], limits):
            raise
        return table_from_rows(_parse_lines(lines, 1, limits), options, limits)
    if isinstance(document, list):
        return table_from_rows(document, options, limits, flat=_is_flat(body, document, 1))
    if isinstance(document.get("rows"), list):
        rows = document["rows"]
        flat = _is_flat(body, rows, 1 + sum(isinstance(value, list) for value in document.values()))
        return _open_envelope(document, table_from_rows(rows, options, limits, flat=flat))
    if len(document) == 1:
        _refuse_other_envelope(document)
    return table_from_rows([document], options, limits)


def read_json_chunks(file: BinaryIO, options: ReadOptions, limits: Limits) -> Iterator[Table]:
    """JSON Lines come in chunks. A single document can only be read whole."""
    in_lines = (
        _is_row(file.readline(_CHUNK_BYTES), limits)
        and len(file.read(_CHUNK_BYTES)) == _CHUNK_BYTES
    )
    file.seek(0)
    if not in_lines:
        yield read_json(file.read(), options, limits)
        return
    # A first pass finds every name, so that all chunks have the same columns.
    names: dict[str, None] = {}
    for chunk in _line_chunks(file, options, limits):
        names.update(dict.fromkeys(chunk.names or ()))
        check_width(len(names), limits)
    file.seek(0)
    for chunk in _line_chunks(file, options, limits):
        if chunk.names is None:
            yield chunk
        else:
            own, absent = dict(zip(chunk.names, chunk.columns, strict=True)), (None,) * len(chunk)
            yield replace(
                chunk, names=tuple(names), columns=[own.get(name, absent) for name in names]
            )


def _line_chunks(file: BinaryIO, options: ReadOptions, limits: Limits) -> Iterator[Table]:
    line = row = 1
    while lines := file.readlines(_CHUNK_BYTES):
        if rows := _parse_lines(lines, line, limits):
            yield table_from_rows(rows, options, limits, row)
        line += len(lines)
        row += len(rows)


def _open_envelope(document: dict[str, Any], table: Table) -> Table:
    if len(document) == 1:
        return table
    for key in document.keys() - _ENVELOPE:
        detail = f'Beside "rows" there may be "labels" and "columns", but not {quoted([key])}.'
        raise Invalid("unknown_field", detail + suggestion(key, _ENVELOPE))
    if (names := document.get("columns")) is not None:
        if table.names is not None or not _is_list_of(names, str):
            raise Invalid(
                "invalid_rows", '"columns" must be a list of names, for rows that are lists.'
            )
        if len(names) != len(table.columns):
            raise ragged_row(1, len(table.columns), len(names))
        table.names = tuple(names)
    if (labels := document.get("labels")) is not None:
        if not _is_list_of(labels, str | int | float | None) or len(labels) != len(table):
            detail = f'"labels" must be a list with one value for each of the {len(table):,} rows.'
            raise Invalid("invalid_labels", detail)
        table.labels = labels
    return table


def _is_list_of(values: Any, kind: Any) -> bool:
    return isinstance(values, list) and all(isinstance(value, kind) for value in values)


def _refuse_other_envelope(document: dict[str, Any]) -> None:
    ((key, value),) = document.items()
    if value and _is_list_of(value, dict | list):
        raise Invalid("unknown_field", f'The rows must be under "rows", not under {quoted([key])}.')


def _number_matrix(body: bytes, options: ReadOptions) -> Table | None:
    """Positional rows of nothing but numbers, read without making a Python object of each."""
    if not body[:64].translate(None, b" \t\r\n").startswith((b'{"rows":[[', b"[[")):
        return None
    if b'"' in body[body.index(b"[") : _LONG_BODY_BYTES]:
        return None  # spares parsing it twice
    try:
        # A parser holds the document that it has read, so threads cannot share one.
        document: Any = simdjson.Parser().parse(body)
        rows: Any = document if isinstance(document, simdjson.Array) else document["rows"]
        if rows is not document and len(document) > 1:
            return None
        numbers = np.frombuffer(rows.as_buffer(of_type="d"))
        widths = set(map(len, rows))
    except (ValueError, TypeError, RuntimeError):
        return None
    # The buffer flattens any nesting, and rounds integers past 2**53.
    if (
        len(widths) > 1
        or not _is_flat(body, rows, 1 if rows is document else 2)
        or not len(numbers)
    ):
        return None
    if max(numbers.max(), -numbers.min()) >= 2**53:
        return None
    return Table(None, numbers.reshape(len(rows), -1).T, len(rows), options)


def _is_flat(body: bytes, rows: Sized, around: int) -> bool:
    """Whether the rows, and the lists and objects around them, account for all opening brackets.

    In a long body, counting those is much quicker than looking at every value.
    """
    if len(body) < _LONG_BODY_BYTES:
        return False
    # [ and { differ in one bit.
    brackets = np.count_nonzero(np.frombuffer(body, np.uint8) | 0x20 == ord("{"))
    return bool(brackets == len(rows) + around)


def _is_row(line: bytes, limits: Limits) -> bool:
    try:
        row = _parse(line, limits)
    except Malformed:
        return False
    return isinstance(row, list) or (
        isinstance(row, dict) and not isinstance(row.get("rows"), list)
    )


def _parse_lines(lines: list[bytes], first: int, limits: Limits) -> list[Any]:
    if not _has_long_integer(b"\n".join(lines)):
        with suppress(orjson.JSONDecodeError):
            return list(map(orjson.loads, filter(bytes.strip, lines)))
    return [_parse(line, limits, at) for at, line in enumerate(lines, first) if line.strip()]


def _has_long_integer(text: bytes) -> bool:
    return _LONG_INTEGER in text.translate(_DIGITS_ALIKE)


def _parse(text: bytes, limits: Limits, line: int | None = None) -> Any:
    """orjson reads what it can read exactly. It would round long integers, and it refuses NaN."""
    if not _has_long_integer(text):
        try:
            return orjson.loads(text)
        except orjson.JSONDecodeError:
            pass
    try:
        document = json.loads(text.decode(), parse_int=_exact_integer)
        json.dumps(document, ensure_ascii=False).encode()  # fails on half a surrogate pair
    except json.JSONDecodeError as error:
        where = f"line {line or error.lineno}, character {error.colno}"
        raise Malformed("malformed_json", f"The JSON is broken at {where}: {error.msg}.") from None
    except UnicodeError:
        raise Malformed("malformed_json", "The JSON holds text that is not valid UTF-8.") from None
    except RecursionError:
        raise too_deep(limits) from None
    return document


def _exact_integer(digits: str) -> int | str:
    return int(digits) if len(digits) <= 20 and -(2**63) <= int(digits) < 2**64 else digits
