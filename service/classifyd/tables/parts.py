"""A job's stored batches as a few tables, so that many short ones cost little more than one."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import orjson

from classifyd.tables.arrays import Rows
from classifyd.tables.formats.records import sparse_columns
from classifyd.tables.names import match_names
from classifyd.tables.profile import Profile, profile_of
from classifyd.tables.reading import Reading
from classifyd.tables.stored import Stored, unpack
from classifyd.tables.summary import Summary
from classifyd.tables.table import Table


@dataclass(frozen=True)
class Part:
    table: Table
    """Its last column is the label."""
    rows: Rows | slice
    """Where its rows go among the job's."""
    positions: dict[str, int]
    profiles: Sequence[Profile]


@dataclass(frozen=True)
class Batches:
    parts: list[Part]
    summary: Summary
    starts: Rows
    """Each batch's first row among the job's."""

    def describe_row(self, row: int) -> str:
        batch = int(np.searchsorted(self.starts, row, side="right"))
        place = f"row {row - self.starts[batch - 1] + 1}"
        return place if len(self.starts) == 1 else f"{place} of the {_ordinal(batch)} batch"


def open_batches(batches: Iterable[bytes], inherited: Sequence[str]) -> Batches:
    """`inherited` are the names of a parent's columns, which keep their spelling and order."""
    presence = Counter(dict.fromkeys(inherited, 0))
    parts, starts, labels = [], [], []
    short: dict[bytes, list[tuple[int, Stored]]] = defaultdict(list)
    rows = 0
    for stored in map(unpack, batches):
        header = stored.header
        if not presence.keys() >= set(header["names"][:-1]):
            stored.rename(match_names(header["names"][:-1], presence))
        presence.update(header["names"][:-1])
        count = sum(count for _, count in header["labels"])
        if stored.is_inline:
            short[orjson.dumps(header["settled"])].append((rows, stored))
        else:
            profiles = list(Summary.from_json(header["summary"]).profiles.values())
            parts.append(_part(stored.table(), slice(rows, rows + count), profiles))
        starts.append(rows)
        labels += header["labels"]
        rows += count
    parts += map(_join, short.values())

    merged = {}
    for name, count in presence.items():
        own = [part.profiles[part.positions[name]] for part in parts if name in part.positions]
        merged[name] = Profile.merge(own)
        merged[name].batches = count
    classes = Summary.merge([Summary(labels=labels)]).labels
    return Batches(parts, Summary(rows, len(starts), merged, classes), np.array(starts))


def _join(batches: list[tuple[int, Stored]]) -> Part:
    """Short batches that write numbers and dates alike, as one table."""
    headers = [stored.header for _, stored in batches]
    cells = [row for header in headers for row in header["cells"]]
    names = list(dict.fromkeys(name for header in headers for name in header["names"][:-1]))
    if all(header["names"][:-1] == names for header in headers):
        columns = list(zip(*cells, strict=True))
    else:
        records = [
            dict(zip(header["names"][:-1], row, strict=False))
            for header in headers
            for row in header["cells"]
        ]
        columns = [*sparse_columns(records, names), [row[-1] for row in cells]]  # type: ignore[list-item]
    table = Table((*names, ""), columns, len(cells), settled=headers[0]["settled"])
    rows = [first + at for first, stored in batches for at in range(len(stored.header["cells"]))]
    profiles = [profile_of(Reading(table, position)) for position in range(len(names))]
    for header in headers:
        for position in header.get("serials", ()):
            profiles[names.index(header["names"][position])].serials += len(header["cells"])
    return _part(table, np.array(rows), profiles)


def _part(table: Table, rows: Rows | slice, profiles: Sequence[Profile]) -> Part:
    positions = {table.name(position): position for position in range(len(profiles))}
    return Part(table, rows, positions, profiles)


def _ordinal(number: int) -> str:
    ending = (
        "th" if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    )
    return f"{number}{ending}"
