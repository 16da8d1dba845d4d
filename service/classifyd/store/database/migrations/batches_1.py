"""Format 1's batch, a container of our own that nothing else knows any more.

Its first line is a JSON header. A short batch has its rows in there, under "cells". A longer one
is followed by its columns, each a tag, an 8-byte length and a body: an Arrow stream (A), a Parquet
file (P) or a JSON list (J). The labels are the last column.
"""

import struct

import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from classifyd.limits import Limits
from classifyd.tables import Label, Summary, Table, prepare_batch
from classifyd.tables.arrays import Cells, from_values
from classifyd.tables.read.records import transposed
from classifyd.tables.table import Columns

_FRAME = struct.Struct("<cQ")


def upgrade_batch(old: bytes, label: str, classes: list[Label] | None) -> tuple[bytes, Summary]:
    """Labels that were merged for differing in an inner capital become classes of their own."""
    end = old.find(b"\n")
    header = orjson.loads(old if end < 0 else old[:end])
    if "cells" in header:
        rows, columns = len(header["cells"]), transposed(header["cells"])
    else:
        rows, columns = header["summary"]["rows"], _framed_columns(memoryview(old)[end + 1 :])
    names = (*header["names"][:-1], label)
    batch = prepare_batch(
        Table(names, columns, rows, has_header=True, notation=header["settled"]),
        label=label,
        classes=[name for name, _ in header["labels"]] if classes else None,
        # Nothing that was accepted once is refused now, and no column is a clue for another.
        columns=dict.fromkeys(names, "ignore"),
        known=Summary(labels=[(name, count) for name, count in header["labels"]]),
        limits=Limits(max_columns=2**31, max_classes=2**31),
    )
    return batch.data, batch.summary


def _framed_columns(body: memoryview) -> Columns:
    arrays = []
    while body:
        tag, length = _FRAME.unpack_from(body)
        arrays.append(_column(tag, bytes(body[_FRAME.size : _FRAME.size + length])))
        body = body[_FRAME.size + length :]
    return Columns.of(arrays)


def _column(tag: bytes, body: bytes) -> Cells:
    if tag == b"J":
        return from_values(orjson.loads(body))
    if tag == b"P":
        table = pq.ParquetFile(pa.BufferReader(body)).read(use_threads=False)
        return table.column(0).combine_chunks()
    return pa.ipc.open_stream(body).read_next_batch().column(0)
