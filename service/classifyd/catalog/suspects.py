"""The stored rows whose labels a version doubted most, when it had not learned them."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from classifyd.catalog import versions
from classifyd.catalog.replies import Page, Reply, page_of
from classifyd.catalog.tradeoffs import require_held_out
from classifyd.errors import Conflict
from classifyd.model import Classifier
from classifyd.store import Store, records
from classifyd.tables import BatchFile
from classifyd.tables.arrays import to_list


def read_page(store: Store, name: str, number: int, after: int | None, limit: int) -> Page:
    """`after` is a rank among the version's suspects, which stays as rows are corrected."""
    with store.reading() as transaction:
        network = records.networks.named(transaction, name)
        version = records.versions.numbered(transaction, network, number)
    if version.clock is None:
        detail = f"Version {number} was imported, so the rows that it learned from are not here."
        raise Conflict("no_held_out_rows", detail)
    classifier = require_held_out(versions.load(store, version), number)
    found = list(islice(_suspects(store, name, classifier, after or 0, limit + 1), limit + 1))
    return page_of(found, limit, lambda each: each[1], lambda each: each[0])


def _suspects(
    store: Store, name: str, classifier: Classifier, start: int, step: int
) -> Iterator[tuple[int, Reply]]:
    """Each with its rank, from 1. Their rows are looked up a few at a time."""
    held_out, classes = classifier.held_out, classifier.classes
    wrong = np.flatnonzero(held_out.predicted != held_out.targets)
    ranked = wrong[np.argsort(held_out.label_probabilities[wrong], kind="stable")]
    while len(some := ranked[start : start + step]):
        rows = _stored_rows(store, name, held_out.batches[some], held_out.numbers[some])
        for rank, at in enumerate(some, start + 1):
            if row := rows.get((held_out.batches[at], held_out.numbers[at])):
                doubt = {
                    "label": classes[held_out.targets[at]],
                    "suggested": classes[held_out.predicted[at]],
                    "confidence": float(held_out.confidences[at]),
                }
                yield rank, row | doubt
        start, step = start + step, 4 * step


def _stored_rows(
    store: Store, name: str, revisions: NDArray[np.int64], numbers: NDArray[np.int64]
) -> dict[tuple[int, int], Reply]:
    """By revision and number, those of the rows that were not since erased or replaced."""
    with store.reading() as transaction:
        network = records.networks.named(transaction, name)
        blobs = records.batches.contents_at(transaction, network.id, network.clock)
        batches = records.past_batches.at(transaction, network.id, network.clock)
    rows = {}
    for batch in batches:
        if len(wanted := numbers[revisions == batch.added]):
            file = BatchFile(store.blobs.read(blobs[batch.id], f"batch {batch.id!r}"))
            if len(wanted := np.intersect1d(wanted, file.row_numbers)):
                table = file.read_rows(wanted.tolist())
                for row, *cells in zip(wanted.tolist(), *map(to_list, table.columns), strict=True):
                    named = dict(zip(file.names, cells, strict=True))
                    place = {"batch": batch.id, "row": row, "key": None}
                    rows[batch.added, row] = place | {"cells": named}
    return rows
