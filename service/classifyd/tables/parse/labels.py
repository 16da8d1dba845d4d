"""Labels: which are the same class, which JSON type they come back in, and their order."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from classifyd.errors import Invalid, suggestion
from classifyd.tables.arrays import MIXED, Cells, distinct, text_bytes, to_list
from classifyd.tables.cells import (
    comma_to_point,
    is_missing_measurement,
    plain_form,
    quoted,
    spell,
    without_padding,
)
from classifyd.tables.parse.categories import Lookup, missing_categories, value_key
from classifyd.tables.parse.names import describe_header, match_names
from classifyd.tables.parse.notation import Resolver
from classifyd.tables.parse.numbers import read_number
from classifyd.tables.table import Table
from classifyd.tables.typed import MISSING, UNSEEN, Label

# Signs that can tell classes apart, as in A+ and A-, or 1.5 and 15, are not among it.
_DECORATION = re.compile(r"""^["'*\[(]+|[\s_]+|(?<=\w)-(?=[^\W\d])|[]"').,;:!]+$|(?<=\w)\*\*$""")


def label_key(label: Label) -> str:
    """Equal for the labels that are one class, unless both are declared."""
    return value_key(spell(label))


def exact_key(label: Label) -> str:
    """Equal for the labels that cannot be declared as two classes."""
    text = plain_form(spell(label))
    return text.lower() if text.lower() in ("true", "false") else text


def check_classes(classes: Sequence[Label]) -> None:
    """Refuses a declared list of classes that could not be trained on."""
    seen: dict[str, Label] = {}
    for label in classes:
        key = exact_key(label)
        if not key:
            raise Invalid("invalid_classes", "A class cannot be blank.")
        if key in seen:
            detail = f"The classes {quoted([seen[key]])} and {quoted([label])} are the same class."
            raise Invalid("invalid_classes", detail)
        seen[key] = label
    if len(seen) < 2:
        raise Invalid("invalid_classes", "There must be at least two classes.")


def undeclared_class(label: Label, declared: Sequence[Label], row: int | None = None) -> Invalid:
    where = "A stored batch" if row is None else f"Row {row}"
    detail = (
        f"{where} has the label {quoted([label])}, which is not among the network's classes "
        f"({quoted(declared, most=8)}).{suggestion(spell(label), map(spell, declared))}"
    )
    return Invalid("unknown_class", detail, row=row)


def classes_of(labels: Iterable[Label]) -> list[Label]:
    """The first spelling of each class, sorted: numbers as numbers, then words."""

    def place(label: Label) -> tuple[bool, float, str]:
        number = read_number(spell(label), None)
        return number is None, number or 0.0, spell(label)

    return sorted({label_key(label): label for label in reversed([*labels])}.values(), key=place)


def split_labels(table: Table, label: str) -> tuple[Table, Cells]:
    """The table without its labels, and those. Its names must be aligned already."""
    names = table.names or ()
    if table.nested and match_names([label], table.nested):
        detail = f"The label {label!r} holds a list or an object, where a row has one class."
        raise Invalid("invalid_labels", detail, column=label)
    if label not in names:
        if table.labels is not None:
            return replace(table, labels=None), table.labels
        detail = f"There is no label column {label!r}.{suggestion(label, names)}"
        raise Invalid("no_label_column", f"{detail} {describe_header(table)}", column=label)
    if table.labels is not None:
        detail = f'The rows have the label column {label!r}, and there are "labels" too. Send one.'
        raise Invalid("labels_given_twice", detail, column=label)
    others = [position for position, name in enumerate(names) if name != label]
    cells = table.columns[names.index(label)]
    if b"," in text_bytes(cells) and Resolver(table, others).file_has_decimal_commas():
        cells = distinct(cells).rewritten(comma_to_point).to_cells()
    rest = tuple(names[position] for position in others)
    return replace(table, names=rest, columns=table.columns.select(others), lines=None), cells


def holds_floats(cells: Cells) -> bool:
    values = to_list(cells) if cells.type == MIXED else ()
    return isinstance(cells, pa.FloatingPointArray) or float in map(type, values)


def class_places(
    texts: Sequence[str], classes: Sequence[Label], as_numbers: bool = False, closed: bool = True
) -> NDArray[np.int32]:
    """For each text, an index into the classes, MISSING or UNSEEN.

    0.50 is 0.5 only if one of them is a number by its type, which `as_numbers` says of the texts.
    If the classes are `closed` to new ones, a text in any case will do where only one is like it.
    """
    lookup = Lookup(list(map(exact_key, classes)))
    if lookup.exact.keys() >= set(texts):
        return np.array([lookup.exact[text] for text in texts], np.int32)
    pointed = {comma_to_point(key): place for key, place in lookup.exact.items()}
    numbers = {
        without_padding(key): place
        for key, place in pointed.items()
        if as_numbers or isinstance(classes[place], float)
    }
    missing = _missing_labels({*texts, *lookup.exact})

    def find(text: str) -> int:
        if (place := lookup.find(text, closed and text not in missing)) >= 0:
            return place
        as_number = pointed.get(text, numbers.get(without_padding(text), UNSEEN))
        return MISSING if text in missing else as_number

    return np.array(list(map(find, texts)), np.int32)


def class_sizes(classes: Sequence[Label], targets: NDArray[np.integer]) -> list[tuple[Label, int]]:
    """Each class that some of the targets name, with their number."""
    sizes = zip(classes, np.bincount(targets[targets >= 0]).tolist(), strict=False)
    return [(name, size) for name, size in sizes if size]


def _missing_labels(texts: set[str]) -> set[str]:
    """Among labels that are numbers, a dash or "missing" is no class. "None" may be one."""
    marks = {text for text in texts if is_missing_measurement(text) and text.lower() != "none"}
    others = texts - marks
    are_numbers = len(others) > 1 and all(read_number(text, None) is not None for text in others)
    return marks if are_numbers else missing_categories(texts)


def label_places(labels: Sequence[Label], classes: Sequence[Label]) -> NDArray[np.int32]:
    """For stored labels, which must each be one of the classes."""
    places = class_places(list(map(spell, labels)), classes)
    if (places < 0).any():
        raise undeclared_class(labels[int(places.argmin())], classes)
    return places


def renamed(labels: Sequence[Label], class_map: Mapping[str, Label]) -> list[Label]:
    """Each label as `class_map` renames it. A JSON key is text, whatever the label's type."""
    spellings = {exact_key(label): label for label in reversed(labels)}
    new_names = [spellings.get(exact_key(name), name) for name in class_map.values()]
    places = class_places(list(map(spell, labels)), list(class_map), closed=False)
    return [label if at < 0 else new_names[at] for label, at in zip(labels, places, strict=True)]


def other_names(classes: Sequence[Label], class_map: Mapping[str, Label]) -> list[Label]:
    """The further names that `class_map` makes one with some of the classes: old ones, or new."""
    names = [*classes, *class_map.values(), *class_map]
    new_keys = list(map(exact_key, renamed(names, class_map)))
    wanted, taken = set(new_keys[: len(classes)]), set(map(label_key, classes))
    others = (name for name, key in zip(names, new_keys, strict=True) if key in wanted)
    return list({label_key(name): name for name in others if label_key(name) not in taken}.values())


def respellings(new: Iterable[Label], classes: Iterable[Label]) -> list[tuple[Label, Label]]:
    """The new labels that look like a class written another way, as "low." does, each with it."""

    def bare(name: Label) -> str:
        return _DECORATION.sub("", label_key(name))

    known = {bare(name): name for name in classes if any(map(str.isalpha, spell(name)))}
    pairs = [(name, known.get(bare(name), name)) for name in new]
    return [(name, meant) for name, meant in pairs if name != meant]


def refuse_respelled(new: Iterable[Label], absent: Iterable[Label], label: str) -> None:
    """`absent` are the known classes that the rows lack, and so might have under another name."""
    for sent, meant in respellings(new, absent):
        detail = (
            f"The label {quoted([sent])} looks like the class {quoted([meant])}, written another "
            "way. If it is, rename it in the network's `class_map`. If it is not, declare both in "
            "`classes`."
        )
        raise Invalid("respelled_label", detail, column=label)
