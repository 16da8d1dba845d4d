"""Networks in the database."""

from dataclasses import dataclass, replace
from typing import Any
from uuid import uuid4

from sqlalchemy import Row, bindparam, delete, exists, func, insert, literal_column, select, update

from classifyd.errors import NotFound
from classifyd.policy import Policy
from classifyd.store.database.changes import announce
from classifyd.store.database.schema import jobs, metadata, networks
from classifyd.store.database.transactions import Transaction, now
from classifyd.store.records.jobs import UNFINISHED
from classifyd.tables import Summary
from classifyd.tables.parse.labels import other_names
from classifyd.tables.row_keys import column_named
from classifyd.tables.typed import Kind, Label


@dataclass(frozen=True)
class NetworkRecord:
    id: str
    """Never reused, unlike the name."""
    name: str
    label: str
    classes: list[Label] | None
    kinds: dict[str, Kind]
    settings: dict[str, Any]
    summary: Any
    clock: int
    """Counts uploads, deletions, submissions and promotions, to put them in one order."""
    last_version: int
    live_version: int | None
    live_clock: int
    """When the live version was asked for: its job's submission, or its promotion by hand."""
    created_at: float
    policy: Policy
    previous_version: int | None
    """The one that was live before the live one."""
    new_rows: int
    """Rows added, changed or erased since the last job was submitted."""
    replaced_rows: dict[str, int]
    """The stored rows that later ones with their keys replace, counted by their label's hash."""

    @property
    def given_kinds(self) -> dict[str, Kind]:
        """The kinds that are not guessed: those that were set, and the key's."""
        if not (key := self.policy.key):
            return self.kinds
        # Spelled as the rows spell it, which outranks any other spelling in `kinds`.
        names = Summary.from_json(self.summary).column_names
        return self.kinds | {column_named(key, names) or key: "ignore"}

    @property
    def allowed_labels(self) -> list[Label] | None:
        """The declared classes, and then their other names in `class_map`. None allows any."""
        return self.classes and [*self.classes, *other_names(self.classes, self.policy.class_map)]


def _network(row: Row[Any]) -> NetworkRecord:
    return NetworkRecord(**{**row._mapping, "policy": Policy(**row.policy)})


_DELETED = "~"
"""Begins the name of a deleted network, and sorts after every name that users can give."""
_PRESENT = networks.c.name < _DELETED
_NETWORKS = select(networks).where(_PRESENT)
_BY_NAME = _NETWORKS.where(networks.c.name == bindparam("name"))
_BY_ID = _NETWORKS.where(networks.c.id == bindparam("id"))
_UPDATE = update(networks).where(networks.c.id == bindparam("network_id"))


def find(transaction: Transaction, name: str) -> NetworkRecord | None:
    row = transaction.execute(_BY_NAME, {"name": name}).first()
    return _network(row) if row else None


def named(transaction: Transaction, name: str) -> NetworkRecord:
    if network := find(transaction, name):
        return network
    raise NotFound("network_not_found", f"There is no network named {name!r}.")


def by_id(transaction: Transaction, network_id: str) -> NetworkRecord:
    if row := transaction.execute(_BY_ID, {"id": network_id}).first():
        return _network(row)
    raise NotFound("network_not_found", "The network was deleted meanwhile.")


def page(transaction: Transaction, after: str | None, limit: int) -> list[NetworkRecord]:
    query = _NETWORKS.where(networks.c.name > (after or "")).order_by(networks.c.name)
    return [_network(row) for row in transaction.execute(query.limit(limit))]


def every(transaction: Transaction) -> list[NetworkRecord]:
    return page(transaction, None, count(transaction))


def due_for_retraining(transaction: Transaction, only_id: str | None = None) -> list[NetworkRecord]:
    """Those with enough new rows, and no job that is queued or running."""
    query = select(networks).where(
        networks.c.new_rows >= networks.c.policy["retrain_after_rows"].as_integer(),
        ~exists().where(jobs.c.network_id == networks.c.id, jobs.c.state.in_(UNFINISHED)),
    )
    rows = transaction.execute(query.where(networks.c.id == only_id) if only_id else query)
    return list(map(_network, rows))


def count(transaction: Transaction) -> int:
    return transaction.execute(select(func.count()).where(_PRESENT)).scalar_one()


def add(transaction: Transaction, **fields: Any) -> NetworkRecord:
    query = (
        insert(networks)
        .values(id=uuid4().hex, clock=0, last_version=0, live_clock=0, created_at=now(), **fields)
        .values(new_rows=0, replaced_rows={})
    )
    return _network(transaction.execute(query.returning(networks)).one())


def change(transaction: Transaction, network: NetworkRecord, **fields: Any) -> NetworkRecord:
    if network.live_version not in (None, fields.get("live_version", network.live_version)):
        fields["previous_version"] = network.live_version
    if fields:
        transaction.execute(_UPDATE, {"network_id": network.id, **fields})
    if "live_version" in fields or fields.get("policy", network.policy) != network.policy:
        announce(transaction)
    return replace(network, **fields)


def mark_deleted(transaction: Transaction, network: NetworkRecord) -> None:
    """A small write that hides the network, frees its name and ends its jobs."""
    running = (jobs.c.network_id == network.id, jobs.c.state.in_(UNFINISHED))
    transaction.execute(delete(jobs).where(*running))
    change(transaction, network, name=_DELETED + network.id, live_version=None, policy=Policy())


def deleted(transaction: Transaction) -> dict[str, str]:
    """By id, the stand-in names of those that are marked and not yet erased."""
    return dict(transaction.execute(select(*networks.c["id", "name"]).where(~_PRESENT)).all())


def erase(
    transaction: Transaction, most_rows: int, network_id: str
) -> tuple[bool, list[str | None]]:
    """Delete up to that many of the network's records, itself last. Tells whether all are gone."""
    row_id = literal_column("rowid" if transaction.dialect.name == "sqlite" else "ctid")  # type: ignore[var-annotated]
    for table in reversed(metadata.sorted_tables):
        if "network_id" in table.c:
            some = select(row_id).where(table.c.network_id == network_id).limit(most_rows)
            query = delete(table).where(row_id.in_(some.correlate(None)))
            if not (most_rows := most_rows - transaction.execute(query).rowcount):
                return False, []
    transaction.execute(delete(networks).where(networks.c.id == network_id))
    return True, []
