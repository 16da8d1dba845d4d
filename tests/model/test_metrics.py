import json

import numpy as np
import pytest
from sklearn import metrics as peer

from classifyd.model import Prediction, score


def predicted(probabilities):
    probabilities = np.array(probabilities)
    indices, confidences = probabilities.argmax(axis=1), probabilities.max(axis=1)
    return Prediction(indices, confidences, probabilities, probabilities)


@pytest.mark.parametrize("classes", [2, 4])
def test_metrics_agree_with_scikit_learn_even_with_tied_scores(classes):
    random = np.random.default_rng(0)
    targets = random.integers(0, classes, 200)
    votes = random.integers(1, 4, (200, classes)) + np.eye(classes)[targets]
    prediction = predicted(votes / votes.sum(axis=1, keepdims=True))
    ours = score(prediction, targets, range(classes))
    shares = np.bincount(targets) / 200
    expected = {
        "rows": 200,
        "accuracy": peer.accuracy_score(targets, prediction.indices),
        "balanced_accuracy": peer.balanced_accuracy_score(targets, prediction.indices),
        "macro_f1": peer.f1_score(targets, prediction.indices, average="macro"),
        "log_loss": peer.log_loss(targets, prediction.probabilities),
        "baseline_accuracy": shares.max(),
        "baseline_log_loss": peer.log_loss(targets, [shares] * 200),
    }
    if classes == 2:
        chances = prediction.probabilities[:, 1]
        expected["roc_auc"] = peer.roc_auc_score(targets, chances)
        expected["average_precision"] = peer.average_precision_score(targets, chances)
    assert (
        ours.pop("confusion_matrix") == peer.confusion_matrix(targets, prediction.indices).tolist()
    )
    per_class = [
        [c[key] for key in ("precision", "recall", "f1", "support")] for c in ours.pop("per_class")
    ]
    by_figure = peer.precision_recall_fscore_support(targets, prediction.indices)
    np.testing.assert_allclose(per_class, np.transpose(by_figure))
    low, high = ours.pop("accuracy_interval")
    assert low < ours["accuracy"] < high < low + 0.15
    assert ours == pytest.approx(expected)


def test_what_the_rows_cannot_tell_is_null():
    ours = score(predicted([[1.0, 0.0], [0.9, 0.1]]), np.array([0, 0]), ["no", "yes"])
    assert (ours["roc_auc"], ours["average_precision"], ours["balanced_accuracy"]) == (
        None,
        None,
        1,
    )
    assert ours["per_class"][1] == {
        "label": "yes",
        "precision": None,
        "recall": None,
        "f1": None,
        "support": 0,
    }
    assert json.loads(json.dumps(ours, allow_nan=False)) == ours


def test_a_confident_mistake_has_a_finite_log_loss():
    assert 30 < score(predicted([[1.0, 0.0]]), np.array([1]), [0, 1])["log_loss"] < 40
