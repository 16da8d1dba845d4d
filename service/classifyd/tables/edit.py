"""A stored batch without one of its rows, or with another label for one."""

from dataclasses import replace
from typing import Any

from classifyd.tables.arrays import distinct, from_values, to_list
from classifyd.tables.batch import Batch
from classifyd.tables.batch_file import BatchFile, write_batch
from classifyd.tables.cells import spell
from classifyd.tables.infer.profile import CELL_COUNTS, Profile, profile_of
from classifyd.tables.infer.summary import Summary
from classifyd.tables.parse.labels import class_places, class_sizes, split_labels
from classifyd.tables.typed import Label


def erase_row(data: bytes, position: int, summary: Summary) -> Batch | None:
    """None if it was the only row. Neither the file nor its summary keeps a value of it."""
    file = BatchFile(data)
    numbers = [file.row_numbers[position]]
    if (remainder := file.without_rows(numbers)) is None:
        return None
    rest, row = BatchFile(remainder[0]), file.read_rows(numbers)
    profiles = {}
    for place, (name, profile) in enumerate(summary.profiles.items()):
        own = profile_of(file.column(name, row.columns[place]), leads=False)
        counts: dict[str, Any] = {n: max(0, vars(profile)[n] - vars(own)[n]) for n in CELL_COUNTS}
        # A total that was never summed in full would come out as the cell, negated.
        total = profile.total - own.total if profile.total and not profile.fractions else 0
        profiles[name] = replace(profile, **counts, total=total)
        if _shows(profile, own):
            profiles[name] = profile_of(rest.column(name), leads=place == 0)
            profiles[name].serials = max(0, profile.serials - 1)
    return Batch(remainder[0], Summary(summary.rows - 1, 1, profiles, remainder[1]), [])


def _shows(profile: Profile, cell: Profile) -> bool:
    """Whether the cell is one of the column's extremes, or among the hashes of its values."""
    is_extreme = cell.numbers and cell.lowest in (profile.lowest, profile.highest)
    return is_extreme or any(key in profile.sketch for key in cell.sketch)


def relabel_row(file: BatchFile, number: int, label: Label, summary: Summary) -> Batch:
    inputs, cells = split_labels(file.table(), file.names[-1])
    values, position = to_list(cells), int(file.row_numbers.searchsorted(number))
    values[position] = spell(label) if isinstance(values[position], str) else label
    found, classes = distinct(cells := from_values(values)), file.metadata.classes
    if class_places([spell(label)], classes, True)[0] < 0:
        classes = [*classes, label]
    labels = class_sizes(classes, class_places(found.texts, classes, True)[found.index])
    metadata = replace(file.metadata, classes=[name for name, _ in labels])
    data = write_batch(inputs, file.names[-1], cells, metadata)
    return Batch(data, replace(summary, labels=labels), [])
