"""`classifyd backup` and `classifyd move`."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from classifyd.cli.options import store_options
from classifyd.errors import ClassifydError

if TYPE_CHECKING:
    from classifyd.store.copying import Copied

_FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)


@click.command()
@click.argument("destination", type=_FOLDER)
@store_options
def backup(destination: Path, store: str, database_url: str | None) -> None:
    """Copy the store to the new folder DESTINATION. The service may go on running.

    The copy is itself a store: `classifyd serve --store DESTINATION` runs on it, and
    `classifyd move DESTINATION` brings it back to PostgreSQL.
    """
    from classifyd.store import Store, copying

    with _copying():
        copied = copying.back_up(Store(store, database_url), destination)
    _report(copied, str(destination))


@click.command()
@click.argument("source", type=_FOLDER)
@store_options
def move(source: Path, store: str, database_url: str | None) -> None:
    """Move the embedded store in the folder SOURCE to --database-url and --store.

    Stop the service on SOURCE first. The destination must be empty. SOURCE is left as it is, for
    you to delete when you are satisfied.
    """
    from classifyd.store import Store, copying

    with _copying():
        copied = copying.move(Store(str(source)), Store(store, database_url))
    _report(copied, f"{store} and PostgreSQL" if database_url else store)
    click.echo(f"Start the service with the same options. {source} is no longer needed.")


@contextmanager
def _copying() -> Iterator[None]:
    os.umask(0o077)  # The copy holds users' rows.
    # As an exception, it lets a backup remove its unfinished copy.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except ClassifydError as error:
        raise click.ClickException(error.detail) from error
    finally:
        signal.signal(signal.SIGTERM, previous)


def _report(copied: "Copied", destination: str) -> None:
    click.echo(f"Copied to {destination}. Networks: {copied.networks}. Files: {copied.files}.")
    if copied.damaged:
        raise click.ClickException(
            "The copy is usable, but lacks these files, which are missing or damaged in the "
            f"source: {', '.join(copied.damaged)}"
        )
