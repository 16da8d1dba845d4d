"""A classifier as JSON or safetensors. Both hold the same document, and one reader checks it."""

import json
import math
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError

from classifyd.errors import Invalid, TooLarge
from classifyd.limits import Limits
from classifyd.model.classifier import NETWORK_SETTINGS, Classifier, design_network
from classifyd.model.export import format_1
from classifyd.model.export.checks import field, floats, indices, invalid, is_unicode, require
from classifyd.model.export.columns import column_from_json
from classifyd.model.fitting.budget import check_parameters
from classifyd.model.fitting.recipes import ARCHITECTURE
from classifyd.model.held_out import NO_RECORD, THRESHOLDS, HeldOut
from classifyd.model.inputs.codes import LARGEST_CODE
from classifyd.model.inputs.encoding import RAMP_FIELDS, Inputs, number_count
from classifyd.model.inputs.terms import TERM_KEYS
from classifyd.model.inputs.text_encoder import TextEncoder
from classifyd.model.inputs.vectors import Vectors
from classifyd.model.ranges import Ranges
from classifyd.model.splits import CIRCLE, Holdout, Scheme
from classifyd.network.architecture import Network, layers_of, linear_network, zero_weights
from classifyd.network.compiling import Matrix
from classifyd.settings import SETTINGS, check_settings
from classifyd.tables.slots import slot_of
from classifyd.tables.typed import MISSING, Column, Label

FORMAT = 2

_INPUT_ARRAYS = ("centres", "scales", "sources", *RAMP_FIELDS, "owners", "keys")
_HOLD_NO_ARRAYS = ("classes", "columns")
"""They may be long, and are not worth walking through."""
_METADATA_KEY = "classifyd"

FindEncoder = Callable[[str, str], TextEncoder]
"""From a checksum and a name to the text encoder, which an export names and does not hold."""


def to_json(classifier: Classifier) -> dict[str, Any]:
    """The export document. Its arrays are C-ordered numpy arrays."""
    return {
        "format": FORMAT,
        "encoding": classifier.encoding,
        "label": classifier.label,
        "classes": list(classifier.classes),
        # asdict would copy each of a category's values, of which there may be very many.
        "columns": [
            asdict(replace(column, values=())) | {"values": list(column.values)}
            for column in classifier.columns
        ],
        **_members_to_json(classifier),
        "familiar": _members_to_json(classifier.familiar) if classifier.familiar else None,
        "held_out": asdict(classifier.held_out),
        "ranges": classifier.ranges._asdict(),
    }


def _members_to_json(classifier: Classifier) -> dict[str, Any]:
    inputs = classifier.inputs
    return {
        "settings": dict(classifier.settings),
        "inputs": {"squash": inputs.squash} | {n: getattr(inputs, n) for n in _INPUT_ARRAYS},
        "text_vectors": _vectors_to_json(inputs.vectors) if inputs.vectors else None,
        "members": [
            {"layers": [{"weights": w.copy(), "biases": b.copy()} for w, b in layers]}
            for layers in classifier.members
        ],
        "linear": [{"weights": w.copy(), "biases": b.copy()} for w, b in classifier.linear_paths],
        "voters": classifier.voters,
        "class_weights": classifier.class_weights.tolist(),
        "temperature": classifier.temperature,
        "holdout": asdict(classifier.holdout),
    }


def _vectors_to_json(vectors: Vectors) -> dict[str, Any]:
    arrays = {"centres": vectors.centres, "scales": vectors.scales}
    return {"encoder": vectors.encoder.to_json(), **arrays}


def to_safetensors(classifier: Classifier, **other_fields: Any) -> bytes:
    """The document goes in the metadata, with {"tensor": name} in the place of each array."""
    tensors: dict[str, NDArray[Any]] = {}

    def without_arrays(value: Any, path: str) -> Any:
        if isinstance(value, np.ndarray):
            tensors[path] = np.ascontiguousarray(value)
            return {"tensor": path}
        if isinstance(value, dict):
            return {key: without_arrays(item, f"{path}.{key}") for key, item in value.items()}
        if isinstance(value, list):
            return [without_arrays(item, f"{path}.{index}") for index, item in enumerate(value)]
        return value

    document = to_json(classifier) | other_fields
    document |= {
        key: without_arrays(document[key], key) for key in document if key not in _HOLD_NO_ARRAYS
    }
    return safetensors.numpy.save(tensors, metadata={_METADATA_KEY: json.dumps(document)})


def from_safetensors(data: bytes, limits: Limits, find: FindEncoder | None = None) -> Classifier:
    return from_json(safetensors_document(data), limits, find)


