"""The commands that use and manage networks."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Any

import click

from classifyd.cli import reports
from classifyd.cli.connection import (
    ROWS_FILE,
    VERSION,
    connected,
    read_options,
    source_of,
    version_option,
)
from classifyd.cli.opening import opened_network
from classifyd.cli.options import json_or_word, pairs, together
from classifyd.cli.terminal import counted, remark, say, say_json

if TYPE_CHECKING:
    from classifyd.client import Client

_answer_options: Callable[[Any], Any] = together(
    click.option("--min-confidence", type=float, help="A less confident row gets no label."),
    click.option("--strict", is_flag=True, help="Fail where there would be a warning."),
)


@click.command()
@click.argument("name")
@click.argument("file", type=ROWS_FILE)
@click.option("--probabilities", is_flag=True, help="Add each class's probability.")
@click.option("--top", type=int, metavar="N", help="Add the N likeliest classes.")
@click.option("--explain", type=int, metavar="N", help="Add the N columns that count most.")
@version_option
@_answer_options
@read_options
@connected
def predict(client: Client, name: str, file: str, as_json: bool, **options: Any) -> None:
    """Write a file's rows as CSV, with their predicted labels.

    FILE may be of any size; - is standard input.
    """
    network = client.network(name)
    if as_json:
        say_json(network.predict(source_of(file), **options))
    elif sys.stdout.isatty():
        with TemporaryFile() as answer:
            network.predict_csv(source_of(file), answer, **options)
            answer.seek(0)
            for line in answer:
                say(line.decode().rstrip("\r\n"))
    else:
        network.predict_csv(source_of(file), sys.stdout.buffer, **options)
        sys.stdout.buffer.flush()


@click.command()
@click.argument("name")
@click.argument("file", type=ROWS_FILE)
@version_option
@_answer_options
@read_options
@connected
def evaluate(client: Client, name: str, file: str, as_json: bool, **options: Any) -> None:
    """Measure a network on a file of labelled rows, storing nothing."""
    evaluation = client.network(name).evaluate(source_of(file), **options)
    if as_json:
        say_json(evaluation)
    else:
        rows = counted(evaluation["rows"], "row")
        say(f"Version {evaluation['version']} of {name}, on {rows}", bold=True)
        reports.show_metrics(evaluation)


@click.command("list")
@connected
def list_networks(client: Client, as_json: bool) -> None:
    """List the networks."""
    (say_json if as_json else reports.show_networks)(client.networks())


@click.command()
@click.argument("name")
@version_option
@connected
def inspect(client: Client, name: str, version: int | None, as_json: bool) -> None:
    """Show a network's batches and versions, and the report of one."""
    from classifyd.client.errors import pass_on

    network = client.network(name)
    state, batches, versions = network.read(), network.batches(), network.versions()
    number = version or state["live_version"]
    shown = network.version(number) if number else None
    job = client.job(shown["job"]) if shown and shown["job"] else None
    if as_json:
        say_json({**state, "batches": batches, "versions": versions, "version": shown, "job": job})
        return
    reports.show_network(state, batches, versions)
    say()
    if shown:
        reports.show_version(shown, job)
        pass_on(shown["warnings"])
    else:
        say("No version is live.")


@click.command()
@click.argument("name")
@click.argument("fields", metavar="FIELD=VALUE...", nargs=-1, required=True, callback=pairs)
@connected
def change(client: Client, name: str, fields: dict[str, str], as_json: bool) -> None:
    """Change a network's fields, such as its decision or key.

    A VALUE is JSON or a word, as in decision='{"min_accuracy": 0.95}' or key=order_id. null
    restores the default.
    """
    state = client.network(name).change(**{k: json_or_word(text) for k, text in fields.items()})
    if as_json:
        say_json(state)
    else:
        reports.show_network(state, [], [])


@click.command()
@click.argument("name")
@click.argument("version", type=VERSION)
@connected
def promote(client: Client, name: str, version: int, as_json: bool) -> None:
    """Make a version the live one, or roll back to it."""
    state = client.network(name).promote(version)
    if as_json:
        say_json(state)
    else:
        say(f"Version {version} of {name} is live.")


@click.command()
@click.argument("name")
@click.option(
    "--format",
    type=click.Choice(["json", "safetensors", "onnx"]),
    help="By default, the one that --output ends in, or else json.",
)
@click.option(
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True),
    default="-",
    help="The file to write; - is standard output.",
)
@version_option
@connected
def export(
    client: Client, name: str, format: Any, output: str, version: int | None, as_json: bool
) -> None:
    """Write a version's weights and all else that it needs to predict."""
    if output == "-" and sys.stdout.isatty():
        raise click.UsageError("An export is not for reading. Give --output FILE, or redirect it.")
    suffix = Path(output).suffix[1:].lower()
    format = format or (suffix if suffix in ("safetensors", "onnx") else "json")
    data = client.network(name).export(format, version=version)
    if output == "-":
        click.echo(data, nl=False)
        return
    Path(output).write_bytes(data)
    if as_json:
        say_json({"file": output, "format": format, "bytes": len(data)})
    else:
        remark(f"Wrote {output} ({format}, {counted(len(data), 'byte')}).")


@click.command("import")
@click.argument("name")
@click.argument("file", type=ROWS_FILE)
@click.option("--label", help="The export's label, for a network that does not exist yet.")
@click.option(
    "--promote/--no-promote", default=None, help="By default, it goes live if nothing else is."
)
@connected
def import_version(
    client: Client, name: str, file: str, label: str | None, promote: bool | None, as_json: bool
) -> None:
    """Add a JSON or safetensors export as a new version."""
    with opened_network(client, name, label, {}) as (network, _):
        version = network.import_version(source_of(file), promote=promote)
    if as_json:
        say_json(version)
    else:
        state = "live" if version["live"] else "not live"
        say(f"Imported as version {version['version']} of {name}, which is {state}.")


@click.command()
@click.argument("name")
@click.option("--version", type=VERSION, help="Delete only this version.")
@click.option("--batch", metavar="ID", help="Delete only this batch.")
@click.option("--row", metavar="KEY", help="Erase only this row, wherever it is stored.")
@click.option("--yes", is_flag=True, help="Do not ask.")
@connected
def delete(client: Client, name: str, yes: bool, as_json: bool, **parts: Any) -> None:
    """Delete a network, or one of its versions, batches or rows."""
    given = [(kind, which) for kind, which in parts.items() if which is not None]
    if len(given) > 1:
        raise click.UsageError("Give only one of --version, --batch and --row.")
    network = client.network(name)
    rows = counted(network.read()["rows"], "row")
    what = f"{name} with its {rows} and all its versions"
    remove: Callable[[], Any] = network.delete
    for kind, which in given:
        what = f"{kind} {which} of {name}"
        remove = partial(getattr(network, f"delete_{kind}"), which)
    if not yes:
        if not sys.stdin.isatty():
            raise click.UsageError(f"To delete {what} for good, add --yes.")
        click.confirm(f"Delete {what} for good?", abort=True, err=True)
    erasure = remove() or {}
    if as_json:
        say_json({"deleted": {"network": name, **parts}, **erasure})
        return
    say(f"Deleted {what}.")
    if versions := erasure.get("versions"):
        say(f"These versions learned from it: {', '.join(map(str, versions))}.")
