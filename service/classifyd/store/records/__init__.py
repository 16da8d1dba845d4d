"""What the database holds: a module of queries for each kind of record."""

from classifyd.store.records import batches, jobs, networks, retries, shelves, versions, workers

__all__ = ["batches", "jobs", "networks", "retries", "shelves", "versions", "workers"]
