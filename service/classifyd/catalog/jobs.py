"""Submitting, following and cancelling jobs."""

import time
from collections.abc import Mapping
from functools import partial
from threading import Event
from typing import Any

from classifyd.catalog import batches, erasure, keys, versions
from classifyd.catalog.networks import merged
from classifyd.catalog.replies import Page, Reply, moment, page_of, without
from classifyd.errors import Busy, ClassifydError, Conflict, Invalid
from classifyd.limits import Limits
from classifyd.model import Classifier, check_job
from classifyd.search import bookkeeping
from classifyd.search.space import extremes
from classifyd.settings import check_settings
from classifyd.store import Store, Transaction, records
from classifyd.store.records.jobs import UNFINISHED, Job, JobKind, Plan
from classifyd.store.records.networks import NetworkRecord
from classifyd.store.records.paging import Window
from classifyd.store.records.retries import Retry
from classifyd.tables import Summary
from classifyd.tables.parse.labels import renamed
from classifyd.tables.row_keys import column_named
from classifyd.tables.typed import Label

NOT_LISTED = ("history", "leaderboard")
"""What only the single job has, since it can be large."""
_ROWS_IN_SOME_DAYS = 10_000
"""A guess. Only the job can count the rows in `train_on`'s days, and it checks them again."""


def describe(transaction: Transaction, job: Job) -> Reply:
    search = job.plan.search
    trials = records.jobs.trials(transaction, job.id) if search else []
    return {
        "id": job.id,
        "network": job.network,
        "state": job.state,
        "progress": bookkeeping.progress(job, trials),
        "version": job.version,
        "promoted": job.promoted,
        "promotion_reason": job.promotion_reason,
        "comparison": job.comparison,
        "error": job.error,
        "warnings": versions.without_taken_advice(job.warnings, job.plan.policy),
        "settings": job.plan.settings,
        "from_version": job.plan.from_version,
        "search": search or None,
        "leaderboard": bookkeeping.leaderboard(trials) if search else None,
        "attempts": job.attempt,
        "created_at": moment(job.created_at),
        "started_at": moment(job.started_at),
        "ended_at": moment(job.ended_at),
        "history": job.history,
    }


def submit(
    store: Store, name: str, given: Mapping[str, Any], limits: Limits, retry: Retry | None
) -> Reply:
    parent = None
    if given["from_version"] is not None:
        parent = versions.load(store, versions.locate(store, name, given["from_version"])[0])
    with store.writing(name) as transaction:
        records.retries.refuse_repeat(transaction, retry)
        network = records.networks.named(transaction, name)
        if parent:
            _check_parent(transaction, network, given["from_version"])
        job = add(transaction, network, given, parent, limits)
        reply = records.retries.remember(transaction, retry, network.id, describe(transaction, job))
    store.queue.offer(job.id)
    return reply


def add(
    transaction: Transaction,
    network: NetworkRecord,
    given: Mapping[str, Any],
    parent: Classifier | None,
    limits: Limits,
) -> Job:
    """Check the job and queue it. Offer it to the workers once the transaction has committed."""
    settings = check_settings(merged(network.settings, given["settings"] or {}))
    summary = _trainable(network, continues=parent is not None)
    window = network.policy.train_on
    check = partial(
        check_job,
        rows=min(summary.rows, window.get("rows", _ROWS_IN_SOME_DAYS)) if window else summary.rows,
        columns=len(summary.column_names),
        classes=_classes(network, summary),
        parent=parent,
        limits=limits,
    )
    check(settings)
    if search := given["search"]:
        for variant in extremes(settings, search.get("space") or {}):
            check(variant)
        if summary.rows < bookkeeping.FEWEST_ROWS:
            raise bookkeeping.too_few_rows(
                f"needs {bookkeeping.FEWEST_ROWS} rows for that, not {summary.rows}"
            )
    if records.jobs.count(transaction, "queued") >= limits.max_queued_jobs:
        detail = f"{limits.max_queued_jobs} jobs are queued already. Wait, or cancel some."
        raise Busy("too_many_jobs", detail)
    plan = Plan(
        label=network.label,
        classes=network.classes,
        kinds=network.given_kinds,
        policy=network.policy,
        settings=settings,
        fixed=list(merged({}, given["settings"])),
        from_version=given["from_version"],
        promote=given["promote"],
        search=search or {},
    )
    return _queue(transaction, network, plan)


