"""From an uploaded table to a batch that can be stored, or to the reason why it cannot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from classifyd.errors import Invalid, Notice
from classifyd.limits import Limits
from classifyd.tables.arrays import take
from classifyd.tables.batch_file import Metadata, write_batch
from classifyd.tables.cells import quoted
from classifyd.tables.infer.classes import check_new_classes, read_classes
from classifyd.tables.infer.kinds import count_serials, guess_kind
from classifyd.tables.infer.profile import Profile, is_sampled, profile_of
from classifyd.tables.infer.summary import Summary
from classifyd.tables.notes import Notes
from classifyd.tables.parse import names
from classifyd.tables.parse.column import ParsedColumn, find_unit
from classifyd.tables.parse.labels import class_sizes, split_labels
from classifyd.tables.parse.notation import Notation, Resolver
from classifyd.tables.table import Table, check_width, no_rows
from classifyd.tables.typed import MISSING, Kind, Label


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
        table = names.name_positions(table, known.column_names, label)
    table, cells = split_labels(names.align(table, [*known.column_names, label]), label)
    _check_columns(table, columns, known, limits, notes)

    earlier = list(classes or (name for name, _ in known.labels))
    found, targets = read_classes(table, label, cells, earlier, bool(classes), limits, notes)
    kept = np.flatnonzero(targets != MISSING)
    if not len(kept):
        detail = f"No row has a label in the column {label!r}. Blanks and NA count as none."
        raise Invalid("no_rows", detail, column=label)
    if len(found) > len(earlier):
        sizes = np.bincount(targets[kept], minlength=len(found)).tolist()
        counts = list(zip(found, sizes, strict=True))
        check_new_classes(label, counts, len(earlier), class_map or {}, notes)
    if len(kept) < len(table):
        table, cells = table.take(kept), take(cells, kept)

    profiles, notation = _survey(table, columns, known, notes)
    labels = class_sizes(found, targets)
    serials = [name for name, profile in profiles.items() if profile.serials]
    metadata = Metadata(len(table), [name for name, _ in labels], notation, serials)
    summary = Summary(len(table), 1, profiles, labels)
    return Batch(write_batch(table, label, cells, metadata), summary, notes.to_list())


def _check_columns(
    table: Table, overrides: Mapping[str, Kind], known: Summary, limits: Limits, notes: Notes
) -> None:
    if not table.names:
        raise Invalid("no_columns", "The rows have a label, and nothing to predict it from.")
    new = [name for name in table.names if name not in known.profiles]
    check_width(len(known.profiles) + len(new), limits, label=False)
    if not known.batches or table.names == known.column_names:
        return
    kinds = known.kinds(overrides)
    required = [name for name in kinds if kinds[name] != "ignore" and known.in_every_batch(name)]
    # Naming a column in the network's `columns` says that it is meant.
    meant = names.by_known_name(overrides, new)
    names.refuse_misspelt(table, [name for name in new if name not in meant], required)
    names.refuse_incomplete(table, required)
    if new and (table.has_header or len(new) == len(table.names)):
        lacking = f"Earlier batches lack {quoted(new, most=8)}"
        notes.add(Notice("new_column", f"{lacking}, so their rows count as missing there.", new[0]))


def _survey(
    table: Table, overrides: Mapping[str, Kind], known: Summary, notes: Notes
) -> tuple[dict[str, Profile], dict[str, Notation]]:
    """Each column's profile, and its notation where that is not the usual one."""
    header = table.names or ()
    chosen = names.by_known_name(overrides, header)
    clues = [at for at, name in enumerate(header) if chosen.get(name) not in ("ignore", "text")]
    resolver = Resolver(table, clues)
    profiles, notation, usual = {}, {}, Notation()
    for position, name in enumerate(header):
        before = known.profiles.get(name) or Profile()
        column = ParsedColumn.resolve(resolver, position, before.decimal, before.unit)
        if not before.filled and (unit := find_unit(column.cells)):
            column = ParsedColumn.resolve(resolver, position, before.decimal, unit)
        profile = profiles[name] = profile_of(column, leads=position == 0)
        profile.serials = count_serials(name, profile, leads=position == 0 and len(header) > 2)
        if profile.dates:
            column = column.with_date_order(resolver, before.date_order)
            profile.adopt(column.notation)
        if column.notation != usual:
            notation[name] = column.notation
        elif profile.numbers == profile.filled and not is_sampled(column):
            continue
        merged, rows = Profile.merge([before, profile]), known.rows + len(table)
        kind = chosen.get(name) or guess_kind(name, merged, rows, leads=False)
        column.refuse_unclear(kind)
        if kind == "number" or (kind == "date" and profile.dates < profile.filled):
            strays = column.measurements(kind)[1]
            notes.count_rows(f"not_a_{kind}", name, table, strays, column.cells)
    return profiles, notation
