"""Numbers as people write them: 1,234.5 and 1.234,5, $12, (3), 12%."""

import math
import re
import unicodedata

from classifyd.tables.cells import is_boolean

_CURRENCY = r"(?:[$€£¥₹₩₽₺] *)?"
_FORMATTED = re.compile(
    rf"(?P<open>{_CURRENCY}\()?{_CURRENCY}(?P<sign>[+-])?{_CURRENCY}"
    r"(?P<digits>[0-9.,](?:[0-9.,' ]*[0-9.,])?)(?P<exponent>[eE][+-]?[0-9]+)?"
    rf" ?{_CURRENCY}(?P<percent>%)?(?P<after>-)?(?(open)\))"
)
_BOUND = re.compile(r"(?:[<>]=?|[≤≥]) ?(.+)")
# Normalising would make 103 of 10³, so a raised digit becomes a sign that no number has.
_TYPOGRAPHY = str.maketrans({"−": "-", "–": "-", "’": "'"} | dict.fromkeys("⁰¹²³⁴⁵⁶⁷⁸⁹", "^"))


def _layout(mark: str, grouping: str) -> re.Pattern[str]:
    thousands = rf"[1-9][0-9]{{0,2}}(?:[{grouping}' ][0-9]{{3}})+"
    lakhs = r"[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}|" if grouping == "," else ""
    return re.compile(rf"({lakhs}{thousands}|[0-9]*)(?:[{mark}]([0-9]*))?")


_POINT, _COMMA = _layout(".", ","), _layout(",", ".")


def read_number(text: str, decimal: str | None) -> float | None:
    """The finite number that the text spells, if any.

    The decimal mark decides only between two possible readings, as of 1,234 and 1.234. Whatever
    else is in the table, 1,5 and 1.5 can mean just one thing.
    """
    try:
        is_plain = "_" not in text and not (decimal == "," and "." in text)
        number = float(text) if is_plain else _parse_formatted_number(text, decimal)
    except ValueError:
        number = _parse_formatted_number(text, decimal)
    return number if number is not None and math.isfinite(number) else None


def read_bound(text: str, decimal: str | None) -> float | None:
    """5 for <5, as instruments report what is past their range."""
    return read_number(bound[1], decimal) if (bound := _BOUND.fullmatch(text)) else None


def _parse_formatted_number(text: str, decimal: str | None) -> float | None:
    if is_boolean(text):
        return float(text.lower() == "true")
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text.translate(_TYPOGRAPHY))
    formatted = _FORMATTED.fullmatch(text) if len(text) < 64 else None
    if formatted is None:
        return None
    likely, other = (_COMMA, _POINT) if decimal == "," else (_POINT, _COMMA)
    parts = likely.fullmatch(formatted["digits"]) or other.fullmatch(formatted["digits"])
    if parts is None or not any(parts.groups()):
        return None
    whole = re.sub("[^0-9]", "", parts[1])
    number = float(f"{whole}.{parts[2] or 0}{formatted['exponent'] or ''}")
    if formatted["percent"]:
        number /= 100
    is_negative = formatted["sign"] == "-" or formatted["open"] or formatted["after"]
    return -number if is_negative else number
