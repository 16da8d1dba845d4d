"""Turning a request's rows into a version's inputs. Nothing is guessed here: kinds are frozen."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import nan

import numpy as np
from numpy.typing import NDArray

from classifyd.errors import Notice
from classifyd.tables.arrays import (
    Distinct,
    any_in_columns,
    distinct,
    filled,
    first_match,
    text_bytes,
    to_list,
)
from classifyd.tables.cells import Cell, count_words, free_text, quoted, spell
from classifyd.tables.matching import Match, Source, match_columns
from classifyd.tables.notes import Notes
from classifyd.tables.parse import labels
from classifyd.tables.parse.categories import Lookup
from classifyd.tables.parse.column import ParsedColumn, portable_values, with_decimal_point
from classifyd.tables.parse.dates import date_parts
from classifyd.tables.parse.names import align, match_names, name_positions
from classifyd.tables.parse.notation import DATE_ORDER, DECIMAL, YEAR_PLACE, Resolver
from classifyd.tables.parse.numbers import read_number
from classifyd.tables.slots import Slot, lay_out
from classifyd.tables.table import Table
from classifyd.tables.typed import MISSING, UNSEEN, Column, Features, Label

_MOST_MATCHES = 32


class Converter:
    """Made once for each loaded version, and shared by threads."""

    def __init__(self, columns: tuple[Column, ...], label: str, classes: tuple[Label, ...]) -> None:
        self._label = label
        self._classes = classes
        self._columns = {column.name: column for column in columns}
        self._names = tuple(self._columns)
        self._layout = lay_out(columns)
        self._lookups = [Lookup(column.values) for column in columns if column.kind == "category"]
        self._knows_commas = any(column.decimal == "," for column in columns)
        self._matches: dict[tuple[object, bool, bool], Match] = {}

    def shaped(self, table: Table) -> Table:
        """A JSON object of lists is one row if training had such lists: vectors, or tags."""
        if table.as_one_row is None:
            return table
        known = match_names(table.names or (), self._names)
        for name, cells in zip(table.names or (), table.columns, strict=True):
            if column := self._columns.get(known.get(name, "")):
                takes_tags = column.kind == "text" or any(", " in one for one in column.values)
                if not takes_tags or max(map(count_words, distinct(cells).texts)) > 2:
                    return table
        return table.as_one_row

    def features(self, table: Table, notes: Notes) -> Features:
        table, match = self._match(table)
        notes.extend((*table.warnings, *match.unknown))
        for parent, notice in match.parents:
            if filled(table.columns[parent]).any():
                notes.add(notice)
        resolver = Resolver(table, match.measured, trained=True)
        if table.columns.row is not None and table.options.decimal is None:
            numbers, codes, unread = self._read_row(table.columns.row, match)
        else:
            numbers, codes, unread = self._read_plain_numbers(resolver, match)
        texts = []
        for slot, position in unread + match.others:
            column = slot.column
            if column.kind == "text":
                absent = Distinct([""], np.zeros(len(table), np.int32))
                cells = absent if position is None else distinct(table.columns[position])
                texts.append(cells.each(free_text, object))
                missing = texts[-1] == ""
            elif position is None:
                missing = np.ones(len(table), bool)
            elif column.kind == "category":
                codes[:, slot.place] = found = self._read_codes(resolver, slot, position, notes)
                missing = found == MISSING
            else:
                numbers[:, slot.places], missing = _measure(resolver, column, position, notes)
            if not column.saw_missing:
                notes.count_rows("missing_value", column.name, table, missing)
        return Features(numbers, codes, tuple(texts))

    def labelled(
        self, table: Table, notes: Notes, class_map: Mapping[str, Label] | None = None
    ) -> tuple[Table, Features, NDArray[np.int32]]:
        """The rows that can be scored, their features and their classes. There may be none."""
        table, cells = labels.split_labels(self._aligned(table, self._label), self._label)
        sent, class_map = distinct(cells), class_map or {}
        # A version from before a renaming still has the old class, and keeps it.
        mapped = list(map(spell, labels.renamed(sent.texts, class_map)))
        places_among = partial(labels.class_places, as_numbers=labels.holds_floats(cells))
        places = places_among(sent.texts, self._classes)
        for classes in (self._classes, labels.renamed(self._classes, class_map)):
            places = np.where(places == UNSEEN, places_among(mapped, classes), places)
        if UNSEEN in places:
            unknown = [text for text, at in zip(mapped, places, strict=True) if at == UNSEEN]
            absent = set(range(len(self._classes))) - set(places.tolist())
            labels.refuse_respelled(unknown, [self._classes[at] for at in absent], self._label)
        targets = places[sent.index]
        notes.count_rows("missing_label", self._label, table, targets == MISSING, cells)
        notes.count_rows("unknown_class", self._label, table, targets == UNSEEN, cells)
        kept = np.flatnonzero(targets >= 0)
        table = table if len(kept) == len(table) else table.take(kept)
        return table, self.features(table, notes), targets[kept]

    def cells(self, table: Table, key: str | None = None) -> dict[str, Sequence[Cell]]:
        """The version's columns that the table has, written so that they read alike anywhere.

        The column `key` stays as it was sent, even where it looks like a number or a date.
        """
        table, match = self._match(table)
        options, row = table.options, table.columns.row
        if row is not None and not (options.decimal or options.date_order or self._knows_commas):
            return {name: (row[position],) for name, position in match.positions.items()}
        resolver = Resolver(table, match.measured, trained=True)

        def values(column: Column, at: int) -> list[Cell]:
            if column.name == key:
                return to_list(table.columns[at])
            if column.kind != "number":
                return portable_values(table, at, None)
            mark = resolver.decimal(table.name(at), table.columns[at], column.decimal)
            return portable_values(table, at, mark)

        return {name: values(self._columns[name], at) for name, at in match.positions.items()}

    def _aligned(self, table: Table, label: str | None = None) -> Table:
        if table.names is None:
            return name_positions(table, self._names, label)
        return align(table, [*self._names, self._label])

    def _match(self, table: Table) -> tuple[Table, Match]:
        key = table.names or len(table.columns), table.has_header, table.rows == 1
        if match := self._matches.get(key):
            return table, match
        aligned = self._aligned(table)
        match = match_columns(aligned, self._names, self._label, self._layout)
        # Among sparse rows, what a name means may depend on which of them have it.
        by_names_alone = table.has_header or table.rows == 1 or not match.unknown
        if len(aligned.columns) < len(table.columns):
            return aligned, match
        if by_names_alone:
            if len(self._matches) >= _MOST_MATCHES:
                self._matches.clear()
            self._matches[key] = match
        return table, match

    def _read_row(
        self, row: Sequence[Cell], match: Match
    ) -> tuple[NDArray[np.float64], NDArray[np.int32], list[Source]]:
        """A single row's ordinary cells, without the cost of an array for each column."""
        numbers = [nan] * self._layout.numbers
        codes = [MISSING] * self._layout.categories
        unread: list[Source] = []
        for slot, position in match.numbers:
            cell = row[position]
            if type(cell) is str and not ("," in cell or "%" in cell or slot.column.decimal == ","):
                cell = read_number(cell, None)
            if (type(cell) is float or type(cell) is int) and -1e308 < cell < 1e308:
                numbers[slot.place] = cell
            elif not (slot.column.saw_missing and row[position] is None):
                unread.append((slot, position))
        for slot, position in match.categories:
            code = self._lookups[slot.place].code(spell(row[position]))
            if code >= 0 or (code == MISSING and slot.column.saw_missing):
                codes[slot.place] = code
            else:
                unread.append((slot, position))
        return np.array([numbers], np.float64), np.array([codes], np.int32), unread

    def _read_plain_numbers(
        self, resolver: Resolver, match: Match
    ) -> tuple[NDArray[np.float64], NDArray[np.int32], list[Source]]:
        """Room for the features, filled with the columns that hold nothing but plain numbers."""
        table, layout = resolver.table, self._layout
        numbers = found = table.columns.numbers([at for _, at in match.numbers], len(table))
        if len(match.numbers) < layout.numbers:
            numbers = np.full((len(table), layout.numbers), nan)
            numbers[:, [slot.place for slot, _ in match.numbers]] = found
        unread: list[Source] = [*match.categories]
        if table.separator or not np.isfinite(found).all():
            gaps, words = any_in_columns(np.isnan(found)), any_in_columns(np.isinf(found))
            for (slot, at), gap, word in zip(match.numbers, gaps, words, strict=True):
                name, column = table.name(at), slot.column
                in_doubt = table.separator and resolver.point_may_group(name, column.decimal)
                if word or in_doubt or (gap and not column.saw_missing):
                    unread.append((slot, at))
        return numbers, np.full((len(table), layout.categories), MISSING, np.int32), unread

    def _read_codes(
        self, resolver: Resolver, slot: Slot, position: int, notes: Notes
    ) -> NDArray[np.int32]:
        table, column, lookup = resolver.table, slot.column, self._lookups[slot.place]
        sent = table.columns[position]
        if resolver.rows_apart:
            cells, mark = distinct(sent), table.options.decimal or column.decimal
            found = [_code_alone(text, lookup, mark) for text in cells.texts]
        else:
            cells = ParsedColumn.resolve(resolver, position, column.decimal).categories()
            found = list(map(lookup.code, cells.texts))
        codes: NDArray[np.int32] = cells.spread(found, np.int32)
        if UNSEEN in found:
            pairs = zip(cells.texts, found, strict=True)
            nearest = [lookup.nearest_code(text) if at == UNSEEN else at for text, at in pairs]
            exact, codes = codes, cells.spread(nearest, np.int32)
            notes.count_rows("case_folded", column.name, table, codes != exact, sent)
            notes.count_rows("unseen_category", column.name, table, codes == UNSEEN, sent)
        return codes


