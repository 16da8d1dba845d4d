"""Reading and deleting versions."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from classifyd.catalog import batches, encoders
from classifyd.catalog.replies import Page, Reply, moment, page_of, without
from classifyd.errors import Conflict
from classifyd.limits import Limits
from classifyd.model import Classifier, from_safetensors
from classifyd.model.decision import NEVER_ANSWERED, broken_promises, unknown_classes
from classifyd.model.tradeoffs import coverage, most_promised
from classifyd.policy import Policy
from classifyd.store import Store, records
from classifyd.store.records.batches import Source
from classifyd.store.records.networks import NetworkRecord
from classifyd.store.records.paging import Window
from classifyd.store.records.versions import Version, Weights

_VALUES_SHOWN = 100

# What only the single version has, since it can be large.
NOT_LISTED = ("categories", "batches", "contents")
METRICS_NOT_LISTED = ("per_class", "confusion_matrix")

# What was stored once always opens, even after the service's limits were lowered.
_NO_LIMITS = Limits(max_columns=2**31, max_classes=2**31, max_parameters=2**62)


def description(classifier: Classifier, **report: Any) -> dict[str, Any]:
    """All that a version says of itself, kept in its row so that reading it loads no weights."""
    encoder = classifier.inputs.text_encoder
    return {
        "label": classifier.label,
        "classes": list(classifier.classes),
        "columns": {column.name: column.kind for column in classifier.columns},
        "categories": {
            column.name: list(column.values[:_VALUES_SHOWN])
            for column in classifier.columns
            if column.kind == "category"
        },
        "settings": dict(classifier.settings),
        "promisable_accuracy": most_promised(coverage(classifier.held_out)),
        "text_encoder": encoder and encoder.to_json(),
        "job": None,
        "rows": None,
        "validation": None,
        "metrics": None,
        "importance": {},
        "warnings": [],
        **report,
    }


def describe(network: NetworkRecord, version: Version, sources: Sequence[Source] = ()) -> Reply:
    return {
        "version": version.number,
        "network": network.name,
        "live": version.number == network.live_version,
        "created_at": moment(version.created_at),
        "validation": None,
        "promisable_accuracy": None,
        "text_encoder": None,
        "batches": [batch.id for batch in sources],
        "contents": [
            {
                "batch": batch.id,
                "revision": batch.added,
                "rows": batch.rows,
                "created_at": moment(batch.created_at),
                "current": batch.is_as_learned_by(version.number),
            }
            for batch in sources
        ],
        **version.description,
        "warnings": _warnings(version.description, network.policy),
    }


def _warnings(description: dict[str, Any], policy: Policy) -> list[Reply]:
    """Its own, and those about today's decision."""
    current = unknown_classes(policy, description["classes"])
    current += broken_promises(policy.decision, description.get("promisable_accuracy"))
    own = without_taken_advice(description["warnings"], policy)
    return own + [notice.to_json() for notice in current]


def without_taken_advice(warnings: list[Reply], policy: Policy) -> list[Reply]:
    taken = NEVER_ANSWERED if "miss_costs" in (policy.decision or {}) else None
    return [warning for warning in warnings if warning["code"] != taken]


def read(store: Store, name: str, number: int) -> Reply:
    with store.reading() as transaction:
        network = records.networks.named(transaction, name)
        version = records.versions.numbered(transaction, network, number)
        sources = records.batches.sources_at(transaction, network.id, version.clock or 0)
    return describe(network, version, sources)


def read_page(store: Store, name: str, window: Window) -> Page:
    with store.reading() as transaction:
        network = records.networks.named(transaction, name)
        versions = records.versions.page(transaction, network.id, window)

    def item(version: Version) -> Reply:
        reply = without(describe(network, version), NOT_LISTED)
        return reply | {
            "metrics": reply["metrics"] and without(reply["metrics"], METRICS_NOT_LISTED)
        }

    return page_of(versions, window.limit, item, lambda version: version.number)


def numbers(store: Store, name: str) -> list[int]:
    with store.reading() as transaction:
        return records.versions.numbers(transaction, records.networks.named(transaction, name).id)


def locate(store: Store, name: str, number: int | None) -> tuple[Weights, Policy]:
    with store.reading() as transaction:
        return records.versions.weights(transaction, name, number)


def load(store: Store, weights: Weights) -> Classifier:
    data = store.blobs.read(weights.blob, f"the weights of version {weights.number}")
    return from_safetensors(data, _NO_LIMITS, partial(encoders.find, store))


def delete(store: Store, name: str, number: int) -> None:
    with store.deleting(name) as transaction:
        network = records.networks.named(transaction, name)
        version = records.versions.numbered(transaction, network, number)
        if number == network.live_version:
            detail = f"Version {number} is live. Set another live_version before deleting it."
            raise Conflict("version_is_live", detail)
        for job in records.jobs.unfinished(transaction, network.id):
            if job.plan.from_version == number:
                detail = f"Job {job.id} starts from version {number}. Wait for it, or cancel it."
                raise Conflict("version_in_use", detail)
        records.versions.remove(transaction, version)
    store.blobs.discard([version.file])
    batches.purge(store)
