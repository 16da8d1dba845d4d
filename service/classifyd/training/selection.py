"""Which stored rows a job trains on: all but the replaced ones, or the latest by `train_on`."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from classifyd.errors import Invalid
from classifyd.policy import TrainOn
from classifyd.store.key_index import Index, are_current
from classifyd.store.records.batches import Source
from classifyd.store.records.jobs import Job
from classifyd.tables import BatchFile, Kind, Summary
from classifyd.tables.batch_file import schema_of
from classifyd.tables.row_keys import column_named

Mask = NDArray[np.bool_]
Times = NDArray[np.float64]

_DAY = 86_400
_SHORT_BYTES = 2**18
_RISING_CORRELATION = 0.8


def choose_rows(
    job: Job,
    sources: Sequence[Source],
    files: Sequence[bytes],
    index: Index,
    summary: Summary,
) -> list[NDArray[np.intp] | None]:
    """For each batch, the numbers of the rows to keep, or None for all."""
    if not (sources and (job.plan.policy.key or job.plan.policy.train_on)):
        return [None] * len(sources)
    sizes = [source.rows for source in sources]
    kept = np.ones(sum(sizes), bool)
    by_arrival = np.argsort(np.repeat([source.added for source in sources], sizes), kind="stable")
    if job.plan.policy.key:
        kept[by_arrival] = are_current(index["key"])
    if train_on := job.plan.policy.train_on:
        rows = by_arrival[kept[by_arrival]]
        times = np.repeat([source.created_at for source in sources], sizes)[rows]
        if (dated := _dates(job, files, summary, rows)) is not None:
            # A row without a date is as old as the last one before it that has one.
            last_dated = np.maximum.accumulate(np.arange(len(rows)) * ~np.isnan(dated))
            times = np.nan_to_num(dated[last_dated], nan=-np.inf)
        kept[rows] = _are_latest(times, train_on, job.created_at)
    parts = np.split(kept, np.cumsum(sizes)[:-1])
    return list(map(_row_numbers, files, parts))


def _row_numbers(file: bytes, kept: Mask) -> NDArray[np.intp] | None:
    """Most files are kept or left out whole, and need not be opened."""
    if kept.all():
        return None
    return BatchFile(file).row_numbers[kept] if kept.any() else np.empty(0, np.intp)


def _are_latest(times: Times, train_on: TrainOn, now: float) -> Mask:
    if "days" in train_on:
        # One mistyped year must not push every other row out.
        newest = np.max(times, where=times <= now + _DAY, initial=times.min())
        return np.asarray(times >= newest - train_on["days"] * _DAY)
    latest = np.zeros(len(times), bool)
    latest[np.argsort(times, kind="stable")[-train_on["rows"] :]] = True
    return latest


def _dates(
    job: Job, files: Sequence[bytes], summary: Summary, rows: NDArray[np.intp]
) -> Times | None:
    """Of those rows, in the time column: the one named, or a date that rises as rows arrive."""
    policy = job.plan.policy
    # A column that is no input may still tell the time.
    kinds = summary.kinds({name: kind for name, kind in job.plan.kinds.items() if kind != "ignore"})
    if policy.validation["by"] == "time":
        named = policy.validation.get("column")
        if named and (column := column_named(named, list(kinds))):
            is_date = kinds[column] == "date"
            if "days" in (policy.train_on or {}) and not is_date:
                detail = f"`train_on` counts days, but the time column {named!r} holds no dates."
                raise Invalid("not_a_date", detail, column=named)
            return _column(files, column, "date" if is_date else "number")[rows]
        return None
    for column in (name for name, kind in kinds.items() if kind == "date"):
        if _rises(dates := _column(files, column, "date")[rows]):
            return dates
    return None


def _rises(dates: Times) -> bool:
    """By rank, so that a few stray dates do not matter."""
    dates = dates[~np.isnan(dates)]
    ranks = np.searchsorted(np.sort(dates), dates)
    return bool(
        ranks.any() and np.corrcoef(ranks, np.arange(len(ranks)))[0, 1] > _RISING_CORRELATION
    )


def _column(files: Sequence[bytes], column: str, kind: Kind) -> Times:
    """Short files of one form are read as one, since each costs more to open than to read."""
    alike = defaultdict(list)
    for place, data in enumerate(files):
        alike[schema_of(data) if len(data) < _SHORT_BYTES else place].append(place)
    parts, owners = [], []
    for places in alike.values():
        file = BatchFile(*(files[place] for place in places))
        name = column_named(column, file.names[:-1])
        parts.append(file.column(name).measurements(kind)[0] if name else [np.nan] * file.rows)
        owners.append(np.repeat(places, file.metadata.rows))
    return np.concatenate(parts)[np.argsort(np.concatenate(owners), kind="stable")]
