"""Storing, replacing and deleting batches of labelled rows."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache, partial
from uuid import uuid4

from classifyd.catalog import encoders, keys, summaries
from classifyd.catalog.replies import Page, Reply, moment, page_of
from classifyd.errors import NotFound, PreconditionFailed
from classifyd.limits import Limits
from classifyd.store import Store, Transaction, records
from classifyd.store.files.blobs import Blob
from classifyd.store.key_index import index_batch, joined
from classifyd.store.records.batches import BatchRecord
from classifyd.store.records.networks import NetworkRecord
from classifyd.store.records.paging import Window
from classifyd.store.records.retries import Retry
from classifyd.tables import Summary, Table, load_batch, prepare_batch

# Small batches live in the database: a file each would cost two more syncs and a slow job start.
_INLINE_BYTES = 32 * 1024
# As many as can be deleted at once even on a full disk.
_RECORDS_IN_THE_RESERVE = 64


def describe(batch: BatchRecord) -> Reply:
    return {
        "id": batch.id,
        "revision": batch.added,
        "rows": batch.rows,
        "warnings": batch.warnings,
        "created_at": moment(batch.created_at),
    }


def put(
    store: Store,
    name: str,
    batch_id: str | None,
    read_table: Callable[[], Table],
    limits: Limits,
    retry: Retry | None = None,
    *,
    replace: bool = True,
    along: Callable[[Transaction, NetworkRecord, Reply], Reply] = lambda _, __, reply: reply,
) -> tuple[Reply, bool]:
    """Store the batch whole, in place of any with that id. Also tells whether it is new.

    `along` runs in the same transaction, and may change the reply.
    """
    with store.reading() as transaction:
        network = records.networks.named(transaction, name)
        known = Summary.from_json(network.summary)
        if replaced := _to_replace(transaction, network, batch_id, replace):
            # A replacement need not agree with what it replaces.
            known = summaries.without(transaction, network, replaced)
        encoded = records.encoders.digests_in(transaction, replaced.key) if replaced else set()
    prepared = prepare_batch(
        read_table(),
        label=network.label,
        classes=network.allowed_labels,
        columns=network.given_kinds,
        known=known,
        limits=limits,
        class_map=network.policy.class_map,
    )
    if encoded:
        encoded &= encoders.digests_of(load_batch(prepared.data))
    index_by = cache(lambda key: index_batch(prepared.data, key) if key else None)
    index_by(network.policy.key)  # Ahead of the lock. The key hardly ever changes meanwhile.
    with (
        staged(store, prepared.data) as blob,
        store.writing(name) as transaction,
    ):
        records.retries.refuse_repeat(transaction, retry)
        store.blobs.confirm(blob)
        network = records.networks.by_id(transaction, network.id)
        clock = network.clock + 1
        replaced = _to_replace(transaction, network, batch_id, replace)
        if (index := index_by(network.policy.key)) is not None:
            index["batch"] = clock
            network, changed = keys.reindex(transaction, network, replaced, index)
        else:
            changed = 0 if replaced and replaced.sha256 == blob.sha256 else prepared.rows
        if replaced:
            records.batches.mark_removed(transaction, replaced, clock)
        batch = records.batches.add(
            transaction,
            blob,
            network_id=network.id,
            id=batch_id or uuid4().hex,
            position=replaced.position if replaced else clock,
            added=clock,
            rows=prepared.rows,
            summary=prepared.summary.to_json(),
            warnings=[warning.to_json() for warning in prepared.warnings],
        )
        if replaced:
            records.encoders.move_vectors(transaction, network.id, encoded, batch.key)
            summary = summaries.after_changing(transaction, network, batch)
        else:
            summary = summaries.after_adding(transaction, network, batch, prepared.summary)
        if network.classes:
            summary.class_counts(network.allowed_labels)  # They may have been declared meanwhile.
        network = records.networks.change(
            transaction,
            network,
            clock=clock,
            summary=summary.to_json(),
            new_rows=network.new_rows + changed,
        )
        reply = along(transaction, network, describe(batch))
        records.retries.remember(transaction, retry, network.id, reply)
    if replaced:
        purge(store)
    return reply, replaced is None


def staged(store: Store, data: bytes) -> AbstractContextManager[Blob]:
    return store.blobs.staged(data, "arrows", _INLINE_BYTES)


def read(store: Store, name: str, batch_id: str) -> Reply:
    with store.reading() as transaction:
        return describe(existing(transaction, records.networks.named(transaction, name), batch_id))


def read_rows(store: Store, name: str, batch_id: str) -> Table:
    with store.reading() as transaction:
        batch = existing(transaction, records.networks.named(transaction, name), batch_id)
        blob = records.batches.content(transaction, batch)
    return load_batch(store.blobs.read(blob, f"batch {batch_id!r}"))


def read_page(store: Store, name: str, window: Window) -> Page:
    with store.reading() as transaction:
        network = records.networks.named(transaction, name)
        batches = records.batches.page(transaction, network.id, window)
    return page_of(batches, window.limit, describe, lambda batch: batch.position)


def delete(store: Store, name: str, batch_id: str) -> None:
    with store.deleting(name) as transaction:
        network = records.networks.named(transaction, name)
        clock = network.clock + 1
        batch = existing(transaction, network, batch_id)
        if network.policy.key:
            network, _ = keys.reindex(transaction, network, batch, joined())
        records.batches.mark_removed(transaction, batch, clock)
        summary = summaries.after_changing(transaction, network, batch)
        records.networks.change(transaction, network, clock=clock, summary=summary.to_json())
        done, files = records.batches.purge(transaction, _RECORDS_IN_THE_RESERVE, network.id)
    store.blobs.discard(files)
    if not done:
        purge(store)


def purge(store: Store) -> None:
    """Erase the deleted and replaced batches that no unfinished job still trains on."""
    with store.reading() as transaction:
        networks = records.batches.networks_to_purge(transaction)
    for network_id, name in networks.items():
        store.delete_in_steps(name, partial(records.batches.purge, network_id=network_id))


def _to_replace(
    transaction: Transaction, network: NetworkRecord, batch_id: str | None, allowed: bool
) -> BatchRecord | None:
    batch = records.batches.find(transaction, network.id, batch_id) if batch_id else None
    if batch and not allowed:
        detail = f"The network {network.name!r} has a batch {batch_id!r} already."
        raise PreconditionFailed("batch_exists", detail)
    return batch


def existing(transaction: Transaction, network: NetworkRecord, batch_id: str) -> BatchRecord:
    if batch := records.batches.find(transaction, network.id, batch_id):
        return batch
    raise NotFound("batch_not_found", f"The network {network.name!r} has no batch {batch_id!r}.")
