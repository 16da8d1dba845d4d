"""A job's stored batches as one table, so that many short ones cost little more than one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from classifyd.errors import Invalid
from classifyd.tables.arrays import Cells, Rows, concat, take
from classifyd.tables.batch_file import BatchFile, schema_of
from classifyd.tables.infer.profile import Profile, profile_of
from classifyd.tables.infer.summary import Summary
from classifyd.tables.parse.column import ParsedColumn
from classifyd.tables.parse.labels import exact_key
from classifyd.tables.parse.names import match_names
from classifyd.tables.parse.notation import Notation
from classifyd.tables.typed import Label

_JOINED_BELOW_BYTES = 2**18


@dataclass
class _Group:
    """Batches that are read as one file."""

    file: BatchFile
    batches: list[int]
    kept: Rows | None
    """The file's rows that the job learns from, if not all."""
    rows: Rows
    """Where those go among the job's."""

    def chosen(self, values: NDArray[Any]) -> NDArray[Any]:
        return values if self.kept is None else values[self.kept]


class BatchSet:
    def __init__(
        self, batches: Iterable[bytes], inherited: Sequence[str], keep: Sequence[Rows | None] | None
    ) -> None:
        """`inherited` are the names of a parent's columns, which keep their spelling and order."""
        groups = _open_groups(batches, keep)
        if not groups:
            raise Invalid("no_batches", "There is nothing to train on: upload a batch first.")
        self.origins = _place_rows(groups)
        """[rows, 2]: each row's batch, and its number there."""
        self.targets, labels = _read_labels(groups, len(self.origins))
        """[rows]: an index into the summary's labels."""
        self._sources: dict[str, list[tuple[_Group, int]]] = {name: [] for name in inherited}
        for group in groups:
            names = group.file.names[:-1]
            # Batches that arrived at once may disagree on a name's spelling.
            known = match_names(names, self._sources)
            for position, name in enumerate(names):
                self._sources.setdefault(known.get(name, name), []).append((group, position))
        profiles = {name: self._profile(name) for name in self._sources}
        count = sum(len(group.batches) for group in groups)
        self.summary = Summary(len(self.origins), count, profiles, labels)

    def pieces(self, name: str) -> Iterator[tuple[Rows, ParsedColumn]]:
        """The column's cells of each type and notation, and where they go among the job's rows."""
        alike: dict[tuple[Notation, object], list[tuple[Rows, Cells]]] = {}
        for group, position in sorted(self._sources[name], key=lambda one: one[0].batches[-1]):
            cells, notation = group.file.cells(position), group.file.notation(position)
            cells = cells if group.kept is None else take(cells, group.kept)
            is_short = cells.get_total_buffer_size() < _JOINED_BELOW_BYTES
            key = notation, cells.type.id if is_short else id(group)
            # The latest batch's piece comes last, and so says how the column is written now.
            alike[key] = alike.pop(key, [])
            alike[key].append((group.rows, cells))
        for (notation, _), parts in alike.items():
            rows = np.concatenate([rows for rows, _ in parts])
            cells = concat([cells for _, cells in parts])
            yield rows, ParsedColumn(name, cells, notation, partial(self._row_number, rows))

    def _row_number(self, rows: Rows, row: int) -> int:
        return int(self.origins[rows[row], 1])

    def describe_row(self, row: int | np.integer) -> str:
        batch, number = self.origins[row].tolist()
        return f"row {number}" + f" of batch {batch + 1}" * (self.summary.batches > 1)

    def _profile(self, name: str) -> Profile:
        sources = self._sources[name]
        leads = any(position == 0 for _, position in sources)
        profile = Profile.merge([profile_of(column, leads) for _, column in self.pieces(name)])
        for group, position in sources:
            if group.file.names[position] in group.file.metadata.serials:
                profile.serials += len(group.rows)
        return replace(profile, batches=sum(len(group.batches) for group, _ in sources))


def _open_groups(batches: Iterable[bytes], keep: Sequence[Rows | None] | None) -> list[_Group]:
    alike: dict[object, dict[int, bytes]] = defaultdict(dict)
    for batch, data in enumerate(batches):
        wanted = keep[batch] if keep else None
        if wanted is None or len(wanted):
            joins = wanted is None and len(data) < _JOINED_BELOW_BYTES
            alike[schema_of(data) if joins else batch][batch] = data
    groups = []
    for files in alike.values():
        file, wanted = BatchFile(*files.values()), keep[min(files)] if keep else None
        kept = None if wanted is None else np.flatnonzero(np.isin(file.row_numbers, wanted))
        groups.append(_Group(file, list(files), kept, np.empty(0, np.intp)))
    return groups


def _place_rows(groups: list[_Group]) -> NDArray[np.int32]:
    """Puts the rows in the order of their batches, and gives their origins."""
    batches = [one.chosen(np.repeat(one.batches, one.file.metadata.rows)) for one in groups]
    numbers = [group.chosen(group.file.row_numbers) for group in groups]
    origins = np.column_stack([np.concatenate(batches), np.concatenate(numbers)])
    order = np.argsort(origins[:, 0], kind="stable")
    ends = np.cumsum(list(map(len, batches)))
    for group, rows in zip(groups, np.split(np.argsort(order), ends[:-1]), strict=True):
        group.rows = rows
    return origins[order].astype(np.int32)


def _read_labels(groups: list[_Group], rows: int) -> tuple[Rows, list[tuple[Label, int]]]:
    """Each row's index among the labels, and those with their numbers of rows."""
    places: dict[str, tuple[int, Label]] = {}
    targets = np.empty(rows, np.intp)
    for group in groups:
        classes = group.file.metadata.classes
        own = [places.setdefault(exact_key(name), (len(places), name))[0] for name in classes]
        targets[group.rows] = np.array(own)[group.chosen(group.file.targets())]
    present, targets, counts = np.unique(targets, return_inverse=True, return_counts=True)
    labels = [name for _, name in places.values()]
    return targets, [(labels[at], int(count)) for at, count in zip(present, counts, strict=True)]
