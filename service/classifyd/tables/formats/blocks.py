"""Joining the blocks in which pyarrow reads a file into chunks, or into one table."""

import os
import weakref
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from tempfile import TemporaryFile

import pyarrow as pa

from classifyd.tables.arrays import ArrowCells, from_ipc, to_ipc
from classifyd.tables.table import LazyColumns

Block = list[ArrowCells]

CHUNK_CELLS = 2**19
_MOST_BYTES_IN_MEMORY = 2**24


def gather(blocks: Iterable[Block], whole: bool) -> Iterator[tuple[Sequence[ArrowCells], int]]:
    """The columns of each chunk, with its number of rows."""
    remaining = (block for block in blocks if len(block[0]))
    pending: list[Block] = []
    rows = size = 0
    for block in remaining:
        pending.append(block)
        rows += len(block[0])
        if whole:
            size += sum(piece.nbytes for piece in block)
            if size > _MOST_BYTES_IN_MEMORY:
                yield _on_disk(chain(pending, remaining), len(block))
                return
        elif 2 * rows * len(block) >= CHUNK_CELLS:
            yield _join(pending), rows
            pending, rows = [], 0
    if pending:
        yield _join(pending), rows


def _join(blocks: list[Block]) -> Block:
    return blocks[0] if len(blocks) == 1 else list(map(pa.concat_arrays, zip(*blocks, strict=True)))


def _on_disk(blocks: Iterable[Block], width: int) -> tuple[LazyColumns, int]:
    """In memory a CSV file takes twice its size, yet only one column is needed at a time."""
    places: list[list[tuple[int, int]]] = [[] for _ in range(width)]

    def load(position: int) -> ArrowCells:
        pieces = [os.pread(file.fileno(), size, start) for start, size in places[position]]
        return pa.concat_arrays(list(map(from_ipc, pieces)))

    columns = LazyColumns(width, load)
    file = TemporaryFile()  # noqa: SIM115 - it lives as long as the columns do
    weakref.finalize(columns, file.close)
    rows = 0
    for block in blocks:
        rows += len(block[0])
        for column, piece in zip(places, block, strict=True):
            column.append((file.tell(), file.write(to_ipc(piece))))
    file.flush()
    pa.default_memory_pool().release_unused()  # or it keeps what the blocks took
    return columns, rows
