"""A stored batch: an Arrow IPC stream, which pyarrow, Polars and others open.

Its columns hold the cells as they were sent, then the labels, then each row's number in the
upload. What it takes to read the cells again is JSON in the schema's metadata, under "classifyd".
Each record batch is compressed by itself, so one row is read or erased without decoding the others.
"""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from classifyd.errors import Damaged
from classifyd.tables.arrays import Cells, Rows, distinct
from classifyd.tables.parse.column import ParsedColumn
from classifyd.tables.parse.labels import class_places, class_sizes
from classifyd.tables.parse.notation import Notation
from classifyd.tables.table import Columns, Table
from classifyd.tables.typed import Label

_ROW_NUMBER = "__row__"
_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"
_SPAN_ROWS, _SPAN_CELLS = 2**14, 2**23
_DECODED_CELLS = 2**15
_COMPRESSED_FROM_BYTES = 2**17
_VIEWS_FROM_ROWS = 2**17
"""Text as views compresses more slowly, to two thirds of the size, since it has no offsets."""


@dataclass(frozen=True)
class Metadata:
    rows: int
    classes: list[Label]
    """Those that its rows have, each in the JSON type in which it was first sent."""
    notation: dict[str, Notation]
    serials: list[str]
    """The columns that only number its rows."""


