"""What each decision would do, from a version's held-out rows."""

import numpy as np

from classifyd.catalog import versions
from classifyd.catalog.replies import Reply
from classifyd.errors import Conflict, Invalid, suggestion
from classifyd.model import Classifier, Prediction, score
from classifyd.model.class_names import indices_by_name
from classifyd.model.decision import Decision, decision_for
from classifyd.model.tradeoffs import coverage, thresholds
from classifyd.store import Store


def read(store: Store, name: str, number: int, label: str | None) -> Reply:
    """The thresholds are for `label`, or else for the rarer of two classes."""
    weights, policy = versions.locate(store, name, number)
    classifier = require_held_out(versions.load(store, weights), number)
    held_out = classifier.held_out
    reply = {
        "version": number,
        "rows": held_out.sampled,
        "coverage": coverage(held_out),
        "decided": policy.decision and _decided(classifier, decision_for(classifier, policy)),
    }
    if label is not None or len(classifier.classes) == 2:
        targets = held_out.targets[: held_out.sampled]
        index = int(targets.mean() <= 0.5) if label is None else _index_of(label, classifier)
        reply |= {
            "label": classifier.classes[index],
            "share": float((targets == index).mean()),
            "thresholds": thresholds(held_out, index),
        }
    return reply


def require_held_out(classifier: Classifier, number: int) -> Classifier:
    if not classifier.held_out.sampled:
        detail = (
            f"Version {number} has no held-out predictions: it was trained without validation, or "
            "before release 0.2. Train a new version."
        )
        raise Conflict("no_held_out_rows", detail)
    return classifier


def _index_of(label: str, classifier: Classifier) -> int:
    known = indices_by_name(classifier.classes)
    if label not in known:
        detail = f"The version has no class {label!r:.80}.{suggestion(label, known)}"
        raise Invalid("unknown_class", detail)
    return known[label]


def _decided(classifier: Classifier, decision: Decision) -> Reply | None:
    """Costs among over two classes would need more of each row's probabilities than are kept."""
    held_out, count = classifier.held_out, len(classifier.classes)
    if count > 2 and decision.miss_costs is not None:
        return None
    sample = slice(held_out.sampled)
    targets, confidences = held_out.targets[sample], held_out.confidences[sample].astype(float)
    own = held_out.label_probabilities[sample, np.newaxis].astype(float)
    # Exact for two classes. With more, only the label's own probability is read.
    probabilities = np.where(targets[:, np.newaxis] == np.arange(count), own, 1 - own)
    no_activations = np.empty((0, 0))
    chosen = decision.choose(
        Prediction(held_out.predicted[sample], confidences, probabilities, no_activations)
    )
    answers = chosen._replace(indices=decision.answers(chosen))
    decided = score(answers, targets, classifier.classes, held_out.draws[sample])
    return decided | decision.report(decided["confusion_matrix"], len(targets))
