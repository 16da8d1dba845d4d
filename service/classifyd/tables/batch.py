"""From an uploaded table to a batch that can be stored, or to the reason why it cannot."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from classifyd.errors import Invalid, Notice, TooLarge
from classifyd.limits import Limits
from classifyd.tables.arrays import Cells, Distinct, distinct, take, to_list
from classifyd.tables.batch_file import Metadata, write_batch
from classifyd.tables.cells import EXACT_DIGITS, Cell, is_boolean, quoted, spell
from classifyd.tables.infer import advice
from classifyd.tables.infer.kinds import count_serials, guess_kind
from classifyd.tables.infer.profile import Profile, is_sampled, profile_of
from classifyd.tables.infer.summary import Summary
from classifyd.tables.notes import Notes
from classifyd.tables.parse.categories import case_notices
from classifyd.tables.parse.column import ParsedColumn, find_unit
from classifyd.tables.parse.labels import (
    class_places,
    classes_of,
    holds_floats,
    label_key,
    refuse_respelled,
    renamed,
    split_labels,
    undeclared_class,
)
from classifyd.tables.parse.names import (
    align,
    by_known_name,
    name_positions,
    refuse_incomplete,
    refuse_misspelt,
)
from classifyd.tables.parse.notation import Notation, Resolver
from classifyd.tables.table import Table, check_width, no_rows
from classifyd.tables.typed import MISSING, UNSEEN, Kind, Label

_MOST_SPELLINGS = 20
_PLAIN_INTEGER = re.compile(rf"0|-?[1-9][0-9]{{0,{EXACT_DIGITS - 1}}}")


@dataclass(frozen=True)
class Batch:
    data: bytes
    summary: Summary
    warnings: list[Notice]

    @property
    def rows(self) -> int:
        return self.summary.rows


def prepare_batch(
    table: Table,
    *,
    label: str,
    classes: Sequence[Label] | None,
    columns: Mapping[str, Kind],
    known: Summary,
    limits: Limits,
    class_map: Mapping[str, Label] | None = None,
) -> Batch:
    """Checks the table against the network. `known` summarises the batches that it has already."""
    if not len(table):
        raise no_rows()
    notes = Notes(table.warnings)
    if table.names is None:
        table = name_positions(table, known.column_names, label)
    table, cells = split_labels(align(table, [*known.column_names, label]), label)
    _check_columns(table, columns, known, limits, notes)

    earlier = list(classes or classes_of(name for name, _ in known.labels))
    found, targets = _read_labels(table, label, cells, earlier, bool(classes), limits, notes)
    kept = np.flatnonzero(targets != MISSING)
    if not len(kept):
        detail = f"No row has a label in the column {label!r}. Blanks and NA count as none."
        raise Invalid("no_rows", detail, column=label)
    counts = list(
        zip(found, np.bincount(targets[kept], minlength=len(found)).tolist(), strict=True)
    )
    if new := found[len(earlier) :]:
        mapped = renamed(new, class_map or {})
        unmapped = [name for name, other in zip(new, mapped, strict=True) if name is other]
        refuse_respelled(unmapped, [name for name, count in counts if not count], label)
        notes.extend(advice.on_new_classes(label, unmapped, [*known.labels, *counts]))

    if len(kept) < len(table):
        table, cells = table.take(kept), take(cells, kept)
    labels = [(name, count) for name, count in counts if count]
    data, summary = store_rows(table, label, cells, labels, columns, known, notes)
    return Batch(data, summary, notes.to_list())


def store_rows(
    table: Table,
    label: str,
    label_cells: Cells,
    labels: list[tuple[Label, int]],
    overrides: Mapping[str, Kind],
    known: Summary,
    notes: Notes,
) -> tuple[bytes, Summary]:
    """Settles each column's notation and profile, and writes the batch's file."""
    names = table.names or ()
    chosen = by_known_name(overrides, names)
    clues = [at for at, name in enumerate(names) if chosen.get(name) not in ("ignore", "text")]
    resolver = Resolver(table, clues)
    profiles: dict[str, Profile] = {}
    notation: dict[str, Notation] = {}
    for position, name in enumerate(names):
        before = known.profiles.get(name) or Profile()
        unit = before.unit if before.filled else find_unit(table.columns[position])
        column = ParsedColumn.resolve(resolver, position, Notation(before.decimal, None, unit))
        profile = profiles[name] = profile_of(column, leads=position == 0)
        profile.serials = count_serials(name, profile, leads=position == 0 and len(names) > 2)
        if profile.dates:
            column = column.with_date_order(resolver, before.date_order)
            profile.notation = column.notation
        if column.notation != Notation():
            notation[name] = column.notation
        if profile.numbers == profile.filled and not (name in notation or is_sampled(column)):
            continue
        merged, rows = Profile.merge([before, profile]), known.rows + len(table)
        kind = chosen.get(name) or guess_kind(name, merged, rows, leads=False)
        column.refuse_unclear(kind)
        if kind == "number" or (kind == "date" and profile.dates < profile.filled):
            notes.count_strays(kind, column, column.measurements(kind))
    serials = [name for name in names if profiles[name].serials]
    metadata = Metadata(len(table), [name for name, _ in labels], notation, serials)
    return write_batch(table, label, label_cells, metadata), Summary(
        len(table), 1, profiles, labels
    )


def _check_columns(
    table: Table, overrides: Mapping[str, Kind], known: Summary, limits: Limits, notes: Notes
) -> None:
    names = table.names or ()
    if not names:
        raise Invalid("no_columns", "The rows have a label, and nothing to predict it from.")
    new = [name for name in names if name not in known.profiles]
    check_width(len(known.profiles) + len(new), limits, label=False)
    if not known.batches or names == known.column_names:
        return
    kinds = known.kinds(overrides)
    required = [name for name in kinds if kinds[name] != "ignore" and known.in_every_batch(name)]
    # Naming a column in the network's `columns` says that it is meant.
    meant = by_known_name(overrides, new)
    refuse_misspelt(table, [name for name in new if name not in meant], required)
    refuse_incomplete(table, required)
    if new and (table.has_header or len(new) == len(names)):
        message = (
            f"Earlier batches lack {quoted(new, most=8)}, so their rows count as missing there."
        )
        notes.add(Notice("new_column", message, new[0]))


def _read_labels(
    table: Table,
    label: str,
    cells: Cells,
    known: list[Label],
    closed: bool,
    limits: Limits,
    notes: Notes,
) -> tuple[list[Label], NDArray[np.int32]]:
    """The known classes and any new ones, and each row's index among them or MISSING."""
    labels = _without_repeated_headers(table, label, distinct(cells))
    if len(labels.texts) > _MOST_SPELLINGS * limits.max_classes:
        _check_class_count(len(labels.texts), label, limits)  # before a million ids are compared
    classes, as_numbers = known, holds_floats(cells)
    targets = class_places(labels.texts, classes, as_numbers, closed)[labels.index]
    if len(unseen := np.flatnonzero(targets == UNSEEN)):
        if closed:
            row = int(unseen[0])
            raise undeclared_class(labels.texts[labels.index[row]], known, table.row_number(row))
        firsts = unseen[np.sort(np.unique(labels.index[unseen], return_index=True)[1])]
        classes = known + _new_classes(to_list(take(cells, firsts)), known, table.separator is None)
        _check_class_count(len(classes), label, limits)
        targets = class_places(labels.texts, classes, as_numbers, closed)[labels.index]
    notes.count_rows("missing_label", label, table, targets == MISSING, labels)
    present = [spell(classes[at]) for at in np.flatnonzero(np.bincount(targets[targets >= 0]))]
    declared = set(map(spell, known if closed else ()))
    if not declared.issuperset(labels.texts):
        notes.extend(case_notices(label, [*present, *labels.texts]))
    return classes, targets


