"""Labels: which are the same class, which JSON type they come back in, and their order."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from classifyd.errors import Invalid, TooLarge, suggestion
from classifyd.limits import Limits
from classifyd.tables.arrays import Cells, Distinct, contains, distinct, take, to_list
from classifyd.tables.cells import (
    EXACT_DIGITS,
    Cell,
    comma_to_point,
    is_boolean,
    missing_categories,
    quoted,
    spell,
    value_key,
    without_padding,
)
from classifyd.tables.names import describe_header
from classifyd.tables.notation import writes_decimal_commas
from classifyd.tables.numerals import read_number
from classifyd.tables.table import LazyColumns, Table
from classifyd.tables.typed import MISSING, UNSEEN, Label

_PLAIN_INTEGER = re.compile(rf"0|-?[1-9][0-9]{{0,{EXACT_DIGITS - 1}}}")


def label_key(label: Label) -> str:
    return value_key(spell(label))


def check_classes(classes: Sequence[Label]) -> None:
    """Refuses a declared list of classes that could not be trained on."""
    seen: dict[str, Label] = {}
    for label in classes:
        key = label_key(label)
        if not key:
            raise Invalid("invalid_classes", "A class cannot be blank.")
        if key in seen:
            detail = f"The classes {quoted([seen[key]])} and {quoted([label])} are the same class."
            raise Invalid("invalid_classes", detail)
        seen[key] = label
    if len(seen) < 2:
        raise Invalid("invalid_classes", "There must be at least two classes.")


def check_class_count(count: int, label: str, limits: Limits) -> None:
    if count > limits.max_classes:
        detail = (
            f"The label {label!r} has {count:,} different values, and the limit is "
            f"{limits.max_classes:,} classes. Is it an id or a measurement?"
        )
        raise TooLarge("too_many_classes", detail, column=label)


def undeclared_class(label: Label, declared: Sequence[Label], row: int | None = None) -> Invalid:
    where = "A stored batch" if row is None else f"Row {row}"
    detail = (
        f"{where} has the label {quoted([label])}, which is not among the network's classes "
        f"({quoted(declared, most=8)}).{suggestion(spell(label), map(spell, declared))}"
    )
    return Invalid("unknown_class", detail, row=row)


def sort_classes(classes: Iterable[Label]) -> list[Label]:
    """Numbers as numbers, then words."""

    def place(label: Label) -> tuple[bool, float, str]:
        number = read_number(spell(label), None)
        return number is None, number or 0.0, spell(label)

    return sorted(classes, key=place)


def split_labels(table: Table, label: str) -> tuple[Table, Cells]:
    """The table without its labels, and those. Its names must be aligned already."""
    names = table.names or ()
    if label not in names:
        if table.labels is not None:
            return table, table.labels
        detail = f"There is no label column {label!r}.{suggestion(label, names)}"
        raise Invalid("no_label_column", f"{detail} {describe_header(table)}", column=label)
    if table.labels is not None:
        detail = f'The rows have the label column {label!r}, and there are "labels" too. Send one.'
        raise Invalid("labels_given_twice", detail, column=label)
    at = names.index(label)
    others = LazyColumns(len(names) - 1, lambda other: table.columns[other + (other >= at)])
    rest, cells = (
        replace(table, names=names[:at] + names[at + 1 :], columns=others),
        table.columns[at],
    )
    if contains(cells, ",") and writes_decimal_commas(rest):
        found = distinct(cells)
        cells = found.spread(list(map(comma_to_point, found.texts)), object).tolist()
    return rest, cells


def class_indices(
    labels: Distinct, classes: Sequence[Label], as_numbers: bool
) -> NDArray[np.int32]:
    """For each row, an index into the classes, MISSING or UNSEEN.

    0.50 is 0.5 only if one of them is a number by its type, which `as_numbers` says of the labels.
    """
    positions = {label_key(label): position for position, label in enumerate(classes)}
    numbers = {}
    for key, position in list(positions.items()):
        pointed = value_key(comma_to_point(key)) if "," in key else key
        positions.setdefault(pointed, position)
        if as_numbers or isinstance(classes[position], float):
            numbers[without_padding(pointed)] = position
    missing = missing_categories({*labels.texts, *map(spell, classes)})
    codes = [
        positions.get(
            value_key(text),
            MISSING if text in missing else numbers.get(without_padding(text), UNSEEN),
        )
        for text in labels.texts
    ]
    return labels.spread(codes, np.int32)


def renamed(labels: Sequence[Label], class_map: Mapping[str, Label]) -> list[Label]:
    """Each label as `class_map` renames it. A JSON key is text, whatever the label's type."""
    new_names = {label_key(old): new for old, new in class_map.items()}
    spellings = {label_key(label): label for label in labels}
    wanted = [new_names.get(label_key(label), label) for label in labels]
    return [spellings.setdefault(label_key(label), label) for label in wanted]


def new_classes(
    cells: Cells, labels: Distinct, rows: NDArray[np.intp], known: Sequence[Label], typed: bool
) -> list[Label]:
    """The classes in those rows, each as its first row has it.

    Text files have no types, so there a label follows the known ones, or else the whole column.
    """
    firsts = rows[np.sort(np.unique(labels.index[rows], return_index=True)[1])]
    found: dict[str, Label] = {}
    for cell in to_list(take(cells, firsts)):
        found.setdefault(value_key(spell(cell)), _as_sent(cell))
    if typed or any(isinstance(label, str) for label in known):
        return list(found.values())
    if all(_PLAIN_INTEGER.fullmatch(key) for key in found):
        return list(map(int, found))
    if all(map(is_boolean, found)):
        return [key == "true" for key in found]
    return list(found.values())


def _as_sent(cell: Cell) -> Label:
    if isinstance(cell, float) and _PLAIN_INTEGER.fullmatch(spell(cell)):
        return int(cell)
    return cell if isinstance(cell, int | float) else spell(cell)
