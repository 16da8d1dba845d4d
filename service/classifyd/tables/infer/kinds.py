"""The kind that a column is taken to have, unless the network's `columns` says otherwise."""

from dataclasses import replace

from classifyd.tables.infer.profile import Profile
from classifyd.tables.parse.names import is_unnamed, name_hint
from classifyd.tables.typed import Kind

_WIDEST_SCALE = 20
"""Whole numbers within this span may be grades, among which a word such as 5+ is one more."""


def guess_kind(name: str, profile: Profile, rows: int, leads: bool) -> Kind:
    """`leads` is true of the first among several columns, which is where row numbers are put."""
    if not profile.filled or (is_unnamed(name) and _is_index(profile)):
        return "ignore"
    undated = profile.filled - profile.dates
    if _outweighs(profile.dates, undated) or (
        undated == profile.texts and _are_placeholders(profile, profile.dates)
    ):
        return "date"
    is_measured = profile.fractions or profile.highest - profile.lowest > _WIDEST_SCALE
    if is_measured and profile.bounds:
        numbers, texts = profile.numbers + profile.bounds, profile.texts - profile.bounds
        profile = replace(profile, numbers=numbers, texts=texts)
    if _is_free_text(profile) or _are_many_names(name, profile):
        return "text"
    strays = profile.texts + profile.dates
    if profile.fractions and profile.numbers > strays:
        return "number"
    numeric = profile.numbers > 0 and _outweighs(profile.numbers + profile.booleans, strays)
    if is_measured:
        numeric = numeric or (not profile.dates and _are_placeholders(profile, profile.numbers))
    if numeric and 100 * profile.codes < profile.numbers and name_hint(name) != "id":
        numbers_rows = 2 * profile.serials > profile.numbers
        return "ignore" if numbers_rows or _is_serial_number(name, profile, leads) else "number"
    return "ignore" if _is_id(name, profile, rows) else "category"


def count_serials(name: str, profile: Profile, leads: bool) -> int:
    """For one batch's profile. In a few rows, numbers may well differ by chance."""
    is_whole = profile.numbers >= 50 and not profile.fractions
    return profile.numbers if is_whole and _is_serial_number(name, profile, leads) else 0


def _outweighs(cells: int, strays: int) -> bool:
    return cells > 0 and (9 * strays <= cells or (strays <= 3 and cells >= 2 * strays**2))


def _are_placeholders(profile: Profile, measured: int) -> bool:
    """Whether the words, such as "unknown" and "refused", only stand in for measurements."""
    if profile.distinct == 1:
        return measured >= min(20, profile.texts + 1)
    return profile.distinct <= 5 and measured > 2 * profile.texts


def _is_free_text(profile: Profile) -> bool:
    """The longer the phrases, the fewer different ones it takes to expect yet others."""
    if 2 * profile.texts <= profile.filled:
        return False
    length, distinct = profile.words / profile.texts, profile.distinct
    rarely_repeats = profile.texts < 2.5 * distinct
    return (
        (length >= 4 and distinct >= 8)
        or (length >= 2.5 and (distinct >= 30 or (rarely_repeats and distinct >= 6)))
        or (length >= 1.5 and rarely_repeats and distinct >= 20)
    )


def _are_many_names(name: str, profile: Profile) -> bool:
    """Later rows will bring new ones, which only their spelling can tell anything about."""
    are_names = 10 * profile.names >= 9 * profile.filled and not name_hint(name)
    return are_names and profile.distinct >= 100 and profile.filled < 5 * profile.distinct


def _is_index(profile: Profile) -> bool:
    """For a column without a name. One with measurements or repeating values has just lost it."""
    repeats = profile.distinct > 1 and profile.filled > 3.5 * profile.distinct
    return bool(profile.serials or profile.dates or not (profile.fractions or repeats))


def _is_id(name: str, profile: Profile, rows: int) -> bool:
    is_named = name_hint(name) == "id"
    if 2 * profile.filled < rows:
        # Where most rows have none, having one at all may tell something.
        return is_named and _is_unique(profile)
    if is_named:
        # Loose enough to hold when the same file is uploaded again.
        return profile.filled <= (3.5 if profile.distinct >= 20 else 1) * profile.distinct
    return _is_unique(profile)


def _is_unique(profile: Profile) -> bool:
    estimated = profile.distinct > len(profile.sketch)
    return profile.filled >= 20 and profile.distinct >= (0.7 if estimated else 0.9) * profile.filled


def _is_serial_number(name: str, profile: Profile, leads: bool) -> bool:
    if (name_hint(name) or is_unnamed(name)) and _is_unique(profile):
        return True
    counts_up = (
        profile.highest - profile.lowest + 1 == profile.numbers
        and 2 * profile.total == (profile.lowest + profile.highest) * profile.numbers
    )
    # A short table may well have one row for each age or year.
    return counts_up and leads and profile.numbers >= 100 and not profile.unit
