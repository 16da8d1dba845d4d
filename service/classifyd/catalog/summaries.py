"""Keeps a network's summary of its batches.

Summaries can be merged but not subtracted. So they are also kept for each shelf of batches, and
taking one batch away merges its shelf again, not all of them.
"""

from classifyd.store import Transaction, records
from classifyd.store.records.batches import Batch
from classifyd.store.records.networks import Network
from classifyd.tables import Summary

_SHELF_POSITIONS = 100


def after_adding(transaction: Transaction, network: Network, batch: Batch, own: Summary) -> Summary:
    number = batch.position // _SHELF_POSITIONS
    stored = records.shelves.summary(transaction, network.id, number)
    shelf = Summary.merge([Summary.from_json(stored), own]) if stored else own
    records.shelves.save(transaction, network.id, number, shelf.to_json())
    return Summary.merge([Summary.from_json(network.summary), own])


def after_changing(transaction: Transaction, network: Network, batch: Batch) -> Summary:
    """The batch has just been removed or replaced."""
    number = batch.position // _SHELF_POSITIONS
    shelf = _of_shelf(transaction, network, number)
    records.shelves.save(transaction, network.id, number, shelf.to_json())
    return _of_all(transaction, network, number, shelf)


def without(transaction: Transaction, network: Network, batch: Batch) -> Summary:
    number = batch.position // _SHELF_POSITIONS
    return _of_all(transaction, network, number, _of_shelf(transaction, network, number, batch.id))


def _of_shelf(transaction: Transaction, network: Network, number: int, but: str = "") -> Summary:
    positions = range(number * _SHELF_POSITIONS, (number + 1) * _SHELF_POSITIONS)
    stored = records.batches.summaries(transaction, network.id, positions, but)
    return Summary.merge(map(Summary.from_json, stored))


def _of_all(transaction: Transaction, network: Network, number: int, shelf: Summary) -> Summary:
    """With `shelf` in the place of the one of that number."""
    stored = records.shelves.summaries(transaction, network.id).items()
    return Summary.merge(shelf if at == number else Summary.from_json(each) for at, each in stored)
