"""Versions out of the service, and back in."""

from typing import Any

import orjson

from classifyd.catalog import retention, versions
from classifyd.catalog.networks import promotion_by_hand
from classifyd.catalog.replies import Reply
from classifyd.errors import Invalid, Malformed
from classifyd.model import Classifier, safetensors_document, to_json, to_safetensors
from classifyd.model.decision import decision_for
from classifyd.model.drift import Reference
from classifyd.store import Store, records
from classifyd.store.records.retries import Retry

FORMATS = ("json", "safetensors", "onnx")
REPORT_FIELDS = ("rows", "validation", "metrics", "importance", "warnings")


def export(store: Store, name: str, number: int, form: str) -> bytes:
    with store.reading() as transaction:
        network = records.networks.named(transaction, name)
        version = records.versions.numbered(transaction, network, number)
        reference = records.versions.reference(transaction, network.id, number)
    beside = {
        "report": {field: version.description.get(field) for field in REPORT_FIELDS},
        "drift": reference and reference.to_json(),
    }
    classifier = versions.load(store, version)
    if form == "json":
        return orjson.dumps(to_json(classifier) | beside, option=orjson.OPT_SERIALIZE_NUMPY)
    if form == "onnx":
        # Imported here because onnx is slow to load, and few services ever need it.
        from classifyd.model.export.onnx_export import to_onnx

        return to_onnx(classifier, decision_for(classifier, network.policy))
    return to_safetensors(classifier, **beside)


def add_imported(
    store: Store,
    name: str,
    classifier: Classifier,
    report: Reply,
    drift: Any,
    promote: bool | None,
    retry: Retry | None,
) -> Reply:
    """Unless `promote` says otherwise, it goes live only where nothing else is."""
    reference = None if drift is None else Reference.from_export(drift, classifier.columns)
    with (
        store.blobs.staged(to_safetensors(classifier), "safetensors") as blob,
        store.writing(name) as transaction,
    ):
        records.retries.refuse_repeat(transaction, retry)
        store.blobs.confirm(blob)
        network = records.networks.named(transaction, name)
        if classifier.label != network.label:
            detail = (
                f"The export predicts {classifier.label!r}, and the network {name!r} predicts "
                f"{network.label!r}. Import it into a network with the export's label."
            )
            raise Invalid("other_label", detail)
        version = records.versions.add(
            transaction, network, blob, versions.description(classifier, **report), reference
        )
        if promote or (promote is None and network.live_version is None):
            promotion = promotion_by_hand(network, version.number)
            network = records.networks.change(transaction, network, **promotion)
        reply = versions.describe(network, version)
        records.retries.remember(transaction, retry, network.id, reply)
    retention.apply(store, network)
    return reply


def parse(data: bytes) -> Any:
    """An export's document, from either form. Nothing in it has been checked."""
    # safetensors begins with its header's length in 8 bytes, of which the last are zero.
    if data[4:8] == bytes(4):
        return safetensors_document(data)
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError as error:
        detail = f"The body is neither a safetensors export nor JSON: {error}."
        raise Malformed("malformed_json", detail) from error
