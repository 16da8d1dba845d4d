"""Keeps a network's summary of its batches.

Summaries can be merged but not subtracted. So they are also kept for a tree of ranges of positions,
and taking one batch away merges again only the ranges that it is in.
"""

from classifyd.store import Transaction, records
from classifyd.store.records.batches import BatchRecord
from classifyd.store.records.networks import NetworkRecord
from classifyd.tables import Summary

_BRANCHES = 16
_UPLOADS_BETWEEN_SAVES = 64


def after_adding(
    transaction: Transaction, network: NetworkRecord, batch: BatchRecord, own: Summary
) -> Summary:
    summary = Summary.merge([Summary.from_json(network.summary), own])
    if summary.batches % _UPLOADS_BETWEEN_SAVES == 0:
        after_changing(transaction, network, batch)  # So that no deletion finds much left to merge.
    return summary


def after_changing(transaction: Transaction, network: NetworkRecord, batch: BatchRecord) -> Summary:
    """The batch has just been removed, replaced or rewritten."""
    return _merged(transaction, network, batch, leave_out=False)


def without(transaction: Transaction, network: NetworkRecord, batch: BatchRecord) -> Summary:
    """It only reads."""
    return _merged(transaction, network, batch, leave_out=True)


def _merged(
    transaction: Transaction, network: NetworkRecord, batch: BatchRecord, leave_out: bool
) -> Summary:
    end = max(network.clock, batch.position) + 1

    def of_range(positions: range) -> Summary:
        if (size := len(positions) // _BRANCHES) == 1:
            but = batch.id if leave_out else ""
            stored = records.batches.summaries(transaction, network.id, positions, but)
            return Summary.merge(map(Summary.from_json, stored))
        starts = range(positions.start, min(positions.stop, end), size)
        kept, parts = records.range_summaries.find(transaction, network.id, starts), []
        for start in starts:
            part = range(start, start + size)
            if start in kept and batch.position not in part:
                parts.append(Summary.from_json(kept[start]))
                continue
            parts.append(of_range(part))
            if part.stop <= end and not leave_out:  # No later upload can fall into it.
                records.range_summaries.save(transaction, network.id, part, parts[-1].to_json())
        return Summary.merge(parts)

    size = _BRANCHES
    while size < end:
        size *= _BRANCHES
    return of_range(range(size))