def safetensors_document(data: bytes) -> Any:
    def with_arrays(fields: dict[str, Any]) -> Any:
        return tensors[fields["tensor"]] if isinstance(fields.get("tensor"), str) else fields

    try:
        tensors = safetensors.numpy.load(data)
        # The library reads metadata only from files. The header is a length, and that much JSON.
        header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
        return json.loads(header["__metadata__"][_METADATA_KEY], object_hook=with_arrays)
    except (SafetensorError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise invalid(f"it is not a version in safetensors form ({error!r:.200})") from error


def from_json(document: Any, limits: Limits, find: FindEncoder | None = None) -> Classifier:
    """The document is untrusted, and the kernels check no bounds: every index is checked here."""
    if (number := field(document, "format", int)) not in (1, FORMAT):
        raise invalid(f"it has format {number}, and this release reads formats 1 and {FORMAT}")
    if number == 1:
        document = format_1.upgraded(document)
    classifier = _classifier(document, limits, find)
    if own := field(document, "familiar", dict, type(None)):
        slot = slot_of(classifier.columns, classifier.holdout.scheme.column)
        is_input = slot is not None and slot.column.kind in ("category", "number")
        require(is_input, "'familiar' needs a split by the groups of a category or a number")
        shared = {name: document[name] for name in ("label", "classes", "columns")}
        familiar = _classifier(document | own | shared, limits, find)
        return replace(classifier, familiar=replace(familiar, held_out=NO_RECORD))
    return classifier


def _classifier(document: Any, limits: Limits, find: FindEncoder | None) -> Classifier:
    classes = _classes(field(document, "classes", list), limits)
    columns, settings = _columns_and_settings(document, limits)
    inputs = _inputs(field(document, "inputs", dict), columns)
    inputs = replace(inputs, text_scale=float(settings["text_scale"]))
    if fields := field(document, "text_vectors", dict, type(None)):
        inputs = replace(inputs, vectors=_vectors(fields, columns, find))
    network = design_network(inputs.dense, inputs.sparse, len(classes), settings)
    check_parameters(network, settings["members"], limits)
    members = [field(member, "layers", list) for member in field(document, "members", list)]
    paths = [[layer] for layer in field(document, "linear", list)]
    if paths:
        check_parameters(linear_network(network), settings["members"], limits)
    voters = field(document, "voters", int)
    require(1 <= voters <= settings["members"], "'voters' must be from 1 to the number of members")
    class_weights = floats(document, "class_weights", np.float64, (len(classes),))
    require(
        bool((abs(np.log10(class_weights.clip(1e-99))) < 30).all()),
        "a class weight is out of range",
    )
    temperature = field(document, "temperature", int, float)
    require(1e-6 <= temperature <= 1e6, "'temperature' must be from 1e-6 to 1e6")
    return Classifier(
        label=field(document, "label", str),
        classes=classes,
        settings=settings,
        inputs=inputs,
        network=network,
        weights=_weights(members, network, settings["members"]),
        linear=_weights(paths, linear_network(network), settings["members"]) if paths else None,
        voters=voters,
        class_weights=class_weights,
        temperature=float(temperature),
        holdout=_holdout(field(document, "holdout", dict), (settings["members"], len(classes))),
        held_out=_held_out(field(document, "held_out", dict), len(classes)),
        ranges=_ranges(field(document, "ranges", dict), inputs.centres.shape),
    )


def _classes(classes: list[Any], limits: Limits) -> tuple[Label, ...]:
    if len(classes) > limits.max_classes:
        raise TooLarge("too_many_classes", f"The export has over {limits.max_classes:,} classes.")
    for label in classes:
        is_label = (
            (type(label) is str and is_unicode(label))
            or (type(label) in (int, bool) and -(2**63) <= label < 2**64)
            or (type(label) is float and math.isfinite(label))
        )
        require(is_label, f"{label!r:.80} cannot be a class")
    distinct = {(type(label) is bool, label) for label in classes}
    require(len(distinct) == len(classes) >= 2, "'classes' must be two or more different labels")
    return tuple(classes)


def _columns_and_settings(
    document: Any, limits: Limits
) -> tuple[tuple[Column, ...], dict[str, Any]]:
    described, given = field(document, "columns", list), field(document, "settings", dict)
    if len(described) > limits.max_columns:
        raise TooLarge("too_many_columns", f"The export has over {limits.max_columns:,} columns.")
    try:
        columns = tuple(column_from_json(column) for column in described)
        settings = dict.fromkeys(SETTINGS) | check_settings(given)
    except Invalid as error:
        raise invalid(error.detail.rstrip(".")) from error
    names = {column.name for column in columns} | {field(document, "label", str)}
    require(len(names) == len(columns) + 1, "the columns and the label must have different names")
    for name in ("recipe", *ARCHITECTURE, *NETWORK_SETTINGS):
        require(settings[name] is not None, f"the setting {name!r} is missing")
    agrees = field(document, "encoding", str) == settings["encoding"]
    require(agrees, "'encoding' differs from the setting of that name")
    return columns, settings


def _inputs(fields: dict[str, Any], columns: tuple[Column, ...]) -> Inputs:
    numbers = number_count(columns)
    sources = indices(fields, "sources", np.int32, None, 0, numbers)
    owners = indices(fields, "owners", np.int32, None, 0, len(columns))
    bounds = {"text": (0, TERM_KEYS), "number": (-LARGEST_CODE, LARGEST_CODE + 1)}
    key_ranges = [
        (MISSING, len(column.values))
        if column.kind == "category"
        else bounds.get(column.kind, (0, 0))
        for column in columns
    ]
    first_keys, key_ends = np.array(key_ranges, np.int64).reshape(-1, 2)[owners].T
    keys = indices(fields, "keys", np.int32, owners.shape, first_keys, key_ends)
    pairs = np.sort((owners.astype(np.int64) << 32) + keys)
    require(bool(np.diff(pairs).all()), "two sparse inputs have the same owner and key")
    arrays = {name: floats(fields, name, np.float64, (numbers,)) for name in ("centres", "scales")}
    arrays |= {name: floats(fields, name, np.float32, sources.shape) for name in RAMP_FIELDS}
    squash = field(fields, "squash", bool)
    return Inputs(
        columns,
        squash,
        sources=sources,
        owners=owners,
        keys=keys,
        vectors=None,
        text_scale=1,
        **arrays,
    )


def _vectors(
    fields: dict[str, Any], columns: tuple[Column, ...], find: FindEncoder | None
) -> Vectors:
    named, texts = field(fields, "encoder", dict), sum(c.kind == "text" for c in columns)
    if find is None or not texts:
        raise invalid("'text_vectors' needs a text column and an encoder")
    encoder = find(field(named, "sha256", str), field(named, "name", str))
    shape = (texts * encoder.width,)
    return Vectors(encoder, *(floats(fields, n, np.float64, shape) for n in ("centres", "scales")))


def _weights(members: list[list[Any]], network: Network, count: int) -> Matrix:
    require(len(members) == count, f"there must be {count} members, as the settings say")
    weights = zero_weights(network, count)
    for given, stored in zip(members, weights, strict=True):
        layers = layers_of(network, stored)
        require(len(given) == len(layers), f"each member must have {len(layers)} layers")
        for fields, layer in zip(given, layers, strict=True):
            for name, target in layer._asdict().items():
                target[:] = floats(fields, name, np.float32, target.shape)
    return weights


def _holdout(fields: dict[str, Any], shape: tuple[int, int]) -> Holdout:
    salt, scheme = field(fields, "salt", int), field(fields, "scheme", dict)
    require(0 <= salt < 2**63, "'salt' is out of range")
    by, column = field(scheme, "by", str), field(scheme, "column", str, type(None))
    require(by in ("rows", "group", "time"), "'by' must be rows, group or time")
    starts, lengths = (
        indices(fields, n, np.int64, shape, 0, CIRCLE) for n in ("starts", "lengths")
    )
    return Holdout(salt, starts, lengths, Scheme(by, column))


def _ranges(fields: dict[str, Any], shape: tuple[int, ...]) -> Ranges:
    return Ranges._make(floats(fields, name, np.float64, shape) for name in Ranges._fields)


def _held_out(fields: dict[str, Any], classes: int) -> HeldOut:
    shape = indices(fields, "hashes", np.int64, None, 0, 2**53).shape
    ends = {"hashes": 2**53, "batches": 2**53, "numbers": 2**53, "draws": shape[0]}
    ends |= {"targets": classes, "predicted": classes}
    arrays = {name: indices(fields, name, np.int64, shape, 0, end) for name, end in ends.items()}
    for name in ("confidences", "label_probabilities"):
        arrays[name] = floats(fields, name, np.float32, shape).clip(0, 1)
    sampled = field(fields, "sampled", int)
    require(0 <= sampled <= shape[0], "'sampled' is out of range")
    for name in ("flagged", "found"):
        table = (classes, len(THRESHOLDS)) if sampled else (0,)
        arrays[name] = indices(fields, name, np.int64, table, 0, sampled + 1)
    return HeldOut(sampled, learned=indices(fields, "learned", np.int64, None, 0, 2**53), **arrays)
