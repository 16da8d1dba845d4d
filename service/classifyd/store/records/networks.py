"""Networks in the database."""

from dataclasses import dataclass, replace
from typing import Any
from uuid import uuid4

from sqlalchemy import Row, bindparam, delete, exists, func, insert, select, update

from classifyd.errors import NotFound
from classifyd.policy import Policy
from classifyd.store.database.changes import announce
from classifyd.store.database.schema import jobs, networks
from classifyd.store.database.transactions import Transaction, now
from classifyd.store.records.jobs import UNFINISHED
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


def _network(row: Row[Any]) -> NetworkRecord:
    return NetworkRecord(**{**row._mapping, "policy": Policy(**row.policy)})


_BY_NAME = select(networks).where(networks.c.name == bindparam("name"))
_BY_ID = select(networks).where(networks.c.id == bindparam("id"))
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
    query = select(networks).where(networks.c.name > (after or "")).order_by(networks.c.name)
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
    return transaction.execute(select(func.count()).select_from(networks)).scalar_one()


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


def remove(transaction: Transaction, network: NetworkRecord) -> None:
    """Its batches, jobs and versions go with it."""
    transaction.execute(delete(networks).where(networks.c.id == network.id))
    announce(transaction)
