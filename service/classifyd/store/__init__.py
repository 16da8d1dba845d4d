"""Everything that is kept: database rows, files, and the queue. Only this package knows SQL."""

from classifyd.store.database.transactions import Transaction
from classifyd.store.store import Store

__all__ = ["Store", "Transaction"]