def write_batch(table: Table, label: str, labels: Cells, metadata: Metadata) -> bytes:
    names = [*(table.names or ()), label, _ROW_NUMBER]
    numbers = pa.array(table.row_numbers().astype(np.int32))
    step = max(1, min(_SPAN_ROWS, _SPAN_CELLS // len(names)))
    file = io.BytesIO()
    for start in range(0, len(table), step):
        span = slice(start, start + step)
        arrays = [table.columns.part(position, span) for position in range(len(table.columns))]
        batch = pa.RecordBatch.from_arrays([*arrays, labels[span], numbers[span]], names)
        if not start:
            text = pa.string_view() if len(table) >= _VIEWS_FROM_ROWS else pa.string()
            schema = _retyped(batch.schema, pa.string(), text)
            file.write(_schema_message(schema, metadata))
        file.write(_batch_message(batch, schema))
    file.write(_END_OF_STREAM)
    return file.getvalue()


def _retyped(schema: pa.Schema, old: pa.DataType, new: pa.DataType) -> pa.Schema:
    if old == new:
        return schema
    return pa.schema([one.with_type(new) if one.type == old else one for one in schema])


def _schema_message(schema: pa.Schema, metadata: Metadata) -> Any:
    return schema.with_metadata({"classifyd": msgspec.json.encode(metadata)}).serialize()


def _batch_message(batch: pa.RecordBatch, schema: pa.Schema) -> Any:
    if batch.schema == schema and batch.get_total_buffer_size() < _COMPRESSED_FROM_BYTES:
        return batch.serialize()
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
    with pa.ipc.new_stream(sink, schema, options=options) as writer:
        # A copy, since the views of a slice would bring along the text of all the other rows.
        writer.write_batch(
            batch if batch.schema == schema else pa.concat_batches([batch]).cast(schema)
        )
    stream = sink.getvalue()
    return stream[len(schema_of(stream)) : -len(_END_OF_STREAM)]


def schema_of(data: bytes) -> bytes:
    """A stream's first message. Files that share it can be read as one."""
    return bytes(memoryview(data)[: 8 + int.from_bytes(data[4:8], "little")])


class BatchFile:
    def __init__(self, *files: bytes) -> None:
        """Several files must have the same `schema_of`. Their rows then follow one another."""
        start = len(schema_of(files[0]))
        rest = (memoryview(data)[start : -len(_END_OF_STREAM)] for data in files)
        self._data = b"".join([files[0][:start], *rest]) if len(files) > 1 else files[0]
        try:
            self._schema = pa.ipc.read_schema(pa.py_buffer(self._data))
            self.metadata = msgspec.json.decode(self._schema.metadata[b"classifyd"], type=Metadata)
        except (pa.ArrowException, OSError, LookupError, TypeError, msgspec.MsgspecError):
            raise Damaged("damaged_batch", "A stored batch cannot be read.") from None
        self.names: tuple[str, ...] = tuple(self._schema.names[:-1])
        """The label's is the last."""
        self.rows = self.metadata.rows * len(files)
        self._decoded: tuple[int, Any] = -1, None

    def cells(self, position: int) -> Cells:
        """Its neighbours are decoded with it, since each pass over the file has a fixed cost."""
        size = max(1, _DECODED_CELLS // self.metadata.rows, len(self.names) // 16)
        first = position - position % size
        if self._decoded[0] != first:
            fields = range(first, min(first + size, len(self._schema)))
            self._decoded = first, self._open(fields).read_all().combine_chunks()
        cells = self._decoded[1].column(position - first)
        cells = cells.cast(pa.string()) if cells.type == pa.string_view() else cells
        return cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()

    def notation(self, position: int) -> Notation:
        return self.metadata.notation.get(self.names[position]) or Notation()

    def _open(self, fields: Sequence[int]) -> Any:
        options = pa.ipc.IpcReadOptions(included_fields=list(fields), use_threads=False)
        return pa.ipc.open_stream(self._data, options=options)

    @cached_property
    def row_numbers(self) -> Rows:
        return np.from_dlpack(self.cells(len(self.names))).astype(np.intp)

    def column(self, name: str, cells: Cells | None = None) -> ParsedColumn:
        """The whole column, or those of its `cells` that have been read already."""
        at = self.names.index(name)
        cells = self.cells(at) if cells is None else cells
        return ParsedColumn(name, cells, self.notation(at), lambda row: int(self.row_numbers[row]))

    def targets(self) -> NDArray[np.int32]:
        """Each row's index among the metadata's classes."""
        labels = distinct(self.cells(len(self.names) - 1))
        return class_places(labels.texts, self.metadata.classes, True)[labels.index]

    def table(self) -> Table:
        columns = Columns(len(self.names), lambda position, span: self.cells(position)[span])
        return self._table(columns, self.row_numbers)

    def read_rows(self, numbers: Sequence[int]) -> Table:
        """The rows that have these numbers, of which there must be one at least."""
        batches = [batch.filter(chosen) for _, chosen, batch in self._spans(numbers) if batch]
        *columns, found = pa.concat_batches(batches).columns
        return self._table(Columns.of(columns), np.from_dlpack(found).astype(np.intp))

    def without_rows(self, numbers: Sequence[int]) -> tuple[bytes, list[tuple[Label, int]]] | None:
        """The file without those rows, and the classes' new sizes; None if no row is left."""
        kept = self.targets()[~np.isin(self.row_numbers, numbers)]
        if not len(kept):
            return None
        labels = class_sizes(self.metadata.classes, kept)
        metadata = replace(self.metadata, rows=len(kept), classes=[name for name, _ in labels])
        messages = [_schema_message(self._schema, metadata)]
        for message, chosen, batch in self._spans(numbers):
            if batch is None:
                messages.append(message)
            elif not chosen.all():
                messages.append(_batch_message(batch.filter(~chosen), self._schema))
        return b"".join([*messages, _END_OF_STREAM]), labels

    def _spans(self, numbers: Sequence[int]) -> Iterator[tuple[Any, NDArray[np.bool_], Any]]:
        """Each record batch: its bytes, which rows have the numbers, and its cells if any do."""
        source = pa.BufferReader(data := pa.py_buffer(self._data))
        pa.ipc.read_message(source)
        plain = _retyped(self._schema, pa.string_view(), pa.string())
        for own in self._open([len(self.names)]):
            start, message = source.tell(), pa.ipc.read_message(source)
            chosen = np.isin(np.from_dlpack(own.column(0)), numbers)
            batch = pa.ipc.read_record_batch(message, self._schema) if chosen.any() else None
            yield data[start : source.tell()], chosen, batch and batch.cast(plain)

    def _table(self, columns: Columns, numbers: Rows) -> Table:
        notation = {
            option: {name: getattr(one, option) for name, one in self.metadata.notation.items()}
            for option in ("decimal", "date_order")
        }
        return Table(self.names, columns, len(numbers), places=numbers - 1, notation=notation)


def load_batch(data: bytes) -> Table:
    """The batch's rows, with the label as the last column."""
    return BatchFile(data).table()
