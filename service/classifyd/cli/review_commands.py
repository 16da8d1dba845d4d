"""The commands that show how a network is doing, and which rows need a look."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from classifyd.cli import review_reports
from classifyd.cli.connection import ROWS_FILE, connected, read_options, source_of, version_option
from classifyd.cli.options import pairs
from classifyd.cli.terminal import counted, say, say_json, say_table, spelled

if TYPE_CHECKING:
    from classifyd.client import Client

_limit_option = click.option(
    "--limit", type=click.IntRange(min=1), default=20, show_default=True, help="This many rows."
)


@click.command()
@click.argument("name")
@click.option("--label", help="The class whose costs to show. Of two, the rarer by default.")
@version_option
@connected
def tradeoffs(client: Client, name: str, as_json: bool, **options: Any) -> None:
    """Show what a promised accuracy, or a cost, would do."""
    show = say_json if as_json else review_reports.show_tradeoffs
    show(client.network(name).tradeoffs(**options))


@click.command()
@click.argument("name")
@version_option
@_limit_option
@connected
def suspects(client: Client, name: str, version: int | None, limit: int, as_json: bool) -> None:
    """List the rows most likely to be mislabelled."""
    show = say_json if as_json else review_reports.show_suspects
    show(client.network(name).suspects(version=version, limit=limit))


@click.command()
@click.argument("name")
@_limit_option
@connected
def unlabelled(client: Client, name: str, limit: int, as_json: bool) -> None:
    """List recorded predictions to label, least sure first."""
    show = say_json if as_json else review_reports.show_unlabelled
    show(client.network(name).unlabelled(limit))


@click.command()
@click.argument("name")
@click.argument("file", type=ROWS_FILE)
@read_options
@connected
def outcomes(client: Client, name: str, file: str, as_json: bool, **options: Any) -> None:
    """Send a file of keys and true labels, for recorded predictions."""
    joined = client.network(name).add_outcomes(source_of(file), **options)
    if as_json:
        say_json(joined)
    else:
        matched = counted(joined["matched"], "outcome")
        say(f"{matched} matched a recorded prediction, and {joined['unmatched']:,} did not.")


@click.command()
@click.argument("name")
@click.argument("key")
@click.argument("cells", metavar="[COLUMN=VALUE]...", nargs=-1, callback=pairs)
@connected
def row(client: Client, name: str, key: str, cells: dict[str, str], as_json: bool) -> None:
    """Show the row with a key, or change some of its cells."""
    network = client.network(name)
    found = network.change_row(key, cells) if cells else network.row(key)
    if as_json:
        say_json(found)
    else:
        say_table(("Column", "Value"), [(k, spelled(value)) for k, value in found.items()], "<<")


@click.command()
@click.argument("name")
@click.argument("batch")
@click.argument("number", metavar="ROW", type=click.IntRange(min=1))
@click.argument("label")
@connected
def relabel(client: Client, name: str, batch: str, number: int, label: str, as_json: bool) -> None:
    """Correct the label of a row that has no key."""
    client.network(name).relabel(batch, number, label)
    if as_json:
        say_json({"batch": batch, "row": number, "label": label})
    else:
        say(f"Row {number} of {batch} is now {label}. It counts from the next training.")


@click.command()
@click.argument("name", required=False)
@click.option("--days", type=int, help="Over this many of the last days.")
@connected
def monitor(client: Client, name: str | None, days: int | None, as_json: bool) -> None:
    """Show a network's traffic, drift and outcomes, or all alerts."""
    if name is None:
        (say_json if as_json else review_reports.show_alerts)(client.alerts())
    else:
        (say_json if as_json else review_reports.show_monitor)(client.network(name).monitor(days))
