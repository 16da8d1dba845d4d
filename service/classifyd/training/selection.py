"""Which stored rows a job trains on: all but the replaced ones, or the latest by `train_on`."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from classifyd.errors import Invalid
from classifyd.policy import TrainOn
from classifyd.store.records.batches import Source
from classifyd.store.records.jobs import Job
from classifyd.tables import BatchFile, Kind, Summary
from classifyd.tables.row_keys import Index, are_current, column_named

Mask = NDArray[np.bool_]
Times = NDArray[np.float64]

_DAY = 86_400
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
    return [
        None if part.all() else BatchFile(data).row_numbers[part]
        for part, data in zip(parts, files, strict=True)
    ]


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
    parts = []
    for file in map(BatchFile, files):
        name = column_named(column, file.names[:-1])
        parts.append(file.column(name).measurements(kind)[0] if name else [np.nan] * file.rows)
    return np.concatenate(parts)
