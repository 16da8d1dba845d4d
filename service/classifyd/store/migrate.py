"""Brings a store to this release's format, or refuses one that is newer."""

from pathlib import Path

from sqlalchemy import inspect

from classifyd.errors import Conflict
from classifyd.store.database import Database, Transaction
from classifyd.store.schema import FORMAT


def needs_migration(transaction: Transaction) -> bool:
    if not inspect(transaction).has_table("alembic_version"):
        return True
    stored = transaction.exec_driver_sql("SELECT version_num FROM alembic_version").scalar_one()
    if not stored.isdigit() or int(stored) > FORMAT:
        raise Conflict(
            "newer_store",
            f"The store has format {stored}, from a newer release; this one reads up to {FORMAT}. "
            "Nothing was changed. Upgrade classifyd.",
        )
    return int(stored) < FORMAT


def migrate(database: Database) -> None:
    # Imported here because it is slow to load and most starts have nothing to migrate.
    from alembic import command
    from alembic.config import Config

    if database.embedded:
        with database.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            # Rebuilding a table with foreign keys on would delete its children. The setting
            # stays with the pool's one connection, which runs the migration and is then closed.
            connection.exec_driver_sql("PRAGMA foreign_keys=OFF")
    with database.writing() as transaction:
        config = Config(attributes={"connection": transaction})
        scripts = Path(__file__).with_name("migrations")
        config.set_main_option("script_location", str(scripts).replace("%", "%%"))
        command.upgrade(config, "head")
    database.engine.dispose()
