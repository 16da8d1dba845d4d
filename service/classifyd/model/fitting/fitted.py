"""From trained weights to a calibrated classifier, and its predictions for held-out rows."""

from dataclasses import dataclass, replace

import numpy as np

from classifyd.model.classifier import Classifier
from classifyd.model.fitting.calibration import fit_temperature
from classifyd.model.fitting.task import Task
from classifyd.model.splits import Mask
from classifyd.network.compiling import Doubles, Indices, Matrix
from classifyd.network.inference import Prediction, decode

_MOST_CALIBRATION_ROWS = 5_000


@dataclass(frozen=True)
class Fitted:
    classifier: Classifier
    rows: Indices
    """The held-out rows, in order."""
    prediction: Prediction
    """For each of them, by the members that held it out."""
    why_no_validation: str | None
    class_weights: Doubles
    best_share: float
    """How far through the planned steps its weights were taken."""
    epochs: float

    def restricted(self, among: Mask) -> "Fitted":
        """With only those held-out rows that are `among` the dataset's."""
        kept = among[self.rows]
        prediction = Prediction._make(part[kept] for part in self.prediction)
        return replace(self, rows=self.rows[kept], prediction=prediction)


def calibrate(
    task: Task, weights: Matrix, best_share: float, epochs: float, repeats: Fitted | None
) -> Fitted:
    """A fit that repeats another on all rows has none to calibrate on, and takes that one's."""
    dataset, network, class_weights = task.dataset, task.network, task.goal.class_weights
    classifier = Classifier(
        label=dataset.label,
        classes=dataset.classes,
        settings=task.settings,
        inputs=task.inputs,
        network=network,
        weights=weights,
        temperature=1.0,
        holdout=task.split.holdout,
    )
    rows, nets = classifier.net_inputs_by(task.rows, task.split.held)
    if repeats:
        temperature = repeats.classifier.temperature
    elif len(rows):
        temperature = fit_temperature(network, nets, dataset.targets[rows], class_weights)
    else:
        shuffled = np.random.default_rng(task.settings["seed"]).permutation(len(dataset.targets))
        sample = np.zeros_like(task.split.held)
        sample[:, shuffled[:_MOST_CALIBRATION_ROWS]] = True
        trained, own = classifier.net_inputs_by(task.rows, sample)
        temperature = fit_temperature(network, own, dataset.targets[trained], class_weights)
    return Fitted(
        classifier=replace(classifier, temperature=temperature),
        rows=rows,
        prediction=decode(network, nets, temperature),
        why_no_validation=task.split.why_none,
        class_weights=class_weights,
        best_share=best_share,
        epochs=epochs,
    )
