"""What a job starts from: fresh weights and held-out rows, or those of a parent version."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from classifyd.errors import Invalid
from classifyd.model.classifier import Classifier
from classifyd.model.holdout import Holdout, no_holdout, plan_holdout, reason_to_keep_all
from classifyd.model.repeats import copies_of_each_observation
from classifyd.network.architecture import Network, layers_of
from classifyd.network.compiling import Floats
from classifyd.network.initial import draw_layer
from classifyd.tables.typed import Dataset, Label


def check_lineage(dataset: Dataset, parent: Classifier) -> None:
    """The parent's inputs refer to columns and values by position."""
    columns = iter(dataset.columns)
    for old in parent.columns:
        new = next(columns, None)
        kept = new and (new.name, new.kind, new.values[: len(old.values)])
        if kept != (old.name, old.kind, old.values):
            raise Invalid(
                "changed_architecture",
                f"from_version needs the column {old.name!r} to be read as in that version.",
                column=old.name,
            )


def choose_holdout(
    dataset: Dataset, settings: Mapping[str, Any], parent: Classifier | None
) -> tuple[Holdout, str | None]:
    """The holdout; or an empty one, and the reason for that."""
    members, fraction = settings["members"], settings["validation_fraction"]
    copies = parent.holdout.copies if parent else copies_of_each_observation(dataset)
    reason: str | None = None
    if fraction == 0:
        reason = "validation_fraction is 0"
    elif parent is None:
        reason = reason_to_keep_all(dataset, members, fraction, copies)
    elif not parent.holdout.lengths.any():
        reason = "the version it started from was trained on all of its own"
    if reason:
        return no_holdout(members, len(dataset.classes)), reason
    salt = parent.holdout.salt if parent else settings["seed"]
    holdout = plan_holdout(dataset, members, fraction, salt, copies)
    if parent:
        old, new = _shared_classes(parent.classes, dataset.classes)
        holdout.starts[:, new] = parent.holdout.starts[:, old]
        holdout.lengths[:, new] = parent.holdout.lengths[:, old]
    return holdout, None


def draw_weights(
    network: Network,
    weights: Floats,
    settings: Mapping[str, Any],
    random: np.random.Generator,
    *,
    active_inputs: int,
    class_shares: NDArray[np.float64],
) -> None:
    """Overwrites one member's weights. A row sets about `active_inputs` of the inputs."""
    layers = layers_of(network, weights)
    fan_in = max(active_inputs, 1)
    input_range = (0.0, 1.0) if settings["scaling"] == "unit" else (-1.0, 1.0)
    for layer in layers:
        draw_layer(layer, settings["init"], random, fan_in=fan_in, input_range=input_range)
        layer.biases[:] *= network.bias_input
        fan_in = len(layer.biases)
        is_sigmoid = settings["activation"] == "sigmoid"
        input_range = (network.low, network.high) if is_sigmoid else (-1.0, 1.0)
    if settings["zero_output"]:
        layers[-1].weights[:] = 0
        layers[-1].biases[:] = _prior_net_inputs(network, class_shares) * network.bias_input


def _prior_net_inputs(network: Network, shares: NDArray[np.float64]) -> NDArray[np.float64]:
    """Net inputs that guess by class frequency, where the output neurons can say that."""
    if network.squared_error or (network.floor and network.classes > 2):
        return np.zeros(1)
    log_shares: NDArray[np.float64] = np.log(shares / shares.max())
    return np.diff(log_shares) / (2 * network.steepness) if network.floor else log_shares


def inherit_weights(
    network: Network, weights: Floats, classes: Sequence[Label], parent: Classifier, member: int
) -> None:
    """Overwrites freshly drawn weights with the parent's. New inputs and classes start at zero."""
    layers, old_layers = layers_of(network, weights), parent.members[member]
    old_inputs = np.r_[: parent.inputs.dense, network.dense : network.dense + parent.inputs.sparse]
    for index, (layer, old) in enumerate(zip(layers, old_layers, strict=True)):
        old_neurons = neurons = list(range(len(old.biases)))
        if index == len(layers) - 1:
            if not network.floor:
                old_neurons, neurons = _shared_classes(parent.classes, classes)
            elif _identities(parent.classes) == _identities(classes):
                spread = network.layer_starts[-1]
                weights[spread] = np.log(parent.temperature * network.classes)
            else:
                return  # The intervals have moved, so the old output neuron means nothing.
        inputs = np.arange(len(old.weights)) if index else old_inputs
        layer.weights[:], layer.biases[:] = 0, 0
        layer.weights[inputs[:, np.newaxis], neurons] = old.weights[:, old_neurons]
        layer.biases[neurons] = old.biases[old_neurons]


def _identities(classes: Sequence[Label]) -> list[tuple[bool, Label]]:
    """To Python, True equals 1."""
    return [(isinstance(label, bool), label) for label in classes]


def _shared_classes(old: Sequence[Label], new: Sequence[Label]) -> tuple[list[int], list[int]]:
    """The places of the classes that both have: among the old, and among the new."""
    places = {identity: index for index, identity in enumerate(_identities(new))}
    shared = {i: places[label] for i, label in enumerate(_identities(old)) if label in places}
    return list(shared), list(shared.values())
