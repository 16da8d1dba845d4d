"""Ties a database to its files.

With another store's database, every file would look like one that nothing refers to, and be swept
away. So a database has a random id, and a marker named after it lies beside its files. A
restored dump has the same id but lacks the newer rows, so a second marker names the original.
"""

from sqlalchemy import select, update

from classifyd.errors import Conflict, Unavailable
from classifyd.store.database.schema import identity
from classifyd.store.database.transactions import Database, Transaction
from classifyd.store.files.folder import Files

_PREFIX = "store-"
_OWNER_PREFIX = "database-"
_MARKER_LENGTH = len(_PREFIX) + 32
_MARKER_TEXT = b"This file's name ties the files beside it to one classifyd database. Keep it.\n"


class Pairing:
    def __init__(self, database: Database, root: Files, files: Files) -> None:
        self._database = database
        self._root = root
        self._files = files

    def markers(self) -> set[str]:
        names = self._root.written_at()
        return {name for name in names if name.startswith(_PREFIX) and len(name) == _MARKER_LENGTH}

    def establish(self, transaction: Transaction) -> None:
        """A new database takes a place that is empty. Any other must find its marker there."""
        own, markers = marker_of(transaction), self.markers()
        if transaction.scalar(select(identity.c.paired)):
            if own not in markers:
                raise Conflict(
                    "wrong_files",
                    "The database keeps its files somewhere else: every node needs the same "
                    f"--store. The right folder or bucket holds a file named {own}.",
                )
        elif markers - {own} or self._files.written_at():
            raise foreign_files()
        else:
            if own not in markers:
                self._root.create()
                self._root.write(own, _MARKER_TEXT)
            transaction.execute(update(identity).values(paired=True))
        self._refuse_copy(transaction)

    def require_sole_owner(self, transaction: Transaction) -> None:
        """Only then is a file that no row names of no use to anybody."""
        if self.markers() != {marker_of(transaction)}:
            raise foreign_files()
        self._refuse_copy(transaction)

    def _refuse_copy(self, transaction: Transaction) -> None:
        if not (fingerprint := self._database.fingerprint(transaction)):
            return
        own = f"{_OWNER_PREFIX}{fingerprint}"
        owners = {name for name in self._root.written_at() if name.startswith(_OWNER_PREFIX)}
        if others := owners - {own}:
            raise Conflict(
                "copied_database",
                "This database is a copy of the one that owns the files at --store, and could "
                "delete files that the original needs. If the original is gone for good, or "
                f"--store is a copy too, remove {min(others)} from --store and start again.",
            )
        if not owners:
            self._root.write(own, _MARKER_TEXT)

    def confirm(self, marker: str) -> None:
        if not self._root.exists(marker):
            detail = "The store's files are not where they were, or belong to another database."
            raise Unavailable("store_unavailable", detail)


def marker_of(transaction: Transaction) -> str:
    return f"{_PREFIX}{transaction.scalar(select(identity.c.id))}"


def foreign_files() -> Conflict:
    return Conflict(
        "wrong_database",
        "The files at --store belong to another database, and were left as they are. Check "
        "CLASSIFYD_DATABASE_URL. To bring a store to PostgreSQL, use `classifyd move`.",
    )