def _check_class_count(count: int, label: str, limits: Limits) -> None:
    if count > limits.max_classes:
        detail = (
            f"The label {label!r} has {count:,} different values, and the limit is "
            f"{limits.max_classes:,} classes. Is it an id or a measurement?"
        )
        raise TooLarge("too_many_classes", detail, column=label)


def _new_classes(cells: Sequence[Cell], known: Sequence[Label], typed: bool) -> list[Label]:
    """Each class as its first cell has it.

    Text files have no types, so there a label follows the known ones, or else the whole column.
    """
    found: dict[str, Label] = {}
    for cell in cells:
        is_whole = isinstance(cell, float) and _PLAIN_INTEGER.fullmatch(spell(cell))
        sent = cell if isinstance(cell, int | float) else spell(cell)
        found.setdefault(label_key(sent), int(sent) if is_whole else sent)
    if typed or any(isinstance(label, str) for label in known):
        return list(found.values())
    if all(map(_PLAIN_INTEGER.fullmatch, found)):
        return list(map(int, found))
    return [key == "true" for key in found] if all(map(is_boolean, found)) else list(found.values())


def _without_repeated_headers(table: Table, label: str, labels: Distinct) -> Distinct:
    """Files that were joined end to end repeat their header. Such a row has no label."""
    if not table.has_header or label not in labels.texts:
        return labels
    first = distinct(table.columns[0])
    repeats = labels.spread([text == label for text in labels.texts], bool)
    repeats &= first.spread([text == table.name(0) for text in first.texts], bool)
    index = np.where(repeats, np.int32(len(labels.texts)), labels.index)
    return Distinct([*labels.texts, ""], index)
