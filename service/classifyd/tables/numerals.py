"""Numbers as people write them: 1,234.5 and 1.234,5, $12, (3), 12%."""

import math
import re
import unicodedata

from classifyd.tables.cells import is_boolean

_CURRENCY = r"(?:[$€£¥₹₩₽₺] ?)?"
_DRESSED = re.compile(
    rf"(?P<open>\()?{_CURRENCY}(?P<sign>[+-])?{_CURRENCY}"
    r"(?P<digits>[0-9.,](?:[0-9.,' ]*[0-9.,])?)(?P<exponent>[eE][+-]?[0-9]+)?"
    rf" ?{_CURRENCY}(?P<percent>%)?(?P<after>-)?(?(open)\))"
)
_TYPOGRAPHY = str.maketrans({"−": "-", "–": "-", "’": "'"})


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
    number = None
    if "_" not in text and not (decimal == "," and "." in text):
        try:
            number = float(text)
        except ValueError:
            number = None
    if number is None:
        number = float(text.lower() == "true") if is_boolean(text) else _undress(text, decimal)
    return number if number is not None and math.isfinite(number) else None


def _undress(text: str, decimal: str | None) -> float | None:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)
    dressed = _DRESSED.fullmatch(text) if len(text) < 64 else None
    if dressed is None:
        return None
    likely, other = (_COMMA, _POINT) if decimal == "," else (_POINT, _COMMA)
    parts = likely.fullmatch(dressed["digits"]) or other.fullmatch(dressed["digits"])
    if parts is None or not any(parts.groups()):
        return None
    whole = re.sub("[^0-9]", "", parts[1])
    number = float(f"{whole}.{parts[2] or 0}{dressed['exponent'] or ''}")
    if dressed["percent"]:
        number /= 100
    return -number if dressed["sign"] == "-" or dressed["open"] or dressed["after"] else number
