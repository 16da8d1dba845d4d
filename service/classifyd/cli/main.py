"""The `classifyd` command."""

import click

from classifyd.cli import network_commands as networks
from classifyd.cli import review_commands as review
from classifyd.cli.service_commands import serve, worker
from classifyd.cli.store_commands import backup, move
from classifyd.cli.train_command import train

_COMMANDS = (
    serve,
    train,
    networks.predict,
    networks.evaluate,
    networks.list_networks,
    networks.inspect,
    networks.change,
    review.tradeoffs,
    review.suspects,
    review.row,
    review.relabel,
    review.unlabelled,
    review.outcomes,
    review.monitor,
    networks.promote,
    networks.export,
    networks.import_version,
    networks.delete,
    worker,
    backup,
    move,
)


class _InOrderOfUse(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_InOrderOfUse,
    commands=_COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="classifyd")
def main() -> None:
    """A classifier behind HTTP: post labelled rows, train in the background, get predictions.

    \b
      classifyd serve
      classifyd train penguins.csv --label species
      classifyd predict penguins new.csv > answers.csv

    A service's key is read from CLASSIFYD_API_KEY.
    """
