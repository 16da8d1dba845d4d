"""A job, worked out: everything that stays fixed while its members train."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from classifyd.limits import Limits
from classifyd.model.classifier import Classifier, design_network
from classifyd.model.fitting.budget import check_size, class_weights
from classifyd.model.fitting.first_layer import (
    count_eager_inputs,
    favour_plain_numbers,
    rare_gains,
    whitener,
)
from classifyd.model.fitting.recipes import Size, resolve
from classifyd.model.fitting.start import (
    check_lineage,
    draw_weights,
    inherit_weights,
    lineage,
)
from classifyd.model.inputs.choice import choose_dense, choose_sparse, count_flags
from classifyd.model.inputs.codes import as_codes, code_columns
from classifyd.model.inputs.encoding import Inputs
from classifyd.model.inputs.left_out import NOTHING, LeftOut
from classifyd.model.inputs.text_encoder import encoder_of
from classifyd.model.inputs.vectors import choose_vectors
from classifyd.model.splits import BY_ROWS, Scheme, Split, split
from classifyd.network.architecture import Network, layers_of
from classifyd.network.compiling import Indices
from classifyd.network.inputs import Rows
from classifyd.network.outputs import Goal
from classifyd.network.training import Learner, Plan, new_learner
from classifyd.settings import with_defaults
from classifyd.tables.typed import Dataset


@dataclass(frozen=True)
class Task:
    dataset: Dataset
    settings: dict[str, Any]
    inputs: Inputs
    network: Network
    rows: Rows
    goal: Goal
    plan: Plan
    split: Split
    trained_on: list[Indices]
    held_out: list[Indices]
    """For each member, like `trained_on`: its rows."""

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(max(map(len, self.trained_on)) / self.plan.batch_size)


def resolve_for(
    dataset: Dataset, given: Mapping[str, Any], parent: Classifier | None
) -> dict[str, Any]:
    """Every setting with the value that a fit on this dataset would give it."""
    sparse = _sparse(dataset, given, BY_ROWS, NOTHING, parent)
    return resolve(given, _size(dataset, sparse), parent)


def _sparse(
    dataset: Dataset,
    given: Mapping[str, Any],
    scheme: Scheme,
    left_out: LeftOut,
    parent: Classifier | None,
) -> dict[str, Any]:
    """Where numbers get no bins, they are read as plain quantities, but for a group's."""
    bins = (parent.settings if parent else with_defaults(given))["bins"]
    codes = code_columns(dataset, scheme, left_out.numbers) if bins else {}
    codes |= as_codes(dataset, left_out.group)
    return choose_sparse(left_out.blanked(dataset), parent.inputs if parent else None, codes)


def _size(dataset: Dataset, sparse: Mapping[str, Any]) -> Size:
    rows, numbers = dataset.features.numbers.shape
    encoder, texts = encoder_of(dataset), len(dataset.features.texts)
    others = sum(column.kind not in ("text", "ignore") for column in dataset.columns)
    vectors = texts * encoder.width if encoder else 0
    classes, flags = len(dataset.classes), count_flags(dataset.features.numbers)
    return Size(rows, numbers, len(sparse["keys"]), classes, texts, others, vectors, flags)


