"""What the database holds: a module of queries for each kind of record."""

from classifyd.store.records import (
    batches,
    encoders,
    jobs,
    networks,
    predictions,
    quotes,
    range_summaries,
    retries,
    row_keys,
    tallies,
    versions,
    workers,
)

__all__ = [
    "batches",
    "encoders",
    "jobs",
    "networks",
    "predictions",
    "quotes",
    "range_summaries",
    "retries",
    "row_keys",
    "tallies",
    "versions",
    "workers",
]
