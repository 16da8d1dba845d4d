"""One cell as text, and when two cells are the same value."""

import re
import unicodedata
from collections.abc import Iterable
from math import isfinite

Cell = str | int | float | bool | None
SCALARS = frozenset({str, int, float, bool, type(None)})

FORMULA_STARTS = "=+-@\t\r"
TOTAL_WORD = (
    r"(?:(?:grand|sub|sous)[ -]?)?(?:total(?:s|e|es|t| général)?|sum|(?:zwischen)?summe|somme|suma"
    r"|totaal|gesamt(?:summe|ergebnis)?|average|mean|итого|всего|合计|总计|小计|合計|小計)"
)
TOTAL = re.compile(rf"(?i){TOTAL_WORD}\W*(?:\(.*\))?$")
"""What a spreadsheet's row of totals is called."""

_ERROR_MARKERS = {"#n/a", "#na", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
_MARKERS = frozenset({"n/a", "n.a.", "?", "<na>", "\\n", "null", "nan", "nat"} | _ERROR_MARKERS)
_MARKERS_AMONG_NUMBERS = _MARKERS | {"", "na", "none", "nil", "missing", ".", "-", "--", "–", "—"}
_GUARD = re.compile(rf"^(?:'+(?=[{re.escape(FORMULA_STARTS)}])\s*)+")
_DECIMAL = re.compile(r"-?(?:0|[1-9][0-9]*)\.[0-9]+")
_DECIMAL_COMMA = re.compile(r"-?[0-9]+,[0-9]+")
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
"""Thai, Japanese and Chinese are written without spaces, so each character counts as a word."""
_SPACED_WORD = re.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]+")


def spell(cell: Cell) -> str:
    """The cell as trimmed text, which is what every other rule reads. Blank means missing."""
    if isinstance(cell, str):
        text = cell.replace("\0", "").strip()  # fixed-width exports pad with NULs
        # Our own CSV output puts an apostrophe before what a spreadsheet would run as a formula.
        return _GUARD.sub("", text) if text.startswith("'") else text
    if cell is None or (isinstance(cell, float) and not isfinite(cell)):
        return ""
    if isinstance(cell, bool):
        return "true" if cell else "false"
    return repr(int(cell) if cell % 1 == 0 and abs(cell) < 2**64 else cell)


def plain_form(text: str) -> str:
    """The text without differences that never matter: spacing, Unicode form, 1.0 for 1."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
    if _DECIMAL.fullmatch(text) and (short := text.rstrip("0")).endswith("."):
        return short[:-1]
    return " ".join(text.split())


def without_padding(text: str) -> str:
    """2.5 for 2.50. That is one number, though as text 3.1 and 3.10 may be two releases."""
    return text.rstrip("0").removesuffix(".") if _DECIMAL.fullmatch(text) else text


def comma_to_point(text: str) -> str:
    return text.replace(",", ".") if _DECIMAL_COMMA.fullmatch(text) else text


def count_words(text: str) -> int:
    """Words as a reader counts them: an address or a code with hyphens is one."""
    return len(text.split() if text.isascii() else _SPACED_WORD.findall(text))


def is_boolean(text: str) -> bool:
    return text.lower() in ("true", "false")


def is_missing_measurement(text: str) -> bool:
    """Whether the text says "no value" where a number or a date belongs."""
    return text.lower() in _MARKERS_AMONG_NUMBERS


def is_missing_category(text: str) -> bool:
    """Whether the text may say "no value" among words, where "None" and "-" can be answers."""
    return text in ("", "NA") or (text.lower() in _MARKERS and text not in ("Nan", "Nat"))


def free_text(text: str) -> str:
    """A text column's cell, which is blank if it says "no value"."""
    return "" if is_missing_category(text) else text


def quoted(texts: Iterable[object], most: int = 3) -> str:
    """The first few of the texts, each cut to a length that suits a message."""
    shown = [repr(text) for text in texts]
    listed = ", ".join(
        text if len(text) <= 60 else f"{text[:56]}...{text[-1]}" for text in shown[:most]
    )
    return listed if len(shown) <= most else f"{listed} and {len(shown) - most:,} more"


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
