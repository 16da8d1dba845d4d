"""What each decision would do, from a version's held-out rows."""

import numpy as np

from classifyd.catalog import versions
from classifyd.catalog.replies import Reply
from classifyd.errors import Conflict
from classifyd.model import Classifier, Prediction, score
from classifyd.model.decision import Decision, decision_for
from classifyd.model.tradeoffs import coverage, thresholds, two_class_probabilities
from classifyd.store import Store


def read(store: Store, name: str, number: int) -> Reply:
    weights, policy = versions.locate_with_policy(store, name, number)
    classifier = require_held_out(versions.load(store, weights), number)
    held_out = classifier.held_out
    reply = {"version": number, "rows": held_out.sampled, "coverage": coverage(held_out)}
    if len(classifier.classes) == 2:
        decision = decision_for(classifier, policy.decision) if policy.decision else None
        reply |= _for_two_classes(classifier, decision)
    return reply


def require_held_out(classifier: Classifier, number: int) -> Classifier:
    if not classifier.held_out.sampled:
        detail = (
            f"Version {number} has no held-out predictions: it was trained without validation, or "
            "before release 0.2. Train a new version."
        )
        raise Conflict("no_held_out_rows", detail)
    return classifier


def _for_two_classes(classifier: Classifier, decision: Decision | None) -> Reply:
    held_out = classifier.held_out
    probabilities, sample = two_class_probabilities(held_out), slice(held_out.sampled)
    targets = held_out.targets[sample]
    rarer = int(2 * targets.sum() <= len(targets))
    decided = None
    if decision:
        confidences, no_activations = held_out.confidences[sample].astype(float), np.empty((0, 0))
        chosen = decision.choose(
            Prediction(held_out.predicted[sample], confidences, probabilities, no_activations)
        )
        answers = chosen._replace(indices=decision.answers(chosen))
        decided = score(answers, targets, classifier.classes, held_out.draws[sample])
        decided |= decision.report(decided["confusion_matrix"], len(targets))
    return {
        "label": classifier.classes[rarer],
        "share": float((targets == rarer).mean()),
        "thresholds": thresholds(probabilities[:, rarer], targets == rarer),
        "decided": decided,
    }
