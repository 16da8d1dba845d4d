"""Writing for people. Whatever a user's data holds, it is shown as text and never acted on."""

import json
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence

import click
import orjson

# Control characters, and those that reorder a line.
_ACTIVE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_WIDEST_CELL = 40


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
    """`align` has < or > for each column. A very long cell overhangs: it is not cut."""
    from rich.cells import cell_len

    lines = [list(map(inert, row)) for row in (header, *rows)]
    widths = [min(max(map(cell_len, column)), _WIDEST_CELL) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = []
        for cell, width, side in zip(line, widths, align, strict=True):
            padding = " " * (width - cell_len(cell))
            cells.append(cell + padding if side == "<" else padding + cell)
        start = "".join(f"{cell}  " for cell in cells[:-1])
        first, *others = _wrapped(cells[-1].rstrip(), cell_len(start))
        say(f"{start}{first}".rstrip(), bold=line is lines[0])
        for more in others:
            say(" " * cell_len(start) + more)


def _wrapped(text: str, indent: int) -> list[str]:
    """On a terminal, a long last cell goes on below itself. In a pipe, a row is one line."""
    room = shutil.get_terminal_size().columns - indent
    if not sys.stdout.isatty() or len(text) <= room or room < 20:
        return [text]
    return textwrap.wrap(text, room, break_long_words=False)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
