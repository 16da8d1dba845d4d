"""Warnings about cells that read well, but are unlike any that the version learned from."""

import numpy as np
from numpy.typing import NDArray

from classifyd.model import Classifier
from classifyd.tables import Features, Notes, Table
from classifyd.tables.slots import lay_out

_EXAMPLES = 6


def note_oddities(classifier: Classifier, table: Table, features: Features, notes: Notes) -> None:
    def note(code: str, column: str, odd: NDArray[np.bool_], cells: NDArray[np.generic]) -> None:
        if len(rows := np.flatnonzero(odd)):
            examples = (f"{cell:g}" for cell in cells[rows[:_EXAMPLES]])
            notes.count(code, column, len(rows), f"row {table.row_number(rows[0])}", examples)

    if (outside := classifier.ranges.outside(features.numbers)).any():
        for slot in lay_out(classifier.columns).slots:
            if slot.column.kind == "number":
                numbers = features.numbers[:, slot.place]
                note("out_of_range", slot.column.name, outside[:, slot.place], numbers)
