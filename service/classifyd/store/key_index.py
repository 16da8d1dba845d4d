"""The entries by which a stored row is found from its key."""

from collections.abc import Iterable
from hashlib import blake2b
from zlib import crc32

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from classifyd.tables.arrays import MIXED
from classifyd.tables.batch_file import BatchFile
from classifyd.tables.parse.labels import exact_key
from classifyd.tables.row_keys import keys_of
from classifyd.tables.typed import Label

ENTRY = np.dtype([("key", "<u8"), *((name, "<u4") for name in ("cells", "label", "row", "batch"))])
"""Three hashes, of which the last two tell whether a row sent again has changed; then the row's
number, and its batch's revision."""
Index = NDArray[np.void]


def hash_keys(keys: Iterable[str]) -> NDArray[np.uint64]:
    digests = (blake2b(key.encode(), digest_size=8).digest() for key in keys)
    return np.frombuffer(b"".join(digests), "<u8")


def hash_label(label: Label) -> int:
    return crc32(exact_key(label).encode())


def index_batch(data: bytes, column: str) -> Index:
    file = BatchFile(data)
    index = np.zeros(file.rows, ENTRY)
    index["key"] = hash_keys(keys_of(file.table(), column))
    index["row"] = file.row_numbers
    index["label"] = np.array(list(map(hash_label, file.metadata.classes)))[file.targets()]
    for position, name in enumerate(file.names[:-1]):
        index["cells"] += _hash_cells(name, file.cells(position))
    return index


def _hash_cells(name: str, cells: pa.Array) -> NDArray[np.uint32]:
    """An empty cell has 0, as if its column were absent."""
    texts = pc.cast(cells.storage if cells.type == MIXED else cells, pa.large_string())
    values = pc.dictionary_encode(texts, null_encoding="encode")
    salt = crc32(name.encode())
    hashes = [crc32(text.encode(), salt) if text else 0 for text in values.dictionary.tolist()]
    return np.array(hashes, np.uint32)[np.from_dlpack(values.indices).astype(np.intp)]


def are_current(keys: NDArray[np.uint64]) -> NDArray[np.bool_]:
    """Which rows no later one replaces. Only the repeated keys need the slower, stable sort."""
    ordered = np.sort(keys)
    rivals = np.flatnonzero(are_among(keys, ordered[1:][ordered[1:] == ordered[:-1]]))[::-1]
    current = np.ones(len(keys), bool)
    current[rivals] = False
    current[rivals[np.unique(keys[rivals], return_index=True)[1]]] = True
    return current


def count_changed(new: Index, earlier: Index) -> int:
    """How many of the rows differ from the current one with their key, or have a new key."""
    known, sent = (
        each["key"] ^ (each["cells"].astype(np.uint64) << np.uint64(32) | each["label"])
        for each in (earlier[are_current(earlier["key"])], new)
    )
    return int((~are_among(sent, np.sort(known))).sum())


def are_among(keys: NDArray[np.uint64], ordered: NDArray[np.uint64]) -> NDArray[np.bool_]:
    """Unlike np.isin, it does not sort `keys`, which are usually far more."""
    if not len(ordered):
        return np.zeros(len(keys), bool)
    return np.asarray(ordered.take(np.searchsorted(ordered, keys), mode="clip") == keys)


def joined(*indexes: Index | bytes) -> Index:
    # As bytes, since numpy joins arrays of records one field at a time.
    return np.frombuffer(b"".join(indexes), ENTRY)  # type: ignore[arg-type]
