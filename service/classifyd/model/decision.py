"""The label that a row is answered with: the network's own, the cheapest, or none.

Every route, evaluations and the ONNX export follow the `Decision` that is made here.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from classifyd.errors import Notice, suggestion
from classifyd.model.class_names import indices_by_name
from classifyd.model.classifier import Classifier
from classifyd.network.compiling import Doubles, Offsets
from classifyd.network.inference import Prediction
from classifyd.policy import DecisionPolicy
from classifyd.tables.typed import Label

WITHHELD = -1
"""In place of a class's index, for a row whose label is null."""


@dataclass(frozen=True, eq=False)
class Decision:
    miss_costs: Doubles | None = None
    """For each class: the cost of answering one of its rows with another."""
    min_confidence: float = 0.0
    warnings: tuple[Notice, ...] = ()

    def choose(self, prediction: Prediction) -> Prediction:
        """The prediction, with the class of least expected cost and that class's probability."""
        if self.miss_costs is None:
            return prediction
        # An answer risks every class's cost but its own, so the largest of these is best avoided.
        indices = (prediction.probabilities * self.miss_costs).argmax(axis=1)
        confidences = prediction.probabilities[np.arange(len(indices)), indices]
        return prediction._replace(indices=indices, confidences=confidences)

    def answers(self, chosen: Prediction, min_confidence: float = 0) -> Offsets:
        """The chosen classes' indices, with WITHHELD for the rows that are not sure enough."""
        if least := max(min_confidence, self.min_confidence):
            return np.where(chosen.confidences < least, WITHHELD, chosen.indices)
        return chosen.indices

    def report(self, confusion: Sequence[Sequence[int]], rows: int) -> dict[str, float | None]:
        """What an evaluation adds, from the confusion matrix of the answers given."""
        counts = np.array(confusion)
        answered = int(counts.sum())
        report: dict[str, float | None] = {"answered": answered / rows}
        if self.miss_costs is not None:
            missed = counts.sum(axis=1) - counts.diagonal()
            report["cost"] = float(self.miss_costs @ missed) / answered if answered else None
        return report


def decision_for(classifier: Classifier, policy: DecisionPolicy | None) -> Decision:
    warnings = tuple(unknown_classes(policy, classifier.classes))
    if policy and "miss_costs" in policy:
        costs, known = np.ones(len(classifier.classes)), indices_by_name(classifier.classes)
        for name in policy["miss_costs"].keys() & known.keys():
            costs[known[name]] = policy["miss_costs"][name]
        return Decision(costs, warnings=warnings)
    if policy:
        return Decision(min_confidence=policy["min_accuracy"])
    return Decision()


def unknown_classes(policy: DecisionPolicy | None, classes: Sequence[Label]) -> list[Notice]:
    """A warning for the first cost that belongs to none of the classes."""
    if policy and (costs := policy.get("miss_costs")):
        known = indices_by_name(classes)
        for name in (name for name in costs if name not in known):
            message = f"The `decision` gives a cost for {name!r:.80}, which is not a class."
            return [Notice("unknown_class", message + suggestion(name, map(str, classes)))]
    return []
