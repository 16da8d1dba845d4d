"""A classifier as JSON or safetensors. Both hold the same document, and one reader checks it."""

import json
import math
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError

from classifyd.errors import Invalid, TooLarge
from classifyd.limits import Limits
from classifyd.model.classifier import NETWORK_SETTINGS, Classifier, design_network
from classifyd.model.fitting.budget import check_parameters
from classifyd.model.fitting.recipes import ARCHITECTURE
from classifyd.model.holdout import CIRCLE, Holdout
from classifyd.model.inputs.encoding import RAMP_FIELDS, Inputs, number_count
from classifyd.model.inputs.words import WORD_BUCKETS
from classifyd.network.architecture import Network, layers_of, zero_weights
from classifyd.network.compiling import Matrix
from classifyd.settings import SETTINGS, check_settings
from classifyd.tables import column_from_json
from classifyd.tables.typed import MISSING, Column, Label

FORMAT = 1

_INPUT_ARRAYS = ("centres", "scales", "sources", *RAMP_FIELDS, "owners", "keys")
_METADATA_KEY = "classifyd"


def to_json(classifier: Classifier) -> dict[str, Any]:
    """The export document. Its arrays are C-ordered numpy arrays."""
    inputs = classifier.inputs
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
        "settings": dict(classifier.settings),
        "inputs": {"squash": inputs.squash} | {n: getattr(inputs, n) for n in _INPUT_ARRAYS},
        "members": [
            {"layers": [{"weights": w.copy(), "biases": b.copy()} for w, b in layers]}
            for layers in classifier.members
        ],
        "temperature": classifier.temperature,
        "holdout": asdict(classifier.holdout),
    }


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
        key: without_arrays(document[key], key) for key in ("inputs", "members", "holdout")
    }
    return safetensors.numpy.save(tensors, metadata={_METADATA_KEY: json.dumps(document)})


def from_safetensors(data: bytes, limits: Limits) -> Classifier:
    return from_json(safetensors_document(data), limits)


