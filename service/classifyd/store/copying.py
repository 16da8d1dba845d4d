"""Copies of a whole store: a backup of a running one, and a move to another database."""

import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import insert, select

from classifyd.errors import Conflict, Damaged, Invalid, NotFound, Overtaken
from classifyd.store import records
from classifyd.store.database import schema
from classifyd.store.database.changes import announce
from classifyd.store.database.transactions import Transaction
from classifyd.store.files.blobs import Blob, checksums
from classifyd.store.files.folder import clear_disk_errors, locked, sync_folder
from classifyd.store.store import Store

# These describe one installation, not its users' data. A copy is a store in its own right.
_NOT_COPIED = (schema.identity, schema.generation, schema.swept, schema.workers)
_POLITE_ROUNDS = 3
_ROWS_AT_ONCE = 200


@dataclass(frozen=True)
class Copied:
    networks: int
    files: int
    damaged: list[str]
    """Files that were missing or damaged in the source, and are missing in the copy."""


def back_up(source: Store, destination: Path) -> Copied:
    """The destination appears complete or not at all."""
    _require_store(source)
    with clear_disk_errors():
        if destination.is_mount() or (destination.exists() and any(destination.iterdir())):
            detail = f"{destination} is in use. Name a folder that does not exist yet."
            raise Conflict("destination_in_use", detail)
        destination.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned_drafts(destination.parent)
        with _draft_beside(destination) as draft:
            copied = _copy(source, Store(str(draft)))
            draft.rename(destination)
        sync_folder(destination.parent)
    return copied


@contextmanager
def _draft_beside(destination: Path) -> Iterator[Path]:
    """Its folder is locked for as long as this process lives, which tells it from a dead one's."""
    with (
        tempfile.TemporaryDirectory(".partial", f"{destination.name}.", destination.parent) as name,
        locked(Path(name)),
    ):
        yield Path(name) / "classifyd.draft"


def _remove_abandoned_drafts(parent: Path) -> None:
    for own_file in list(parent.glob("*.????????.partial/classifyd.d*")):
        with suppress(OSError), locked(own_file.parent, wait=False):
            shutil.rmtree(own_file.parent)


def move(source: Store, destination: Store) -> Copied:
    """The source, which is embedded, is left as it is. A move that was cut short can be rerun."""
    _require_store(source)
    if destination.folder == source.folder:
        detail = "--store must name a new, empty place: two databases cannot share their files."
        raise Invalid("same_store", detail)
    with source.at_rest():
        return _copy(source, destination)


def _require_store(source: Store) -> None:
    found = source.stored_format()
    if not found:
        detail = "There is no store to copy. Check its folder, and CLASSIFYD_DATABASE_URL."
        raise NotFound("store_not_found", detail)
    if found < schema.FORMAT:
        detail = f"The store has the older format {found}. Copy it with the release that wrote it."
        raise Conflict("older_store", detail)
    source.blobs.check_place()


def _copy(source: Store, destination: Store) -> Copied:
    try:
        destination.create_or_migrate()
        with destination.reading() as transaction:
            _require_empty(transaction)
        with ExitStack() as held:
            files = _FileCopier(source, destination)
            snapshot = files.catch_up(held)
            with destination.writing() as transaction:
                _require_empty(transaction)
                files.confirm(transaction)
                _copy_rows(snapshot, transaction)
                announce(transaction)
                networks = records.networks.count(transaction)
        return Copied(networks, len(files.copied), sorted(files.damaged))
    finally:
        source.database.engine.dispose()
        destination.database.engine.dispose()


def _require_empty(transaction: Transaction) -> None:
    if records.networks.count(transaction):
        detail = "The destination has networks already. A store can only be moved to an empty one."
        raise Conflict("destination_in_use", detail)


def _copy_rows(snapshot: Transaction, transaction: Transaction) -> None:
    for table in schema.metadata.sorted_tables:
        if table is schema.encoders:
            # A service that was tried on the destination may have stored one of them there.
            for encoder in records.encoders.every(snapshot).values():
                records.encoders.put(transaction, encoder)
        elif table not in _NOT_COPIED:
            query = select(table).execution_options(yield_per=_ROWS_AT_ONCE)
            for rows in snapshot.execute(query).mappings().partitions():
                transaction.execute(insert(table), [dict(row) for row in rows])


class _FileCopier:
    def __init__(self, source: Store, destination: Store) -> None:
        self._source = source
        self._destination = destination
        self.copied: set[str] = set()
        self.damaged: set[str] = set()

    def catch_up(self, held: ExitStack) -> Transaction:
        """Copy files until all those of one view of the rows are there, and give that view.

        A file may be deleted before its turn comes. Then a newer view is taken, which needs only
        the files written since. If deletions keep winning, the writers wait for the last round.
        """
        with self._source.reading() as transaction:
            wanted = checksums(transaction)
        self._fetch(wanted)  # The long part, with no view held open.
        for number in range(_POLITE_ROUNDS + 1):
            held.close()
            suspects = self.damaged
            with self._source.writing() if number == _POLITE_ROUNDS else nullcontext():
                snapshot = held.enter_context(self._source.reading())
                wanted = checksums(snapshot)
                self._fetch(wanted)
            # What was unreadable before this view began, and is still named, was not just deleted.
            if self.damaged <= suspects:
                break
        self._destination.blobs.discard(self.copied - wanted.keys())
        self.copied &= wanted.keys()
        return snapshot

    def confirm(self, transaction: Transaction) -> None:
        """Call while writing the rows: until then the files look like orphans to a sweeper."""
        if not self.copied.isdisjoint(transaction.scalars(select(schema.swept))):
            raise Conflict(
                "destination_in_use",
                "A service on the destination removed files as they arrived. Stop it, empty its "
                "database and its --store, and move again.",
            )

    def _fetch(self, wanted: Mapping[str, str]) -> None:
        self.damaged = set()
        for name in wanted.keys() - self.copied:
            try:
                data = self._source.blobs.read(Blob(wanted[name], name), name)
            except (Damaged, Overtaken):
                self.damaged.add(name)
                continue
            self._destination.blobs.files.remove(name)  # An earlier try may have left part of it.
            self._destination.blobs.files.write(name, data)
            self.copied.add(name)
