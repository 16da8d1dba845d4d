"""Deleting what a network's policy no longer keeps: old versions, jobs, records and counts."""

import math
import time

from classifyd.catalog.monitor import MOST_DAYS
from classifyd.store import Store, Transaction, records
from classifyd.store.records.networks import NetworkRecord
from classifyd.store.records.tallies import HOUR

DAY = 24 * HOUR
_FEWEST_JOBS_KEPT = 100


def prune_versions(transaction: Transaction, network_id: str) -> list[str]:
    """Apply `keep_versions`. Gives the files to discard once the transaction has committed."""
    network = records.networks.by_id(transaction, network_id)
    surplus = [
        records.versions.numbered(transaction, network, number)
        for number in _surplus_versions(transaction, network)
    ]
    for version in surplus:
        records.versions.remove(transaction, version)
    return [version.file for version in surplus]


def recorded_since(network: NetworkRecord) -> float:
    """Records made before this have expired, whether or not they are deleted yet."""
    days = network.policy.record_days
    return time.time() - days * DAY if days else math.inf


def apply(store: Store, network: NetworkRecord) -> None:
    """Takes the network's lock only if there is something to delete, and never for long."""
    while True:
        with store.reading() as transaction:
            network = records.networks.by_id(transaction, network.id)
            if not (
                _surplus_versions(transaction, network)
                or _surplus_jobs(transaction, network)
                or records.predictions.any_before(transaction, network.id, recorded_since(network))
                or records.tallies.any_before(transaction, network.id, _counted_since(network))
            ):
                return
        with store.deleting(network.name) as transaction:
            network = records.networks.by_id(transaction, network.id)
            records.predictions.expire_some(transaction, network.id, recorded_since(network))
            records.tallies.forget(transaction, network.id, _counted_since(network))
            files = prune_versions(transaction, network.id)
            records.jobs.remove(transaction, _surplus_jobs(transaction, network))
        store.blobs.discard(files)


def _counted_since(network: NetworkRecord) -> int:
    """An hour. Tallies outlast the records, whose outcomes need their versions' classes."""
    return int(time.time() // HOUR) - 24 * max(MOST_DAYS, network.policy.record_days + 1)


def _surplus_versions(transaction: Transaction, network: NetworkRecord) -> list[int]:
    if not (kept := network.policy.keep_versions):
        return []
    needed = {job.plan.from_version for job in records.jobs.unfinished(transaction, network.id)}
    needed |= {network.live_version, network.previous_version}
    oldest = records.versions.numbers(transaction, network.id)[:-kept]
    return [number for number in oldest if number not in needed]


def _surplus_jobs(transaction: Transaction, network: NetworkRecord) -> list[str]:
    if network.policy.keep_versions:
        return records.jobs.surplus(transaction, network.id, _FEWEST_JOBS_KEPT)
    return []
