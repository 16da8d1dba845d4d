"""Warnings about cells that read well, but are unlike any that the version learned from."""

import numpy as np

from classifyd.model import Classifier
from classifyd.tables import Features, Notes, Table
from classifyd.tables.slots import lay_out

_EXAMPLES = 6


def note_oddities(classifier: Classifier, table: Table, features: Features, notes: Notes) -> None:
    if np.count_nonzero(outside := classifier.ranges.outside(features.numbers)):
        for slot in lay_out(classifier.columns).slots:
            if slot.column.kind == "number" and len(rows := np.flatnonzero(outside[:, slot.place])):
                examples = (f"{each:g}" for each in features.numbers[rows[:_EXAMPLES], slot.place])
                first = f"row {table.row_number(rows[0])}"
                notes.count("out_of_range", slot.column.name, len(rows), first, examples)
    for column, unfamiliar in classifier.inputs.unfamiliar(features).items():
        notes.count_rows("unfamiliar_text", column, table, unfamiliar)
