"""Reading the fields of an export, which may hold anything."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from classifyd.errors import Invalid


def field(fields: Any, name: str, *kinds: type) -> Any:
    require(isinstance(fields, dict) and name in fields, f"{name!r} is missing")
    value = fields[name]
    fits = type(value) in kinds and (type(value) is not str or is_unicode(value))
    require(fits, f"{name!r} has the wrong type")
    return value


def _array(fields: Any, name: str, kinds: str, shape: tuple[int, ...] | None) -> NDArray[Any]:
    """An array of one of these numpy kinds. Without a shape, any list will do."""
    try:
        array = np.asarray(field(fields, name, list, np.ndarray))
    except ValueError as error:
        raise invalid(f"{name!r} is ragged") from error
    shape = (array.size,) if shape is None else shape
    if array.size == 0 == math.prod(shape):
        return np.zeros(shape)
    require(array.dtype.kind in kinds, f"{name!r} holds values of the wrong type")
    require(array.shape == shape, f"{name!r} has the shape {array.shape}, not {shape}")
    return array


def floats(fields: Any, name: str, dtype: Any, shape: tuple[int, ...] | None) -> NDArray[Any]:
    with np.errstate(over="ignore", invalid="ignore"):
        array: NDArray[Any] = _array(fields, name, "fiu", shape).astype(dtype)
    require(bool(np.isfinite(array).all()), f"{name!r} holds a number that is not finite")
    return array


def indices(
    fields: Any, name: str, dtype: Any, shape: tuple[int, ...] | None, first: Any, end: Any
) -> NDArray[Any]:
    array = _array(fields, name, "iu", shape)
    require(bool(((first <= array) & (array < end)).all()), f"{name!r} has a value out of range")
    return array.astype(dtype)


def is_unicode(text: str) -> bool:
    """JSON can spell half of a surrogate pair, which no reply could then carry."""
    return text.encode(errors="replace").decode() == text


def require(condition: bool, cause: str) -> None:
    if not condition:
        raise invalid(cause)


def invalid(cause: str) -> Invalid:
    return Invalid("invalid_export", f"The export cannot be imported: {cause}.")
