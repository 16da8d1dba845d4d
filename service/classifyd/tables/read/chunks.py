"""The chunks of a file. In JSON Lines and nested files, their columns and types may differ."""

import mmap
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import chain
from tempfile import TemporaryFile

import pyarrow as pa

from classifyd.limits import Limits
from classifyd.tables.arrays import Cells, concat
from classifyd.tables.table import Columns, Table, check_size, check_unique, check_width, ragged_row

_BYTES_PER_ABSENT_CELL = 4


def with_same_columns(read: Callable[[], Iterator[Table]], limits: Limits) -> Iterable[Table]:
    """Where no header lists every column, a first pass over the chunks finds them all."""
    chunks = read()
    first = next(chunks, None)
    if first is None or (first.has_header and not first.nested):
        return chain(filter(None, [first]), chunks)
    names, chunk = dict.fromkeys(first.names or ()), first
    for chunk in chunks:
        names.update(dict.fromkeys(chunk.names or ()))
        check_width(len(names), limits)
    return [first] if chunk is first else (_widened(one, tuple(names)) for one in read())


def _widened(chunk: Table, names: tuple[str, ...]) -> Table:
    if chunk.names is None or chunk.names == names:
        return chunk
    check_unique(chunk.names)
    own = {name: position for position, name in enumerate(chunk.names)}
    absent = pa.nulls(len(chunk), pa.float64())

    def part(at: int, span: slice) -> Cells:
        return chunk.columns.part(own[names[at]], span) if names[at] in own else absent[span]

    return replace(chunk, names=names, columns=Columns(len(names), part))


def join_chunks(chunks: Iterable[Table], limits: Limits) -> Table:
    """One table, which is kept on disk if it is large."""
    remaining = iter(chunks)
    whole, second = next(remaining), next(remaining, None)
    if second is None:
        return whole
    sources: dict[str, dict[int, int]] = {}  # a column's position, by the chunks that fill it
    offsets, rows, cells_sent = [], 0, 0
    with TemporaryFile() as file:
        for at, chunk in enumerate(chain([whole, second], remaining)):
            if not (whole.names and chunk.names) and len(chunk.columns) != len(whole.columns):
                raise ragged_row(chunk.first_row, len(chunk.columns), len(whole.columns))
            check_unique(names := list(map(chunk.name, range(len(chunk.columns)))))
            batch = pa.RecordBatch.from_arrays(list(chunk.columns), names)
            for position, (name, cells) in enumerate(zip(names, batch.columns, strict=True)):
                cells_sent += (sent := len(cells) - cells.null_count)
                sources.setdefault(name, {}).update({at: position} if sent else {})
            rows += len(chunk)
            check_width(len(sources), limits)
            check_size((len(sources) * rows - cells_sent) * _BYTES_PER_ABSENT_CELL, limits)
            offsets.append(file.tell())
            with pa.ipc.new_stream(file, batch.schema) as writer:
                writer.write_batch(batch)
            whole.nested |= chunk.nested
            whole.warnings = tuple(dict.fromkeys(whole.warnings + chunk.warnings))
        file.flush()
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    batches = [pa.ipc.open_stream(pa.py_buffer(mapped)[at:]).read_next_batch() for at in offsets]
    nulls = cache(pa.nulls)

    def joined(positions: dict[int, int]) -> pa.ChunkedArray:
        sent = {at: batches[at].column(position) for at, position in positions.items()}
        kind, *others = {cells.type for cells in sent.values()} or [pa.string()]
        pieces = [sent.get(at) or nulls(len(batch), kind) for at, batch in enumerate(batches)]
        # Only the whole of a column shows which type suits all its cells.
        return pa.chunked_array([concat(pieces)] if others else pieces)

    columns = list(map(joined, sources.values()))

    def part(position: int, span: slice) -> Cells:
        if position % (1 + len(columns) // 32) == 0:
            mapped.madvise(mmap.MADV_DONTNEED)  # or the pages that were read stay in memory
        return columns[position][span].combine_chunks()

    names_sent = whole.names and tuple(sources)
    return replace(
        whole, names=names_sent, columns=Columns(len(columns), part), rows=rows, lines=None
    )
