"""Reading and correcting the row that has a key."""

from collections.abc import Mapping

from classifyd.catalog import batches, keys
from classifyd.catalog.keys import key_column
from classifyd.catalog.replies import Reply
from classifyd.errors import Invalid, NotFound, Overtaken, suggestion
from classifyd.limits import Limits
from classifyd.store import Store, Transaction, records
from classifyd.store.key_index import hash_keys
from classifyd.store.records.networks import NetworkRecord
from classifyd.tables import BatchFile, ReadOptions, Summary, Table, table_from_rows
from classifyd.tables.arrays import to_list
from classifyd.tables.cells import Cell, quoted
from classifyd.tables.parse.column import portable_values
from classifyd.tables.parse.notation import DECIMAL
from classifyd.tables.row_keys import column_named, key_text


def not_found(network: NetworkRecord, key: str) -> NotFound:
    return NotFound("row_not_found", f"The network {network.name!r} has no row {quoted([key])}.")


def read(store: Store, name: str, key: str) -> Reply:
    return _cells(_find(store, name, key)[2])


def correct(
    store: Store, name: str, key: str, changes: Mapping[str, Cell], limits: Limits
) -> tuple[Reply, list[dict[str, str]]]:
    """The corrected row is a new batch, which replaces the old row as any later one would.

    Gives the row, and the warnings about the cells that changed.
    """
    network, revision, table = _find(store, name, key)
    changed = _checked(network, key, changes)
    row = _to_upload(network, table) | changed

    def confirm(transaction: Transaction, now: NetworkRecord, batch: Reply) -> Reply:
        copies = records.row_keys.present(transaction, now.id, hash_keys([key_text(key)]))
        # The last is the one that is being added.
        if now.policy.key != network.policy.key or copies["batch"][-2:-1].tolist() != [revision]:
            raise Overtaken
        return batch

    def table_of_row() -> Table:
        return table_from_rows([row], ReadOptions(), limits)

    warnings = batches.put(store, name, None, table_of_row, limits, along=confirm)[0]["warnings"]
    return row, [warning for warning in warnings if warning.get("column") in changed]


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
        if not len(found := keys.current(transaction, network, [key_text(key)])):
            raise not_found(network, key)
        [batch] = records.batches.by_revisions(transaction, network.id, found["batch"].tolist())
        blob = records.batches.content(transaction, batch)
    file = BatchFile(store.blobs.read(blob, f"batch {batch.id!r}"))
    return network, batch.added, file.read_rows(found["row"].tolist())


def _cells(row: Table) -> Reply:
    return {
        name: to_list(cells)[0] for name, cells in zip(row.names or (), row.columns, strict=True)
    }
