"""Parquet and Arrow."""

import errno
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from classifyd.errors import Invalid, Malformed
from classifyd.limits import Limits
from classifyd.tables.arrays import ArrowCells, Cells, from_numpy
from classifyd.tables.formats.blocks import CHUNK_CELLS, gather
from classifyd.tables.formats.records import table_from_rows
from classifyd.tables.options import ReadOptions
from classifyd.tables.table import Table, check_size, check_width

_SMALLEST_CELL_BYTES = 4
_COMPRESSED_FRAMES = (0x184D2204, 0xFD2FB528)  # LZ4 and Zstandard
_TICKS_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_PLAIN_ARRAYS = (pa.FloatingPointArray, pa.IntegerArray, pa.BooleanArray, pa.StringArray)


def read_parquet(
    file: BinaryIO, options: ReadOptions, limits: Limits, whole: bool
) -> Iterator[Table]:
    with _as_malformed("Parquet"):
        metadata = pq.read_metadata(file)
        check_width(metadata.num_columns, limits)
        check_size(metadata.num_rows * metadata.num_columns * _SMALLEST_CELL_BYTES, limits)
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        check_size(sum(group.total_byte_size for group in groups), limits)
        # Text stays in its dictionary until its unpacked size is known.
        paths = [column.path for column in metadata.schema if column.physical_type == "BYTE_ARRAY"]
        reader = pq.ParquetFile(
            file, metadata=metadata, read_dictionary=paths, pre_buffer=False, buffer_size=2**16
        )
        batches = reader.iter_batches(_chunk_rows(metadata.num_columns), use_threads=False)
        yield from _tables(batches, reader.schema_arrow, options, limits, whole)


def read_arrow(
    file: BinaryIO, options: ReadOptions, limits: Limits, whole: bool
) -> Iterator[Table]:
    """The file format, also called Feather, or the stream format."""
    is_file = file.read(6) == b"ARROW1"
    check_size(_declared_size(file), limits)
    # From memory, Arrow reads without copying.
    source = pa.py_buffer(file.getvalue()) if hasattr(file, "getvalue") else file
    settings = pa.ipc.IpcReadOptions(use_threads=False)
    with _as_malformed("Arrow"):
        if is_file:
            reader = pa.ipc.open_file(source, options=settings)
            batches = map(reader.get_batch, range(reader.num_record_batches))
        else:
            batches = reader = pa.ipc.open_stream(source, options=settings)
        yield from _tables(batches, reader.schema, options, limits, whole)


@contextmanager
def _as_malformed(form: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, OverflowError, EOFError, KeyError) as error:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise Malformed("malformed_file", f"The {form} file cannot be read: {error}") from None


def _declared_size(file: BinaryIO) -> int:
    """What the compressed buffers unpack to. pyarrow would allocate that without asking.

    Each such buffer is aligned to 8 bytes, and has its length just before the codec's signature.
    """
    total, carried = 0, b""
    file.seek(0)
    while block := file.read(2**22):
        block = carried + block
        words = np.frombuffer(block, "<i8", len(block) // 8)
        signatures = words.view("<u4")[2::2].copy()  # Compared faster when they lie together.
        for signature in _COMPRESSED_FRAMES:
            lengths = words[:-1][signatures == signature].tolist()
            total += sum(length for length in lengths if 0 < length < 2**40)
        carried = block[-8:]
    file.seek(0)
    return total


def _chunk_rows(columns: int) -> int:
    return max(1, CHUNK_CELLS // max(1, columns))


def _tables(
    batches: Iterable[Any], schema: Any, options: ReadOptions, limits: Limits, whole: bool
) -> Iterator[Table]:
    check_width(len(schema), limits)
    if not len(schema):
        return
    for arrays, rows in gather(_plain_batches(batches, limits), whole):
        yield _table(schema, arrays, rows, options, limits)


def _table(
    schema: Any, arrays: Sequence[ArrowCells], rows: int, options: ReadOptions, limits: Limits
) -> Table:
    """A nested column reads as its JSON would."""
    names: list[str] = schema.names
    if not any(map(pa.types.is_nested, schema.types)):
        return Table(tuple(names), arrays, rows, options, has_header=True)
    columns: list[tuple[str, Cells]] = []
    for name, array in zip(names, arrays, strict=True):
        if pa.types.is_nested(array.type):
            records = [{name: value} for value in array.to_pylist(maps_as_pydicts="strict")]
            nested = table_from_rows(records, options, limits)
            columns += zip(nested.names or (), nested.columns, strict=True)
        else:
            columns.append((name, array))
    flat_names = tuple(name for name, _ in columns)
    return Table(flat_names, [cells for _, cells in columns], rows, options, has_header=True)


def _plain_batches(batches: Iterable[Any], limits: Limits) -> Iterator[list[ArrowCells]]:
    size = 0
    for batch in batches:
        batch.validate(full=True)
        step = _chunk_rows(batch.num_columns)
        check_size(size + len(batch) * batch.num_columns * _SMALLEST_CELL_BYTES, limits)
        for start in range(0, len(batch), step):
            arrays = list(map(_without_views, batch.slice(start, step).columns))
            size += sum(map(_unpacked_size, arrays))
            check_size(size, limits)
            yield list(map(_as_cells, batch.schema.names, arrays))


def _without_views(array: ArrowCells) -> ArrowCells:
    """Polars writes categories as a dictionary of string views, which pyarrow cannot decode."""
    if isinstance(array, pa.DictionaryArray) and array.type.value_type == pa.string_view():
        return pa.DictionaryArray.from_arrays(array.indices, array.dictionary.cast(pa.string()))
    return array


def _unpacked_size(array: ArrowCells) -> int:
    if isinstance(array, pa.NumericArray):
        return int(len(array) * array.type.byte_width)
    if isinstance(array, pa.StructArray):
        return sum(map(_unpacked_size, array.flatten()))
    if isinstance(array, pa.ListArray | pa.LargeListArray) and not isinstance(array, pa.MapArray):
        return _unpacked_size(array.flatten())
    if isinstance(array, pa.DictionaryArray) and _is_bytes(array.type.value_type):
        lengths = pc.binary_length(array.dictionary).take(array.indices)
        return int(pc.sum(lengths).as_py() or 0) + len(array) * _SMALLEST_CELL_BYTES
    return max(int(array.nbytes), len(array) * _SMALLEST_CELL_BYTES)


def _is_bytes(kind: Any) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


def _as_cells(name: str, array: ArrowCells) -> ArrowCells:
    """The array in one of the types that cells have: numbers, booleans or text."""
    if isinstance(array, pa.DictionaryArray):
        array = array.dictionary_decode()
    if isinstance(array, pa.HalfFloatArray):
        return array.cast(pa.float32())
    kind = array.type
    if isinstance(array, _PLAIN_ARRAYS) or pa.types.is_nested(kind):
        return array
    if pa.types.is_duration(kind):
        # As seconds, since the same frame is written in different units by different libraries.
        ticks = array.view(pa.int64()).cast(pa.float64(), safe=False)
        per_second = from_numpy(np.array([_TICKS_PER_SECOND[kind.unit]]))
        return pc.divide(ticks, per_second[0])
    if pa.types.is_timestamp(kind):
        array = array.view(pa.timestamp(kind.unit))  # as UTC, which needs no database of zones
    try:
        return array.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        detail = f"The column {name!r} is of the type {kind}, which is neither numbers nor text."
        raise Invalid("unsupported_column", detail, column=name) from None
