"""How much a classifier relies on each column."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from classifyd.model.classifier import Classifier
from classifyd.model.inputs.encoding import number_count
from classifyd.tables.typed import Features


def column_importance(classifier: Classifier, sample: Features) -> dict[str, float]:
    """Each column's share of the probability that moves when its cells are swapped between rows.

    The rows of `sample` must be in random order.
    """
    # Members rely on much the same columns, so two speak for all.
    classifier = replace(classifier, voters=min(classifier.voters, 2))
    usual = classifier.predict(sample).probabilities
    moved = {
        name: float(np.abs(classifier.predict(swapped).probabilities - usual).sum())
        for name, swapped in _with_each_column_swapped(classifier, sample)
    }
    total = sum(moved.values()) or 1.0
    return {name: amount / total for name, amount in moved.items()}


def _with_each_column_swapped(
    classifier: Classifier, sample: Features
) -> Iterator[tuple[str, Features]]:
    others = sample.take(np.roll(np.arange(len(sample)), 1))
    number = category = text = 0
    for column in classifier.columns:
        if column.kind == "category":
            codes = _spliced(sample.codes, others.codes, category, 1)
            yield column.name, replace(sample, codes=codes)
            category += 1
        elif column.kind == "text":
            texts = (*sample.texts[:text], others.texts[text], *sample.texts[text + 1 :])
            yield column.name, replace(sample, texts=texts)
            text += 1
        elif width := number_count([column]):
            numbers = _spliced(sample.numbers, others.numbers, number, width)
            yield column.name, replace(sample, numbers=numbers)
            number += width


def _spliced(own: NDArray[Any], other: NDArray[Any], first: int, width: int) -> NDArray[Any]:
    spliced = own.copy()
    spliced[:, first : first + width] = other[:, first : first + width]
    return spliced
