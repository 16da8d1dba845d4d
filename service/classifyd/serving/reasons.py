"""The reasons for each row's answer, as they appear in a reply."""

from datetime import UTC, datetime, timedelta
from math import isnan
from typing import Any

import numpy as np

from classifyd.model.explain import Explainer
from classifyd.network.compiling import Offsets
from classifyd.tables import Features
from classifyd.tables.slots import Slot

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def reasons(
    explainer: Explainer, features: Features, chosen: Offsets, count: int
) -> list[list[dict[str, Any]]]:
    return [
        _of_row(explainer, features.take(np.array([row])), index, count)
        for row, index in enumerate(chosen.tolist())
    ]


def _of_row(explainer: Explainer, row: Features, chosen: int, count: int) -> list[dict[str, Any]]:
    effects, found = explainer.effects(row, chosen), []
    for place in np.argsort(-np.abs(effects), kind="stable")[:count].tolist():
        slot, effect = explainer.slots[place], float(effects[place])
        if slot.column.kind == "text":
            value = explainer.telling_words(row, place, chosen, effect)
        else:
            value = _value(row, slot)
        found.append({"column": slot.column.name, "value": value, "effect": effect})
    return found


def _value(row: Features, slot: Slot) -> Any:
    """The cell as the version read it: null where it is missing, or a value that it never saw."""
    if slot.column.kind == "category":
        code = row.codes[0, slot.place]
        return slot.column.values[code] if code >= 0 else None
    number = float(row.numbers[0, slot.place])
    if isnan(number):
        return None
    if slot.column.kind == "date":
        moment = _EPOCH + timedelta(seconds=round(timedelta(days=number).total_seconds()))
        return moment.isoformat().removesuffix("+00:00").removesuffix("T00:00:00")
    return number
