"""The stored rows whose labels a version doubted most, when it had not learned them."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from classifyd.catalog import keys, versions
from classifyd.catalog.replies import Page, Reply, page_of
from classifyd.catalog.tradeoffs import require_held_out
from classifyd.errors import Conflict
from classifyd.model import Classifier
from classifyd.policy import Policy
from classifyd.store import Store, records
from classifyd.tables import BatchFile
from classifyd.tables.arrays import to_list
from classifyd.tables.cells import spell
from classifyd.tables.parse.labels import class_places, renamed
from classifyd.tables.row_keys import column_named, key_text
from classifyd.tables.typed import Label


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
            row, label = rows.get((held_out.batches[at], held_out.numbers[at]), (None, ""))
            [place] = class_places([spell(label)], classes, True)
            is_relabelled = place >= 0 and place != held_out.targets[at]
            if row and not is_relabelled:
                doubt = {
                    "label": classes[held_out.targets[at]],
                    "suggested": classes[held_out.predicted[at]],
                    "confidence": float(held_out.confidences[at]),
                }
                yield rank, row | doubt
        start, step = start + step, 4 * step


def _stored_rows(
    store: Store, name: str, revisions: NDArray[np.int64], numbers: NDArray[np.int64]
) -> dict[tuple[int, int], tuple[Reply, Label]]:
    """By revision and number, the rows that were not since erased or replaced, with their class."""
    with store.reading() as transaction:
        network = records.networks.named(transaction, name)
        batches = records.batches.by_revisions(
            transaction, network.id, np.unique(revisions).tolist()
        )
        stored = [
            (batch, records.batches.content(transaction, batch))
            for batch in batches
            if batch.removed is None
        ]
    rows = {}
    for batch, blob in stored:
        file = BatchFile(store.blobs.read(blob, f"batch {batch.id!r}"))
        chosen = np.isin(file.row_numbers, numbers[revisions == batch.added])
        for row, label in _read(file, chosen, network.policy):
            rows[batch.added, row["row"]] = {"batch": batch.id, **row}, label
    if not network.policy.key:
        return rows
    with store.reading() as transaction:
        latest = keys.current(transaction, network, (row["key"] for row, _ in rows.values()))
    return {place: rows[place] for place in latest[["batch", "row"]].tolist() if place in rows}


def _read(
    file: BatchFile, chosen: NDArray[np.bool_], policy: Policy
) -> Iterator[tuple[Reply, Label]]:
    if not (numbers := file.row_numbers[chosen].tolist()):
        return
    classes = renamed(file.metadata.classes, policy.class_map)
    key = policy.key and column_named(policy.key, file.names)
    columns = map(to_list, file.read_rows(numbers).columns)
    for number, target, *cells in zip(numbers, file.targets()[chosen], *columns, strict=True):
        named = dict(zip(file.names, cells, strict=True))
        row = {"row": number, "key": key_text(named[key]) if key else None, "cells": named}
        yield row, classes[target]
