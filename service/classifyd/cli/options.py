"""Command-line options, each of which is also an environment variable."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])


def option(flag: str, **details: Any) -> Callable[[Command], Command]:
    variable = "CLASSIFYD_" + flag.removeprefix("--").replace("-", "_").upper()
    return click.option(flag, envvar=variable, show_envvar=True, show_default=True, **details)


def together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for each in reversed(options):
            command = each(command)
        return command

    return apply


store_options: Callable[[Any], Any] = together(
    option("--store", default="model_store", help="The folder that holds the data."),
    option("--database-url", help="A PostgreSQL address, for several machines; SQLite if not set."),
)
