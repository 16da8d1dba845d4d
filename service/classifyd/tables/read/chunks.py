"""Joining the chunks of a file into one table, which is kept on disk if it is large."""

import mmap
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import replace
from itertools import accumulate, chain
from tempfile import TemporaryFile

import pyarrow as pa

from classifyd.limits import Limits
from classifyd.tables.arrays import Cells, concat
from classifyd.tables.table import Columns, Table, check_size, check_unique, check_width, ragged_row

_BYTES_PER_ABSENT_CELL = 4


def join_chunks(chunks: Iterable[Table], limits: Limits) -> Table:
    """Chunks of JSON Lines and of nested files may differ in their columns, and in their types."""
    remaining = iter(chunks)
    first, second = next(remaining), next(remaining, None)
    if second is None:
        return first
    types: dict[str, set[pa.DataType]] = {}
    positions: list[dict[str, int]] = []
    tables, offsets, cells_sent = [], [], 0
    with TemporaryFile() as file:
        for chunk in chain([first, second], remaining):
            if not (first.names and chunk.names) and len(chunk.columns) != len(first.columns):
                raise ragged_row(chunk.first_row, len(chunk.columns), len(first.columns))
            arrays = list(chunk.columns)
            names = list(map(chunk.name, range(len(arrays))))
            check_unique(names)
            positions.append({name: position for position, name in enumerate(names)})
            for name, cells in zip(names, arrays, strict=True):
                types.setdefault(name, set()).update([cells.type] * (cells.null_count < len(cells)))
            check_width(len(types), limits)
            cells_sent += sum(len(cells) - cells.null_count for cells in arrays)
            absent = len(types) * (chunk.first_row - 1 + len(chunk)) - cells_sent
            check_size(absent * _BYTES_PER_ABSENT_CELL, limits)
            batch = pa.RecordBatch.from_arrays(arrays, names)
            offsets.append(file.tell())
            with pa.ipc.new_stream(file, batch.schema) as writer:
                writer.write_batch(batch)
            tables.append(replace(chunk, columns=Columns.of([])))
        file.flush()
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    batches = [pa.ipc.open_stream(pa.py_buffer(mapped)[at:]).read_next_batch() for at in offsets]
    starts = [0, *accumulate(map(len, tables))]
    names = list(types)

    def gather(position: int, span: slice) -> Cells:
        name, (start, stop, _) = names[position], span.indices(starts[-1])
        kind = next(iter(types[name]), pa.string())
        pieces = []
        for at in range(bisect_right(starts, start) - 1, bisect_left(starts, stop)):
            cells = batches[at].column(positions[at][name]) if name in positions[at] else None
            if cells is None or cells.null_count == len(cells):
                cells = pa.nulls(len(tables[at]), kind)
            pieces.append(cells[max(0, start - starts[at]) : stop - starts[at]])
        joined = concat(pieces)
        if position % (1 + len(names) // 32) == 0:
            mapped.madvise(mmap.MADV_DONTNEED)  # or the pages that were read stay in memory
        return joined

    # Only the whole of a column shows which type suits all its cells.
    retyped = {at: gather(at, slice(None)) for at, name in enumerate(names) if len(types[name]) > 1}
    return replace(
        first,
        names=first.names and tuple(names),
        columns=Columns(
            len(names), lambda at, span: retyped[at][span] if at in retyped else gather(at, span)
        ),
        rows=starts[-1],
        nested=frozenset().union(*(table.nested for table in tables)),
        warnings=tuple(dict.fromkeys(chain.from_iterable(table.warnings for table in tables))),
    )
