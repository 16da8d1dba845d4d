"""The Open Inference Protocol's tensors, as JSON lists and as binary data."""

import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from classifyd.errors import Invalid
from classifyd.web.replies import Spool, dump

DATATYPES: dict[str, np.dtype[Any]] = {
    "BOOL": np.dtype(bool),
    **{f"INT{8 * size}": np.dtype(f"<i{size}") for size in (1, 2, 4, 8)},
    **{f"UINT{8 * size}": np.dtype(f"<u{size}") for size in (1, 2, 4, 8)},
    **{f"FP{8 * size}": np.dtype(f"<f{size}") for size in (2, 4, 8)},
    "BYTES": np.dtype(object),
}
_NAMES = {dtype: name for name, dtype in DATATYPES.items()}
_LENGTH = struct.Struct("<I")


@dataclass(frozen=True)
class Tensor:
    name: str
    values: NDArray[Any]


def read_inputs(inputs: Any, binary: memoryview) -> list[Tensor]:
    """`binary` holds, one after the other, the data of the inputs that state a binary size."""
    if not isinstance(inputs, list) or not inputs:
        raise Invalid("invalid_tensor", "`inputs` must be a list of at least one tensor.")
    tensors = []
    for given in inputs:
        if not isinstance(given, dict) or not isinstance(given.get("name"), str):
            raise Invalid("invalid_tensor", "Each input must be an object with a `name`.")
        try:
            size = parameter(given, "binary_data_size")
            tensors.append(Tensor(given["name"], _values(given, size, binary)))
        except (ValueError, TypeError, OverflowError, struct.error) as error:
            detail = f"The input {given['name']!r} cannot be read: {error}."
            raise Invalid("invalid_tensor", detail) from error
        binary = binary[size or 0 :]
    return tensors


def datatype_of(values: NDArray[Any]) -> str:
    return _NAMES[values.dtype]


def parameter(holder: dict[str, Any], name: str) -> Any:
    parameters = holder.get("parameters")
    return parameters.get(name) if isinstance(parameters, dict) else None


def _values(given: dict[str, Any], size: Any, binary: memoryview) -> NDArray[Any]:
    shape, datatype = given.get("shape"), given.get("datatype")
    if datatype not in DATATYPES:
        raise ValueError(f"its datatype must be one of {', '.join(DATATYPES)}")
    sizes_are_whole = isinstance(shape, list) and all(type(n) is int and n > 0 for n in shape)
    if not sizes_are_whole or len(shape) not in (1, 2):  # type: ignore[arg-type]
        raise ValueError("its shape must be [rows] or [rows, columns], with at least one of each")
    if size is None:
        values = _from_json(given.get("data"), datatype)
    elif not 0 <= size <= len(binary):
        raise ValueError(f"its binary_data_size is {size}, but {len(binary)} bytes are left")
    elif datatype == "BYTES":
        values = np.array(list(_strings(binary[:size])), dtype=object)
    else:
        values = np.frombuffer(binary[:size], DATATYPES[datatype])
    if values.size != math.prod(shape) or (values.ndim > 1 and list(values.shape) != shape):  # type: ignore[arg-type]
        raise ValueError(f"its data, of shape {list(values.shape)}, does not fit the shape {shape}")
    return values.reshape(shape)


def _from_json(data: Any, datatype: str) -> NDArray[Any]:
    if not isinstance(data, list):
        raise ValueError("its `data` must be a list")
    # Floats keep all the digits that were sent, and a null becomes NaN, which is missing.
    # Other values stay as they are, for the table reader to judge like any JSON cell.
    return np.array(data, dtype=np.float64 if datatype.startswith("FP") else object)


def _strings(data: memoryview) -> Iterator[str]:
    place = 0
    while place < len(data):
        (length,) = _LENGTH.unpack_from(data, place)
        place += _LENGTH.size + length
        if place > len(data):
            raise ValueError("a string runs past the end of its data")
        yield str(data[place - length : place], "utf-8")


class Output:
    """An output tensor, written some rows at a time."""

    def __init__(self, name: str, as_binary: bool) -> None:
        self.name, self.as_binary = name, as_binary
        self.data = Spool()
        self._rows = 0

    def add(self, values: NDArray[Any]) -> None:
        self._rows += len(values)
        self._datatype, self._shape = datatype_of(values), (self._rows, *values.shape[1:])
        if self._datatype != "BYTES":
            if self.as_binary:
                self.data.write(values.tobytes())
            else:
                self.data.write_items(values.ravel())
        elif self.as_binary:
            texts = values.tolist()
            framed = {text: _LENGTH.pack(len(text.encode())) + text.encode() for text in set(texts)}
            self.data.write(b"".join(map(framed.__getitem__, texts)))
        else:
            self.data.write_items(values.tolist())

    def json_parts(self) -> list[bytes | Spool]:
        head = {"name": self.name, "datatype": self._datatype, "shape": self._shape}
        if self.as_binary:
            return [dump({**head, "parameters": {"binary_data_size": self.data.size}})]
        return [dump(head)[:-1] + b',"data":[', self.data, b"]}"]
