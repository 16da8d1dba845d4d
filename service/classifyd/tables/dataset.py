"""From a job's batches to its typed rows. Kinds are decided here, once, over all of them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from classifyd.errors import Invalid, Notice
from classifyd.tables import advice
from classifyd.tables.arrays import Distinct, distinct
from classifyd.tables.categories import MOST_VALUES, Lookup, case_notices, choose_values
from classifyd.tables.cells import quoted, value_key
from classifyd.tables.dates import date_parts
from classifyd.tables.hashing import hash_texts, scramble
from classifyd.tables.labels import class_indices
from classifyd.tables.notes import Notes, examples
from classifyd.tables.parts import Batches, Part, open_batches
from classifyd.tables.reading import Reading
from classifyd.tables.repeats import (
    Keys,
    disguising_columns,
    number_keys,
    rows_to_compare,
    shared_by_repeats,
)
from classifyd.tables.slots import Slot, lay_out
from classifyd.tables.summary import Summary
from classifyd.tables.typed import MISSING, Column, Dataset, Features, Kind, Label, Words
from classifyd.tables.words import hash_words


def build_dataset(
    batches: Iterable[bytes],
    *,
    label: str,
    classes: Sequence[Label] | None,
    columns: Mapping[str, Kind],
    parent_columns: tuple[Column, ...] | None = None,
    parent_classes: tuple[Label, ...] | None = None,
) -> Dataset:
    """A parent's columns keep their places, kinds and codes, and its classes stay known."""
    inherited = {column.name: column for column in parent_columns or ()}
    opened = open_batches(batches, list(inherited))
    summary = opened.summary
    if not summary.rows:
        raise Invalid("no_batches", "There is nothing to train on: upload a batch first.")
    class_counts = _class_counts(summary, label, classes, parent_classes or ())
    all_classes = tuple(name for name, _ in class_counts)
    targets = np.empty(summary.rows, np.int32)
    for part in opened.parts:
        targets[part.rows] = class_indices(distinct(part.table.columns[-1]), all_classes, True)

    described = [
        _describe(name, kind, summary, inherited.get(name))
        for name, kind in summary.kinds(columns).items()
    ]
    reader = _ColumnReader(opened, described)
    unkeyed = reader.disguises(targets)
    row_keys = identities = reader.keys_without(unkeyed)
    if inherited:
        # The parent's keys tell which rows its weights have seen, so they must not change.
        unkeyed = {
            name for name in reader.columns if not (name in inherited and inherited[name].keyed)
        }
        row_keys = shared_by_repeats(reader.keys_without(unkeyed), identities)
    dataset = Dataset(
        columns=tuple(
            replace(column, keyed=False) if name in unkeyed else column
            for name, column in reader.columns.items()
        ),
        label=label,
        classes=all_classes,
        classes_declared=bool(classes),
        features=Features(reader.numbers, reader.codes, tuple(reader.words)),
        targets=targets,
        row_keys=row_keys,
    )
    warnings = (
        *advice.on_columns(dataset.columns, summary, columns, label),
        *reader.notes.to_list(),
        *advice.on_classes(label, class_counts),
        *advice.on_repeats(replace(dataset, row_keys=identities), opened.starts),
        *advice.on_giveaways(dataset),
    )
    return replace(dataset, warnings=warnings)


def _class_counts(
    summary: Summary, label: str, declared: Sequence[Label] | None, inherited: Sequence[Label]
) -> list[tuple[Label, int]]:
    if not declared:
        summary = Summary.merge([Summary(labels=[(name, 0) for name in inherited]), summary])
    counts = summary.class_counts(declared)
    present = [name for name, count in counts if count]
    if len(counts) < 2 or (len(present) < 2 and not inherited):
        detail = (
            f"Every row has the label {quoted(present)}. Upload rows of at least one more class."
        )
        raise Invalid("one_class", detail, column=label)
    return counts


def _describe(name: str, kind: Kind, summary: Summary, parent: Column | None) -> Column:
    profile, column = summary.profiles[name], parent or Column(name, kind)
    return replace(
        column,
        required=summary.in_every_batch(name),
        percent=column.kind == "number"
        and (column.percent or 2 * profile.percents > profile.numbers),
        decimal=profile.decimal or column.decimal,
        date_order=profile.date_order or column.date_order,
    )


