"""Classes for the formats that carry one type of value in a tensor."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from classifyd.tables.cells import spell
from classifyd.tables.typed import Label


@lru_cache(maxsize=1024, typed=True)
def class_array(*classes: Label) -> NDArray[Any]:
    """Booleans, integers or floats if the classes all are; otherwise strings, as objects."""
    kinds = set(map(type, classes))
    if kinds in ({bool}, {int}, {float}, {int, float}):
        return np.array(classes)
    return np.array([each if isinstance(each, str) else spell(each) for each in classes], object)
