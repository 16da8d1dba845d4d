"""What a user would otherwise find out about the data too late."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from classifyd.errors import Notice, suggestion
from classifyd.tables.arrays import Rows
from classifyd.tables.cells import counted, quoted, spell
from classifyd.tables.hashing import scramble
from classifyd.tables.infer.summary import Summary
from classifyd.tables.parse.names import by_known_name, is_unnamed, match_names, parent_names
from classifyd.tables.parse.numbers import read_number
from classifyd.tables.slots import lay_out
from classifyd.tables.typed import Column, Dataset, Kind, Label

_SAMPLE_ROWS = 2048


def on_columns(
    columns: Sequence[Column], summary: Summary, overrides: Mapping[str, Kind], label: str
) -> Iterator[Notice]:
    chosen = by_known_name(overrides, summary.profiles)
    kinds, parents = summary.kinds(overrides), parent_names(summary.profiles)
    for column in columns:
        name, profile = column.name, summary.profiles[column.name]
        if chosen.get(name, column.kind) != column.kind:
            message = (
                f"The column {name!r} keeps the kind {column.kind!r} of the version that this job "
                "starts from. Train without from_version to change it."
            )
            yield Notice("kind_inherited", message, name)
        elif column.kind != "ignore" or name in chosen or (name in parents and not profile.filled):
            continue
        elif kinds[name] != "ignore":
            message = (
                f"The column {name!r} is left out, as it was in the version that this job starts "
                "from. Train without from_version to learn from it."
            )
            yield Notice("kind_inherited", message, name)
        elif not profile.filled:
            yield Notice("empty_column", f"The column {name!r} is empty, and is left out.", name)
        else:
            guess = "an unnamed index" if is_unnamed(name) else "a row id"
            message = (
                f"The column {name!r} looks like {guess}, and is left out. "
                "To learn from it, give it a kind in the network's `columns`."
            )
            yield Notice("id_column", message, name)
    matched = match_names(overrides, [*summary.profiles, label])
    for name in overrides:
        if name not in matched:
            message = f"The network's `columns` names {name!r}, which no batch has."
            yield Notice("unknown_column", message + suggestion(name, summary.profiles), name)


def on_classes(label: str, counts: Sequence[tuple[Label, int]]) -> Iterator[Notice]:
    rows = sum(count for _, count in counts)
    numbers = [read_number(spell(name), None) for name, _ in counts]
    numeric = None not in numbers
    fractional = numeric and any(number and number % 1 for number in numbers)
    mostly_single = len(counts) >= 10 and rows < 2 * len(counts)
    if (fractional and len(counts) > 10) or (numeric and len(counts) > 30) or mostly_single:
        guess = "an id" if mostly_single and not fractional else "a measurement"
        message = (
            f"The label {label!r} has {len(counts):,} different values in {rows:,} rows, so it "
            f"looks like {guess}. Each value is learned as a class of its own: group them."
        )
        yield Notice(f"label_like_{guess.split()[1]}", message, label)
    commonest = max(count for _, count in counts)
    rare = [(name, count) for name, count in counts if count < 10 and 5 * count < commonest]
    if rare:
        listed = ", ".join(
            f"{quoted([name])} ({counted(count, 'row')})" for name, count in rare[:5]
        )
        others = f" and {len(rare) - 5:,} more" if len(rare) > 5 else ""
        message = f"Too rare to learn well: {listed}{others}. Upload more rows, or merge classes."
        yield Notice("rare_class", message, label)


def on_repeats(dataset: Dataset) -> Iterator[Notice]:
    rows, different = len(dataset.targets), _different_rows(dataset)
    repeated = np.ones(rows, bool)
    repeated[different] = False
    if not (repeats := rows - len(different)):
        return
    batch_starts = np.flatnonzero(np.diff(dataset.origins[:, 0], prepend=-1))
    sizes = np.diff(batch_starts, append=rows)
    whole_batch = (np.add.reduceat(repeated, batch_starts, dtype=np.int64) == sizes) & (sizes >= 10)
    # Among few possible rows, repeats are natural: about rows² / 2 / possible of them.
    are_many = whole_batch.any() or 10 * repeats > rows
    if are_many and repeats > rows**2 / _possible_rows(dataset, different[:_SAMPLE_ROWS]):
        message = (
            f"{counted(repeats, 'row')} of {rows:,} repeat an earlier row. Was something uploaded "
            "twice? Repeats are kept together, so that they do not flatter the metrics."
        )
        yield Notice("duplicate_rows", message)


def on_giveaways(dataset: Dataset) -> Iterator[Notice]:
    """Sorted by a column that gives the label away, the rows' labels hardly ever change."""
    slots = lay_out(dataset.columns).slots
    rows = _different_rows(dataset)[:_SAMPLE_ROWS]
    targets = dataset.targets[rows]
    shares = np.bincount(targets) / len(rows)
    by_chance = 1 - shares @ shares
    # With a class for nearly every row, any column sorts them.
    if len(slots) < 2 or by_chance * len(rows) < 12 or 5 * np.count_nonzero(shares) > len(rows):
        return
    numbers, codes = dataset.features.numbers[rows].T, dataset.features.codes[rows].T
    for slot in slots:
        if slot.column.kind == "text":
            continue
        values = (codes if slot.column.kind == "category" else numbers)[slot.place]
        pairs, changes = _neighbours(values, targets, slot.column.kind, int((shares > 0).sum()))
        if 2 * pairs >= len(rows) and changes <= 0.02 * by_chance * pairs:
            message = (
                f"The column {slot.column.name!r} alone all but gives the label away. If it is not "
                "known at the time of a prediction, set it to ignore in the network's `columns`."
            )
            yield Notice("label_leak", message, slot.column.name)


def _neighbours(
    values: NDArray[np.generic], targets: NDArray[np.int32], kind: Kind, classes: int
) -> tuple[int, int]:
    """How many neighbouring rows can be compared, and how often their labels differ needlessly."""
    order = np.argsort(values)
    changes = np.diff(targets[order]) != 0
    if kind != "category":
        return len(changes), max(0, int(np.count_nonzero(changes)) - (classes - 1))
    alike = np.diff(values[order]) == 0
    return int(np.count_nonzero(alike)), int(np.count_nonzero(changes & alike))


def _different_rows(dataset: Dataset) -> Rows:
    """The first of each, in the order of their hashes, which is as good as a random one."""
    keys = scramble(dataset.row_hashes + dataset.targets.astype(np.uint64))
    return np.unique(keys, return_index=True)[1]


def _possible_rows(dataset: Dataset, sample: Rows) -> float:
    features = dataset.features.take(sample)
    values = [np.unique(column) for column in (*features.numbers.T, *features.codes.T)]
    measured = any(len(column) > 20 and np.nansum(column % 1) for column in values)
    if measured or features.texts:
        return np.inf
    return float(np.exp(min(np.log(list(map(len, values))).sum(), 100)))
