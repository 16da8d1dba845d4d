"""Where a version's columns are among a request's, and which of the request's it does not know."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from classifyd.errors import Invalid, Notice
from classifyd.tables.cells import quoted
from classifyd.tables.parse.names import (
    describe_header,
    parent_names,
    refuse_incomplete,
    refuse_misspelt,
)
from classifyd.tables.slots import Layout, Slot
from classifyd.tables.table import Table

_MOST_NAMED_UNKNOWN = 20

Source = tuple[Slot, int | None]
"""A used column, and its position in the table if it is there."""


@dataclass
class Match:
    """It holds for every table with the same names, so it is remembered."""

    positions: dict[str, int]
    """Of all the version's columns that the table has, ignored ones too."""
    unknown: list[Notice]
    parents: list[tuple[int, Notice]]
    """Columns such as user beside a known user.age. They are unknown only if they hold a value."""
    numbers: list[tuple[Slot, int]] = field(default_factory=list)
    categories: list[tuple[Slot, int]] = field(default_factory=list)
    others: list[Source] = field(default_factory=list)
    """Dates, texts, percentages and absent columns."""
    measured: list[int] = field(default_factory=list)
    """The positions of the numbers and dates, which alone show how a file writes those."""


def match_columns(table: Table, known: Sequence[str], label: str, layout: Layout) -> Match:
    """The table's names must be aligned with the known ones already."""
    positions = {name: position for position, name in enumerate(table.names or ())}
    used = [slot.column for slot in layout.slots]
    expected = {*known, label}
    parents = parent_names(known).intersection(positions) - expected
    unknown = [name for name in positions if name not in expected and name not in parents]
    refuse_misspelt(table, unknown, [column.name for column in used])
    if not any(column.name in positions for column in used):
        wanted = quoted([column.name for column in used], most=8)
        detail = f"None of the version's columns was sent: {wanted}. {describe_header(table)}"
        raise Invalid("no_known_column", detail)
    refuse_incomplete(table, [column.name for column in used if column.required])
    match = Match(
        {name: positions[name] for name in known if name in positions},
        _unknown_notices(unknown),
        [(positions[name], _unknown_notices([name])[0]) for name in sorted(parents)],
    )
    for slot in layout.slots:
        position, kind = positions.get(slot.column.name), slot.column.kind
        if position is not None and kind in ("number", "date"):
            match.measured.append(position)
        if position is not None and kind in ("number", "category") and not slot.column.percent:
            plain = match.numbers if kind == "number" else match.categories
            plain.append((slot, position))
        elif position is not None or kind == "text" or not slot.column.saw_missing:
            match.others.append((slot, position))
    return match


def _unknown_notices(names: list[str]) -> list[Notice]:
    notices = [
        Notice("unknown_column", f"The column {name!r} was not in training, and is ignored.", name)
        for name in names[:_MOST_NAMED_UNKNOWN]
    ]
    if others := len(names) - len(notices):
        notices.append(Notice("unknown_column", f"{others:,} more unknown columns are ignored."))
    return notices
