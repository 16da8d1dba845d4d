"""Which split a job is validated by, and which inputs that leaves it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from classifyd.limits import Limits
from classifyd.model.classifier import Classifier
from classifyd.model.inputs.left_out import NOTHING, LeftOut
from classifyd.model.splits import BY_ROWS, Scheme
from classifyd.tables.typed import Dataset

_LATEST_SHARE = 0.2
_ENOUGH_LATEST_ROWS = 50_000


@dataclass(frozen=True)
class Choice:
    scheme: Scheme = BY_ROWS
    reason: str = "Rows were held out at random."
    left_out: LeftOut = NOTHING
    familiar: dict[str, float] | None = None
    """The accuracy and log loss on random rows, where the split is another."""

    def settings_for(
        self, dataset: Dataset, given: Mapping[str, Any], parent: Classifier | None
    ) -> dict[str, Any]:
        """By time all members hold out the same rows, so they hold out more than otherwise."""
        if self.scheme.by != "time" or parent:
            return dict(given)
        share = min(_LATEST_SHARE, _ENOUGH_LATEST_ROWS / len(dataset.targets))
        return {"validation_fraction": share, **given}


def choose(
    dataset: Dataset, wish: Mapping[str, Any], parent: Classifier | None, limits: Limits
) -> Choice:
    return Choice()
