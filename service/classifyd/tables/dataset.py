"""From a job's batches to its typed rows. Kinds are decided here, once, over all of them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from classifyd.errors import Invalid, Notice
from classifyd.tables import advice
from classifyd.tables.arrays import Distinct, distinct
from classifyd.tables.categories import MOST_VALUES, Lookup, case_notices, choose_values
from classifyd.tables.cells import free_text, is_missing_category, quoted, value_key
from classifyd.tables.dates import date_parts
from classifyd.tables.hashing import hash_texts, number_bits, scramble, text_numbers
from classifyd.tables.labels import class_indices, label_key, renamed
from classifyd.tables.notes import Notes, examples
from classifyd.tables.parts import Batches, Part, open_batches
from classifyd.tables.reading import Reading
from classifyd.tables.slots import Slot, lay_out
from classifyd.tables.summary import Summary
from classifyd.tables.typed import MISSING, Cells, Column, Dataset, Features, Kind, Label, Texts


def build_dataset(
    batches: Iterable[bytes],
    *,
    label: str,
    classes: Sequence[Label] | None,
    columns: Mapping[str, Kind],
    class_map: Mapping[str, Label] | None = None,
    parent_columns: tuple[Column, ...] | None = None,
    parent_classes: tuple[Label, ...] | None = None,
) -> Dataset:
    """A parent's columns keep their places, kinds and codes, and its classes stay known."""
    inherited = {column.name: column for column in parent_columns or ()}
    opened = open_batches(batches, list(inherited))
    summary = opened.summary
    if not summary.rows:
        raise Invalid("no_batches", "There is nothing to train on: upload a batch first.")
    stored = [name for name, _ in summary.labels]
    stored_targets = np.empty(summary.rows, np.int32)
    for part in opened.parts:
        stored_targets[part.rows] = class_indices(distinct(part.table.columns[-1]), stored, True)
    class_counts, places = _classes(summary, label, classes, parent_classes or (), class_map or {})

    described = [
        _describe(name, kind, summary, inherited.get(name), keyed=not inherited)
        for name, kind in summary.kinds(columns).items()
    ]
    reader = _ColumnReader(opened, described)
    batch = np.searchsorted(opened.starts, np.arange(summary.rows), side="right") - 1
    number = np.arange(summary.rows) - opened.starts[batch] + 1
    dataset = Dataset(
        columns=tuple(reader.columns.values()),
        label=label,
        classes=tuple(name for name, _ in class_counts),
        classes_declared=bool(classes),
        features=Features(reader.numbers, reader.codes, tuple(reader.texts)),
        targets=places[stored_targets],
        row_keys=reader.row_keys,
        origins=np.column_stack([batch, number]).astype(np.int32),
        ignored={each.name: reader.ignored(each) for each in described if each.kind == "ignore"},
    )
    warnings = (
        *advice.on_columns(dataset.columns, summary, columns, label),
        *reader.notes.to_list(),
        *advice.on_classes(label, class_counts),
        *advice.on_repeats(dataset, opened.starts),
        *advice.on_giveaways(dataset),
    )
    return replace(dataset, warnings=warnings)


def _classes(
    summary: Summary,
    label: str,
    declared: Sequence[Label] | None,
    inherited: Sequence[Label],
    class_map: Mapping[str, Label],
) -> tuple[list[tuple[Label, int]], NDArray[np.int32]]:
    """The classes with their numbers of rows, and each stored label's place among them."""
    known = [*(declared or inherited), *(name for name, _ in summary.labels)]
    names = renamed(known, class_map)
    listed, stored = names[: len(declared or inherited)], names[len(declared or inherited) :]
    sizes = [(name, count) for name, (_, count) in zip(stored, summary.labels, strict=True)]
    summary = Summary.merge([Summary(labels=[(name, 0) for name in listed] + sizes)])
    order = list({label_key(name): name for name in listed}.values()) if declared else None
    counts = summary.class_counts(order)
    present = [name for name, count in counts if count]
    if len(counts) < 2 or (len(present) < 2 and not inherited):
        detail = (
            f"Every row has the label {quoted(present)}. Upload rows of at least one more class."
        )
        raise Invalid("one_class", detail, column=label)
    places = {label_key(name): place for place, (name, _) in enumerate(counts)}
    return counts, np.array([places[label_key(name)] for name in stored], np.int32)


def _describe(
    name: str, kind: Kind, summary: Summary, parent: Column | None, keyed: bool
) -> Column:
    profile, column = summary.profiles[name], parent or Column(name, kind, keyed=keyed)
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
        self.texts: list[Texts] = []
        self.row_keys = np.zeros(rows, np.uint64)
        self.notes = Notes()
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
            if slot.column.keyed:
                self.row_keys += keys

    def ignored(self, column: Column) -> Cells:
        profile = self._batches.summary.profiles[column.name]
        kind: Kind = "date" if profile.dates > profile.numbers else "number"
        if 2 * max(profile.dates, profile.numbers) > profile.filled and not profile.codes:
            values = np.full(self._rows, np.nan)
            # An unclear notation is no reason to refuse a column that is no input.
            with suppress(Invalid):
                for part, reading in self._readings(column):
                    values[part.rows] = reading.measurements(kind).values
                return Cells(kind, values)
        cells = self._texts(column)
        hashes = text_numbers(map(value_key, cells.texts))
        hashes[list(map(is_missing_category, cells.texts))] = np.nan
        return Cells("category", hashes[cells.index])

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
        keys = values.view(np.uint64) if column.kind == "date" else number_bits(values)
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
        cells = self._texts(slot.column)
        self.texts.append(texts := cells.spread(list(map(free_text, cells.texts)), object))
        return hash_texts(map(value_key, cells.texts))[cells.index], texts == ""

    def _texts(self, column: Column) -> Distinct:
        """The column over all the parts, blank where a part lacks it."""
        positions = {"": 0}
        index = np.zeros(self._rows, np.int32)
        for part, reading in self._readings(column):
            cells = reading.values()
            places = [positions.setdefault(text, len(positions)) for text in cells.texts]
            index[part.rows] = cells.spread(places, np.int32)
        return Distinct(list(positions), index)
