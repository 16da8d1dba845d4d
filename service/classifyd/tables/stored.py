"""A batch as bytes: its cells as they were sent, and what it takes to read them again.

The first line is a JSON header. A short batch has its rows in there, under "cells". A longer one
is followed by its columns, so that a job can unpack one at a time. Each is a tag, an 8-byte length
and a body: an Arrow stream (A), a Parquet file if it is large (P), or a JSON list if its cells
came as values of any type (J). The labels are the last column.
"""

import io
import struct
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from classifyd.errors import Damaged
from classifyd.tables.arrays import Cells, from_ipc, from_numpy, is_arrow, to_ipc, to_list
from classifyd.tables.summary import Summary
from classifyd.tables.table import LazyColumns, Table

FORMAT = 1
_MOST_INLINE_ROWS = 256
_PARQUET_FROM_BYTES = 2**19
_FRAME = struct.Struct("<cQ")


@dataclass(frozen=True, slots=True)
class Stored:
    header: dict[str, Any]
    """format, names, labels (with their counts) and settled; then cells and serials, or summary."""
    body: memoryview

    @property
    def is_inline(self) -> bool:
        return "cells" in self.header

    def rename(self, names: Mapping[str, str]) -> None:
        """Respells columns in the header. Batches that arrived at once may disagree on a name."""
        self.header["names"] = [names.get(name, name) for name in self.header["names"]]
        for option, answers in self.header["settled"].items():
            self.header["settled"][option] = {
                names.get(name, name): answers[name] for name in answers
            }

    def table(self) -> Table:
        header = self.header
        columns: Sequence[Cells]
        if self.is_inline:
            columns, rows = list(zip(*header["cells"], strict=True)), len(header["cells"])
        else:
            columns, rows = _lazy_columns(self.body), header["summary"]["rows"]
        return Table(tuple(header["names"]), columns, rows, settled=header["settled"])


def pack(
    names: Sequence[str],
    columns: Iterable[Cells],
    summary: Summary,
    settled: dict[str, dict[str, str]],
) -> bytes:
    header: dict[str, Any] = {
        "format": FORMAT,
        "names": names,
        "labels": summary.labels,
        "settled": settled,
    }
    if summary.rows <= _MOST_INLINE_ROWS:
        if serials := [at for at, one in enumerate(summary.profiles.values()) if one.serials]:
            header["serials"] = serials
        return orjson.dumps(header | {"cells": list(zip(*map(to_list, columns), strict=True))})
    packed = io.BytesIO()
    packed.write(orjson.dumps(header | {"summary": summary.to_json()}) + b"\n")
    for cells in columns:
        tag, body = _pack_column(cells)
        packed.write(_FRAME.pack(tag, len(body)))
        packed.write(body)
    return packed.getvalue()


def unpack(data: bytes) -> Stored:
    end = data.find(b"\n")
    try:
        header = orjson.loads(data if end < 0 else data[:end])
        number = header["format"]
    except (ValueError, LookupError, TypeError):
        raise Damaged("damaged_batch", "A stored batch cannot be read.") from None
    if number != FORMAT:
        detail = f"A batch is stored in format {number}, and this release reads format {FORMAT}."
        raise Damaged("damaged_batch", detail)
    return Stored(header, memoryview(data)[end + 1 :])


def load_batch(data: bytes) -> Table:
    """The batch's rows, with the label as the last column."""
    return unpack(data).table()


def _pack_column(cells: Cells) -> tuple[bytes, bytes]:
    if isinstance(cells, np.ndarray):
        cells = from_numpy(cells)
    if not is_arrow(cells):
        return b"J", orjson.dumps(to_list(cells))
    column = pa.Table.from_arrays([cells], ["cells"])
    if column.nbytes < _PARQUET_FROM_BYTES:
        return b"A", to_ipc(cells)
    sink = pa.BufferOutputStream()
    pq.write_table(column, sink, compression="zstd", compression_level=-1, write_statistics=False)
    return b"P", sink.getvalue()


def _lazy_columns(body: memoryview) -> LazyColumns:
    frames = []
    while body:
        tag, length = _FRAME.unpack_from(body)
        frames.append((tag, body[_FRAME.size : _FRAME.size + length]))
        body = body[_FRAME.size + length :]
    return LazyColumns(len(frames), lambda position: _unpack_column(*frames[position]))


def _unpack_column(tag: bytes, body: memoryview) -> Cells:
    if tag == b"J":
        return orjson.loads(body)
    if tag == b"P":
        column = pq.ParquetFile(pa.BufferReader(body)).read(use_threads=False).column(0)
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return from_ipc(bytes(body))  # the copy gives Arrow the aligned memory that it expects
