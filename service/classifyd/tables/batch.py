"""From an uploaded table to a batch that can be stored, or to the reason why it cannot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from classifyd.errors import Invalid, Notice
from classifyd.limits import Limits
from classifyd.tables.arrays import Cells, Distinct, distinct, holds_floats, take
from classifyd.tables.categories import case_notices
from classifyd.tables.cells import quoted, spell
from classifyd.tables.kinds import count_serials, guess_kind
from classifyd.tables.labels import (
    check_class_count,
    class_indices,
    new_classes,
    split_labels,
    undeclared_class,
)
from classifyd.tables.names import (
    align,
    by_known_name,
    name_positions,
    refuse_incomplete,
    refuse_misspelt,
)
from classifyd.tables.notes import Notes
from classifyd.tables.profile import Profile, is_long, profile_of
from classifyd.tables.reading import Reading
from classifyd.tables.stored import pack
from classifyd.tables.summary import Summary
from classifyd.tables.table import Table, check_width, no_rows
from classifyd.tables.typed import MISSING, UNSEEN, Kind, Label

_MOST_SPELLINGS = 20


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
) -> Batch:
    """Checks the table against the network. `known` summarises the batches that it has already."""
    if not len(table):
        raise no_rows()
    notes = Notes()
    if table.names is None:
        table = name_positions(table, known.column_names, label)
    table, label_cells = split_labels(align(table, [*known.column_names, label]), label)
    _check_columns(table, columns, known, limits, notes)

    known_classes = classes or [known_class for known_class, _ in known.labels]
    all_classes, targets = _read_labels(
        table, label, label_cells, known_classes, bool(classes), limits, notes
    )
    kept = np.flatnonzero(targets != MISSING)
    if not len(kept):
        detail = f"No row has a label in the column {label!r}. Blanks and NA count as none."
        raise Invalid("no_rows", detail, column=label)
    counts = np.bincount(targets[kept], minlength=len(all_classes)).tolist()
    labels = [(name, count) for name, count in zip(all_classes, counts, strict=True) if count]

    labelled = table if len(kept) == len(table) else table.take(kept)
    profiles, settled = _survey(labelled, columns, known, notes)
    summary = Summary(len(kept), 1, profiles, labels)
    cells = chain(labelled.columns, [label_cells if labelled is table else take(label_cells, kept)])
    return Batch(pack([*profiles, label], cells, summary, settled), summary, notes.to_list())


def _check_columns(
    table: Table, overrides: Mapping[str, Kind], known: Summary, limits: Limits, notes: Notes
) -> None:
    names = table.names or ()
    if not names:
        raise Invalid("no_columns", "The rows have a label, and nothing to predict it from.")
    new = [name for name in names if name not in known.profiles]
    check_width(len(known.profiles) + len(new), limits)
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
    known: Sequence[Label],
    closed: bool,
    limits: Limits,
    notes: Notes,
) -> tuple[list[Label], NDArray[np.int32]]:
    """The known classes and any new ones, and each row's index among them or MISSING."""
    labels = _without_repeated_headers(table, label, distinct(cells))
    if len(labels.texts) > _MOST_SPELLINGS * limits.max_classes:
        check_class_count(len(labels.texts), label, limits)  # before a million ids are compared
    classes = list(known)
    as_numbers = holds_floats(cells)
    targets = class_indices(labels, classes, as_numbers)
    if len(unseen := np.flatnonzero(targets == UNSEEN)):
        if closed:
            row = int(unseen[0])
            raise undeclared_class(labels.texts[labels.index[row]], known, table.row_number(row))
        classes += new_classes(cells, labels, unseen, known, typed=table.separator is None)
        check_class_count(len(classes), label, limits)
        targets = class_indices(labels, classes, as_numbers)
    notes.count_rows("missing_label", label, table, targets == MISSING, labels)
    present = [spell(classes[at]) for at in np.flatnonzero(np.bincount(targets[targets >= 0]))]
    for notice in case_notices(label, [*present, *labels.texts]):
        notes.add(notice)
    return classes, targets


def _without_repeated_headers(table: Table, label: str, labels: Distinct) -> Distinct:
    """Files that were joined end to end repeat their header. Such a row has no label."""
    if not table.has_header or label not in labels.texts:
        return labels
    first = distinct(table.columns[0])
    repeats = labels.spread([text == label for text in labels.texts], bool)
    repeats &= first.spread([text == table.name(0) for text in first.texts], bool)
    return Distinct(
        [*labels.texts, ""], np.where(repeats, np.int32(len(labels.texts)), labels.index)
    )


def _survey(
    table: Table, overrides: Mapping[str, Kind], known: Summary, notes: Notes
) -> tuple[dict[str, Profile], dict[str, dict[str, str]]]:
    """Each column's profile, and the decimal marks and date orders to keep with the batch."""
    profiles: dict[str, Profile] = {}
    settled: dict[str, dict[str, str]] = {}
    chosen = by_known_name(overrides, table.names or ())
    names = table.names or ()
    witnesses = [at for at, name in enumerate(names) if chosen.get(name) not in ("ignore", "text")]
    table = replace(table, witnesses=witnesses)
    for position, name in enumerate(names):
        before = known.profiles.get(name) or Profile()
        reading = Reading(table, position, before.decimal, before.date_order)
        profile = profiles[name] = profile_of(reading)
        profile.serials = count_serials(name, profile, leads=position == 0 and len(names) > 2)
        if reading.decimal:
            settled.setdefault("decimal", {})[name] = reading.decimal
        if profile.dates and reading.date_order:
            settled.setdefault("date_order", {})[name] = reading.date_order
        if profile.numbers == len(table) and not (reading.decimal or is_long(reading)):
            continue
        kind = chosen.get(name) or guess_kind(name, Profile.merge([before, profile]), leads=False)
        reading.refuse_unclear(kind)
        if kind == "number" or (kind == "date" and profile.dates < profile.filled):
            notes.count_strays(kind, name, table, reading.measurements(kind))
    return profiles, settled
