"""Matching a table's columns to the ones that are known, by name."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import islice, product
from typing import Literal

import numpy as np

from classifyd.errors import Invalid
from classifyd.tables.arrays import filled, from_values, to_list
from classifyd.tables.cells import quoted, spell
from classifyd.tables.table import Columns, Table, check_unique, unnamed
from classifyd.tables.typed import Kind

_UNNAMED = re.compile(r"Unnamed: \d+(\.\d+)?|__index_level_\d+__|\.\.\.\d+")
_GAPS = re.compile(r"[\s_-]+")
_NOT_DIGITS = re.compile(r"\D+")
_NAME_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|#")
_ID_WORDS = frozenset({"id", "uuid", "guid", "uid", "pk", "rowid"})
_ROW_NAMES = frozenset({"index", "idx", "row", "rownames", "rownum", "record"})
_SERIAL_WORDS = frozenset({"no", "nr", "num", "number", "serial", "ref", "key", "#"})
_CLOSE = 0.8
_MOST_COMPARISONS = 20_000


def is_unnamed(name: str) -> bool:
    return _UNNAMED.fullmatch(name) is not None


def parent_names(names: Iterable[str]) -> set[str]:
    """user, for user.age. A row that has no user may say so with a null."""
    return {name[: dot.start()] for name in names for dot in re.finditer(r"\.", name)}


def name_hint(name: str) -> Literal["id", "serial"] | None:
    """Whether the name is like customer_id, or like ticket_no, which less surely means an id."""
    parts = [part.lower() for part in _NAME_PART.findall(name[-100:])] or [""]
    if parts[-1] in _ID_WORDS or parts[0] == "id":
        return "id"
    if parts[-1] in _SERIAL_WORDS or "".join(parts) in _ROW_NAMES:
        return "serial"
    return None


def name_key(name: str) -> str:
    """Equal for bill_length, Bill Length and billLength."""
    return _short_key(name) if len(name) <= 100 else name


@lru_cache(maxsize=32_768)
def _short_key(name: str) -> str:
    return _GAPS.sub("", unicodedata.normalize("NFKC", name).casefold()) or name


def match_names(names: Collection[str], known: Collection[str]) -> dict[str, str]:
    """The known name for each of the names that has one.

    Exact matches come first, so columns that differ only in case stay apart.
    """
    exact = set(known).intersection(names)
    matches = {name: name for name in exact}
    if len(exact) < len(names):
        candidates = _by_key(name for name in known if name not in exact)
        for key, spellings in _by_key(name for name in names if name not in exact).items():
            if len(spellings) == 1 and len(candidates.get(key, ())) == 1:
                matches[spellings[0]] = candidates[key][0]
    return matches


def by_known_name(settings: Mapping[str, Kind], known: Collection[str]) -> dict[str, Kind]:
    return {name: settings[given] for given, name in match_names(settings, known).items()}


def align(table: Table, known: Collection[str]) -> Table:
    """The table with its columns spelled as the known ones are. It must have names."""
    if not table.has_header and len(table) > 1:
        table = _unite_spellings(table, known)
    names = [spell(name) or unnamed(position) for position, name in enumerate(table.names or ())]
    check_unique(names)
    matches = match_names(names, known)
    return replace(table, names=tuple(matches.get(name, name) for name in names))


def name_positions(table: Table, known: Sequence[str], label: str | None = None) -> Table:
    """Positional rows with the known columns' names, or x1, x2 and so on when none are known."""
    width = len(table.columns)
    numbered = tuple(map(table.name, range(width)))
    if not known or (table.labels is None and set(numbered) == {*known, label}):
        return replace(table, names=numbered)
    if width != len(known):
        hint = ' Send the labels as "labels".' if label and width == len(known) + 1 else ""
        detail = (
            f"Rows without column names must have exactly {len(known)} values "
            f"({quoted(known, most=8)}), and row {table.first_row} has {width}.{hint}"
        )
        raise Invalid("wrong_row_length", detail, row=table.first_row)
    return replace(table, names=tuple(known))


def refuse_misspelt(table: Table, unknown: Sequence[str], expected: Sequence[str]) -> None:
    """Refuses an unknown name that is close to an expected one which its row lacks."""
    positions = {name: position for position, name in enumerate(table.names or ())}
    if table.has_header or len(table) == 1:
        expected = [name for name in expected if name not in positions]
    for name, meant in islice(product(unknown, expected), _MOST_COMPARISONS):
        if not _is_close(name, meant):
            continue
        if meant in positions:
            in_its_place = filled(table.columns[positions[name]])
            if not (in_its_place & ~filled(table.columns[positions[meant]])).any():
                continue
        detail = f"The column {name!r} is unknown, and {meant!r} is absent. Did you mean {meant!r}?"
        raise Invalid("misspelt_column", detail, column=name)


def refuse_incomplete(table: Table, required: Iterable[str]) -> None:
    present = set(table.names or ())
    if table.has_header and (absent := [name for name in required if name not in present]):
        detail = (
            f"The file's header lacks {quoted(absent, most=8)}, which every batch had. "
            "Where there are no values, keep the column and leave its cells empty."
        )
        raise Invalid("missing_column", detail, column=absent[0])


def describe_header(table: Table) -> str:
    """For the message that a column was not found: what was found, and what may be wrong."""
    found = f"The rows have {quoted(table.names or (), most=8) or 'no columns'}."
    if not table.has_header:
        return found
    return f"{found} If the file's header was misread, set _header_row or _separator."


def _by_key(names: Iterable[str]) -> dict[str, list[str]]:
    spellings = defaultdict(list)
    for name in names:
        spellings[name_key(name)].append(name)
    return spellings


def _unite_spellings(table: Table, known: Collection[str]) -> Table:
    """Makes one column of "Age" in some rows and "age" in the others."""
    names = table.names or ()
    check_unique(names)
    repeated = [spellings for spellings in _by_key(names).values() if len(spellings) > 1]
    if not repeated:
        return table
    columns = dict(zip(names, table.columns, strict=True))
    known_spellings = _by_key(known)
    for spellings in repeated:
        rows = np.array([filled(columns[name]) for name in spellings])
        if len(known_spellings.get(name_key(spellings[0]), ())) < 2 and rows.sum(0).max() < 2:
            choices = [to_list(columns[name]) for name in spellings]
            united = [choices[at][row] for row, at in enumerate(rows.argmax(0))]
            columns[spellings[0]] = from_values(united)
            for name in spellings[1:]:
                del columns[name]
    return replace(table, names=tuple(columns), columns=Columns.of(list(columns.values())))


def _is_close(name: str, other: str) -> bool:
    """Whether one looks like a slip for the other. item_2 and item_3 are just two columns."""
    parent, _, last = name_key(name).rpartition(".")
    other_parent, _, other_last = name_key(other).rpartition(".")
    if parent + last == other_parent + other_last:
        return True
    if _NOT_DIGITS.sub("", name) != _NOT_DIGITS.sub("", other):
        return False
    if parent == other_parent:
        return _is_slip(last, other_last)
    return last == other_last and _is_slip(parent, other_parent)


def _is_slip(word: str, other: str) -> bool:
    if len(word) > 2 and word[0] == other[:1] and sorted(word) == sorted(other):
        return True
    matcher = SequenceMatcher(None, word[:100], other[:100])
    return matcher.real_quick_ratio() >= _CLOSE and matcher.ratio() >= _CLOSE