class _ColumnReader:
    """Reads one column at a time into the features, so that memory holds little else."""

    def __init__(self, batches: Batches, columns: Sequence[Column]) -> None:
        self.columns = {column.name: column for column in columns}
        layout = lay_out(columns)
        if not layout.slots:
            detail = (
                f"No column is left to learn from: {quoted(self.columns, most=8)} "
                "are empty, ids or ignored. The network's `columns` can give one a kind."
            )
            raise Invalid("no_usable_column", detail)
        self._batches = batches
        self._rows = rows = batches.summary.rows
        self.numbers = np.empty((rows, layout.numbers))
        self.codes = np.empty((rows, layout.categories), np.int32)
        self.words: list[Words] = []
        self.row_keys = np.zeros(rows, np.uint64)
        self.notes = Notes()
        self._sample = rows_to_compare(rows, len(layout.slots), len(batches.starts))
        self._sample_keys: dict[str, Keys] = {}
        readers = {"category": self._read_category, "text": self._read_text}
        salts = hash_texts(slot.column.name for slot in layout.slots)
        for slot, salt in zip(layout.slots, salts, strict=True):
            keys, missing = readers.get(slot.column.kind, self._read_measurements)(slot)
            keys = scramble(keys ^ salt)
            if missing.any():
                # A missing cell adds nothing, so a new column leaves the old rows' keys alone.
                keys[missing] = 0
                name = slot.column.name
                self.columns[name] = replace(self.columns[name], saw_missing=True)
            self.row_keys += keys
            self._sample_keys[slot.column.name] = keys[self._sample]

    def disguises(self, targets: NDArray[np.int32]) -> set[str]:
        batches = np.searchsorted(self._batches.starts, self._sample, side="right")
        return disguising_columns(self._sample_keys, batches, targets[self._sample])

    def keys_without(self, names: set[str]) -> Keys:
        """Those columns are read again, which costs less than keeping every column's keys."""
        left_out = [self.columns[name] for name in self._sample_keys if name in names]
        if not left_out:
            return self.row_keys
        return self.row_keys - _ColumnReader(self._batches, left_out).row_keys

    def _readings(self, column: Column) -> Iterator[tuple[Part, Reading]]:
        for part in self._batches.parts:
            if (position := part.positions.get(column.name)) is not None:
                # A batch's decimal mark was settled on upload, whatever later ones use.
                yield part, Reading(part.table, position, date_order=column.date_order)

    def _read_measurements(self, slot: Slot) -> tuple[NDArray[np.uint64], NDArray[np.bool_]]:
        column = slot.column
        values = np.full(self._rows, np.nan)
        for part, reading in self._readings(column):
            try:
                found = reading.measurements(column.kind)
            except Invalid as unclear:
                detail = f"{unclear.detail} That batch must be uploaded again, with that option."
                raise Invalid(unclear.code, detail, column=column.name) from None
            values[part.rows] = found.values
            if len(found.stray_rows):
                first = self._batches.describe_row(
                    np.arange(self._rows)[part.rows][found.stray_rows[0]]
                )
                count, texts = len(found.stray_rows), examples(found.strays)
                self.notes.count(f"not_a_{column.kind}", column.name, count, first, texts)
        self.numbers[:, slot.places] = (
            date_parts(values) if column.kind == "date" else values[:, None]
        )
        keys = values.view(np.uint64) if column.kind == "date" else number_keys(values)
        return keys, np.isnan(values)

    def _read_category(self, slot: Slot) -> tuple[NDArray[np.uint64], NDArray[np.bool_]]:
        column = slot.column
        cells = self._texts(column)
        counts: Counter[str] = Counter()
        for text, count in zip(cells.texts, cells.counts(), strict=True):
            if count:
                counts[text] += count
        values, left_out = choose_values(counts, column.values)
        self.columns[column.name] = replace(column, values=values)
        for notice in case_notices(column.name, [*values, *counts]):
            self.notes.add(notice)
        if left_out:
            message = (
                f"The column {column.name!r} has {len(values) + left_out:,} different values. "
                f"The commonest {MOST_VALUES:,} are told apart, and the others count as one."
            )
            self.notes.add(Notice("many_categories", message, column.name))
        codes = cells.spread(list(map(Lookup(values).code, cells.texts)), np.int32)
        self.codes[:, slot.place] = codes
        return hash_texts(map(value_key, cells.texts))[cells.index], codes == MISSING

    def _read_text(self, slot: Slot) -> tuple[NDArray[np.uint64], NDArray[np.bool_]]:
        words = hash_words(self._texts(slot.column))
        self.words.append(words)
        sums = np.zeros(len(words.buckets) + 1, np.uint64)
        np.cumsum(scramble(words.buckets.astype(np.uint64)), out=sums[1:])
        return np.diff(sums[words.starts]), np.diff(words.starts) == 0

    def _texts(self, column: Column) -> Distinct:
        """The column over all the parts, blank where a part lacks it."""
        positions = {"": 0}
        index = np.zeros(self._rows, np.int32)
        for part, reading in self._readings(column):
            cells = reading.values()
            places = [positions.setdefault(text, len(positions)) for text in cells.texts]
            index[part.rows] = cells.spread(places, np.int32)
        return Distinct(list(positions), index)
