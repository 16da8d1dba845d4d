"""`classifyd train`: from a file to a live version."""

from __future__ import annotations

import csv
import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from classifyd.cli.connection import ROWS_FILE, VERSION, connected, read_options, source_of
from classifyd.cli.opening import opened_network
from classifyd.cli.options import json_or_word, pairs
from classifyd.cli.reports import show_version
from classifyd.cli.terminal import counted, remark, say_json
from classifyd.settings import SETTINGS

if TYPE_CHECKING:
    from classifyd.cli.file_batches import Upload
    from classifyd.client import Client, Network


def _json_object(_: Any, __: Any, text: str | None) -> Any:
    try:
        return text and json.loads(text)
    except ValueError as error:
        raise click.BadParameter(f"It is not JSON: {error}.") from None


def _setting(name: str, text: str) -> Any:
    """A list may go without its brackets."""
    is_list = name in SETTINGS and SETTINGS[name].schema.get("type") == "array"
    if is_list and not text.startswith("[") and text != "null":
        text = f"[{text}]"
    return json_or_word(text)


def _classes(text: str) -> list[Any]:
    """They get the types that the service gives the labels of a CSV file."""
    names = [name.strip() for name in next(csv.reader([text], skipinitialspace=True))]
    for pattern in (r"0|-?[1-9][0-9]{0,14}", "true|false"):
        if all(re.fullmatch(pattern, name.lower()) for name in names):
            return [json.loads(name.lower()) for name in names]
    return names


def _name_after(file: str | None) -> str:
    if file is None:
        raise click.UsageError("Give a FILE, or the --name of a network that has rows.")
    stem = Path(file.removesuffix(".gz")).stem
    name = re.sub(r"[^A-Za-z0-9_-]+", "-", stem).strip("-")[:100]
    # With its letters dropped, a name could be that of an unrelated file's network.
    if not name or not Path(file).is_file() or any(c.isalnum() and not c.isascii() for c in stem):
        raise click.UsageError("Give the network a --name, of ASCII letters, digits, - and _.")
    return name


@click.command()
@click.argument("file", type=ROWS_FILE, required=False)
@click.option("--label", help="The column to predict. A network that exists knows it already.")
@click.option("--name", help="The network's name; by default, the file's.")
@click.option("--classes", metavar="A,B,C", help="Fixes the classes and their order.")
@click.option(
    "--column",
    metavar="NAME=KIND",
    multiple=True,
    callback=pairs,
    help="Read a column as number, category, date or text, or ignore it. Repeatable.",
)
@click.option(
    "--field",
    metavar="FIELD=VALUE",
    multiple=True,
    callback=pairs,
    help="A field of the network, as for `classifyd change`. Repeatable.",
)
@click.option(
    "--set",
    metavar="KEY=VALUE",
    multiple=True,
    callback=pairs,
    help="A setting for this training, such as epochs=50 or hidden_layers=64,32. Repeatable.",
)
@click.option(
    "--search", type=int, metavar="TRIALS", help="Try this many settings, and keep the best."
)
@click.option("--search-seconds", type=float, help="Search, for this long at most.")
@click.option(
    "--search-space", metavar="JSON", callback=_json_object, help="Search among these settings."
)
@click.option("--from-version", type=VERSION, help="Start from this version's weights.")
@click.option(
    "--promote",
    type=click.Choice(["auto", "always", "never"]),
    default="auto",
    help="Whether the new version goes live. auto: unless it is worse than the live one.",
)
@click.option(
    "--batch", metavar="ID", help="The batch to create or replace; by default, the file's own."
)
@read_options
@connected
def train(
    client: Client,
    file: str | None,
    label: str | None,
    name: str | None,
    classes: str | None,
    column: dict[str, str],
    field: dict[str, str],
    batch: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Train a network on a file, and report how good it is.

    FILE is CSV, TSV, JSON, Parquet, Arrow or xlsx; - is standard input. The network is created if
    need be. The file's rows replace those that it gave before, and join those of other files.
    Without FILE, the network --name is trained on the rows that it has.
    """
    from classifyd.cli.file_batches import upload_file
    from classifyd.client import ServiceError

    job_options = _take_job_options(options)
    fields = {key: json_or_word(text) for key, text in field.items()}
    if column:
        fields["columns"] = column
    if classes:
        fields["classes"] = _classes(classes)
    with opened_network(client, name or _name_after(file), label, fields) as (network, created):
        if created and not file:
            raise ServiceError("network_not_found", f"There is no network named {name!r}.", 404)
        upload = upload_file(network, source_of(file), batch, options) if file else None
    if upload and not as_json:
        remark(_account_of(upload, network, created))
    job = network.train(**job_options)
    version = network.version(job["version"])
    if as_json:
        stored, replaced = (upload.batch, upload.replaced) if upload else (None, [])
        say_json({"batch": stored, "replaced": replaced, "job": job, **version})
    else:
        remark("")
        show_version(version, job)


def _take_job_options(options: dict[str, Any]) -> dict[str, Any]:
    """Leaves only the options for reading the file."""
    names = {"trials": "search", "max_seconds": "search_seconds", "space": "search_space"}
    given = {key: options.pop(name) for key, name in names.items()}
    search = {key: value for key, value in given.items() if value is not None}
    return {
        "settings": {name: _setting(name, text) for name, text in options.pop("set").items()},
        "search": search or None,
        "from_version": options.pop("from_version"),
        "promote": {"always": True, "never": False}.get(options.pop("promote")),
    }


def _account_of(upload: Upload, network: Network, created: bool) -> str:
    rows = counted(upload.batch["rows"], "row")
    if created:
        return f"Created the network {network.name} with {rows}."
    text = f"Uploaded {rows} to {network.name}"
    if upload.was_stored:
        text = f"{network.name} has this file's {rows} already"
    if replaced := sum(batch["rows"] for batch in upload.replaced):
        text += f", in place of the {replaced:,} uploaded before"
    if others := network.read()["rows"] - upload.batch["rows"]:
        text += f". Training also uses the {counted(others, 'row')} of its other batches"
    return f"{text}."
