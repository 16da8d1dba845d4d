"""Reading and correcting the row that has a key."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TypeVar

import numpy as np

from classifyd.catalog import batches
from classifyd.catalog.keys import key_column
from classifyd.catalog.replies import Reply
from classifyd.errors import Busy, Damaged, Invalid, NotFound, suggestion
from classifyd.limits import Limits
from classifyd.store import Store, Transaction, records
from classifyd.store.records.networks import NetworkRecord
from classifyd.tables import BatchFile, ReadOptions, Summary, Table, table_from_rows
from classifyd.tables.arrays import to_list
from classifyd.tables.cells import Cell, quoted
from classifyd.tables.parse.column import portable_values
from classifyd.tables.parse.notation import DECIMAL
from classifyd.tables.row_keys import column_named, hash_keys, key_text

Result = TypeVar("Result")

_MOST_TRIES = 10


class Overtaken(Exception):
    """Another request has changed the rows that this one read before it took the lock."""


def until_undisturbed(action: Callable[[], Result]) -> Result:
    for tries_left in reversed(range(_MOST_TRIES)):
        try:
            return action()
        except Overtaken:
            continue
        except Damaged:
            # Erasing a row replaces its batch's file, perhaps just as that was to be read.
            if tries_left < _MOST_TRIES - 2:
                raise
    raise Busy("rows_changing", "Other requests keep changing these rows. Try again.")


def not_found(network: NetworkRecord, key: str) -> NotFound:
    return NotFound("row_not_found", f"The network {network.name!r} has no row {quoted([key])}.")


def read(store: Store, name: str, key: str) -> Reply:
    return until_undisturbed(lambda: _cells(_find(store, name, key)[2]))


def correct(
    store: Store, name: str, key: str, changes: Mapping[str, Cell], limits: Limits
) -> Reply:
    """The corrected row is a new batch, which replaces the old row as any later one would."""

    def attempt() -> Reply:
        network, revision, table = _find(store, name, key)
        changed = _checked(network, key, changes)
        row = _to_upload(network, table) | changed

        def confirm(transaction: Transaction, now: NetworkRecord, _: Reply) -> Reply:
            # The batch that is being added has taken the clock's present reading.
            before = replace(now, clock=now.clock - 1)
            if (
                now.policy.key != network.policy.key
                or _locate(transaction, before, key)[0] != revision
            ):
                raise Overtaken
            return row

        def table_of_row() -> Table:
            return table_from_rows([row], ReadOptions(), limits)

        return batches.put(store, name, None, table_of_row, limits, along=confirm)[0]

    return until_undisturbed(attempt)


def _to_upload(network: NetworkRecord, row: Table) -> Reply:
    """With every column of the network, and written so that it reads the same outside its file."""
    kinds = Summary.from_json(network.summary).kinds(network.given_kinds)
    cells: Reply = dict.fromkeys(kinds) | _cells(row)
    key = column_named(key_column(network), row.names or ())
    for position, name in enumerate(row.names or ()):
        if name != key:
            mark = DECIMAL.known_answer(row, name) if kinds.get(name) == "number" else None
            [cells[name]] = portable_values(row, position, mark)
    return cells


def _checked(network: NetworkRecord, key: str, changes: Mapping[str, Cell]) -> dict[str, Cell]:
    """Under the network's own names."""
    names = [*Summary.from_json(network.summary).column_names, network.label]
    checked = {}
    for sent, cell in changes.items():
        if (column := column_named(sent, names)) is None:
            detail = f"The rows have no column {sent!r}.{suggestion(sent, names)}"
            raise Invalid("unknown_column", detail, column=sent)
        if isinstance(cell, list | dict):
            detail = f"The cell for {sent!r} must be a text, a number, true, false or null."
            raise Invalid("invalid_request", detail, column=column)
        if column == column_named(key_column(network), names) and key_text(cell) != key_text(key):
            detail = "A row's key cannot change. Upload it under the new key, and delete this one."
            raise Invalid("key_changed", detail, column=column)
        checked[column] = cell
    return checked


def _find(store: Store, name: str, key: str) -> tuple[NetworkRecord, int, Table]:
    """The network, the revision of the batch that has the current row, and that row."""
    with store.reading() as transaction:
        network = records.networks.named(transaction, name)
        revision, position = _locate(transaction, network, key)
        batch = records.batches.by_revision(transaction, network.id, revision)
        blob = records.batches.content(transaction, batch)
    file = BatchFile(store.blobs.read(blob, f"batch {batch.id!r}"))
    return network, revision, file.read_rows([file.row_numbers[position]])


def _locate(transaction: Transaction, network: NetworkRecord, key: str) -> tuple[int, int]:
    key_column(network)
    [wanted] = hash_keys([key_text(key)])
    indexes = records.row_keys.at(transaction, network.id, network.clock)
    for revision, index in reversed(indexes.items()):
        for position in np.flatnonzero(index["key"] == wanted):
            return revision, int(position)
    raise not_found(network, key)


def _cells(row: Table) -> Reply:
    return {
        name: to_list(cells)[0] for name, cells in zip(row.names or (), row.columns, strict=True)
    }
