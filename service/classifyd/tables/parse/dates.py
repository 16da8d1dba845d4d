"""Dates and times as people write them, and the inputs that are made of them."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

DAY = 86_400
_YEAR = 365.2425 * DAY
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3], name[:4])
}
_ZONES = {
    name: offset
    for offset, names in {
        "-08": "PST",
        "-07": "PDT MST",
        "-06": "MDT CST",
        "-05": "CDT EST",
        "-04": "EDT",
        "+01": "BST CET WEST",
        "+02": "CEST EET SAST",
        "+03": "EEST MSK",
        "+05:30": "IST",
        "+08": "AWST HKT SGT",
        "+09": "JST KST",
        "+10": "AEST",
        "+11": "AEDT",
        "+12": "NZST",
        "+13": "NZDT",
    }.items()
    for name in names.split()
}
_TIME = (
    r"(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:[.,]\d+)?)?) ?(?P<half>[ap]m)?"
    r" ?(?P<zone>Z|UTC|(?-i:[A-Z]{2,4}T|MSK))? ?(?P<offset>[+-]\d\d(?::?\d\d)?)?"
    r"(?(offset)(?: [a-z]{3,5}| \([a-z ]+\))?)"
)
_CLOCK = rf"(?:(?:[T:]|,? +(?:at )?){_TIME})?"
_COMPACT = re.compile(r"\d{8}T\d{4}")
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_NAMED_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})\.?"
_SPELLINGS = tuple(
    re.compile(date if _TIME in date else date + _CLOCK, re.IGNORECASE | re.ASCII)
    for date in (
        r"(?P<year>\d{4})(?P<gap>[-/.])(?P<month>\d\d?)(?P=gap)(?P<day>\d\d?)",
        # With points and a short year, only padded parts tell a date from a version like 1.2.10.
        r"(?!\d\.\d\d?\.\d\d\b|\d\d\.\d\.\d\d\b)"
        r"(?P<first>\d\d?)(?P<gap>[-/.])(?P<second>\d\d?)(?P=gap)(?P<year>\d{4}|\d\d)",
        rf"{_WEEKDAY}{_DAY}[- /]?{_NAMED_MONTH},?[- /]?(?P<year>\d{{4}}|\d\d)",
        rf"{_WEEKDAY}{_NAMED_MONTH} {_DAY},? (?P<year>\d{{4}})",
        r"(?P<year>(?:19|20)\d\d)-(?P<month>\d\d)",
        r"(?P<month>\d\d)/(?P<year>(?:19|20)\d\d)",
        r"(?P<year>\d{4})年(?P<month>\d\d?)月(?P<day>\d\d?)日",
        rf"{_NAMED_MONTH}[- ](?P<year>\d{{4}})",
        rf"{_WEEKDAY}{_NAMED_MONTH} +{_DAY} {_TIME} (?P<year>\d{{4}})",
        _TIME,
    )
)
_SPREADSHEET_DAYS = (10_000, 80_000)
_SPREADSHEET_1970 = 25_569


def read_date(text: str, order: str | None) -> float | None:
    """Seconds since 1970, taking a time without a zone as UTC, and one without a day as the first.

    The order decides only between two possible readings, as of 03/04/2024.
    """
    if not 4 <= len(text) <= 72:
        return None
    if text[4:5] == "-" or _COMPACT.match(text):
        with suppress(ValueError):
            return _seconds(text)
    return _read_spelled(text, order)


@lru_cache(maxsize=4096)
def _read_spelled(text: str, order: str | None) -> float | None:
    """Remembered, since the same days come in one request after another."""
    match = _match(text)
    try:
        return _seconds(_iso(match.groupdict(), order)) if match else None
    except ValueError:
        return None


def as_iso(text: str, order: str | None) -> str:
    """A date whose reading may depend on the order as ISO 8601. Other text is left alone."""
    match = _match(text)
    if match and "first" in match.groupdict() and read_date(text, order) is not None:
        return _iso(match.groupdict(), order)
    return text


def _match(text: str) -> re.Match[str] | None:
    return next(filter(None, (spelling.fullmatch(text) for spelling in _SPELLINGS)), None)


def date_from_number(number: float) -> float | None:
    """A number in a date column: 20240131, a spreadsheet's day count, or Unix time."""
    if _SPREADSHEET_DAYS[0] <= number <= _SPREADSHEET_DAYS[1]:
        return (number - _SPREADSHEET_1970) * DAY
    if 1e7 <= number < 1e8:
        digits = str(int(number))
        return read_date(f"{digits[:4]}-{digits[4:6]}-{digits[6:]}", None)
    if 1e8 <= number < 1e14:
        return number if number < 1e11 else number / 1000
    return None


def _seconds(iso: str) -> float:
    moment = datetime.fromisoformat(iso)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _iso(parts: dict[str, str], order: str | None) -> str:
    year, month, day = parts.get("year", "1970"), parts.get("month", "1"), parts.get("day", "1")
    if "first" in parts:
        first, second = parts["first"], parts["second"]
        if order == "ymd" and len(year) == 2:
            year, month, day = first, second, year
        elif int(second) > 12 or (order == "mdy" and int(first) <= 12):
            month, day = first, second
        else:
            day, month = first, second
    if len(year) <= 2:
        year = str(int(year) + (2000 if int(year) < 69 else 1900))
    month_number = int(month) if month.isdigit() else _MONTHS[month.lower()]
    date = f"{year}-{month_number:02}-{int(day):02}"
    if not parts["hour"]:
        return date
    hour = int(parts["hour"])
    if parts["half"]:
        hour = hour % 12 + (12 if parts["half"].lower() == "pm" else 0)
    offset = parts["offset"] or _ZONES.get(parts["zone"], "")
    return f"{date}T{hour:02}{parts['rest']}{offset}"


def date_parts(seconds: NDArray[np.float64]) -> NDArray[np.float64]:
    """[rows, DATE_PARTS]: days since 1970, then the place in the year, the week and the day."""
    periods = np.array([_YEAR, 7 * DAY, DAY])
    angles = 2 * np.pi * (seconds[:, None] % periods) / periods
    parts = np.empty((len(seconds), 1 + 2 * len(periods)))
    parts[:, 0] = seconds / DAY
    parts[:, 1::2] = np.sin(angles)
    parts[:, 2::2] = np.cos(angles)
    return parts
