"""Holds predictions with their rows until they are saved, for a network with `record_days`."""

import time
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from classifyd.errors import Invalid
from classifyd.limits import MEBIBYTE
from classifyd.model import Classifier
from classifyd.store.records.predictions import LONGEST_WAIT, Recorded
from classifyd.tables import Column, Converter, Table
from classifyd.tables.cells import Cell
from classifyd.tables.row_keys import LONGEST_KEY, column_named, key_text

_MOST_WAITING_ROWS = 200_000
_MOST_UNSAVED_BYTES = 64 * MEBIBYTE
_RECORD_OVERHEAD_BYTES = 300
# The least that a double adds to the present time, with room to spare.
_TICK_SECONDS = 1e-6


class Asked(NamedTuple):
    at: float
    table: Table
    probabilities: NDArray[np.float64]
    choices: NDArray[np.int64]


class Recorder:
    """`add` and `take` share the caller's lock. The rest is for the one thread that saves."""

    def __init__(self, key: str, version: int, classifier: Classifier) -> None:
        self.key = key
        self._version = version
        columns = classifier.columns
        known = column_named(key, [column.name for column in columns])
        self._key_column = known or key
        if not known:
            columns = (*columns, Column(key, "ignore"))
        self._converter = Converter(columns, classifier.label, classifier.classes)
        self._asked: list[Asked] = []
        self.waiting_rows = 0
        self._refused = 0
        self.unsaved: deque[Recorded] = deque()

    def add(
        self, table: Table, probabilities: NDArray[np.float64], choices: NDArray[np.int64]
    ) -> None:
        if self.waiting_rows > _MOST_WAITING_ROWS:
            self._refused += len(table)
        else:
            # Early enough for its last row not to be dated after an erasure that follows.
            at = time.time() - table.rows * _TICK_SECONDS
            self._asked.append(Asked(at, table, probabilities, choices))
            self.waiting_rows += len(table)

    def take(self) -> tuple[list[Asked], int]:
        """What was added, and how many rows there was no room for."""
        taken = self._asked, self._refused
        self._asked, self._refused, self.waiting_rows = [], 0, 0
        return taken

    def prepare(self, asked: list[Asked]) -> int:
        """Turn those into `unsaved` records. Gives the number of records that were dropped."""
        dropped = self._drop_surplus()
        for record in self._records(asked):
            if len(record.key) > LONGEST_KEY:
                dropped += 1
            else:
                self.unsaved.append(record)
        return dropped

    def _records(self, asked: list[Asked]) -> Iterator[Recorded]:
        if not asked:
            return
        probabilities = np.concatenate([each.probabilities for each in asked])
        choices = np.concatenate([each.choices for each in asked]).tolist()
        packed, size = probabilities.astype("<f4").tobytes(), 4 * probabilities.shape[1]
        rows = ((each.at, row) for each in asked for row in self._rows(each.table))
        confidences, moment = probabilities.max(axis=1).tolist(), 0.0
        for place, ((at, row), confidence) in enumerate(zip(rows, confidences, strict=True)):
            if key := key_text(row.get(self._key_column)):
                # Of two rows with one key, the later must have the later time.
                moment = max(at, moment + _TICK_SECONDS)
                own = packed[place * size : (place + 1) * size]
                cells = msgspec.json.encode(row)  # orjson's bytes would hold 4 KB each.
                yield Recorded(key, moment, self._version, confidence, choices[place], own, cells)

    def _rows(self, table: Table) -> list[dict[str, Cell]]:
        """Only the version's columns, so that whoever may predict cannot add one to training."""
        try:
            cells = self._converter.cells(table, self._key_column)
        except Invalid:  # Rows without names, for a version without the key: they have none.
            return [{}] * len(table)
        return [dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True)]

    def _drop_surplus(self) -> int:
        """There is any only after a failure to save."""
        before, held = len(self.unsaved), sum(map(_size, self.unsaved))
        oldest = time.time() - LONGEST_WAIT
        while self.unsaved and (
            held > _MOST_UNSAVED_BYTES or self.unsaved[0].predicted_at < oldest
        ):
            held -= _size(self.unsaved.popleft())
        return before - len(self.unsaved)


def _size(record: Recorded) -> int:
    return len(record.cells) + len(record.probabilities) + _RECORD_OVERHEAD_BYTES
