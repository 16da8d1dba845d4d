"""Erasing every copy of the row that has a key, in one transaction."""

import time
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np

from classifyd.catalog import batches, encoders, keys, outcomes, summaries
from classifyd.catalog.replies import Reply
from classifyd.catalog.rows import Overtaken, not_found, until_undisturbed
from classifyd.errors import Conflict
from classifyd.store import Store, Transaction, records
from classifyd.store.files.blobs import Blob
from classifyd.store.records.batches import BatchRecord
from classifyd.store.records.networks import NetworkRecord
from classifyd.store.records.row_keys import Indexed
from classifyd.tables import BatchFile, Summary, erase_row
from classifyd.tables.row_keys import hash_keys, key_text


@dataclass(frozen=True)
class _Copy:
    batch: BatchRecord
    indexed: Indexed
    position: int
    blob: Blob
    summary: Summary


def erase(store: Store, name: str, key: str) -> Reply:
    return {"versions": until_undisturbed(lambda: _erase(store, name, key_text(key)))}


def refuse_parent(number: int) -> Conflict:
    detail = (
        f"Version {number} learned from a row that has been erased since, and would hand its "
        "values on. Train without from_version."
    )
    return Conflict("knows_erased_rows", detail)


def _erase(store: Store, name: str, key: str) -> list[int]:
    [wanted] = hash_keys([key])
    with store.reading() as transaction:
        network = records.networks.named(transaction, name)
        keys.key_column(network)
        copies = _copies(transaction, network, wanted)
    if not copies and network.policy.record_days:
        outcomes.await_records(store, network, [key])
    with ExitStack() as staging:
        rewritten, digests = [], set()
        for copy in copies:
            data = store.blobs.read(copy.blob, f"batch {copy.batch.id!r}")
            rewritten.append(_without_row(store, staging, copy, data))
            file = BatchFile(data)
            digests |= encoders.digests_of(file.read_rows([file.row_numbers[copy.position]]))
        with store.deleting(name) as transaction:
            network = records.networks.by_id(transaction, network.id)
            if [each.batch for each in _copies(transaction, network, wanted)] != [
                each.batch for each in copies
            ]:
                raise Overtaken
            lives = [copy.indexed for copy in copies]
            lives += _erase_from_past(transaction, network, wanted, {each.id for each in lives})
            if not (records.predictions.erase(transaction, network.id, key, time.time()) or lives):
                raise not_found(network, key)
            numbers = _mark_versions(transaction, network, lives)
            files = [copy.blob.file for copy in copies]
            files += _restart_jobs(transaction, network, lives, numbers)
            for copy, rest in zip(copies, rewritten, strict=True):
                network = _replace(store, transaction, network, copy, rest)
            records.encoders.erase_vectors(transaction, network.id, digests)
            keys.count_replaced(transaction, network)
            records.networks.change(transaction, network, new_rows=network.new_rows + bool(copies))
    store.blobs.discard(files)
    return numbers


def _copies(transaction: Transaction, network: NetworkRecord, wanted: np.uint64) -> list[_Copy]:
    copies = []
    for indexed in records.row_keys.every(transaction, network.id):
        for position in np.flatnonzero(indexed.index["key"] == wanted).tolist():
            batch = records.batches.by_revision(transaction, network.id, indexed.added)
            blob = records.batches.content(transaction, batch)
            summary = Summary.from_json(records.batches.summary(transaction, batch))
            copies.append(_Copy(batch, indexed, position, blob, summary))
    return sorted(copies, key=lambda copy: copy.batch.added)


def _without_row(
    store: Store, staging: ExitStack, copy: _Copy, data: bytes
) -> tuple[Blob, Summary] | None:
    """None if the batch has no other row."""
    if rest := erase_row(data, copy.position, copy.summary):
        return staging.enter_context(batches.staged(store, rest.data)), rest.summary
    return None


def _replace(
    store: Store,
    transaction: Transaction,
    network: NetworkRecord,
    copy: _Copy,
    rest: tuple[Blob, Summary] | None,
) -> NetworkRecord:
    """In place, since a new revision would make the batch's other rows the latest of their keys."""
    batch, is_present = copy.batch, copy.indexed.removed is None
    until = copy.indexed.removed or network.clock + 1
    records.quotes.erase(transaction, network.id, batch.id, batch.added, until)
    if rest:
        blob, left = rest
        store.blobs.confirm(blob)
        index = np.delete(copy.indexed.index.view("V16"), copy.position)
        records.batches.rewrite(
            transaction,
            batch,
            blob,
            rows=left.rows,
            summary=left.to_json(),
            row_keys=index.tobytes(),
        )
    else:
        records.batches.remove(transaction, batch)
    if not is_present:
        return network
    summary = summaries.after_changing(transaction, network, batch).to_json()
    return records.networks.change(transaction, network, summary=summary)


def _erase_from_past(
    transaction: Transaction, network: NetworkRecord, wanted: np.uint64, batch_ids: set[str]
) -> list[Indexed]:
    """Batches that are gone still tell which versions learned from the row."""
    found = []
    for past in records.row_keys.every(transaction, network.id, past=True):
        if not (others := past.index["key"] != wanted).all():
            records.row_keys.save(transaction, network.id, past.added, past.index[others])
            found.append(past)
        elif not len(past.index) and past.id in batch_ids:
            # Replaced before the key was set, by a batch that has the row: it probably had it too.
            found.append(past)
    return found


def _saw(clock: int | None, lives: list[Indexed]) -> bool:
    return clock is not None and any(
        each.added <= clock < (each.removed or clock + 1) for each in lives
    )


def _mark_versions(
    transaction: Transaction, network: NetworkRecord, lives: list[Indexed]
) -> list[int]:
    """Those that were trained while the row was there, or began from one that was."""
    learned: set[int | None] = set()
    for number, clock, parent in records.jobs.lineage(transaction, network.id):
        if _saw(clock, lives) or parent in learned:
            learned.add(number)
    numbers = [
        each for each in records.versions.numbers(transaction, network.id) if each in learned
    ]
    records.versions.mark_knowing_erased_rows(transaction, network.id, numbers)
    return numbers


def _restart_jobs(
    transaction: Transaction, network: NetworkRecord, lives: list[Indexed], versions: list[int]
) -> list[str | None]:
    """A worker may have the row in memory, and a checkpoint its values. Gives the checkpoints."""
    files = []
    for job in records.jobs.unfinished(transaction, network.id):
        if (parent := job.plan.from_version) in versions:
            files += records.jobs.drop_trials(transaction, job)
            error = refuse_parent(parent).to_json()
            files.append(records.jobs.end(transaction, job, "failed", error=error))
        elif _saw(job.clock, lives):
            files += [job.file, *records.jobs.drop_trials(transaction, job)]
            records.jobs.start_over(transaction, job)
    return files
