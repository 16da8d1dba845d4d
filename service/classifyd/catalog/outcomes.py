"""Joining what really happened to the predictions that were recorded."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, partial

import numpy as np
from msgspec import json
from numpy.typing import NDArray
from orjson import Fragment

from classifyd.catalog import batches
from classifyd.catalog.keys import key_column
from classifyd.catalog.replies import Page, Reply, moment, page_of
from classifyd.catalog.retention import recorded_since
from classifyd.errors import Conflict, Invalid, Overtaken, TooLarge
from classifyd.limits import Limits
from classifyd.model.decision import WITHHELD
from classifyd.model.metrics import LEAST_PROBABILITY
from classifyd.store import Store, Transaction, records
from classifyd.store.records.networks import NetworkRecord
from classifyd.store.records.predictions import Recorded
from classifyd.store.records.retries import Retry
from classifyd.store.records.tallies import Tally
from classifyd.tables import Label, ReadOptions, Summary, Table, table_from_rows
from classifyd.tables.cells import quoted, spell
from classifyd.tables.parse.labels import class_places, renamed
from classifyd.tables.row_keys import read_outcomes

MOST_OUTCOMES = 100_000


def add(
    store: Store, name: str, read_table: Callable[[], Table], limits: Limits, retry: Retry | None
) -> Reply:
    """The matched outcomes are scored, and stored as one batch, together or not at all."""
    with store.reading() as transaction:
        network = _recording(transaction, name)
    table = read_table()
    if len(table) > MOST_OUTCOMES:
        detail = f"{len(table):,} outcomes are more than {MOST_OUTCOMES:,}. Send them in parts."
        raise TooLarge("too_many_rows", detail)
    labels, warnings = read_outcomes(table, key_column(network), network.label)
    with store.reading() as transaction:
        since = recorded_since(network)
        found = records.predictions.latest(transaction, network.id, list(labels), since)
    counts = {"matched": len(found), "unmatched": len(table) - len(found)}
    if not found:
        return counts | {"warnings": warnings}

    in_order = sorted(found.values(), key=lambda record: record.predicted_at)

    def joined() -> Table:
        blank = dict.fromkeys(Summary.from_json(network.summary).column_names)
        rows = [blank | json.decode(it.cells) | {network.label: labels[it.key]} for it in in_order]
        # Labels that came in a text file have no types, and must follow the known classes.
        return replace(table_from_rows(rows, ReadOptions(), limits), separator=table.separator)

    def score(transaction: Transaction, now: NetworkRecord, batch: Reply) -> Reply:
        if records.predictions.latest(transaction, now.id, list(found), 0) != found:
            raise Overtaken
        _score(transaction, now, found, labels)
        return counts | {"batch": batch["id"], "warnings": warnings + batch["warnings"]}

    try:
        return batches.put(store, name, None, joined, limits, retry, along=score)[0]
    except Invalid as fault:
        if fault.row:  # It counts the joined rows, which the sender never saw.
            key = quoted([in_order[fault.row - 1].key])
            fault.detail, fault.row = fault.detail.replace(f" {fault.row} ", f" {key} ", 1), None
        raise


def read_unlabelled(store: Store, name: str, after: tuple[float, str], limit: int) -> Page:
    with store.reading() as transaction:
        network = _recording(transaction, name)
        found = records.predictions.without_outcome(
            transaction, network.id, recorded_since(network), after, limit + 1
        )
        classes = cache(partial(records.tallies.classes, transaction, network.id))

        def describe(record: Recorded) -> Reply:
            labels = classes(record.version)
            return {
                "key": record.key,
                "label": labels[int(_probabilities(record).argmax())],
                "confidence": record.confidence,
                "answer": None if record.answer == WITHHELD else labels[record.answer],
                "version": record.version,
                "predicted_at": moment(record.predicted_at),
                "row": Fragment(record.cells),  # orjson could not write its longest integers.
            }

        return page_of(found, limit, describe, lambda record: f"{record.confidence},{record.key}")


def _recording(transaction: Transaction, name: str) -> NetworkRecord:
    network = records.networks.named(transaction, name)
    key_column(network)
    if not network.policy.record_days:
        detail = f"The network {name!r} records no predictions. Set `record_days` first."
        raise Conflict("not_recording", detail)
    return network


def _score(
    transaction: Transaction,
    network: NetworkRecord,
    found: Mapping[str, Recorded],
    labels: Mapping[str, Label],
) -> None:
    """An outcome that is corrected is taken back from the hour in which it was counted."""

    @cache
    def place(version: int, outcome: str) -> int:
        classes = records.tallies.classes(transaction, network.id, version)
        label = json.decode(outcome)
        spellings = map(spell, [label, *renamed([label], network.policy.class_map)])
        return next((at for at in class_places(list(spellings), classes).tolist() if at >= 0), -1)

    now = time.time()
    tallies: dict[tuple[float, int], Tally] = {}
    keys_by_outcome = defaultdict(list)
    for key, record in found.items():
        outcome = json.encode(labels[key]).decode()
        if outcome == record.outcome:
            continue
        keys_by_outcome[outcome].append(key)
        probabilities = _probabilities(record)
        for sign, told, when in ((1, outcome, now), (-1, record.outcome, record.outcome_at)):
            if told is not None and when is not None:
                target = place(record.version, told)
                chance = float(probabilities[target]) if target >= 0 else 0
                sums = tallies.setdefault((when, record.version), Tally(record.version)).sums
                sums["outcomes"] += sign
                sums["correct"] += sign * (int(probabilities.argmax()) == target)
                if record.answer != WITHHELD:
                    sums["answers"] += sign
                    sums["right_answers"] += sign * (record.answer == target)
                sums["loss"] -= sign * math.log(max(chance, LEAST_PROBABILITY))
                sums["outcome_confidence"] += sign * record.confidence
    for (when, _), tally in tallies.items():
        records.tallies.add(transaction, network.id, when, tally)
    for outcome, keys in keys_by_outcome.items():
        records.predictions.set_outcome(transaction, network.id, keys, outcome, now)


def _probabilities(record: Recorded) -> NDArray[np.float32]:
    return np.frombuffer(record.probabilities, "<f4")
