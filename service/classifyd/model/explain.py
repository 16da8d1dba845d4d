"""Why a row got its label: each column's Shapley value, against a typical row.

The row is turned into the typical one a column at a time, and each column is credited with the
change in log-odds that its step makes. The steps of any order add up to the whole difference, and
their mean over all orders is the Shapley value. Each order is also taken backwards, which makes
the mean exact unless three or more columns interact.
"""

from dataclasses import replace
from functools import lru_cache
from itertools import permutations

import numpy as np
from numpy.typing import NDArray

from classifyd.model.classifier import Classifier
from classifyd.network.compiling import Doubles
from classifyd.tables.slots import lay_out
from classifyd.tables.typed import MISSING, Features

_USUAL_STEPS = 240
"""Predictions for one row's reasons, unless one order and its reverse take more."""
_CELLS_AT_ONCE = 2**17
_LEAST_PROBABILITY = 1e-15
_MOST_WORDS_TRIED = 64
_WORDS_SHOWN = 5


class Explainer:
    """The typical row has each number's median, each category's commonest value, and no text."""

    def __init__(self, classifier: Classifier) -> None:
        self._classifier = classifier
        layout = lay_out(classifier.columns)
        self.slots = layout.slots
        """The columns that are inputs, in the order of the effects."""
        kinds = np.array([slot.column.kind for slot in self.slots])
        self._number_slots = np.empty(layout.numbers, np.int64)
        for index in np.flatnonzero((kinds == "number") | (kinds == "date")):
            self._number_slots[self.slots[index].places] = index
        self._category_slots = np.flatnonzero(kinds == "category")
        self._text_slots = np.flatnonzero(kinds == "text")
        self._typical_codes = _commonest_codes(classifier)

    def effects(self, row: Features, chosen: int) -> Doubles:
        """Each column's share of the difference in the log-odds of the chosen class."""
        unusual = self._unusual_columns(row)
        effects = np.zeros(len(self.slots))
        if count := len(unusual):
            # ranks[order, column] is the step at which the column becomes the row's own.
            ranks = np.zeros((len(_orders(count)), len(self.slots)), np.int32)
            ranks[:, unusual] = _orders(count)
            # Every order begins at the typical row and ends at the row, so those are asked once.
            orders, steps = np.indices((len(ranks), count - 1)).reshape(2, -1)
            orders, steps = np.append(orders, [0, 0]), np.append(steps + 1, [0, count])
            size = max(_CELLS_AT_ONCE // max(len(self.slots), len(self._classifier.classes)), 1)
            mixes = (
                self._mixed(row, ranks[orders[at : at + size]] < steps[at : at + size, None])
                for at in range(0, len(steps), size)
            )
            odds = np.concatenate([self._log_odds(mix, chosen) for mix in mixes])
            between = odds[:-2].reshape(len(ranks), count - 1)
            changes = np.diff(between, prepend=odds[-2], append=odds[-1])
            effects[unusual] = np.take_along_axis(changes, _orders(count), axis=1).mean(axis=0)
        return effects

    def telling_words(self, row: Features, slot: int, chosen: int, effect: float) -> str | None:
        """The words of a text that each, alone in its cell, push furthest the way the text does."""
        place = self._text_slots.tolist().index(slot)
        words = list(dict.fromkeys(row.texts[place][0].split()))
        if not words:
            return None
        # Of a long text, the longest words are tried: the shortest are seldom the telling ones.
        words = sorted(words, key=len, reverse=True)[:_MOST_WORDS_TRIED]
        copies = row.take(np.zeros(len(words) + 1, np.int64))
        texts = (*copies.texts[:place], np.array([*words, ""], object), *copies.texts[place + 1 :])
        odds = self._log_odds(replace(copies, texts=texts), chosen)
        pushes = np.sign(effect) * (odds[:-1] - odds[-1])
        strongest = np.argsort(-pushes, kind="stable")[:_WORDS_SHOWN]
        return " ".join(
            words[at] for at in strongest if pushes[at] >= min(pushes.max() / 4, pushes.max())
        )

    def _unusual_columns(self, row: Features) -> NDArray[np.int64]:
        unusual = np.zeros(len(self.slots), bool)
        unusual[self._number_slots[row.numbers[0] != self._classifier.ranges.medians]] = True
        unusual[self._category_slots] = row.codes[0] != self._typical_codes
        unusual[self._text_slots] = [bool(cells[0]) for cells in row.texts]
        return np.flatnonzero(unusual)

    def _mixed(self, row: Features, own: NDArray[np.bool_]) -> Features:
        """Rows with the row's own cell where `own` is true, and the typical one elsewhere."""
        medians = self._classifier.ranges.medians
        return Features(
            np.where(own.take(self._number_slots, axis=1), row.numbers, medians),
            np.where(own.take(self._category_slots, axis=1), row.codes, self._typical_codes),
            tuple(
                np.where(own[:, slot], cells, "")
                for slot, cells in zip(self._text_slots, row.texts, strict=True)
            ),
        )

    def _log_odds(self, rows: Features, chosen: int) -> Doubles:
        probabilities = self._classifier.predict(rows).probabilities
        own = probabilities[:, chosen].clip(min=_LEAST_PROBABILITY)
        # Summed, since 1 minus a probability near 1 would be all rounding error.
        probabilities[:, chosen] = 0
        return np.asarray(np.log(own / probabilities.sum(axis=1).clip(min=_LEAST_PROBABILITY)))


def most_steps(classifier: Classifier) -> int:
    """About how many predictions one row's reasons take, at most."""
    kinds = [column.kind for column in classifier.columns]
    return max(_USUAL_STEPS, 2 * len(kinds)) + _MOST_WORDS_TRIED * kinds.count("text")


@lru_cache(maxsize=256)
def _orders(columns: int) -> NDArray[np.int64]:
    """[orders, columns]: each column's step. All orders of a few, or a fixed sample of them."""
    if columns <= 4:
        return np.array(list(permutations(range(columns))))
    random = np.random.RandomState(0)  # Unlike a Generator, it draws the same in every numpy.
    pairs = max(_USUAL_STEPS // (2 * columns), 1)
    forwards = np.array([random.permutation(columns) for _ in range(pairs)])
    return np.concatenate([forwards, columns - 1 - forwards])


def _commonest_codes(classifier: Classifier) -> NDArray[np.int32]:
    """The inputs are in order of frequency, so a column's first is its commonest value."""
    inputs = classifier.inputs
    owners, firsts = np.unique(inputs.owners, return_index=True)
    codes = np.full(len(classifier.columns), MISSING, np.int32)
    codes[owners] = inputs.keys[firsts]
    return codes.compress([column.kind == "category" for column in classifier.columns])
