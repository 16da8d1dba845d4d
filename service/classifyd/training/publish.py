"""Turns a finished fit into a version, which commits with its promotion and the job's end."""

from typing import Any

from classifyd.catalog import retention, versions
from classifyd.catalog.jobs import clean_up_after
from classifyd.logs import log
from classifyd.model import Outcome, to_safetensors
from classifyd.model.drift import reference_of
from classifyd.store import Store, Transaction, records
from classifyd.store.records.jobs import Job
from classifyd.store.records.networks import NetworkRecord
from classifyd.training.data import TrainingData
from classifyd.training.promotion import Verdict, judge, promotion


def publish(
    store: Store, job: Job, data: TrainingData, outcome: Outcome, history: list[dict[str, Any]]
) -> None:
    warnings = [warning.to_json() for warning in (*data.dataset.warnings, *outcome.warnings)]
    description = versions.description(
        outcome.classifier,
        job=job.id,
        rows=len(data.dataset.targets),
        validation=outcome.validation,
        metrics=outcome.metrics,
        importance=outcome.importance,
        warnings=warnings,
    )
    reference = reference_of(data.dataset, moving_on=outcome.validation["column"])
    with store.blobs.staged(to_safetensors(outcome.classifier), "safetensors") as blob:
        while True:
            verdict = judge(store, job, data.dataset, outcome)
            with store.writing(job.network) as transaction:
                records.jobs.change(
                    transaction, job, progress=1.0, history=history, warnings=warnings
                )
                network = records.networks.by_id(transaction, job.network_id)
                if network.live_version != verdict.live_version:
                    continue  # Another went live meanwhile, and is the one to beat.
                store.blobs.confirm(blob)
                number = records.versions.add(
                    transaction, network, blob, description, reference, job
                ).number
                promoted, checkpoint = _end(transaction, network, job, number, verdict)
                old_versions = retention.prune_versions(transaction, network.id)
            break
    log("job_succeeded", job=job.id, network=network.name, version=number, promoted=promoted)
    clean_up_after(store, checkpoint, *old_versions)


def _end(
    transaction: Transaction, network: NetworkRecord, job: Job, number: int, verdict: Verdict
) -> tuple[bool, str | None]:
    """Whether the version went live, and the job's checkpoint."""
    promoted, reason = promotion(network, job, verdict)
    if promoted:
        records.networks.change(transaction, network, live_version=number, live_clock=job.clock)
    result = {"promoted": promoted, "promotion_reason": reason, "comparison": verdict.comparison}
    return promoted, records.jobs.end(transaction, job, "succeeded", version=number, **result)