def add_failed(transaction: Transaction, network: NetworkRecord, refusal: ClassifydError) -> Job:
    """For a job that the service itself asked for, so that the refusal has somebody to tell."""
    job = _queue(transaction, network, Plan(network.label, settings=network.settings))
    records.jobs.end(transaction, job, "failed", error=refusal.to_json())
    return job


def _queue(transaction: Transaction, network: NetworkRecord, plan: Plan) -> Job:
    network = records.networks.change(transaction, network, clock=network.clock + 1, new_rows=0)
    kind: JobKind = "open_search" if plan.search else "train"
    return records.jobs.add(transaction, network.id, network.clock, kind, plan)


def _check_parent(transaction: Transaction, network: NetworkRecord, number: int) -> None:
    kinds = records.versions.numbered(transaction, network, number).description["columns"]
    if records.versions.knows_erased_rows(transaction, network.id, number):
        raise erasure.refuse_parent(number)
    key = network.policy.key and column_named(network.policy.key, list(kinds))
    if kinds.get(key, "ignore") != "ignore":
        detail = f"Version {number} has the key {key!r} as an input. Train without from_version."
        raise Conflict("key_is_an_input", detail)


def _trainable(network: NetworkRecord, continues: bool) -> Summary:
    summary = keys.current_summary(network)
    if not summary.rows:
        detail = f"The network {network.name!r} has no batches. Upload labelled rows first."
        raise Conflict("no_batches", detail)
    present = _classes(network, summary, least_rows=1)
    if len(present) < 2 and not continues:
        detail = f"Every row has the label {present[0]!r}. Training needs at least two classes."
        raise Invalid("one_class", detail, column=network.label)
    return summary


def _classes(network: NetworkRecord, summary: Summary, least_rows: int = 0) -> list[Label]:
    """As the job will know them, after `class_map`."""
    counts = summary.class_counts(network.allowed_labels)
    labels = [label for label, count in counts if count >= least_rows]
    return list(dict.fromkeys(renamed(labels, network.policy.class_map)))


def read(store: Store, job_id: str) -> Reply:
    with store.reading() as transaction:
        return describe(transaction, records.jobs.by_id(transaction, job_id))


def read_page(store: Store, name: str, window: Window) -> Page:
    with store.reading() as transaction:
        network = records.networks.named(transaction, name)
        return page_of(
            records.jobs.page(transaction, network.id, window),
            window.limit,
            lambda job: without(describe(transaction, job), NOT_LISTED),
            lambda job: job.clock,
        )


def wait(store: Store, job_id: str, seconds: float, give_up: Event) -> None:
    """Return when the job has ended, the time is up, or `give_up` is set."""
    started = time.monotonic()
    while (waited := time.monotonic() - started) < seconds:
        with store.reading() as transaction:
            if not records.jobs.is_unfinished(transaction, job_id):
                return
        # Looking less often as time passes keeps the delay a small part of the job's length.
        if give_up.wait(min(0.005 + waited / 50, 0.2, seconds - waited)):
            return


def cancel(store: Store, job_id: str) -> Reply:
    """The job ends here and now. Its worker finds out at its next write, which is refused."""
    checkpoints = []
    with store.reading() as transaction:
        name = records.jobs.by_id(transaction, job_id).network
    with store.deleting(name) as transaction:
        job = records.jobs.by_id(transaction, job_id)
        if job.state in UNFINISHED:
            for each in (job, *records.jobs.trials(transaction, job.id)):
                if each.state in UNFINISHED:
                    checkpoints.append(records.jobs.end(transaction, each, "cancelled"))
        elif job.state != "cancelled":
            raise Conflict("job_ended", f"The job has {job.state} already.")
        reply = describe(transaction, records.jobs.by_id(transaction, job_id))
    clean_up_after(store, *checkpoints)
    return reply


def clean_up_after(store: Store, *checkpoints: str | None) -> None:
    """Remove what only the job that has just ended was keeping."""
    store.blobs.discard(checkpoints)
    batches.purge(store)
