"""Turns a finished fit into a version, which commits with its promotion and the job's end."""

from typing import Any

from classifyd.catalog import retention, versions
from classifyd.catalog.jobs import clean_up_after
from classifyd.logs import log
from classifyd.model import Outcome, to_safetensors
from classifyd.model.drift import reference_of
from classifyd.store import Store, records
from classifyd.store.records.jobs import Job
from classifyd.store.records.networks import NetworkRecord
from classifyd.training.data import TrainingData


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
    with (
        store.blobs.staged(to_safetensors(outcome.classifier), "safetensors") as blob,
        store.writing(job.network) as transaction,
    ):
        records.jobs.change(transaction, job, progress=1.0, history=history, warnings=warnings)
        store.blobs.confirm(blob)
        network = records.networks.by_id(transaction, job.network_id)
        number = records.versions.add(transaction, network, blob, description, job.clock).number
        records.versions.set_reference(transaction, network.id, number, reference)
        promoted, reason = _promotion(network, job, outcome)
        if promoted:
            records.networks.change(transaction, network, live_version=number, live_clock=job.clock)
        checkpoint = records.jobs.end(
            transaction,
            job,
            "succeeded",
            version=number,
            promoted=promoted,
            promotion_reason=reason,
        )
        old_versions = retention.prune_versions(transaction, network.id)
    log("job_succeeded", job=job.id, network=network.name, version=number, promoted=promoted)
    clean_up_after(store, checkpoint, *old_versions)


def _promotion(network: NetworkRecord, job: Job, outcome: Outcome) -> tuple[bool, str]:
    wish = job.plan.promote
    if wish is False:
        return False, "The job was asked not to promote."
    if network.live_clock > job.clock:
        return (
            False,
            "A later job, or a choice made after this job was submitted, decides what is live.",
        )
    if wish is True:
        return True, "The job was asked to promote."
    if network.live_version is None:
        return True, "No other version was live."
    if outcome.beats_guessing is None:
        return True, "There were no validation rows to judge it by."
    if outcome.beats_guessing:
        return True, "Its validation log loss is better than guessing by class frequency."
    return False, "Its validation log loss is no better than guessing by class frequency."
