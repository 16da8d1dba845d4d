"""Suspect labels among the rows that no member held out.

A member agrees with a wrong label that it has learned. So two small networks are trained briefly,
each on half of the rows, and each judges the other half.
"""

from contextlib import suppress

import numpy as np

from classifyd.errors import TooLarge, TrainingFailed
from classifyd.limits import Limits
from classifyd.model.fitting.fit import Fit
from classifyd.model.fitting.fitted import Fitted
from classifyd.model.held_out import HeldOut, with_doubts
from classifyd.tables.typed import Dataset

_MOST_ROWS = 100_000
_FEWEST_EPOCHS, _MOST_EPOCHS, _ENOUGH_ROWS_SEEN = 3, 40, 30_000
_SETTINGS = {
    "members": 2,
    "validation_fraction": 0.5,
    "hidden_layers": [64],
    "learning_rate": 0.03,
    "linear_path": False,
    "pruning": 0,
    "text_encoder": False,
}


def with_second_opinion(
    held_out: HeldOut, dataset: Dataset, validated: Fitted, limits: Limits
) -> HeldOut:
    """A job with another recipe, or with a time limit, does only the work that it asked for."""
    count, settings = len(dataset.targets), validated.classifier.settings
    is_free = settings["recipe"] == "auto" and not settings["max_seconds"]
    if is_free and 0 < len(validated.rows) < count <= _MOST_ROWS:
        epochs = min(max(_ENOUGH_ROWS_SEEN // count, _FEWEST_EPOCHS), _MOST_EPOCHS)
        with suppress(TooLarge, TrainingFailed):
            fit = Fit(dataset, _SETTINGS | {"epochs": epochs}, limits=limits)
            rest = fit.run().restricted(~np.isin(np.arange(count), validated.rows))
            return with_doubts(held_out, dataset, rest.rows, rest.prediction)
    return held_out
