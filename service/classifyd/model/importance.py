"""How much a classifier relies on each column."""

from dataclasses import replace

import numpy as np

from classifyd.model.classifier import Classifier
from classifyd.tables.slots import Slot, lay_out
from classifyd.tables.typed import Features

_MOST_SINGLY = 1_000
"""Each trial reads every column, so trying all alone would take the square of their number."""
_BLOCK = 25


def column_importance(classifier: Classifier, sample: Features) -> dict[str, float]:
    """Each column's share of the probability that moves when its cells are swapped between rows.

    The rows of `sample` must be in random order. Of a very wide table, blocks of columns are tried
    first, and those in a block that moves little share its amount evenly.
    """
    # Members rely on much the same columns, so two speak for all.
    classifier = replace(classifier, voters=min(classifier.voters, 2))
    usual = classifier.predict(sample).probabilities
    others = sample.take(np.roll(np.arange(len(sample)), 1))

    def moved_by(slots: list[Slot]) -> float:
        swapped = _with_cells_from(others, sample, slots, text_names)
        return float(np.abs(classifier.predict(swapped).probabilities - usual).sum())

    slots = singly = lay_out(classifier.columns).slots
    text_names = [slot.column.name for slot in slots if slot.column.kind == "text"]
    moved = {slot.column.name: 0.0 for slot in slots}
    if len(slots) > _MOST_SINGLY:
        blocks = [slots[start : start + _BLOCK] for start in range(0, len(slots), _BLOCK)]
        for block in blocks:
            moved |= dict.fromkeys(
                (slot.column.name for slot in block), moved_by(block) / len(block)
            )
        singly = sorted(slots, key=lambda slot: -moved[slot.column.name])[:_MOST_SINGLY]
    moved |= {slot.column.name: moved_by([slot]) for slot in singly}
    total = sum(moved.values()) or 1.0
    return {name: amount / total for name, amount in moved.items()}


def _with_cells_from(
    others: Features, own: Features, slots: list[Slot], text_names: list[str]
) -> Features:
    numbers, codes, texts = own.numbers.copy(), own.codes.copy(), list(own.texts)
    for slot in slots:
        if slot.column.kind == "category":
            codes[:, slot.place] = others.codes[:, slot.place]
        elif slot.column.kind == "text":
            place = text_names.index(slot.column.name)
            texts[place] = others.texts[place]
        else:
            numbers[:, slot.places] = others.numbers[:, slot.places]
    return replace(own, numbers=numbers, codes=codes, texts=tuple(texts))