def safetensors_document(data: bytes) -> Any:
    def with_arrays(fields: dict[str, Any]) -> Any:
        return tensors[fields["tensor"]] if isinstance(fields.get("tensor"), str) else fields

    try:
        tensors = safetensors.numpy.load(data)
        # The library reads metadata only from files. The header is a length, and that much JSON.
        header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
        return json.loads(header["__metadata__"][_METADATA_KEY], object_hook=with_arrays)
    except (SafetensorError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise _invalid(f"it is not a version in safetensors form ({error!r:.200})") from error


def from_json(document: Any, limits: Limits) -> Classifier:
    """The document is untrusted, and the kernels check no bounds: every index is checked here."""
    if (number := _field(document, "format", int)) != FORMAT:
        raise _invalid(f"it has format {number}, and this release reads format {FORMAT}")
    classes = _classes(_field(document, "classes", list), limits)
    columns, settings = _columns_and_settings(document, limits)
    inputs = _inputs(_field(document, "inputs", dict), columns)
    network = design_network(inputs.dense, inputs.sparse, len(classes), settings)
    check_parameters(network, settings["members"], limits)
    temperature = _field(document, "temperature", int, float)
    _require(1e-6 <= temperature <= 1e6, "'temperature' must be from 1e-6 to 1e6")
    return Classifier(
        label=_field(document, "label", str),
        classes=classes,
        settings=settings,
        inputs=inputs,
        network=network,
        weights=_weights(_field(document, "members", list), network, settings["members"]),
        temperature=float(temperature),
        holdout=_holdout(_field(document, "holdout", dict), (settings["members"], len(classes))),
    )


def _classes(classes: list[Any], limits: Limits) -> tuple[Label, ...]:
    if len(classes) > limits.max_classes:
        raise TooLarge("too_many_classes", f"The export has over {limits.max_classes:,} classes.")
    for label in classes:
        is_label = (
            (type(label) is str and _is_unicode(label))
            or (type(label) in (int, bool) and -(2**63) <= label < 2**64)
            or (type(label) is float and math.isfinite(label))
        )
        _require(is_label, f"{label!r:.80} cannot be a class")
    distinct = {(type(label) is bool, label) for label in classes}
    _require(len(distinct) == len(classes) >= 2, "'classes' must be two or more different labels")
    return tuple(classes)


def _columns_and_settings(
    document: Any, limits: Limits
) -> tuple[tuple[Column, ...], dict[str, Any]]:
    described, given = _field(document, "columns", list), _field(document, "settings", dict)
    if len(described) > limits.max_columns:
        raise TooLarge("too_many_columns", f"The export has over {limits.max_columns:,} columns.")
    try:
        columns = tuple(column_from_json(column) for column in described)
        settings = dict.fromkeys(SETTINGS) | check_settings(given)
    except Invalid as error:
        raise _invalid(error.detail.rstrip(".")) from error
    names = {column.name for column in columns} | {_field(document, "label", str)}
    _require(len(names) == len(columns) + 1, "the columns and the label must have different names")
    for name in ("recipe", *ARCHITECTURE, *NETWORK_SETTINGS):
        _require(settings[name] is not None, f"the setting {name!r} is missing")
    agrees = _field(document, "encoding", str) == settings["encoding"]
    _require(agrees, "'encoding' differs from the setting of that name")
    return columns, settings


def _inputs(fields: dict[str, Any], columns: tuple[Column, ...]) -> Inputs:
    numbers = number_count(columns)
    sources = _indices(fields, "sources", np.int32, None, 0, numbers)
    owners = _indices(fields, "owners", np.int32, None, 0, len(columns))
    bounds = {"text": (0, WORD_BUCKETS)}
    key_ranges = [
        (MISSING, len(column.values))
        if column.kind == "category"
        else bounds.get(column.kind, (0, 0))
        for column in columns
    ]
    first_keys, key_ends = np.array(key_ranges, np.int64).reshape(-1, 2)[owners].T
    keys = _indices(fields, "keys", np.int32, owners.shape, first_keys, key_ends)
    pairs = np.sort((owners.astype(np.int64) << 32) + keys)
    _require(bool(np.diff(pairs).all()), "two sparse inputs have the same owner and key")
    arrays = {name: _floats(fields, name, np.float64, (numbers,)) for name in ("centres", "scales")}
    arrays |= {name: _floats(fields, name, np.float32, sources.shape) for name in RAMP_FIELDS}
    squash = _field(fields, "squash", bool)
    return Inputs(columns, squash, sources=sources, owners=owners, keys=keys, **arrays)


def _weights(members: list[Any], network: Network, count: int) -> Matrix:
    _require(len(members) == count, f"there must be {count} members, as the settings say")
    weights = zero_weights(network, count)
    for member, stored in zip(members, weights, strict=True):
        given, layers = _field(member, "layers", list), layers_of(network, stored)
        _require(len(given) == len(layers), f"each member must have {len(layers)} layers")
        for fields, layer in zip(given, layers, strict=True):
            for name, target in layer._asdict().items():
                target[:] = _floats(fields, name, np.float32, target.shape)
    return weights


def _holdout(fields: dict[str, Any], shape: tuple[int, int]) -> Holdout:
    salt = _field(fields, "salt", int)
    _require(0 <= salt < 2**63, "'salt' is out of range")
    copies = _field(fields, "copies", int)
    _require(0 <= copies < 2**63, "'copies' is out of range")
    starts, lengths = (
        _indices(fields, n, np.int64, shape, 0, CIRCLE) for n in ("starts", "lengths")
    )
    return Holdout(salt, starts, lengths, copies)


def _field(fields: Any, name: str, *kinds: type) -> Any:
    _require(isinstance(fields, dict) and name in fields, f"{name!r} is missing")
    value = fields[name]
    fits = type(value) in kinds and (type(value) is not str or _is_unicode(value))
    _require(fits, f"{name!r} has the wrong type")
    return value


def _array(fields: Any, name: str, kinds: str, shape: tuple[int, ...] | None) -> NDArray[Any]:
    """An array of one of these numpy kinds. Without a shape, any list will do."""
    try:
        array = np.asarray(_field(fields, name, list, np.ndarray))
    except ValueError as error:
        raise _invalid(f"{name!r} is ragged") from error
    shape = (array.size,) if shape is None else shape
    if array.size == 0 == math.prod(shape):
        return np.zeros(shape)
    _require(array.dtype.kind in kinds, f"{name!r} holds values of the wrong type")
    _require(array.shape == shape, f"{name!r} has the shape {array.shape}, not {shape}")
    return array


def _floats(fields: Any, name: str, dtype: Any, shape: tuple[int, ...]) -> NDArray[Any]:
    with np.errstate(over="ignore", invalid="ignore"):
        array: NDArray[Any] = _array(fields, name, "fiu", shape).astype(dtype)
    _require(bool(np.isfinite(array).all()), f"{name!r} holds a number that is not finite")
    return array


def _indices(
    fields: Any, name: str, dtype: Any, shape: tuple[int, ...] | None, first: Any, end: Any
) -> NDArray[Any]:
    array = _array(fields, name, "iu", shape)
    _require(bool(((first <= array) & (array < end)).all()), f"{name!r} has a value out of range")
    return array.astype(dtype)


def _is_unicode(text: str) -> bool:
    """JSON can spell half of a surrogate pair, which no reply could then carry."""
    return text.encode(errors="replace").decode() == text


def _require(condition: bool, cause: str) -> None:
    if not condition:
        raise _invalid(cause)


def _invalid(cause: str) -> Invalid:
    return Invalid("invalid_export", f"The export cannot be imported: {cause}.")
