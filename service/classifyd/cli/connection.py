"""What the commands that talk to a service share: its address, warnings, errors and exit codes."""

import json
import re
import sys
import warnings
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NoReturn

import click

from classifyd.cli.options import option, together
from classifyd.cli.terminal import remark

if TYPE_CHECKING:
    from classifyd.client import ServiceError

REFUSED, USAGE, UNREACHABLE, NOT_FOUND, NOT_ALLOWED, JOB_FAILED, INTERRUPTED = 1, 2, 3, 4, 5, 6, 130

_ADVICE = {
    "no_service": "Start one with `classifyd serve`, or point --url or CLASSIFYD_URL at one.",
    "unexpected_answer": "Check --url or CLASSIFYD_URL.",
    "timeout": "--timeout allows longer.",
    "unauthorized": "This command takes the key from CLASSIFYD_API_KEY.",
    "predict_key": "Set CLASSIFYD_API_KEY.",
    "network_not_found": "`classifyd list` shows the networks.",
    "other_label": "Check the network's name and --label.",
}
_QUERY_OPTION = re.compile(
    r"(?<![\w'\"])_(sheet|header_row|skip_rows|separator|escape|charset|decimal|date_order)\b"
)

ROWS_FILE = click.Path(exists=True, dir_okay=False, readable=True, allow_dash=True)
VERSION = click.IntRange(min=1)

version_option = click.option(
    "--version", type=VERSION, help="This version in place of the live one."
)
read_options: Callable[[Any], Any] = together(
    click.option("--sheet", help="Which sheet of a workbook holds the rows."),
    click.option("--header-row", type=int, help="Which row holds the column names; 0 for none."),
    click.option("--skip-rows", type=int, help="How many rows below the header to leave out."),
    click.option("--separator", help="The character between cells, or tab."),
    click.option("--escape", metavar="backslash", help="How a quote inside a cell is marked."),
    click.option("--charset", help="The text's encoding, such as windows-1251."),
    click.option("--decimal", metavar="point|comma", help="The decimal mark."),
    click.option("--date-order", metavar="dmy|mdy|ymd", help="The order of day, month and year."),
)


def source_of(file: str) -> Path | IO[bytes]:
    return sys.stdin.buffer if file == "-" else Path(file)


def connected(command: Callable[..., None]) -> Callable[..., None]:
    """Gives the command a client as its first argument, and `as_json`."""

    @click.option("--json", is_flag=True, help="Write JSON, for programs.")
    @option("--url", default="http://127.0.0.1:8000", help="The service's address.")
    @option(
        "--timeout",
        type=click.FloatRange(0, 10**6, min_open=True),
        default=300,
        help="Seconds to wait for a silent service.",
    )
    @wraps(command)
    def run(url: str, timeout: float, **options: Any) -> None:
        from classifyd.client import Client, ServiceError, ServiceWarning

        as_json = options.pop("json")
        try:
            with Client(url, timeout=timeout) as client, warnings.catch_warnings():
                # JSON replies hold their warnings already.
                warnings.simplefilter("ignore" if as_json else "always", ServiceWarning)
                warnings.showwarning = _show_warning
                command(client, as_json=as_json, **options)
        except ServiceError as error:
            _fail(error, _exit_code(error), as_json)
        except BrokenPipeError:
            raise  # click ends quietly when a reader such as `head` has had enough
        except OSError as error:
            _fail(ServiceError("file_error", str(error)), REFUSED, as_json)
        except ValueError as error:
            _fail(ServiceError("invalid_argument", str(error)), USAGE, as_json)
        except KeyboardInterrupt:
            _fail(ServiceError("interrupted", "Interrupted."), INTERRUPTED, as_json)

    return run


def _show_warning(message: Any, *_: Any, **__: Any) -> None:
    remark(_in_our_terms(getattr(message, "message", str(message))), "Warning: ", "yellow")


def _exit_code(error: "ServiceError") -> int:
    from classifyd.client import JobFailed, Unreachable

    if isinstance(error, JobFailed):
        return JOB_FAILED
    if isinstance(error, Unreachable) or error.code == "unexpected_answer":
        return UNREACHABLE
    by_status = {401: NOT_ALLOWED, 403: NOT_ALLOWED, 404: NOT_FOUND}
    by_status |= {429: UNREACHABLE, 503: REFUSED if error.code == "damaged_file" else UNREACHABLE}
    return by_status.get(error.status or 0, REFUSED)


def _fail(error: "ServiceError", exit_code: int, as_json: bool) -> NoReturn:
    detail = f"{_in_our_terms(error.detail)} {_ADVICE.get(error.code, '')}".strip()
    if as_json:
        fields = {"code": error.code, "detail": detail, "row": error.row, "column": error.column}
        remark(json.dumps({name: value for name, value in fields.items() if value is not None}))
    else:
        remark(detail, "Error: ", "red")
    sys.exit(exit_code)


def _in_our_terms(message: str) -> str:
    """The service advises in terms of its API. Here, the same things are options."""
    message = _QUERY_OPTION.sub(lambda found: "--" + found[1].replace("_", "-"), message)
    message = message.replace("make it the live_version", "use `classifyd promote`")
    message = message.replace("promote: true", "--promote always")
    return re.sub("[Tt]he network's `columns`", "--column NAME=KIND", message)
