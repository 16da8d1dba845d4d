"""The pieces that every resource's reply is made of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, TypeVar

import orjson

from classifyd.tables import Label

Reply = dict[str, Any]
Record = TypeVar("Record")


@dataclass(frozen=True)
class Page:
    items: list[Reply]
    next_after: str | int | None


def page_of(
    records: Sequence[Record],
    limit: int,
    describe: Callable[[Record], Reply],
    place: Callable[[Record], str | int],
) -> Page:
    """`records` were fetched with one to spare, which tells whether more follow."""
    next_after = place(records[limit - 1]) if len(records) > limit else None
    return Page([describe(record) for record in records[:limit]], next_after)


def without(reply: Reply, names: Sequence[str]) -> Reply:
    return {name: value for name, value in reply.items() if name not in names}


def moment(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    text = datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")
    return text.replace("+00:00", "Z")


def label_text(label: Label) -> str:
    """A class as the key of a JSON object."""
    return label if isinstance(label, str) else orjson.dumps(label).decode()
