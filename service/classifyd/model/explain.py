"""Why a row got its label: each column's Shapley value, against a typical row.

The row is turned into the typical one a column at a time, and each column is credited with the
change in log-odds that its step makes. The steps of any order add up to the whole difference, and
their mean over all orders is the Shapley value. Each order is also taken backwards, which makes
the mean exact unless three or more columns interact.
"""

from dataclasses import replace
from functools import lru_cache
from itertools import permutations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from classifyd.model.classifier import Classifier
from classifyd.model.metrics import LEAST_PROBABILITY
from classifyd.network.compiling import Doubles
from classifyd.tables.slots import lay_out
from classifyd.tables.typed import MISSING, Features

_MOST_EXACT_COLUMNS = 6
_USUAL_STEPS = 240
"""Predictions for one row's reasons, unless one order and its reverse take more."""
_CELLS_AT_ONCE = 2**17
_MOST_WORDS_TRIED = 64
_WORDS_SHOWN = 5


class _Walk(NamedTuple):
    """The mixes of the two rows that some orders of the columns pass through."""

    ranks: NDArray[np.int32]
    """[orders, columns]: how many steps come before the column's own."""
    orders: NDArray[np.int64]
    steps: NDArray[np.int32]
    """[mixes], like `orders`: a mix is reached by so many steps of that order."""
    before: NDArray[np.int64]
    after: NDArray[np.int64]
    """[orders, columns], like `before`: the mixes on each side of the column's step."""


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
            walk = _walk(count)
            size = max(_CELLS_AT_ONCE // max(len(self.slots), len(self._classifier.classes)), 1)
            odds = np.empty(len(walk.steps))
            for start in range(0, len(odds), size):
                some = slice(start, start + size)
                own = np.zeros((len(odds[some]), len(self.slots)), bool)
                own[:, unusual] = walk.ranks[walk.orders[some]] < walk.steps[some, np.newaxis]
                odds[some] = self._log_odds(self._mixed(row, own), chosen)
            effects[unusual] = (odds[walk.after] - odds[walk.before]).mean(axis=0)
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
        own = probabilities[:, chosen].clip(min=LEAST_PROBABILITY)
        # Summed, since 1 minus a probability near 1 would be all rounding error.
        probabilities[:, chosen] = 0
        return np.asarray(np.log(own / probabilities.sum(axis=1).clip(min=LEAST_PROBABILITY)))


def most_steps(classifier: Classifier) -> int:
    """About how many predictions one row's reasons take, at most."""
    kinds = [column.kind for column in classifier.columns]
    return max(_USUAL_STEPS, 2 * len(kinds)) + _MOST_WORDS_TRIED * kinds.count("text")


@lru_cache(maxsize=64)
def _walk(columns: int) -> _Walk:
    """Along every order of a few columns, or a fixed sample of the orders of many."""
    random = np.random.RandomState(0)  # Unlike a Generator, it draws the same in every numpy.
    if columns <= _MOST_EXACT_COLUMNS:
        ranks = np.array(list(permutations(range(columns))), np.int32)
    else:
        pairs = max(_USUAL_STEPS // (2 * columns), 1)
        forwards = np.array([random.permutation(columns) for _ in range(pairs)], np.int32)
        ranks = np.concatenate([forwards, columns - 1 - forwards])
    # Orders pass through the same mixes. A sum of random numbers, one a column, tells which.
    marks = random.randint(2**47, size=columns, dtype=np.int64)[ranks.argsort()]
    sums = np.pad(marks.cumsum(axis=1), ((0, 0), (1, 0)))
    _, firsts, mixes = np.unique(sums, return_index=True, return_inverse=True)
    before, after = (np.take_along_axis(mixes.reshape(sums.shape), ranks + n, 1) for n in (0, 1))
    orders, steps = np.divmod(firsts, columns + 1)
    return _Walk(ranks, orders, steps.astype(np.int32), before, after)


def _commonest_codes(classifier: Classifier) -> NDArray[np.int32]:
    """The inputs are in order of frequency, so a column's first is its commonest value.

    A column of groups has no inputs of its own there, so the typical row is of a new group.
    """
    inputs = classifier.inputs
    owners, firsts = np.unique(inputs.owners, return_index=True)
    codes = np.full(len(classifier.columns), MISSING, np.int32)
    codes[owners] = inputs.keys[firsts]
    return codes.compress([column.kind == "category" for column in classifier.columns])
