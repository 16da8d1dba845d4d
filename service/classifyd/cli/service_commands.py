"""`classifyd serve` and `classifyd worker`."""

import gc
import os
import tempfile
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from classifyd.cli.options import option, store_options, together
from classifyd.errors import ClassifydError
from classifyd.limits import Limits
from classifyd.training.pacing import Pacing, usable_cores

_DEFAULT_WORKERS = min(usable_cores(), 4)
_DEFAULT_PORT = 8000


class _Port(click.IntRange):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        # Kubernetes sets CLASSIFYD_PORT to such an address when a Service is named classifyd.
        is_link = str(value).startswith("tcp://")
        return super().convert(_DEFAULT_PORT if is_link else value, param, ctx)


def _options_of(declaration: Any, kind: click.ParamType[Any]) -> list[Any]:
    return [
        option(f"--{each.name.replace('_', '-')}", default=each.default, type=kind, **each.metadata)
        for each in fields(declaration)
    ]


_shared_options = together(
    store_options,
    option(
        "--train-workers",
        type=click.IntRange(0, 256),
        default=_DEFAULT_WORKERS,
        help="Jobs that can run at once. A job uses the cores that the others leave.",
    ),
    option(
        "--text-encoder",
        metavar="NAME_OR_FOLDER",
        help="A sentence encoder for text columns, such as Xenova/all-MiniLM-L6-v2 on the Hugging "
        "Face hub. It needs the `text` extra.",
    ),
    option("--log-level", type=click.Choice(["info", "warning", "error"]), default="info"),
    option("--log-format", type=click.Choice(["text", "json"]), default="text"),
    *_options_of(Limits, click.IntRange(min=1)),
    *_options_of(Pacing, click.FloatRange(min=0, min_open=True)),
)


@click.command()
@option("--host", default="127.0.0.1", help="Any address but loopback needs CLASSIFYD_API_KEY.")
@option("--port", type=_Port(0, 65535), default=_DEFAULT_PORT, help="0 takes any free port.")
@option(
    "--web-workers",
    type=click.IntRange(1, 128),
    default=_DEFAULT_WORKERS,
    help="Processes that answer requests.",
)
@option(
    "--cache-mb",
    type=click.IntRange(min=1),
    default=512,
    help="Memory in MiB for loaded versions, in each web worker.",
)
@_shared_options
def serve(**options: Any) -> None:
    """Run the service: web workers and training workers."""
    _run(options)


@click.command()
@_shared_options
def worker(**options: Any) -> None:
    """Run training workers only, for a service that runs elsewhere."""
    _run(options)


def _run(options: dict[str, Any]) -> None:
    # Set before numpy loads: members train in parallel, so BLAS's own threads would only compete.
    for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ[variable] = "1"
    _find_temporary_folder(options["store"])
    gc.disable()  # Imports leave no garbage, and looking for it takes a sixth of the start.
    from classifyd.cli.wiring import run

    gc.freeze()
    gc.enable()

    try:
        run(options)
    except ClassifydError as error:
        raise click.ClickException(error.detail) from error


def _find_temporary_folder(store: str) -> None:
    """With a read-only root, the store may be the only folder that can be written."""
    try:
        tempfile.gettempdir()
    except FileNotFoundError:
        folder = Path(store).expanduser()
        if not os.access(folder, os.W_OK):
            raise click.ClickException("No folder takes temporary files. Set TMPDIR.") from None
        tempfile.tempdir = str(folder)
