"""Classes for the formats that carry one type of value in a tensor."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from classifyd.tables.cells import spell
from classifyd.tables.typed import Label

_STAND_INS: dict[frozenset[type], Label] = {
    frozenset({bool}): False,
    frozenset({int}): -(2**63),
    frozenset({float}): np.nan,
    frozenset({int, float}): np.nan,
}


@lru_cache(maxsize=1024, typed=True)
def class_array(*classes: Label) -> NDArray[Any]:
    """Booleans, integers or floats if the classes all are; otherwise strings, as objects.

    A tensor cannot hold null, so a last value stands in for it, at the index WITHHELD.
    """
    kinds = frozenset(map(type, classes))
    if kinds in _STAND_INS:
        return np.array([*classes, _STAND_INS[kinds]])
    texts = [each if isinstance(each, str) else spell(each) for each in classes]
    return np.array([*texts, ""], object)
