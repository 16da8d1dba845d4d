"""Versions out of the service, and back in."""

import orjson

from classifyd.catalog import versions
from classifyd.catalog.networks import promotion_by_hand
from classifyd.catalog.replies import Reply
from classifyd.errors import Malformed
from classifyd.limits import Limits
from classifyd.model import Classifier, from_json, from_safetensors, to_json, to_safetensors
from classifyd.store import Store, network_rows, retry_rows, version_rows
from classifyd.store.retry_rows import Retry

FORMATS = ("json", "safetensors", "onnx")


def export(store: Store, name: str, number: int, form: str) -> bytes:
    classifier = versions.load(store, versions.locate(store, name, number))
    if form == "json":
        return orjson.dumps(to_json(classifier), option=orjson.OPT_SERIALIZE_NUMPY)
    if form == "onnx":
        # Imported here because onnx is slow to load, and few services ever need it.
        from classifyd.model.onnx_export import to_onnx

        return to_onnx(classifier)
    return to_safetensors(classifier)


def add_imported(
    store: Store, name: str, data: bytes, promote: bool | None, limits: Limits, retry: Retry | None
) -> Reply:
    """Unless `promote` says otherwise, it goes live only where nothing else is."""
    classifier = _read(data, limits)
    with (
        store.blobs.staged(to_safetensors(classifier), "safetensors") as blob,
        store.writing() as transaction,
    ):
        retry_rows.refuse_repeat(transaction, retry)
        store.blobs.confirm(blob)
        network = network_rows.named(transaction, name)
        version = version_rows.add(transaction, network, blob, versions.description(classifier))
        if promote or (promote is None and network.live_version is None):
            promotion = promotion_by_hand(network, version.number)
            network = network_rows.change(transaction, network, **promotion)
        reply = versions.describe(network, version)
        return retry_rows.remember(transaction, retry, network.id, reply)


def _read(data: bytes, limits: Limits) -> Classifier:
    # safetensors begins with its header's length in 8 bytes, of which the last are zero.
    if data[4:8] == bytes(4):
        return from_safetensors(data, limits)
    try:
        document = orjson.loads(data)
    except orjson.JSONDecodeError as error:
        detail = f"The body is neither a safetensors export nor JSON: {error}."
        raise Malformed("malformed_json", detail) from error
    return from_json(document, limits)
