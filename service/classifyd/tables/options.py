"""What a request may say about its file, to settle what the file leaves open."""

import codecs
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from classifyd.errors import Invalid
from classifyd.tables.cells import quoted

_SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "pipe": "|", "space": " "}
_DECIMAL_MARKS = {".": ".", ",": ",", "point": ".", "dot": ".", "comma": ","}
_DATE_ORDERS = {"dmy": "dmy", "mdy": "mdy", "ymd": "ymd", "day_first": "dmy", "month_first": "mdy"}


def _count(text: str) -> int | None:
    return int(text) if text.isascii() and text.isdigit() and len(text) <= 4 else None


def _separator(text: str) -> str | None:
    sign = _SEPARATORS.get(text.lower(), text)
    return sign if len(sign) == 1 and sign.isascii() and sign not in '"\r\n\0' else None


def _charset(text: str) -> str | None:
    try:
        "a".encode(text)  # refuses codecs that are not for text, such as zlib
        name = codecs.lookup(text).name
    except (LookupError, ValueError):
        return None
    # As in browsers: what is sent as Latin-1 nearly always is its Windows superset.
    return {"iso8859-1": "cp1252", "ascii": "utf-8", "punycode": None, "idna": None}.get(name, name)


_RULES: dict[str, tuple[Callable[[str], Any], str]] = {
    "header_row": (_count, "a row number from 1 to 9999, or 0 for no header"),
    "skip_rows": (_count, "a number of rows from 0 to 9999"),
    "separator": (_separator, "one character, or comma, semicolon, tab, pipe or space"),
    "escape": (lambda text: text if text == "backslash" else None, "backslash"),
    "charset": (_charset, "the name of an encoding, such as utf-8 or windows-1251"),
    "decimal": (lambda text: _DECIMAL_MARKS.get(text.lower()), "point or comma"),
    "date_order": (lambda text: _DATE_ORDERS.get(text.lower()), "dmy, mdy or ymd"),
}


@dataclass(frozen=True)
class ReadOptions:
    """The query options `_sheet`, `_header_row` and so on. Each is checked and respelled here."""

    sheet: str | None = None
    header_row: str | int | None = None
    skip_rows: str | int | None = None
    separator: str | None = None
    escape: str | None = None
    charset: str | None = None
    decimal: str | None = None
    date_order: str | None = None

    def __post_init__(self) -> None:
        for option, (read, expected) in _RULES.items():
            if (given := getattr(self, option)) is not None:
                if (value := read(str(given))) is None:
                    detail = f"_{option} must be {expected}, not {quoted([given])}."
                    raise Invalid("invalid_option", detail)
                object.__setattr__(self, option, value)


NO_OPTIONS = ReadOptions()
