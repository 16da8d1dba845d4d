"""The `classifyd` command."""

import click

from classifyd.cli.service_commands import serve, worker


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="classifyd")
def main() -> None:
    """A classifier behind HTTP: post labelled rows, train in the background, get predictions."""


for command in (serve, worker):
    main.add_command(command)
