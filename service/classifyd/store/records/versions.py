"""Versions in the database."""

from collections.abc import Set
from dataclasses import dataclass, fields
from typing import Any
from uuid import uuid4

from sqlalchemy import ColumnElement, bindparam, delete, func, insert, select, update

from classifyd.errors import Conflict, NotFound
from classifyd.model.drift import Reference
from classifyd.policy import Policy
from classifyd.store import records
from classifyd.store.database.changes import announce
from classifyd.store.database.schema import networks, versions
from classifyd.store.database.transactions import Transaction, now
from classifyd.store.files.blobs import Blob
from classifyd.store.records.jobs import Job
from classifyd.store.records.networks import NetworkRecord
from classifyd.store.records.paging import Window


@dataclass(frozen=True)
class Weights:
    """Where a version's classifier is kept."""

    id: str
    network_id: str
    number: int
    sha256: str
    file: str

    @property
    def blob(self) -> Blob:
        return Blob(self.sha256, self.file)


@dataclass(frozen=True)
class Version(Weights):
    created_at: float
    description: dict[str, Any]
    clock: int | None
    """The network's, when its job was submitted. None for an imported version."""


_FIELDS = [versions.c[field.name] for field in fields(Version)]
_WEIGHTS = (
    select(*versions.c["id", "network_id", "number", "sha256", "file"], networks.c.policy)
    .join_from(versions, networks)
    .where(
        networks.c.name == bindparam("name"),
        versions.c.number
        == func.coalesce(
            bindparam("number", type_=versions.c.number.type), networks.c.live_version
        ),
    )
)


def _not_found(name: str, number: int) -> NotFound:
    return NotFound("version_not_found", f"The network {name!r} has no version {number}.")


def weights(transaction: Transaction, name: str, number: int | None) -> tuple[Weights, Policy]:
    """Those of the numbered version, or of the live one, with the network's policy."""
    if row := transaction.execute(_WEIGHTS, {"name": name, "number": number}).first():
        return Weights(*row[:-1]), Policy(**row.policy)
    network = records.networks.named(transaction, name)
    if number is not None:
        raise _not_found(name, number)
    advice = "Set its live_version" if network.last_version else "Upload rows and run a job first"
    raise Conflict("not_trained", f"The network {name!r} has no trained version live. {advice}.")


def numbered(transaction: Transaction, network: NetworkRecord, number: int) -> Version:
    query = select(*_FIELDS).where(_numbered(network.id, number))
    if row := transaction.execute(query).first():
        return Version(**row._mapping)
    raise _not_found(network.name, number)


def page(transaction: Transaction, network_id: str, window: Window) -> list[Version]:
    query = select(*_FIELDS).where(versions.c.network_id == network_id)
    rows = transaction.execute(window.of(query, versions.c.number))
    return [Version(**row._mapping) for row in rows]


def add(
    transaction: Transaction,
    network: NetworkRecord,
    blob: Blob,
    description: dict[str, Any],
    reference: Reference | None = None,
    job: Job | None = None,
) -> Version:
    network = records.networks.change(transaction, network, last_version=network.last_version + 1)
    query = insert(versions).values(
        id=uuid4().hex,
        network_id=network.id,
        number=network.last_version,
        created_at=now(),
        sha256=blob.sha256,
        file=blob.file,
        description=description,
        reference=reference and reference.to_json(),
    )
    if job:
        parent = _numbered(network.id, job.plan.from_version or 0)
        inherited = transaction.scalar(select(versions.c.first_clock).where(parent))
        query = query.values(clock=job.clock, first_clock=inherited or job.clock)
    return Version(**transaction.execute(query.returning(*_FIELDS)).one()._mapping)


def remove(transaction: Transaction, version: Version) -> None:
    transaction.execute(delete(versions).where(versions.c.id == version.id))
    announce(transaction)


def numbers(transaction: Transaction, network_id: str) -> list[int]:
    query = select(versions.c.number).where(versions.c.network_id == network_id)
    return list(transaction.scalars(query.order_by(versions.c.number)))


def metrics(transaction: Transaction, network_id: str, number: int) -> dict[str, Any] | None:
    """None if the version has none, or is deleted."""
    query = select(versions.c.description).where(_numbered(network_id, number))
    return (transaction.scalar(query) or {}).get("metrics")


def reference(transaction: Transaction, network_id: str, number: int) -> Reference | None:
    """What drift is measured from. A version that release 0.1.0 trained has none."""
    stored = transaction.scalar(select(versions.c.reference).where(_numbered(network_id, number)))
    return Reference.from_json(stored) if stored else None


def clocks_of_those_listing(
    transaction: Transaction, network_id: str, batch_ids: Set[str]
) -> list[int]:
    """Release 0.1.0 kept no record of a replaced batch but its id, in the versions that had it."""
    migrated = (versions.c.reference.is_(None), versions.c.clock.is_not(None))
    query = select(versions.c.clock, versions.c.description["batches"])
    found = transaction.execute(query.where(versions.c.network_id == network_id, *migrated))
    return [clock for clock, listed in found if not batch_ids.isdisjoint(listed or ())]


def mark_knowing_erased_rows(
    transaction: Transaction, network_id: str, since: int, until: int
) -> list[int]:
    """Those trained between these readings of the clock, or begun from one that may have been."""
    learned = (versions.c.clock >= since, versions.c.first_clock < until)
    query = update(versions).where(versions.c.network_id == network_id, *learned)
    query = query.values(knows_erased_rows=True)
    return list(transaction.scalars(query.returning(versions.c.number)))


def knows_erased_rows(transaction: Transaction, network_id: str, number: int) -> bool:
    return bool(
        transaction.scalar(
            select(versions.c.knows_erased_rows).where(_numbered(network_id, number))
        )
    )


def _numbered(network_id: str, number: int) -> ColumnElement[bool]:
    return (versions.c.network_id == network_id) & (versions.c.number == number)
