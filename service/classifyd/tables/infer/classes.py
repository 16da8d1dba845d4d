"""Which classes an uploaded batch has, in which JSON types, and which of them look like slips."""

import re
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from classifyd.errors import Notice, TooLarge
from classifyd.limits import Limits
from classifyd.tables.arrays import Cells, Distinct, distinct, take, to_list
from classifyd.tables.cells import TOTAL, Cell, is_boolean, is_missing_measurement, quoted, spell
from classifyd.tables.notes import Notes
from classifyd.tables.parse import labels
from classifyd.tables.parse.categories import case_notices
from classifyd.tables.parse.names import is_unnamed, name_key
from classifyd.tables.parse.numbers import read_number
from classifyd.tables.table import Table
from classifyd.tables.typed import MISSING, UNSEEN, Label

_MOST_SPELLINGS = 20
_COMPARED_HEADINGS = 5
_PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,14}")


def read_classes(
    table: Table,
    label: str,
    cells: Cells,
    known: list[Label],
    closed: bool,
    limits: Limits,
    notes: Notes,
) -> tuple[list[Label], NDArray[np.int32]]:
    """The known classes and any new ones, and each row's index among them or MISSING."""
    found = distinct(cells)
    if len(found.texts) > _MOST_SPELLINGS * limits.max_classes:
        _check_count(len(found.texts), label, limits)  # before a million ids are compared
    if table.has_header:
        found = _without_repeated_headers(table, label, found)
    classes, as_numbers = known, labels.holds_floats(cells)
    targets = labels.class_places(found.texts, classes, as_numbers, closed)[found.index]
    if len(unseen := np.flatnonzero(targets == UNSEEN)):
        if closed:
            text, row = found.texts[found.index[unseen[0]]], table.row_number(unseen[0])
            raise labels.undeclared_class(text, known, row)
        firsts = unseen[np.sort(np.unique(found.index[unseen], return_index=True)[1])]
        classes = known + _as_classes(to_list(take(cells, firsts)), known, table.separator is None)
        _check_count(len(classes), label, limits)
        targets = labels.class_places(found.texts, classes, as_numbers, closed)[found.index]
    notes.count_rows("missing_label", label, table, targets == MISSING, cells)
    present = [spell(name) for name, _ in labels.class_sizes(classes, targets)]
    if not (closed and set(present).issuperset(found.texts)):
        notes.extend(case_notices(label, [*present, *found.texts]))
    return classes, targets


def check_new_classes(
    label: str,
    counts: Sequence[tuple[Label, int]],
    known: int,
    class_map: Mapping[str, Label],
    notes: Notes,
) -> None:
    """`counts` are the batch's rows in each class, of which the first `known` are not new."""
    sent = [name for name, _ in counts[known:]]
    mapped = labels.renamed(sent, class_map)
    new = [name for name, renamed in zip(sent, mapped, strict=True) if name is renamed]
    labels.refuse_respelled(new, [name for name, count in counts if not count], label)
    rows = sum(count for _, count in counts)
    words = sum(count for name, count in counts if read_number(spell(name), None) is None)
    commonest_last = [name for name, _ in sorted(counts, key=lambda pair: pair[1])]
    odd = [name for name, _ in labels.respellings(new, commonest_last)] + [
        text
        for text in map(spell, new)
        if TOTAL.match(text)
        or (is_missing_measurement(text) and text.lower() != "none" and len(counts) > 2)
        or (20 * words < rows and read_number(text, None) is None)
    ]
    if odd:
        message = (
            f"In the column {label!r}, {quoted(odd)} became a class. If it is a heading, a total "
            "or a mark for no value, upload the batch again without it. If it is another class "
            "misspelt, rename it in the network's `class_map`."
        )
        notes.add(Notice("odd_label", message, label))


def _check_count(count: int, label: str, limits: Limits) -> None:
    if count > limits.max_classes:
        detail = (
            f"The label {label!r} has {count:,} different values, and the limit is "
            f"{limits.max_classes:,} classes. Is it an id or a measurement?"
        )
        raise TooLarge("too_many_classes", detail, column=label)


def _as_classes(cells: Sequence[Cell], known: Sequence[Label], typed: bool) -> list[Label]:
    """Each class as its first cell has it.

    Text files have no types, so there a label follows the known ones, or else the whole column.
    """
    found: dict[str, Label] = {}
    for cell in cells:
        is_whole = isinstance(cell, float) and _PLAIN_INTEGER.fullmatch(spell(cell))
        sent = cell if isinstance(cell, int | float) else spell(cell)
        found.setdefault(labels.label_key(sent), int(sent) if is_whole else sent)
    if typed or any(isinstance(label, str) for label in known):
        return list(found.values())
    if all(map(_PLAIN_INTEGER.fullmatch, found)):
        return list(map(int, found))
    return [key == "true" for key in found] if all(map(is_boolean, found)) else list(found.values())


def _without_repeated_headers(table: Table, label: str, found: Distinct) -> Distinct:
    """Files that were joined end to end repeat their header. Such a row has no label."""
    rows = np.flatnonzero(found.each(partial(_is_heading, label), bool))
    if not len(rows):
        return found
    headings = [
        distinct(take(table.columns[position], rows)).each(partial(_is_heading, name), bool)
        for position, name in enumerate((table.names or ())[:_COMPARED_HEADINGS])
    ]
    index = found.index.copy()
    index[rows[np.mean(headings, axis=0) > 0.5]] = len(found.texts)
    return Distinct([*found.texts, ""], index)


def _is_heading(name: str, text: str) -> bool:
    """Each of the joined files may start with a byte-order mark."""
    text = text.lstrip("\ufeff").strip('"')
    return name_key(text) == name_key(name) if text else is_unnamed(name)
