"""From a job's batches to its typed rows. Kinds are decided here, once, over all of them."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from classifyd.errors import Invalid, Notice
from classifyd.tables.arrays import Distinct, Rows, distinct
from classifyd.tables.batch_set import BatchSet
from classifyd.tables.cells import free_text, is_missing_category, quoted
from classifyd.tables.hashing import hash_texts, number_bits, scramble, text_numbers
from classifyd.tables.infer import advice
from classifyd.tables.infer.summary import Summary
from classifyd.tables.notes import Notes
from classifyd.tables.parse.categories import Lookup, case_notices, caseless_key, choose_values
from classifyd.tables.parse.dates import date_parts
from classifyd.tables.parse.labels import classes_of, exact_key, label_places, renamed
from classifyd.tables.parse.names import match_names
from classifyd.tables.parse.notation import UNCLEAR
from classifyd.tables.slots import Slot, lay_out
from classifyd.tables.typed import MISSING, Column, Dataset, Features, Kind, Label, Series, Texts


def build_dataset(
    batches: Iterable[bytes],
    *,
    label: str,
    classes: Sequence[Label] | None,
    columns: Mapping[str, Kind],
    class_map: Mapping[str, Label] | None = None,
    parent_columns: tuple[Column, ...] | None = None,
    parent_classes: tuple[Label, ...] | None = None,
    keep: Sequence[Rows | None] | None = None,
    key: str | None = None,
) -> Dataset:
    """A parent's columns keep their places, kinds and codes, and its classes stay known.

    `keep` has, for each batch, the numbers of the rows to learn from, or None for all.
    A row's hash is that of its cell in the ignored column `key`, or else of all its inputs.
    """
    inherited = {column.name: column for column in parent_columns or ()}
    opened = BatchSet(batches, list(inherited), keep)
    summary = opened.summary
    class_counts, places = _classes(summary, label, classes, parent_classes or (), class_map or {})

    hashed = match_names([key], summary.profiles).values() if key else summary.profiles
    described = [
        _describe(name, kind, summary, inherited.get(name), keyed=not inherited and name in hashed)
        for name, kind in summary.kinds(columns).items()
    ]
    reader = _ColumnReader(opened, described)
    ignored = {each.name: reader.ignored(each) for each in described if each.kind == "ignore"}
    keyed = [each.name for each in described if each.keyed]
    by_key = len(keyed) == 1 and keyed[0] in ignored
    dataset = Dataset(
        columns=tuple(reader.columns.values()),
        label=label,
        classes=tuple(name for name, _ in class_counts),
        classes_declared=bool(classes),
        features=Features(reader.numbers, reader.codes, tuple(reader.texts)),
        targets=places[opened.targets],
        row_hashes=scramble(number_bits(ignored[keyed[0]].values)) if by_key else reader.row_hashes,
        origins=opened.origins,
        ignored=ignored,
    )
    warnings = (
        *advice.on_columns(dataset.columns, summary, columns, label),
        *reader.notes.to_list(),
        *advice.on_classes(label, class_counts),
        *advice.on_repeats(dataset),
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
    classes = {exact_key(name): name for name in listed}.values() if declared else classes_of(names)
    places = label_places(stored, [*classes])
    sizes = np.bincount(places, [count for _, count in summary.labels], len(classes))
    counts = list(zip(classes, map(int, sizes), strict=True))
    present = [name for name, count in counts if count]
    if len(counts) < 2 or (len(present) < 2 and not inherited):
        detail = f"Every row has the label {quoted(present)}. Upload rows of another class too."
        raise Invalid("one_class", detail, column=label)
    return counts, places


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
        unit=(column.unit or profile.unit) if column.kind == "number" else None,
    )


class _ColumnReader:
    """Reads one column at a time into the features, so that memory holds little else."""

    def __init__(self, batches: BatchSet, columns: Sequence[Column]) -> None:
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
        self.row_hashes = np.zeros(rows, np.uint64)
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
                self.row_hashes += keys

    def ignored(self, column: Column) -> Series:
        profile = self._batches.summary.profiles[column.name]
        kind: Kind = "date" if profile.dates > profile.numbers else "number"
        if 2 * max(profile.dates, profile.numbers) > profile.filled and not profile.codes:
            as_input = replace(column, kind=kind, unit=profile.unit)
            with suppress(Invalid):  # An unclear notation is no reason to refuse what is no input.
                return Series(kind, self._measure(as_input, Notes()))
        cells = self._texts(column)
        hashes = text_numbers(map(caseless_key, cells.texts))
        hashes[list(map(is_missing_category, cells.texts))] = np.nan
        return Series("category", hashes[cells.index])

    def _measure(self, column: Column, notes: Notes) -> NDArray[np.float64]:
        values = np.full(self._rows, np.nan)
        for rows, piece in self._batches.pieces(column.name):
            # A batch's notation was settled on upload, whatever later ones use.
            order = piece.notation.date_order or column.date_order or UNCLEAR
            notation = replace(piece.notation, date_order=order, unit=column.unit)
            try:
                values[rows], strays = replace(piece, notation=notation).measurements(column.kind)
            except Invalid as unclear:
                detail = f"{unclear.detail} That batch must be uploaded again, with that option."
                raise Invalid(unclear.code, detail, column=column.name) from None
            if strays.any():
                first = self._batches.describe_row(rows[strays].min())
                texts = distinct(piece.cells.filter(strays)).texts
                notes.count(f"not_a_{column.kind}", column.name, int(strays.sum()), first, texts)
        return values

    def _read_measurements(self, slot: Slot) -> tuple[NDArray[np.uint64], NDArray[np.bool_]]:
        values, is_date = self._measure(slot.column, self.notes), slot.column.kind == "date"
        self.numbers[:, slot.places] = date_parts(values) if is_date else values[:, None]
        keys = values.view(np.uint64) if is_date else number_bits(values)
        return keys, np.isnan(values)

    def _read_category(self, slot: Slot) -> tuple[NDArray[np.uint64], NDArray[np.bool_]]:
        column = slot.column
        cells = self._texts(column)
        counts = dict(filter(itemgetter(1), zip(cells.texts, cells.counts(), strict=True)))
        values, left_out = choose_values(counts, column.values)
        self.columns[column.name] = replace(column, values=values)
        self.notes.extend(case_notices(column.name, [*values, *counts]))
        if left_out:
            message = (
                f"The column {column.name!r} has {len(values) + left_out:,} different values. "
                f"The commonest {len(values):,} are told apart, and the others count as one."
            )
            self.notes.add(Notice("many_categories", message, column.name))
        self.codes[:, slot.place] = codes = cells.each(Lookup(values).code, np.int32)
        return hash_texts(map(caseless_key, cells.texts))[cells.index], codes == MISSING

    def _read_text(self, slot: Slot) -> tuple[NDArray[np.uint64], NDArray[np.bool_]]:
        cells = self._texts(slot.column)
        self.texts.append(texts := cells.each(free_text, object))
        return hash_texts(map(caseless_key, cells.texts))[cells.index], texts == ""

    def _texts(self, column: Column) -> Distinct:
        """The column over all the batches, blank where a batch lacks it."""
        places = {"": 0}
        index = np.zeros(self._rows, np.int32)
        for rows, piece in self._batches.pieces(column.name):
            cells = piece.categories()
            index[rows] = cells.each(lambda text: places.setdefault(text, len(places)), np.int32)
        return Distinct(list(places), index)
