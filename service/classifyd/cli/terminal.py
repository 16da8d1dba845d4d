"""Writing for people. Whatever a user's data holds, it is shown as text and never acted on."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import click
import orjson

MOST_LINES = 20

# Control characters, and those that reorder a line.
_ACTIVE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def inert(text: object) -> str:
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def say(text: str = "", *, bold: bool = False) -> None:
    click.echo(click.style(inert(text), bold=True) if bold else inert(text))


def remark(text: str, prefix: str = "", colour: str | None = None) -> None:
    """On standard error, so that it never mixes with results."""
    click.echo((click.style(prefix, fg=colour) if prefix else "") + inert(text), err=True)


def say_json(value: object) -> None:
    """Laid out, and all in ASCII, for a terminal; compact and many times faster for a program."""
    click.echo(json.dumps(value, indent=2) if sys.stdout.isatty() else orjson.dumps(value))


def say_table(header: Sequence[object], rows: Iterable[Sequence[object]], align: str) -> None:
    """`align` has < or > for each column. Long cells wrap on a terminal, and never in a pipe."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for title, side in zip(header, align, strict=True):
        justify: Literal["left", "right"] = "left" if side == "<" else "right"
        table.add_column(Text(inert(title)), justify=justify, overflow="fold")
    for row in rows:
        table.add_row(*(Text(inert(cell)) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else sys.maxsize)
    for number, line in enumerate(console.render_lines(table, pad=False)):
        say("".join(segment.text for segment in line).rstrip(), bold=number == 0)


def say_section(header: Sequence[object], lines: Sequence[Sequence[object]], align: str) -> None:
    """A table after an empty line, cut short if it is long, and left out if it is empty."""
    if lines:
        say()
        say_table(header, lines[:MOST_LINES], align)
    if len(lines) > MOST_LINES:
        say(f"... and {len(lines) - MOST_LINES:,} more; --json has them all.")


def spelled(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


def percent(share: Any) -> str:
    return "-" if share is None else f"{share:.1%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
