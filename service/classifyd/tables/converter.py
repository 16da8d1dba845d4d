"""Turning a request's rows into a version's inputs. Nothing is guessed here: kinds are frozen."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import isfinite, nan

import numpy as np
from numpy.typing import NDArray

from classifyd.errors import Invalid, Notice
from classifyd.tables.arrays import (
    Distinct,
    distinct,
    holds_floats,
    typed_numbers,
)
from classifyd.tables.categories import Lookup
from classifyd.tables.cells import SCALARS, free_text, quoted, spell
from classifyd.tables.labels import class_indices, renamed, split_labels
from classifyd.tables.measuring import note_missing, read_measurements
from classifyd.tables.names import (
    align,
    describe_header,
    filled,
    name_positions,
    parent_names,
    refuse_incomplete,
    refuse_misspelt,
)
from classifyd.tables.notes import Notes
from classifyd.tables.numerals import read_number
from classifyd.tables.reading import Reading, with_decimal_point
from classifyd.tables.slots import Slot, lay_out
from classifyd.tables.table import Table
from classifyd.tables.typed import MISSING, UNSEEN, Column, Features, Label, Texts

_MOST_PLANS = 32
_MOST_NAMED_UNKNOWN = 20

Source = tuple[Slot, int | None]
"""A used column, and its position in the table if it is there."""


@dataclass(frozen=True)
class _Plan:
    """Where each used column is in tables with certain names."""

    numbers: list[tuple[int, int, Slot]]
    categories: list[tuple[int, int, Slot]]
    """As with numbers: the position in the table, the place among the features, and the slot."""
    others: list[Source]
    """Dates, texts, percentages and absent columns."""
    unknown: list[Notice]
    parents: list[tuple[int, Notice]]
    """Columns such as user beside a known user.age. They are unknown only if they hold a value."""
    measured: list[int]
    """The positions of the numbers and dates, which alone show how a file writes those."""

    @cached_property
    def is_in_order(self) -> bool:
        """Whether there are only numbers, each in the place that it has among the features."""
        in_place = all(position == place for position, place, _ in self.numbers)
        return in_place and not (self.categories or self.others)


class Converter:
    """Made once for each loaded version, and shared by threads."""

    def __init__(self, columns: tuple[Column, ...], label: str, classes: tuple[Label, ...]) -> None:
        self._label = label
        self._classes = classes
        self._names = [column.name for column in columns]
        self._layout = lay_out(columns)
        self._lookups = [Lookup(column.values) for column in columns if column.kind == "category"]
        self._plans: dict[tuple[object, bool], _Plan] = {}

    def features(self, table: Table, notes: Notes) -> Features:
        table.rows_apart = not table.has_header
        table, plan = self._plan(table)
        table.witnesses = plan.measured
        for notice in plan.unknown:
            notes.add(notice)
        for parent, notice in plan.parents:
            if filled(table.columns[parent]).any():
                notes.add(notice)
        if table.rows == 1 and table.options.decimal is None and not table.has_header:
            numbers, codes, unread = self._read_row(table, plan)
        else:
            numbers, codes, unread = self._read_typed(table, plan)
        texts = []
        for slot, position in unread + plan.others:
            if slot.column.kind == "text":
                texts.append(self._read_text(table, slot.column, position, notes))
            elif position is None:
                note_missing(table, slot.column, np.ones(len(table), bool), notes)
            elif slot.column.kind == "category":
                codes[:, slot.place] = self._read_codes(table, slot, position, notes)
            else:
                numbers[:, slot.places] = read_measurements(table, slot.column, position, notes)
        return Features(numbers, codes, tuple(texts))

    def labelled(
        self, table: Table, notes: Notes, class_map: Mapping[str, Label] | None = None
    ) -> tuple[Features, NDArray[np.int32]]:
        """The rows that can be scored, with their classes' indices. There may be none."""
        if table.names is None:
            table = name_positions(table, self._names, self._label)
        table, cells = split_labels(align(table, [*self._names, self._label]), self._label)
        labels = distinct(cells)
        targets = class_indices(labels, self._classes, holds_floats(cells))
        if class_map:
            # A version from before the renaming still has the old class, and keeps it.
            mapped = Distinct(list(map(spell, renamed(labels.texts, class_map))), labels.index)
            unknown = targets == UNSEEN
            targets[unknown] = class_indices(mapped, self._classes, holds_floats(cells))[unknown]
        notes.count_rows("missing_label", self._label, table, targets == MISSING, labels)
        notes.count_rows("unknown_class", self._label, table, targets == UNSEEN, labels)
        kept = np.flatnonzero(targets >= 0)
        return self.features(
            table if len(kept) == len(table) else table.take(kept), notes
        ), targets[kept]

    def _plan(self, table: Table) -> tuple[Table, _Plan]:
        key = (len(table.columns) if table.names is None else table.names, table.has_header)
        # Among sparse rows, what an unknown name means depends on which of them have it.
        by_names_alone = table.has_header or table.rows == 1
        plan = self._plans.get(key)
        if plan is not None and (by_names_alone or not plan.unknown):
            return table, plan
        if table.names is None:
            aligned = name_positions(table, self._names)
        else:
            aligned = align(table, [*self._names, self._label])
        plan = self._make_plan(aligned)
        if by_names_alone or (not plan.unknown and len(aligned.columns) == len(table.columns)):
            if len(self._plans) >= _MOST_PLANS:
                self._plans.clear()
            self._plans[key] = plan
        return aligned, plan

    def _make_plan(self, table: Table) -> _Plan:
        positions = {name: position for position, name in enumerate(table.names or ())}
        used = [slot.column for slot in self._layout.slots]
        expected = {*self._names, self._label}
        parents = parent_names(self._names).intersection(positions) - expected
        unknown = [name for name in positions if name not in expected and name not in parents]
        refuse_misspelt(table, unknown, [column.name for column in used])
        if not any(column.name in positions for column in used):
            wanted = quoted([column.name for column in used], most=8)
            detail = f"None of the version's columns was sent: {wanted}. {describe_header(table)}"
            raise Invalid("no_known_column", detail)
        refuse_incomplete(table, [column.name for column in used if column.required])
        plan = _Plan([], [], [], _unknown_notices(unknown), [], [])
        plan.parents.extend(
            (positions[name], _unknown_notices([name])[0]) for name in sorted(parents)
        )
        for slot in self._layout.slots:
            position, kind = positions.get(slot.column.name), slot.column.kind
            if position is not None and kind in ("number", "date"):
                plan.measured.append(position)
            if position is not None and kind in ("number", "category") and not slot.column.percent:
                (plan.numbers if kind == "number" else plan.categories).append(
                    (position, slot.place, slot)
                )
            elif position is not None or kind == "text" or not slot.column.saw_missing:
                plan.others.append((slot, position))
        return plan

    def _read_row(
        self, table: Table, plan: _Plan
    ) -> tuple[NDArray[np.float64], NDArray[np.int32], list[Source]]:
        """A single row's ordinary cells, without the cost of an array for each column."""
        columns = table.columns
        row = (
            columns[:, 0].tolist()
            if isinstance(columns, np.ndarray)
            else [cells[0] for cells in columns]
        )
        numbers = [nan] * self._layout.numbers
        codes = [MISSING] * self._layout.categories
        unread: list[Source] = []
        for position, place, slot in plan.numbers:
            cell = row[position]
            if type(cell) is str and not ("," in cell or "%" in cell or slot.column.decimal == ","):
                cell = read_number(cell, None)
            if (type(cell) is float and isfinite(cell)) or type(cell) is int:
                numbers[place] = cell
            elif not (slot.column.saw_missing and row[position] is None):
                unread.append((slot, position))
        for position, place, slot in plan.categories:
            cell = row[position]
            code = self._lookups[place].code(spell(cell)) if type(cell) in SCALARS else UNSEEN
            if code >= 0 or (code == MISSING and slot.column.saw_missing):
                codes[place] = code
            else:
                unread.append((slot, position))
        return np.array([numbers], np.float64), np.array([codes], np.int32), unread

    def _read_typed(
        self, table: Table, plan: _Plan
    ) -> tuple[NDArray[np.float64], NDArray[np.int32], list[Source]]:
        """Room for the features, filled with the columns that are finite numbers already."""
        columns, layout = table.columns, self._layout
        if (
            isinstance(columns, np.ndarray)
            and plan.is_in_order
            and len(columns) == len(plan.numbers) == layout.numbers
        ):
            numbers = np.array(columns.T, np.float64, order="C")
        else:
            by_column = np.full((layout.numbers, len(table)), nan)
            for position, place, _ in plan.numbers:
                if (typed := typed_numbers(columns[position])) is not None:
                    by_column[place] = typed
            numbers = np.ascontiguousarray(by_column.T)
        unread: list[Source] = [(slot, position) for position, _, slot in plan.categories]
        if not (finite := np.isfinite(numbers)).all():
            done = np.logical_and.reduce(finite)
            unread += [
                (slot, position) for position, place, slot in plan.numbers if not done[place]
            ]
        return numbers, np.full((len(table), layout.categories), MISSING, np.int32), unread

    def _read_codes(
        self, table: Table, slot: Slot, position: int, notes: Notes
    ) -> NDArray[np.int32]:
        column, lookup = slot.column, self._lookups[slot.place]
        if table.rows_apart:
            cells, mark = distinct(table.columns[position]), table.options.decimal or column.decimal
            cells = Distinct([_as_known(text, lookup, mark) for text in cells.texts], cells.index)
        else:
            cells = Reading(table, position, column.decimal).values()
        found = list(map(lookup.code, cells.texts))
        codes: NDArray[np.int32] = cells.spread(found, np.int32)
        if UNSEEN in found:
            unseen = codes == UNSEEN
            codes[unseen] = cells.spread(list(map(lookup.nearest_code, cells.texts)), np.int32)[
                unseen
            ]
            notes.count_rows("case_folded", column.name, table, unseen & (codes >= 0), cells)
            notes.count_rows("unseen_category", column.name, table, codes == UNSEEN, cells)
        if MISSING in found:
            note_missing(table, column, codes == MISSING, notes)
        return codes

    def _read_text(self, table: Table, column: Column, position: int | None, notes: Notes) -> Texts:
        absent = Distinct([""], np.zeros(len(table), np.int32))
        cells = absent if position is None else distinct(table.columns[position])
        texts = cells.spread(list(map(free_text, cells.texts)), object)
        note_missing(table, column, texts == "", notes)
        return texts


def _as_known(text: str, lookup: Lookup, decimal: str | None) -> str:
    """A category as it is, or with a decimal point if only that spelling is known."""
    if (decimal == "," or "," in text) and lookup.code(text) == UNSEEN:
        number = read_number(text, decimal)
        for other in (with_decimal_point(text) if decimal == "," else text, spell(number)):
            if other and lookup.code(other) >= 0:
                return other
    return text


def _unknown_notices(names: list[str]) -> list[Notice]:
    notices = [
        Notice("unknown_column", f"The column {name!r} was not in training, and is ignored.", name)
        for name in names[:_MOST_NAMED_UNKNOWN]
    ]
    if others := len(names) - len(notices):
        notices.append(Notice("unknown_column", f"{others:,} more unknown columns are ignored."))
    return notices
