"""The reasons for each row's answer, as they appear in a reply."""

from collections.abc import Mapping, Sequence
from math import isnan
from typing import Any

import numpy as np

from classifyd.model.explain import Explainer
from classifyd.tables import Features
from classifyd.tables.cells import Cell, spell


def reasons(
    explainer: Explainer,
    features: Features,
    cells: Mapping[str, Sequence[Cell]],
    chosen: Sequence[int],
    count: int,
) -> list[list[dict[str, Any]]]:
    """For each row, that many of the largest effects on its chosen class."""

    def of_row(index: int) -> list[dict[str, Any]]:
        row, found = features.take(np.array([index])), []
        effects = explainer.effects(row, chosen[index])
        for place in np.argsort(-np.abs(effects), kind="stable")[:count].tolist():
            slot, effect = explainer.slots[place], float(effects[place])
            name, value = slot.column.name, None
            if slot.column.kind == "text":
                value = explainer.telling_words(row, place, chosen[index], effect)
            elif slot.column.kind == "number":
                value = None if isnan(number := row.numbers[0, slot.place].item()) else number
            elif name in cells:
                value = spell(cells[name][index]) or None
            found.append({"column": name, "value": value, "effect": effect})
        return found

    return [of_row(index) for index in range(len(features))]
