"""Parquet and Arrow."""

import errno
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from classifyd.errors import Invalid, Malformed, TooLarge
from classifyd.limits import MEBIBYTE, Limits
from classifyd.tables.arrays import Cells, distinct, from_values, take, to_floats
from classifyd.tables.options import ReadOptions
from classifyd.tables.table import Columns, Table, check_length, check_size, check_width

_CHUNK_BYTES = 4 * MEBIBYTE
_SMALLEST_CELL_BYTES = 4
_FREE_MEBIBYTES, _MOST_GROWTH = 128, 200
_COMPRESSED_FRAMES = (0x184D2204, 0xFD2FB528)  # LZ4 and Zstandard
_TICKS_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_PLAIN_ARRAYS = (pa.FloatingPointArray, pa.IntegerArray, pa.BooleanArray, pa.StringArray)
_LISTS = (pa.ListArray, pa.LargeListArray, pa.FixedSizeListArray)
_BYTES = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


def read_parquet(file: BinaryIO, options: ReadOptions, limits: Limits) -> Iterator[Table]:
    check = _size_check(file, limits)
    with _as_malformed("Parquet"):
        metadata = pq.read_metadata(file)
        check_width(metadata.num_columns, limits)
        check_length(metadata.num_rows, limits)
        groups = list(map(metadata.row_group, range(metadata.num_row_groups)))
        cells = sum(one.column(at).num_values for one in groups for at in range(one.num_columns))
        size = max(cells * _SMALLEST_CELL_BYTES, sum(group.total_byte_size for group in groups))
        check(size)
        # Text stays in its dictionary until its unpacked size is known.
        paths = [column.path for column in metadata.schema if column.physical_type == "BYTE_ARRAY"]
        reader = pq.ParquetFile(
            file, metadata=metadata, read_dictionary=paths, pre_buffer=False, buffer_size=2**16
        )
        rows = _chunk_rows(metadata.num_rows, size, cells // max(1, metadata.num_rows))
        yield from _tables(reader.iter_batches(rows, use_threads=False), options, limits, check)


def read_arrow(file: BinaryIO, options: ReadOptions, limits: Limits) -> Iterator[Table]:
    """The file format, also called Feather, or the stream format."""
    is_file = file.read(6) == b"ARROW1"
    check = _size_check(file, limits)
    check(_declared_size(file))
    # From memory, Arrow reads without copying.
    source = pa.py_buffer(file.getvalue()) if hasattr(file, "getvalue") else file
    settings = pa.ipc.IpcReadOptions(use_threads=False)
    with _as_malformed("Arrow"):
        if is_file:
            reader = pa.ipc.open_file(source, options=settings)
            batches = map(reader.get_batch, range(reader.num_record_batches))
        else:
            batches = pa.ipc.open_stream(source, options=settings)
        yield from _tables(batches, options, limits, check)


@contextmanager
def _as_malformed(form: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, OverflowError, EOFError, KeyError) as error:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise Malformed("malformed_file", f"The {form} file cannot be read: {error}") from None


def _size_check(file: BinaryIO, limits: Limits) -> Callable[[int], None]:
    """A few bytes of these formats can stand for gigabytes."""
    packed = file.seek(0, 2)

    def check(unpacked: int) -> None:
        check_size(unpacked, limits)
        if unpacked > _FREE_MEBIBYTES * MEBIBYTE + _MOST_GROWTH * packed:
            detail = (
                f"The file unpacks to more than the limit of {_FREE_MEBIBYTES} MiB and "
                f"{_MOST_GROWTH} times its size. Send it in several parts, or as CSV."
            )
            raise TooLarge("body_too_large", detail)

    return check


def _declared_size(file: BinaryIO) -> int:
    """What the compressed buffers unpack to. pyarrow would allocate that without asking.

    Each such buffer is aligned to 8 bytes, and has its length just before the codec's signature.
    """
    total, carried = 0, b""
    file.seek(0)
    while block := file.read(2**17):
        block = carried + block
        words = np.frombuffer(block, "<i8", len(block) // 8)
        signatures = words.view("<u4")[2::2].copy()  # Compared faster when they lie together.
        for signature in _COMPRESSED_FRAMES:
            lengths = words[:-1][signatures == signature].tolist()
            total += sum(length for length in lengths if 0 < length < 2**40)
        carried = block[-8:]
    file.seek(0)
    return total


def _chunk_rows(rows: int, size: int, width: int) -> int:
    """Each column of a chunk has a fixed cost, so a wide file needs larger chunks."""
    return max(1, rows * _CHUNK_BYTES * min(8, 1 + width // 256) // max(1, size))


def _tables(
    batches: Iterable[Any], options: ReadOptions, limits: Limits, check: Callable[[int], None]
) -> Iterator[Table]:
    total = 0
    for batch in batches:
        check_width(batch.num_columns, limits)
        batch.validate(full=True)
        names, arrays = batch.schema.names, batch.columns
        total += (size := sum(map(_unpacked_size, arrays)))
        check(total)
        step = _chunk_rows(len(batch), size, len(names))
        for start in range(0, len(batch) if names else 0, step):
            chunk = batch[start : start + step] if step < len(batch) else batch
            nested: set[str] = set()
            flat_names, columns = [], []
            for name, array in zip(names, arrays if chunk is batch else chunk.columns, strict=True):
                for flat_name, cells in _flatten(name, array, nested):
                    flat_names.append(flat_name)
                    columns.append(cells)
                    if nested:  # One long list makes a column of each of its places.
                        check_width(len(columns), limits)
                        check(len(columns) * len(chunk) * _SMALLEST_CELL_BYTES)
            table = Table(tuple(flat_names), Columns.of(columns), len(chunk), options)
            table.has_header, table.nested = True, frozenset(nested)
            yield table


def _unpacked_size(array: Cells) -> int:
    if isinstance(array, pa.NumericArray):
        return int(len(array) * max(array.type.byte_width, _SMALLEST_CELL_BYTES))
    if isinstance(array, pa.StructArray):
        return sum(map(_unpacked_size, array.flatten()))
    if isinstance(array, _LISTS):
        return _unpacked_size(_items(array)[0]) + len(array) * _SMALLEST_CELL_BYTES
    if isinstance(array, pa.DictionaryArray):
        lengths = pc.binary_length(values) if (values := _words(array)).type in _BYTES else None
        text = pc.sum(lengths.take(array.indices)).as_py() if lengths else 0
        return int(text or 0) + len(array) * _SMALLEST_CELL_BYTES
    return max(int(array.nbytes), len(array) * _SMALLEST_CELL_BYTES)


def _words(array: Cells) -> Cells:
    """Polars writes categories as a dictionary of string views, which pyarrow cannot decode."""
    values = array.dictionary
    return values.cast(pa.string()) if values.type == pa.string_view() else values


def _items(lists: Cells) -> tuple[Cells, Any]:
    """The lists' items end to end, and each list's length."""
    if isinstance(lists, pa.MapArray):
        lists = lists.cast(pa.list_(lists.values.type))
    return lists.flatten(), np.nan_to_num(to_floats(pc.list_value_length(lists))).astype(np.int64)


def _flatten(name: str, array: Cells, nested: set[str]) -> Iterator[tuple[str, Cells]]:
    """A nested column reads as its JSON would."""
    if not isinstance(array, (pa.StructArray, *_LISTS)):
        yield name, _as_cells(name, array)
        return
    nested.add(name)
    if isinstance(array, pa.StructArray):
        for field, cells in zip(array.type, array.flatten(), strict=True):
            yield from _flatten(f"{name}.{field.name}", cells, nested)
        return
    items, lengths = _items(array)
    if isinstance(array, pa.MapArray):
        rows = np.repeat(np.arange(len(array)), lengths)
        keys = distinct(_as_cells(name, items.field(0)))
        for at, key in enumerate(keys.texts):
            sources = np.full(len(array), -1)
            sources[rows[keys.index == at]] = np.flatnonzero(keys.index == at)
            yield from _flatten(f"{name}.{key}", take(items.flatten()[1], sources), nested)
        return
    is_flat = not pa.types.is_nested(items.type)
    if is_flat and isinstance(items := _as_cells(name, items), pa.StringArray):
        words = iter(items.tolist())
        joined = (", ".join(filter(None, islice(words, length))) for length in lengths.tolist())
        yield name, from_values([text or None for text in joined])
        return
    starts = np.cumsum(lengths) - lengths
    for place in range(lengths.max(initial=0)):
        cells = take(items, np.where(place < lengths, starts + place, -1))
        yield from _flatten(f"{name}.{place}", cells, nested)


def _as_cells(name: str, array: Cells) -> Cells:
    """The array in one of the types that cells have: numbers, booleans or text."""
    if isinstance(array, pa.DictionaryArray):
        array = _words(array).take(array.indices)
    kind = array.type
    if isinstance(array, pa.HalfFloatArray | pa.NullArray):
        return array.cast(pa.float32())
    if isinstance(array, _PLAIN_ARRAYS):
        return array
    if kind == pa.uuid():
        return from_values([value and str(value) for value in array.tolist()])
    if isinstance(array, pa.ExtensionArray):
        return _as_cells(name, array.storage)
    if pa.types.is_duration(kind):
        # As seconds, since the same frame is written in different units by different libraries.
        return pa.array(to_floats(array.view(pa.int64())) / _TICKS_PER_SECOND[kind.unit])
    if pa.types.is_timestamp(kind):
        array = array.view(pa.timestamp(kind.unit))  # as UTC, which needs no database of zones
    try:
        return array.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        detail = f"The column {name!r} is of the type {kind}, which is neither numbers nor text."
        raise Invalid("unsupported_column", detail, column=name) from None
