"""The ways in which commands take their options."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])


def option(flag: str, **details: Any) -> Callable[[Command], Command]:
    """An option of the service or the connection, which is also an environment variable."""
    variable = "CLASSIFYD_" + flag.removeprefix("--").replace("-", "_").upper()
    return click.option(flag, envvar=variable, show_envvar=True, show_default=True, **details)


def together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for each in reversed(options):
            command = each(command)
        return command

    return apply


def pairs(_: Any, parameter: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    """Reads NAME=VALUE. A column's name may hold an equals sign, where the value is a kind."""
    split = str.rpartition if parameter.name == "column" else str.partition
    found = {}
    for text in texts:
        name, equals, value = split(text, "=")
        if not (name and equals):
            raise click.BadParameter(f"{text!r} is not in the form {parameter.metavar}.")
        found[name] = value
    return found


def json_or_word(text: str) -> Any:
    with suppress(ValueError):
        return json.loads(text.lower() if text in ("True", "False") else text)
    return text


store_options: Callable[[Any], Any] = together(
    option("--store", default="model_store", help="The folder that holds the data."),
    option("--database-url", help="A PostgreSQL address, for several machines; SQLite if not set."),
)
