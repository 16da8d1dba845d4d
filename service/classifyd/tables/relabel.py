"""Giving one row of a stored batch another label."""

from dataclasses import replace

import numpy as np

from classifyd.tables.arrays import distinct, from_values, to_list
from classifyd.tables.batch import Batch
from classifyd.tables.batch_file import BatchFile, write_batch
from classifyd.tables.cells import spell
from classifyd.tables.infer.summary import Summary
from classifyd.tables.parse.labels import class_places
from classifyd.tables.typed import Label


def relabel_row(file: BatchFile, number: int, label: Label, summary: Summary) -> Batch:
    *names, label_column = file.names
    values = to_list(file.cells(len(names)))
    position = int(file.row_numbers.searchsorted(number))
    values[position] = spell(label) if isinstance(values[position], str) else label
    cells = from_values(values)
    classes = list(file.metadata.classes)
    if class_places([spell(label)], classes, True)[0] < 0:
        classes.append(label)
    found = distinct(cells)
    targets = class_places(found.texts, classes, True)[found.index]
    sizes = np.bincount(targets, minlength=len(classes))
    labels = [(name, size) for name, size in zip(classes, sizes.tolist(), strict=True) if size]

    table = file.table()
    inputs = replace(table, names=tuple(names), columns=table.columns.select(range(len(names))))
    metadata = replace(file.metadata, classes=[name for name, _ in labels])
    data = write_batch(inputs, label_column, cells, metadata)
    return Batch(data, replace(summary, labels=labels), [])
