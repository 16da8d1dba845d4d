"""The commands that show how a network is doing, and which rows need a look."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from classifyd.cli import review_reports
from classifyd.cli.connection import connected, version_option
from classifyd.cli.terminal import say_json

if TYPE_CHECKING:
    from classifyd.client import Client

_limit_option = click.option(
    "--limit", type=click.IntRange(min=1), default=20, show_default=True, help="This many rows."
)


@click.command()
@click.argument("name")
@version_option
@connected
def tradeoffs(client: Client, name: str, version: int | None, as_json: bool) -> None:
    """Show what a promised accuracy, or a cost, would do."""
    show = say_json if as_json else review_reports.show_tradeoffs
    show(client.network(name).tradeoffs(version=version))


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
@click.argument("name", required=False)
@click.option("--days", type=int, help="Over this many of the last days.")
@connected
def monitor(client: Client, name: str | None, days: int | None, as_json: bool) -> None:
    """Show a network's traffic, drift and outcomes, or all alerts."""
    if name is None:
        (say_json if as_json else review_reports.show_alerts)(client.alerts())
    else:
        (say_json if as_json else review_reports.show_monitor)(client.network(name).monitor(days))
