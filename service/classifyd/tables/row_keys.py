"""The keys that name rows, and the entries by which a stored row is found from its key."""

from collections import Counter
from collections.abc import Iterable, Sequence
from hashlib import blake2b
from itertools import compress
from typing import Any
from zlib import crc32

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from classifyd.errors import Invalid, suggestion
from classifyd.tables.arrays import MIXED, distinct, to_list
from classifyd.tables.batch_file import BatchFile
from classifyd.tables.cells import Cell, plain_form, quoted, spell
from classifyd.tables.notes import Notes
from classifyd.tables.parse.labels import class_places, exact_key, split_labels
from classifyd.tables.parse.names import align, match_names, name_positions
from classifyd.tables.table import Table
from classifyd.tables.typed import MISSING, Label

LONGEST_KEY = 200
ENTRY = np.dtype([("key", "<u8"), *((name, "<u4") for name in ("cells", "label", "row", "batch"))])
"""Three hashes, of which the last two tell whether a row sent again has changed; then the row's
number, and its batch's revision."""
Index = NDArray[np.void]


def key_text(cell: Cell) -> str:
    """7, "7" and "7.0" are one key. "007" is another, and letter case counts."""
    return plain_form(spell(cell))


def hash_keys(keys: Iterable[str]) -> NDArray[np.uint64]:
    digests = (blake2b(key.encode(), digest_size=8).digest() for key in keys)
    return np.frombuffer(b"".join(digests), "<u8")


def hash_label(label: Label) -> int:
    return crc32(exact_key(label).encode())


def column_named(name: str, names: Sequence[str]) -> str | None:
    """As it is spelled among `names`."""
    return match_names([name], names).get(name)


def keys_of(table: Table, column: str) -> list[str]:
    """Refuses a table in which some row has no key of its own."""
    names = table.names or ()
    if (name := column_named(column, names)) is None:
        detail = f"There is no column {column!r}, which is the network's key."
        raise Invalid("missing_key", detail + suggestion(column, names), column=column)
    keys = list(map(key_text, to_list(table.columns[names.index(name)])))
    if "" in keys:
        row = table.row_number(keys.index(""))
        detail = f"Row {row} has no key in the column {column!r}."
        raise Invalid("missing_key", detail, row=row, column=column)
    if len(longest := max(keys, key=len, default="")) > LONGEST_KEY:
        row = table.row_number(keys.index(longest))
        detail = f"Row {row} has a key of more than {LONGEST_KEY} characters."
        raise Invalid("key_too_long", detail, row=row, column=column)
    if len(set(keys)) < len(keys):
        key = next(key for key, count in Counter(keys).items() if count > 1)
        first = keys.index(key)
        first, row = table.row_number(first), table.row_number(keys.index(key, first + 1))
        detail = f"Rows {first} and {row} both have the key {quoted([key])}. Keep one of them."
        raise Invalid("duplicate_key", detail, row=row, column=column)
    return keys


def read_outcomes(
    table: Table, key: str, label: str
) -> tuple[dict[str, Any], list[dict[str, str]]]:
    """The label of each key that has one, and the warnings."""
    if table.names is None:
        table = name_positions(table, [key], label)
    table, cells = split_labels(align(table, [key, label]), label)
    keys, notes, labels = keys_of(table, key), Notes(table.warnings), distinct(cells)
    missing = (class_places(labels.texts, []) == MISSING)[labels.index]
    notes.count_rows("missing_label", label, table, missing, cells)
    outcomes = dict(compress(zip(keys, to_list(cells), strict=True), ~missing))
    return outcomes, [notice.to_json() for notice in notes.to_list()]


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
