"""Keeps a network's summary of its batches.

Summaries can be merged but not subtracted. So they are also kept for each range of batches, and
taking one batch away merges only its range again.
"""

from classifyd.store import Transaction, records
from classifyd.store.records.batches import BatchRecord
from classifyd.store.records.networks import NetworkRecord
from classifyd.tables import Summary

_RANGE_POSITIONS = 100


def after_adding(
    transaction: Transaction, network: NetworkRecord, batch: BatchRecord, own: Summary
) -> Summary:
    number = batch.position // _RANGE_POSITIONS
    stored = records.range_summaries.summary(transaction, network.id, number)
    part = Summary.merge([Summary.from_json(stored), own]) if stored else own
    records.range_summaries.save(transaction, network.id, number, part.to_json())
    return Summary.merge([Summary.from_json(network.summary), own])


def after_changing(transaction: Transaction, network: NetworkRecord, batch: BatchRecord) -> Summary:
    """The batch has just been removed or replaced."""
    number = batch.position // _RANGE_POSITIONS
    part = _of_range(transaction, network, number)
    records.range_summaries.save(transaction, network.id, number, part.to_json())
    return _of_all(transaction, network, number, part)


def without(transaction: Transaction, network: NetworkRecord, batch: BatchRecord) -> Summary:
    number = batch.position // _RANGE_POSITIONS
    return _of_all(transaction, network, number, _of_range(transaction, network, number, batch.id))


def _of_range(
    transaction: Transaction, network: NetworkRecord, number: int, but: str = ""
) -> Summary:
    positions = range(number * _RANGE_POSITIONS, (number + 1) * _RANGE_POSITIONS)
    stored = records.batches.summaries(transaction, network.id, positions, but)
    return Summary.merge(map(Summary.from_json, stored))


def _of_all(
    transaction: Transaction, network: NetworkRecord, number: int, part: Summary
) -> Summary:
    """With `part` in the place of the one of that number."""
    stored = records.range_summaries.summaries(transaction, network.id).items()
    return Summary.merge(part if at == number else Summary.from_json(each) for at, each in stored)
