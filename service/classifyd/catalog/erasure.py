"""Erasing every copy of the row that has a key, in one transaction."""

import time
from contextlib import ExitStack
from dataclasses import dataclass, replace

from classifyd.catalog import batches, encoders, keys, summaries
from classifyd.catalog.replies import Reply
from classifyd.catalog.rows import not_found
from classifyd.errors import Conflict, Overtaken
from classifyd.store import Store, Transaction, records
from classifyd.store.files.blobs import Blob
from classifyd.store.key_index import hash_keys
from classifyd.store.records.batches import BatchRecord
from classifyd.store.records.jobs import Job, Plan
from classifyd.store.records.networks import NetworkRecord
from classifyd.store.records.row_keys import Keys
from classifyd.tables import BatchFile, Summary, erase_row
from classifyd.tables.row_keys import key_text

_SETBACK_SECONDS = 10
"""Starting over is a setback for a job that has run this long."""
_MOST_SETBACKS = 3


@dataclass(frozen=True)
class _Rewritten:
    """A batch that has the row, and what is left of it. That is None if it had no other."""

    batch: BatchRecord
    old_file: str | None
    rest: tuple[Blob, Summary] | None
    digests: set[bytes]
    """Those of the row's texts."""


def erase(store: Store, name: str, key: str) -> Reply:
    wanted = hash_keys([key := key_text(key)])
    # The new files are written within `erasing`, so that a full disk's reserve is there for them.
    with store.database.erasing():
        with store.reading() as transaction:
            network = records.networks.named(transaction, name)
            keys.key_column(network)
            holders = _holders(transaction, network, wanted)
        with ExitStack() as staging:
            rewritten = [_without_row(store, staging, *each) for each in holders if each[0].sha256]
            with store.writing(name) as transaction:
                network = records.networks.by_id(transaction, network.id)
                if _holders(transaction, network, wanted) != holders:
                    raise Overtaken
                recorded = records.predictions.erase(transaction, network.id, key, time.time())
                if not (recorded or holders):
                    raise not_found(network, key)
                lives = _lives(transaction, network, [batch for batch, _ in holders])
                numbers = _mark_versions(transaction, network, lives)
                files = _restart_jobs(transaction, network, lives, numbers)
                entries = records.row_keys.present(transaction, network.id, wanted)
                network = keys.recount(transaction, network, entries, entries[:0])
                for batch, _ in holders:
                    records.row_keys.erase(transaction, network.id, wanted, batch.added)
                for each in rewritten:
                    network = _replace(store, transaction, network, each)
                for batch in (each.batch for each in rewritten):
                    until = batch.removed or network.clock + 1
                    records.quotes.erase(transaction, network.id, batch.id, batch.added, until)
                new_rows = network.new_rows + bool(rewritten)
                records.networks.change(transaction, network, new_rows=new_rows)
        store.blobs.discard([*files, *(each.old_file for each in rewritten)])
    store.database.repack()
    return {"versions": numbers}


def refuse_parent(number: int) -> Conflict:
    detail = (
        f"Version {number} learned from a row that has been erased since, and would hand its "
        "values on. Train without from_version."
    )
    return Conflict("knows_erased_rows", detail)


def _holders(
    transaction: Transaction, network: NetworkRecord, key: Keys
) -> list[tuple[BatchRecord, int]]:
    """Each batch that has the row or had it until it was emptied, with the row's number there."""
    entries = records.row_keys.every(transaction, network.id, key)
    found = records.batches.by_revisions(transaction, network.id, entries["batch"].tolist())
    return list(zip(found, entries["row"].tolist(), strict=True))


def _without_row(store: Store, staging: ExitStack, batch: BatchRecord, number: int) -> _Rewritten:
    with store.reading() as transaction:
        blob, summary = records.batches.with_summary(transaction, batch)
    file = BatchFile(data := store.blobs.read(blob, f"batch {batch.id!r}"))
    digests = encoders.digests_of(file.read_rows([number]))
    rest = erase_row(data, int(file.row_numbers.searchsorted(number)), summary)
    staged = (
        (staging.enter_context(batches.staged(store, rest.data)), rest.summary) if rest else None
    )
    return _Rewritten(batch, blob.file, staged, digests)


def _replace(
    store: Store, transaction: Transaction, network: NetworkRecord, rewritten: _Rewritten
) -> NetworkRecord:
    """In place, since a new revision would make the batch's other rows the latest of their keys."""
    batch = rewritten.batch
    records.encoders.erase_vectors(transaction, network.id, rewritten.digests)
    if rewritten.rest:
        blob, summary = rewritten.rest
        store.blobs.confirm(blob)
        records.batches.rewrite(transaction, batch, blob, summary)
    else:
        records.batches.remove(transaction, batch)
    if batch.removed:
        return network
    whole = summaries.after_changing(transaction, network, batch).to_json()
    return records.networks.change(transaction, network, summary=whole)


def _lives(
    transaction: Transaction, network: NetworkRecord, holders: list[BatchRecord]
) -> list[range]:
    """The readings of the clock at which the network had the row."""
    # A batch that was replaced before the key was set, by one that has the row, probably had it.
    ids = {holder.id for holder in holders}
    earlier = [
        batch
        for batch_id in ids
        for batch in records.batches.unindexed(transaction, network.id, batch_id)
    ]
    clocks = records.versions.clocks_of_those_listing(transaction, network.id, ids)
    lives = [range(each.added, each.removed or network.clock + 1) for each in holders + earlier]
    return lives + [range(clock, clock + 1) for clock in clocks]


def _mark_versions(
    transaction: Transaction, network: NetworkRecord, lives: list[range]
) -> list[int]:
    mark = records.versions.mark_knowing_erased_rows
    return sorted(
        {n for life in lives for n in mark(transaction, network.id, life.start, life.stop)}
    )


def _restart_jobs(
    transaction: Transaction, network: NetworkRecord, lives: list[range], versions: list[int]
) -> list[str | None]:
    """A worker may have the row in memory, and a checkpoint its values. Gives the checkpoints."""
    files = []
    for job in records.jobs.unfinished(transaction, network.id):
        if (parent := job.plan.from_version) in versions:
            files += records.jobs.drop_trials(transaction, job)
            error = refuse_parent(parent).to_json()
            files.append(records.jobs.end(transaction, job, "failed", error=error))
        elif any(job.clock in life for life in lives):
            files += [job.file, *records.jobs.drop_trials(transaction, job)]
            lost = records.jobs.seconds_since_start(transaction, job)
            records.jobs.start_over(transaction, job, _after_setback(job, lost))
    return files


def _after_setback(job: Job, lost_seconds: float) -> Plan:
    """A job that erasures keep from ending gets a time limit that fits between them."""
    if lost_seconds < _SETBACK_SECONDS:
        return job.plan
    plan = replace(job.plan, setbacks=job.plan.setbacks + 1)
    if plan.setbacks < _MOST_SETBACKS:
        return plan

    def hurried(options: Reply) -> Reply:
        limit = min(round(lost_seconds / 3), options.get("max_seconds") or lost_seconds)
        return options | {"max_seconds": limit}

    return replace(
        plan, settings=hurried(plan.settings), search=plan.search and hurried(plan.search)
    )
