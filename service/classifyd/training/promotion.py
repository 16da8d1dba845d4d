"""Whether a job's version goes live, and why."""

from dataclasses import dataclass
from typing import Any

from classifyd.catalog import versions
from classifyd.errors import ClassifydError, Overtaken, Unavailable
from classifyd.model import Classifier, Outcome
from classifyd.model.decision import decision_for
from classifyd.model.drift import Reference
from classifyd.model.promotion.breaks import find_break, lost_class
from classifyd.model.promotion.comparison import Comparison, compare
from classifyd.model.promotion.rival import Rival
from classifyd.store import Store, records
from classifyd.store.records.jobs import Job
from classifyd.store.records.networks import NetworkRecord
from classifyd.store.records.versions import Version
from classifyd.tables.parse.labels import label_key
from classifyd.tables.typed import Dataset
from classifyd.training.data import load_dataset

_OVERRIDE = " If that is as it should be, make it the live_version, or train with promote: true."


@dataclass(frozen=True)
class Verdict:
    """On a new version's merits alone."""

    live_version: int | None
    passes: bool
    reason: str
    comparison: dict[str, Any] | None = None


def judge(store: Store, job: Job, dataset: Dataset, outcome: Outcome) -> Verdict:
    with store.reading() as transaction:
        network = records.networks.by_id(transaction, job.network_id)
        if (number := network.live_version) is None:
            return Verdict(None, True, "No other version was live.")
        version = records.versions.numbered(transaction, network, number)
        reference = records.versions.reference(transaction, network.id, number)
        batches = records.batches.sources_at(transaction, network.id, job.clock)
    fresh = {batch.added: batch.id for batch in batches if batch.added > (version.clock or 0)}
    try:
        live = _rival(store, job, version, dataset)
        comparison = compare(live, outcome, dataset) if outcome.metrics else None
        broken = _broken(job, version, live, reference, outcome, dataset, fresh)
        broken = broken or _lost_promise(job, live.classifier, outcome.classifier)
    except (Overtaken, Unavailable):
        raise
    except ClassifydError:
        comparison = broken = None  # A live version that cannot answer must not bar the next.
    passes, reason = (False, broken) if broken else _on_merit(version, outcome, comparison)
    shown = {"version": number, **comparison.figures} if comparison else None
    return Verdict(number, passes, reason + _OVERRIDE * (not passes), shown)


def promotion(network: NetworkRecord, job: Job, verdict: Verdict) -> tuple[bool, str]:
    if job.plan.promote is False:
        return False, "The job was asked not to promote."
    if network.live_clock > job.clock:
        later = "A later job, or a choice made after this job was submitted, decides what is live."
        return False, later
    if job.plan.promote is True:
        return True, "The job was asked to promote."
    return verdict.passes, verdict.reason


def _rival(store: Store, job: Job, version: Version, dataset: Dataset) -> Rival:
    classifier, class_map = versions.load(store, version), job.plan.policy.class_map
    own = set(map(label_key, classifier.classes))
    # It keeps apart the classes that have been merged since.
    earlier = {old: new for old, new in class_map.items() if label_key(old) not in own}
    if classifier.columns != dataset.columns or earlier != class_map:
        dataset = load_dataset(store, job, classifier, earlier)
    return Rival(classifier, dataset, class_map)


def _broken(
    job: Job,
    version: Version,
    live: Rival,
    reference: Reference | None,
    outcome: Outcome,
    dataset: Dataset,
    fresh: dict[int, str],
) -> str | None:
    found = find_break(live, reference, outcome, dataset, fresh)
    if found or job.plan.policy.train_on:
        return found
    rows, before = len(dataset.targets), version.description["rows"] or 0
    if 2 * rows < before:
        batches = f" The newest batch is {fresh[max(fresh)]!r}." if fresh else ""
        return f"It learned from {rows:,} rows, and the live version from {before:,}.{batches}"
    return lost_class(live, outcome, dataset)


def _lost_promise(job: Job, live: Classifier, new: Classifier) -> str | None:
    """A version that cannot keep `min_accuracy` answers no row, which a person should decide on."""
    before, after = (decision_for(each, job.plan.policy) for each in (live, new))
    if before.min_confidence <= 1 < after.min_confidence:
        return "It cannot keep the `min_accuracy` of the `decision`, and would answer no row."
    return None


def _on_merit(live: Version, outcome: Outcome, comparison: Comparison | None) -> tuple[bool, str]:
    if comparison:
        figures = (
            f"on the same {comparison.rows:,} rows: a log loss of {comparison.new['log_loss']:.3f} "
            f"against {comparison.live['log_loss']:.3f}."
        )
        if comparison.is_worse:
            return False, f"It is worse than version {live.number} {figures}"
        return True, f"It is no worse than version {live.number}, beyond chance, {figures}"
    if outcome.beats_guessing is None:
        if live.description["metrics"]:
            return False, f"It has no metrics to judge it by, and version {live.number} has."
        return True, "Neither it nor the live version has metrics to judge by."
    unmatched = f"No rows were held out from both it and version {live.number}"
    if outcome.beats_guessing:
        return True, f"{unmatched}, but it is better than guessing by class frequency."
    return False, f"{unmatched}, and it is no better than guessing by class frequency."