def _code_alone(text: str, lookup: Lookup, decimal: str | None) -> int:
    """A cell that is read by itself may have a decimal comma, where training's had a point."""
    code = lookup.code(text)
    if code == UNSEEN and (decimal == "," or "," in text):
        pointed = with_decimal_point(text) if decimal == "," else text
        others = map(lookup.code, filter(None, [pointed, spell(read_number(text, decimal))]))
        return next((other for other in others if other >= 0), code)
    return code


def _measure(
    resolver: Resolver, column: Column, position: int, notes: Notes
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """A number's or a date's features, and the rows that have no value."""
    parsed = ParsedColumn.resolve(resolver, position, column.decimal, column.unit)
    if column.kind == "date":
        parsed = parsed.with_date_order(resolver, column.date_order)
    values, strays = replace(parsed, name=column.name).measurements(column.kind)
    notes.count_rows(f"not_a_{column.kind}", column.name, resolver.table, strays, parsed.cells)
    missing = np.isnan(values) & ~strays
    if not resolver.rows_apart:
        _note_other_notation(resolver.table, column, parsed, notes)
    if column.kind == "date":
        return date_parts(values), missing
    # Someone who trained on 12% and now sends 12, or the reverse, is out by a factor of 100.
    differs = column.percent != (b"%" in text_bytes(parsed.cells))
    if differs and (not column.percent or (np.abs(values) > 1).any()):
        sides = "training and not here" if column.percent else "these rows and not in training"
        message = f"The column {column.name!r} has % signs in {sides}. 12% is read as 0.12."
        notes.add(Notice("percent_sign", message, column.name))
    return values[:, None], missing


def _note_other_notation(table: Table, column: Column, parsed: ParsedColumn, notes: Notes) -> None:
    question = DATE_ORDER if column.kind == "date" else DECIMAL
    used, trained, stated = (
        getattr(one, question.option) for one in (parsed.notation, column, table.options)
    )
    if question is DECIMAL and table.separator == ",":
        trained = trained or "."
    if used == "dmy" and not stated and YEAR_PLACE.answers_in(parsed.cells[:8]) == {"ymd"}:
        message = (
            f"The dates in the column {column.name!r} seem to give the year first, unlike those "
            "that training read. They were read day first. If that is wrong, add _date_order=ymd."
        )
        notes.add(Notice("other_notation", message, column.name))
    if None in (used, trained) or used == trained or stated:
        return
    if found := first_match(parsed.amounts, question.unclear):
        message = (
            f"In the column {column.name!r}, cells such as {quoted([found[1]])} (row "
            f"{table.row_number(found[0])}) were read as the file suggests, with "
            f"_{question.option} as {used!r}, and not as in training. That option settles it."
        )
        notes.add(Notice("other_notation", message, column.name))
