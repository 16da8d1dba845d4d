"""What a request may say about its file, to settle what the file leaves open."""

from collections.abc import Mapping
from dataclasses import dataclass

from classifyd.errors import Invalid
from classifyd.tables.cells import quoted

_SEPARATOR_NAMES = {
    "comma": ",",
    "semicolon": ";",
    "tab": "\t",
    "\\t": "\t",
    "pipe": "|",
    "space": " ",
}
_DECIMAL_MARKS = {".": ".", ",": ",", "point": ".", "dot": ".", "comma": ","}
_DATE_ORDERS = {"dmy": "dmy", "mdy": "mdy", "ymd": "ymd", "day_first": "dmy", "month_first": "mdy"}


@dataclass(frozen=True)
class ReadOptions:
    """The query options `_sheet`, `_header_row` and so on. Each is checked and respelled here."""

    sheet: str | None = None
    header_row: str | int | None = None
    separator: str | None = None
    decimal: str | None = None
    date_order: str | None = None

    def __post_init__(self) -> None:
        if self.header_row is not None:
            object.__setattr__(self, "header_row", _row_number(str(self.header_row)))
        if self.separator is not None:
            object.__setattr__(self, "separator", _separator(self.separator))
        if self.decimal is not None:
            object.__setattr__(self, "decimal", _choice("_decimal", self.decimal, _DECIMAL_MARKS))
        if self.date_order is not None:
            order = _choice("_date_order", self.date_order, _DATE_ORDERS)
            object.__setattr__(self, "date_order", order)


def _row_number(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) <= 4):
        raise _refusal("_header_row", text, "a row number from 1 to 9999, or 0 for no header")
    return int(text)


def _separator(text: str) -> str:
    separator = _SEPARATOR_NAMES.get(text.lower(), text)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise _refusal("_separator", text, "one character, or comma, semicolon, tab, pipe or space")
    return separator


def _choice(option: str, text: str, choices: Mapping[str, str]) -> str:
    if text.lower() not in choices:
        raise _refusal(option, text, f"one of {quoted(choices, most=len(choices))}")
    return choices[text.lower()]


def _refusal(option: str, text: str, expected: str) -> Invalid:
    return Invalid("invalid_option", f"{option} must be {expected}, not {quoted([text])}.")
