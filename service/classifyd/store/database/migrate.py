"""Brings a store to this release's format, or refuses one that is newer."""

from pathlib import Path

from sqlalchemy import inspect

from classifyd.errors import Conflict
from classifyd.logs import log
from classifyd.store.database.schema import FORMAT, metadata
from classifyd.store.database.sqlite import SqliteDatabase
from classifyd.store.database.transactions import Database, Transaction
from classifyd.store.files.blobs import Blobs
from classifyd.store.files.pairing import Pairing


def stored_format(transaction: Transaction) -> int:
    """0 where there is no store yet."""
    tables = set(inspect(transaction).get_table_names())
    if tables.isdisjoint(["alembic_version", *metadata.tables]):
        return 0
    if not tables.issuperset(["alembic_version", "generation"]):
        detail = "The database holds another program's tables. Give classifyd one of its own."
        raise Conflict("foreign_database", detail)
    stored = transaction.exec_driver_sql("SELECT version_num FROM alembic_version").scalar_one()
    if not stored.isdigit() or int(stored) > FORMAT:
        raise Conflict(
            "newer_store",
            f"The store has format {stored}, from a newer release; this one reads up to {FORMAT}. "
            "Nothing was changed. Upgrade classifyd.",
        )
    return int(stored)


def migrate(database: Database, blobs: Blobs, pairing: Pairing) -> None:
    """In one transaction. The older format's files stay until it has committed."""
    # Imported here because it is slow to load and most starts have nothing to migrate.
    from alembic import command
    from alembic.config import Config

    outdated_files: list[str] = []
    with database.migrating() as transaction:
        if (found := stored_format(transaction)) == FORMAT:
            return  # Another node was first.
        if found:
            pairing.establish(transaction)
            log("store_migrating", from_format=found, to_format=FORMAT)
        config = Config(
            attributes={"connection": transaction, "blobs": blobs, "outdated_files": outdated_files}
        )
        scripts = Path(__file__).with_name("migrations")
        config.set_main_option("script_location", str(scripts).replace("%", "%%"))
        command.upgrade(config, "head")
    blobs.discard(outdated_files)
    if isinstance(database, SqliteDatabase):
        for path in database.path.parent.glob("queue.db*"):  # Format 1 kept its queue there.
            path.unlink()
    log("store_migrated", from_format=found, to_format=FORMAT)
