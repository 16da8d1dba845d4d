"""From trained weights to a version: calibrated, measured, and with its warnings."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from classifyd.errors import Notice
from classifyd.model.classifier import Classifier
from classifyd.model.fitting.calibration import fit_temperature
from classifyd.model.fitting.task import Task
from classifyd.model.importance import column_importance
from classifyd.model.metrics import log_losses, score
from classifyd.network.compiling import Doubles, Indices, Matrix
from classifyd.network.inference import Prediction, decode, net_inputs

_MOST_CALIBRATION_ROWS = 5_000
_IMPORTANCE_ROWS = (16, 500)
_IMPORTANCE_EFFORT = 0.1
"""Rows predicted to measure importance, for each row that was trained on."""


@dataclass(frozen=True)
class Outcome:
    classifier: Classifier
    metrics: dict[str, Any] | None
    """Of each member on the rows it held out, pooled; None if there are none."""
    importance: dict[str, float]
    warnings: list[Notice]
    beats_guessing: bool | None


def conclude(task: Task, weights: Matrix, epochs: float) -> Outcome:
    dataset, network, class_weights = task.dataset, task.network, task.goal.class_weights
    shuffled = np.random.default_rng(task.settings["seed"]).permutation(len(dataset.targets))
    if task.why_no_validation:
        rows = shuffled[:_MOST_CALIBRATION_ROWS].astype(np.int32)
        nets = net_inputs(network, task.inputs.encoder, weights, task.rows, rows)
    else:
        rows, nets = _held_out_nets(task, weights)
    targets = dataset.targets[rows]
    temperature = fit_temperature(network, nets, targets, class_weights)
    classifier = Classifier(
        label=dataset.label,
        classes=dataset.classes,
        settings=task.settings,
        inputs=task.inputs,
        network=network,
        weights=weights,
        temperature=temperature,
        holdout=task.holdout,
    )
    metrics = beats_guessing = None
    if not task.why_no_validation:
        prediction = decode(network, nets, temperature)
        metrics = score(prediction, targets, dataset.classes)
        beats_guessing = _beats_guessing(prediction, targets, class_weights)
    affordable = _IMPORTANCE_EFFORT * epochs * len(shuffled) / max(len(dataset.columns), 1)
    sample = dataset.features.take(shuffled[: int(np.clip(affordable, *_IMPORTANCE_ROWS))])
    importance = column_importance(classifier, sample)
    return Outcome(classifier, metrics, importance, _warnings(task, beats_guessing), beats_guessing)


def _held_out_nets(task: Task, weights: Matrix) -> tuple[Indices, Matrix]:
    """Each held-out row once, with the net inputs of a member that never trained on it."""
    nets = [
        net_inputs(task.network, task.inputs.encoder, member[np.newaxis], task.rows, held)
        for member, held in zip(weights, task.held_out, strict=True)
    ]
    rows, places = np.unique(np.concatenate(task.held_out), return_index=True)
    return rows, np.concatenate(nets)[places]


def _beats_guessing(prediction: Prediction, targets: Indices, class_weights: Doubles) -> bool:
    """By log loss, with classes weighted as in training, and by more than a standard error.

    The epoch and the temperature were chosen on these rows, so even noise wins by a hair.
    """
    weights = class_weights[targets]
    shares = np.bincount(targets, weights) / weights.sum()
    gains = weights * (-np.log(shares[targets]) - log_losses(prediction, targets))
    return bool(gains.mean() > gains.std() / np.sqrt(len(gains)))


def _warnings(task: Task, beats_guessing: bool | None) -> list[Notice]:
    dataset, warnings = task.dataset, []
    if task.why_no_validation:
        message = (
            f"No rows were held out, because {task.why_no_validation}. The version has no "
            "metrics: post other labelled rows as an evaluation to measure it."
        )
        warnings.append(Notice("no_validation", message))
    if beats_guessing is False:
        message = (
            "On held-out rows, the log loss is no better than guessing by class frequency. The "
            "columns may say nothing about the label, or there may be too few rows or epochs."
        )
        warnings.append(Notice("no_better_than_guessing", message))
    unordered = not dataset.classes_declared and any(type(c) is str for c in dataset.classes)
    if task.network.floor and unordered and len(dataset.classes) > 2:
        message = (
            "The floor encoding puts the classes on a line, here in alphabetical order. If they "
            "have another order, declare it in `classes`; if not, `argmax` is more accurate."
        )
        warnings.append(Notice("unordered_classes", message))
    return warnings