def prepare(
    dataset: Dataset,
    given: Mapping[str, Any],
    scheme: Scheme,
    left_out: LeftOut,
    parent: Classifier | None,
    limits: Limits,
) -> Task:
    features, classes = dataset.features, len(dataset.classes)
    if parent:
        check_lineage(dataset, parent)
    old_inputs = parent.inputs if parent else None
    known, sparse = dataset, _sparse(dataset, given, scheme, left_out, parent)
    size = _size(dataset, sparse)
    settings = resolve(given, size, parent)
    parts = split(dataset, scheme, settings, lineage(dataset, parent))
    if parts.why_none:
        settings |= {"validation_fraction": 0, "patience": None}
    elif scheme.by == "time":
        # Later rows must meet the inputs as they will in service: with new ranges and values.
        known = dataset.take(np.flatnonzero(~parts.held[0]))
        sparse = _sparse(known, given, scheme, left_out, parent)
    dense = choose_dense(left_out.blanked(known).features.numbers, settings, old_inputs)
    dense["text_scale"] = text_scale = float(settings["text_scale"])
    if settings["text_encoder"] and (encoder := encoder_of(dataset)):
        old_vectors = old_inputs.vectors if old_inputs else None
        dense["vectors"] = choose_vectors(encoder, known.features.texts, text_scale, old_vectors)
    inputs = Inputs(dataset.columns, settings["scaling"] == "robust", **dense, **sparse)
    network = design_network(inputs.dense, inputs.sparse, classes, settings)
    characters = sum(sum(map(len, texts)) for texts in features.texts)
    data_bytes = features.numbers.nbytes + features.codes.nbytes + 16 * characters
    check_size(network, settings, size.rows, data_bytes, limits)

    rows = inputs.rows(features)
    return Task(
        dataset=dataset,
        settings=settings,
        inputs=inputs,
        network=network,
        rows=rows,
        goal=_goal(dataset, settings),
        plan=_plan(inputs, rows, settings),
        split=parts,
        trained_on=[np.flatnonzero(~own).astype(np.int32) for own in parts.held],
        held_out=[np.flatnonzero(own).astype(np.int32) for own in parts.held],
    )


def start_learner(task: Task, member: int, parent: Classifier | None) -> Learner:
    random = np.random.default_rng([task.settings["seed"], member])
    seed = int(random.integers(2**62))
    learner = new_learner(task.network, task.rows, task.plan, task.trained_on[member], seed)
    weights, features = learner.parameters.weights, task.dataset.features
    counts = np.bincount(task.goal.targets, minlength=task.network.classes)
    draw_weights(
        task.network,
        weights,
        task.settings,
        random,
        active_inputs=task.inputs.dense + features.codes.shape[1] + len(features.texts),
        class_shares=(counts + 0.5) * task.goal.class_weights,
    )
    favour_plain_numbers(task.network, task.inputs, task.plan, learner, random)
    # A rare input gets too few steps to undo random weights.
    layers_of(task.network, weights)[0].weights[task.plan.eager_inputs :] = 0
    if parent:
        inherit_weights(task.network, weights, task.inputs, task.dataset.classes, parent, member)
    if task.plan.averaging:
        learner.parameters.average[:] = weights
    return learner


def _goal(dataset: Dataset, settings: Mapping[str, Any]) -> Goal:
    classes = len(dataset.classes)
    counts = np.bincount(dataset.targets, minlength=classes)
    weights = class_weights(settings["class_weights"], dataset.classes, counts)
    smoothing = settings["label_smoothing"] or 0
    low, high = settings["targets"] or (smoothing / classes, 1 - smoothing + smoothing / classes)
    return Goal(np.array(dataset.targets, np.int32), weights, float(low), float(high))


def _plan(inputs: Inputs, rows: Rows, settings: Mapping[str, Any]) -> Plan:
    momentum = settings["momentum"] or settings["beta1"] or 0
    final_momentum = settings["final_momentum"]
    gains = rare_gains(inputs, rows, shrink=bool(settings["gain_rate"]))
    return Plan(
        epochs=settings["epochs"],
        batch_size=settings["batch_size"],
        shuffle=settings["shuffle"],
        adam=settings["optimizer"] == "adam",
        learning_rate=float(settings["learning_rate"]),
        linear_schedule=settings["schedule"] == "linear",
        momentum=float(momentum),
        final_momentum=float(momentum if final_momentum is None else final_momentum),
        beta2=float(settings["beta2"] or 0),
        gain_rate=float(settings["gain_rate"] or 0),
        proportional_steps=bool(settings["proportional_steps"]),
        whitener=whitener(inputs, rows, settings["whitening"] or 0),
        weight_decay=float(settings["weight_decay"]),
        dropout=float(settings["dropout"]),
        text_dropout=float(settings["text_dropout"]),
        fading=settings["fading"],
        averaging=float(settings["averaging"]),
        eager_inputs=count_eager_inputs(inputs, gains),
        rare_gains=gains,
    )
