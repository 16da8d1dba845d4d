"""From trained weights to a calibrated classifier, and its predictions for held-out rows."""

from dataclasses import dataclass, replace

import numpy as np

from classifyd.model.classifier import Classifier
from classifyd.model.fitting.blending import Blend, fit_blend
from classifyd.model.fitting.calibration import fit_temperature, most_rows
from classifyd.model.fitting.linear_path import affordable, fit_linear_paths
from classifyd.model.fitting.pruning import count_voters
from classifyd.model.fitting.task import Task
from classifyd.model.metrics import log_losses
from classifyd.model.splits import Mask, draws
from classifyd.network.architecture import linear_network
from classifyd.network.compiling import Indices, Matrix
from classifyd.network.inference import Prediction, judged_net_inputs

_MOST_TRAINING_ROWS = 5_000


@dataclass(frozen=True)
class Fitted:
    classifier: Classifier
    rows: Indices
    """The held-out rows, in order."""
    prediction: Prediction
    """For each of them, by the members that held it out."""
    why_no_validation: str | None
    linear_stages: int
    blend: Blend | None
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
    classifier, stages, blend = _blended(task, _uncalibrated(task, weights), repeats)
    if repeats:
        temperature = repeats.classifier.temperature
    else:
        temperature = _temperature(task, classifier, _calibration_rows(task))
    classifier = replace(classifier, temperature=temperature)
    rows, nets = classifier.net_inputs_by(task.rows, task.split.held)
    prediction = classifier.decode(nets)
    if repeats:
        classifier = replace(classifier, voters=repeats.classifier.voters)
    elif len(rows):
        log_loss = float(log_losses(prediction, task.goal.targets[rows]).mean())
        classifier = replace(classifier, voters=count_voters(task, classifier, log_loss))
    why_none = task.split.why_none
    return Fitted(classifier, rows, prediction, why_none, stages, blend, best_share, epochs)


def _uncalibrated(task: Task, weights: Matrix) -> Classifier:
    return Classifier(
        label=task.dataset.label,
        classes=task.dataset.classes,
        settings=task.settings,
        inputs=task.inputs,
        network=task.network,
        weights=weights,
        linear=None,
        voters=len(weights),
        class_weights=task.goal.class_weights,
        temperature=1.0,
        holdout=task.split.holdout,
    )


def _blended(
    task: Task, classifier: Classifier, repeats: Fitted | None
) -> tuple[Classifier, int, Blend | None]:
    """With its linear paths and biases; and the paths' stages, and the blend."""
    if repeats and repeats.blend:
        stages, blend = repeats.linear_stages, repeats.blend
        paths = fit_linear_paths(task, stages).weights if blend.linear else None
    elif task.settings["linear_path"] and task.split.held.any():
        paths, stages = fit_linear_paths(task, None) if affordable(task) else (None, 0)
        blend = _fit_blend(task, classifier, paths)
    else:
        return classifier, 0, None
    return blend.applied_to(replace(classifier, linear=paths)), stages, blend


def _fit_blend(task: Task, classifier: Classifier, paths: Matrix | None) -> Blend:
    network, judges, linear = task.network, _calibration_rows(task), None
    rows, hidden = classifier.net_inputs_by(task.rows, judges)
    if paths is not None:
        encoder = task.inputs.encoder
        _, linear = judged_net_inputs(linear_network(network), encoder, paths, task.rows, judges)
    spread = _temperature(task, classifier, judges) if network.floor else 1.0
    targets = task.goal.targets[rows]
    count = int(draws(task.dataset, task.split.holdout.scheme, rows).max()) + 1
    return fit_blend(network, hidden, linear, targets, task.goal.class_weights, spread, count)


def _temperature(task: Task, classifier: Classifier, judges: Mask) -> float:
    rows, nets = classifier.net_inputs_by(task.rows, judges)
    return fit_temperature(task.network, nets, task.goal.targets[rows], task.goal.class_weights)


def _calibration_rows(task: Task) -> Mask:
    """[members, rows]: enough of the held-out rows, or of the training rows if there are none."""
    held, most = task.split.held, most_rows(task.network)
    if not held.any():
        held, most = ~held, min(most, _MOST_TRAINING_ROWS)
    rows = np.random.default_rng(task.settings["seed"]).permutation(
        np.flatnonzero(held.any(axis=0))
    )
    judges = held.copy()
    judges[:, rows[most:]] = False
    return judges
