"""What can go wrong, and what is only worth a warning. Nothing here knows HTTP."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any


class ClassifydError(Exception):
    """A failure with a stable `code` for programs and a `detail` that names the cause."""

    def __init__(
        self,
        code: str,
        detail: str,
        *,
        row: int | None = None,
        column: str | None = None,
        choices: list[str] | None = None,
    ) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail
        self.row = row
        self.column = column
        self.choices = choices

    def to_json(self) -> dict[str, Any]:
        where = {"row": self.row, "column": self.column}
        fields = {"code": self.code, "detail": self.detail, **where, "choices": self.choices}
        return {name: value for name, value in fields.items() if value is not None}


class Malformed(ClassifydError):
    """The input cannot be parsed at all."""


class Invalid(ClassifydError):
    """The input parses, but its content is wrong or ambiguous."""


class TooLarge(ClassifydError):
    """The input is past one of the service's limits."""


class NotFound(ClassifydError):
    """The thing that was named does not exist."""


class Conflict(ClassifydError):
    """The request is fine, but not in the current state."""


class PreconditionFailed(ClassifydError):
    """The request set a condition for its effect, and that does not hold."""


class Busy(ClassifydError):
    """Too much work is waiting already."""


class Overtaken(Busy):
    """Another request has changed what this one read. It has had no effect, and can start again."""

    def __init__(self) -> None:
        super().__init__("rows_changing", "Other requests keep changing this network. Try again.")


class Unavailable(ClassifydError):
    """The store cannot be reached just now."""


class StorageFull(ClassifydError):
    """There is no room left to write."""


class Damaged(ClassifydError):
    """Stored data is missing, or does not match its checksum."""


class TrainingFailed(ClassifydError):
    """Training began and could not produce a usable classifier."""


@dataclass(frozen=True)
class Notice:
    """A warning to the user: one for each column and cause, never one for each row."""

    code: str
    message: str
    column: str | None = None

    def to_json(self) -> dict[str, str]:
        fields = {"code": self.code, "message": self.message}
        return fields if self.column is None else {**fields, "column": self.column}


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence naming the nearest known name, with a leading space; empty if none is near."""
    nearest = get_close_matches(name, list(known), n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""
