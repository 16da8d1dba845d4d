"""Brings a store to this release's format, or refuses one that is newer."""

from pathlib import Path

from sqlalchemy import inspect

from classifyd.errors import Conflict
from classifyd.logs import log
from classifyd.store.database.schema import FORMAT, metadata
from classifyd.store.database.transactions import Database, Transaction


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


def migrate(database: Database) -> None:
    # Imported here because it is slow to load and most starts have nothing to migrate.
    from alembic import command
    from alembic.config import Config

    with database.migrating() as transaction:
        if (found := stored_format(transaction)) == FORMAT:
            return  # Another node was first.
        config = Config(attributes={"connection": transaction})
        scripts = Path(__file__).with_name("migrations")
        config.set_main_option("script_location", str(scripts).replace("%", "%%"))
        command.upgrade(config, "head")
    log("store_migrated", from_format=found, to_format=FORMAT)
