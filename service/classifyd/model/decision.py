"""The label that a row is answered with: the network's own, the cheapest, or none.

Every route, evaluations and the ONNX export follow the `Decision` that is made here.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from classifyd.errors import Notice, suggestion
from classifyd.model.class_names import indices_by_name
from classifyd.model.classifier import Classifier
from classifyd.model.tradeoffs import coverage, most_promised
from classifyd.network.compiling import Doubles, Offsets
from classifyd.network.inference import Prediction
from classifyd.policy import DecisionPolicy, Policy
from classifyd.tables.cells import quoted, spell
from classifyd.tables.parse.labels import renamed
from classifyd.tables.typed import Label

WITHHELD = -1
"""In place of a class's index, for a row whose label is null."""
NEVER_ANSWERED = "class_never_answered"

_LEAST_RECALL = 0.02


@dataclass(frozen=True, eq=False)
class Decision:
    miss_costs: Doubles | None = None
    """For each class: the cost of answering one of its rows with another."""
    min_confidence: float = 0.0
    warnings: Sequence[Notice] = ()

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


def decision_for(classifier: Classifier, policy: Policy) -> Decision:
    if not (wanted := policy.decision):
        return Decision()
    if "miss_costs" in wanted:
        costs, unknown = _class_costs(policy, classifier.classes)
        return Decision(costs, warnings=unknown)
    points, promise = coverage(classifier.held_out), wanted["min_accuracy"]
    if not points:
        # As far as its probabilities can be trusted, each such answer keeps the promise by itself.
        return Decision(min_confidence=promise)
    enough = [point["confidence"] for point in points if point["promised"] >= promise]
    if not enough:
        return Decision(None, math.inf, broken_promises(wanted, most_promised(points)))
    return Decision(min_confidence=min(enough))


def broken_promises(policy: DecisionPolicy | None, most: float | None) -> list[Notice]:
    """A warning if a version that can promise at most this cannot vouch for `min_accuracy`."""
    if not policy or not (promise := policy.get("min_accuracy")):
        return []
    if most is None:
        message = (
            "The version has no held-out predictions by which to check the `min_accuracy` of the "
            f"`decision`. It answers where its confidence is at least {promise:g}."
        )
        return [Notice("accuracy_unchecked", message)]
    if most < promise:
        message = (
            f"The version answers no row, because it cannot promise an accuracy of {promise:g}. "
            f"Its held-out rows vouch for {math.floor(most * 1000) / 1000:g} at most. Lower "
            "`min_accuracy` in the `decision`, or train on more rows."
        )
        return [Notice("accuracy_unreachable", message)]
    return []


def unanswered_classes(per_class: Sequence[Mapping[str, Any]]) -> list[Notice]:
    """A warning about the classes that were all but never found among the held-out rows."""
    lost = [each for each in per_class if each["support"] and each["recall"] < _LEAST_RECALL]
    if not lost:
        return []
    rows = sum(each["support"] for each in lost)
    found = sum(round(each["recall"] * each["support"]) for each in lost)
    message = (
        f"The version {'almost ' * bool(found)}never finds "
        f"{quoted([spell(each['label']) for each in lost], most=5)}: it found {found:,} of the "
        f"{rows:,} such rows held out. If missing one is costly, say how costly in the network's "
        "`decision`, under `miss_costs`."
    )
    return [Notice(NEVER_ANSWERED, message)]


def unknown_classes(policy: Policy, classes: Sequence[Label]) -> list[Notice]:
    """A warning for the first cost that belongs to none of the classes."""
    return _class_costs(policy, classes)[1]


def _class_costs(policy: Policy, classes: Sequence[Label]) -> tuple[Doubles, list[Notice]]:
    """A cost outlives a renaming: it may name its class as before `class_map`, or as after."""
    given = (policy.decision or {}).get("miss_costs", {})
    own, new_classes = indices_by_name(classes), renamed(classes, policy.class_map)
    under_new_name = indices_by_name(new_classes)
    costs, unknown = np.zeros(len(classes)), []
    for name, new_name in zip(given, renamed(list(given), policy.class_map), strict=True):
        if name in own:
            places = [own[name]]
        elif (place := under_new_name.get(str(new_name))) is not None:
            places = [at for at, each in enumerate(new_classes) if each == new_classes[place]]
        else:
            unknown.append(name)
            continue
        costs[places] = np.maximum(costs[places], given[name])  # the highest of merged classes
    notices = [
        Notice(
            "unknown_class",
            f"The `decision` gives a cost for {name!r:.80}, which is not a class."
            + suggestion(name, map(str, classes)),
        )
        for name in unknown[:1]
    ]
    return np.where(costs > 0, costs, 1), notices
