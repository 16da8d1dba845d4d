"""What a job starts from: fresh weights, or those of a parent version."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from classifyd.errors import Invalid
from classifyd.model.classifier import Classifier
from classifyd.model.inputs.encoding import Inputs
from classifyd.model.splits import Lineage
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


def lineage(dataset: Dataset, parent: Classifier | None) -> Lineage | None:
    if parent is None:
        return None
    # A version that kept no record of its rows may have learned any of them.
    learned = parent.held_out.has_learned(dataset) | (len(parent.held_out.learned) == 0)
    return Lineage(parent.holdout, parent.places_of(dataset.classes), learned)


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
    network: Network,
    weights: Floats,
    own_inputs: Inputs,
    classes: Sequence[Label],
    parent: Classifier,
    member: int,
) -> None:
    """Overwrites freshly drawn weights with the parent's. New inputs and classes start at zero."""
    layers, old_layers = layers_of(network, weights), parent.members[member]
    old_inputs = own_inputs.places_of(parent.inputs)
    places = parent.places_of(classes)
    for index, (layer, old) in enumerate(zip(layers, old_layers, strict=True)):
        old_neurons = neurons = np.arange(len(old.biases))
        if index == len(layers) - 1:
            if not network.floor:
                old_neurons, neurons = places[places >= 0], np.flatnonzero(places >= 0)
            elif np.array_equal(places, np.arange(len(parent.classes))):
                spread = network.layer_starts[-1]
                weights[spread] = np.log(parent.temperature * network.classes)
            else:
                return  # The intervals have moved, so the old output neuron means nothing.
        inputs = np.arange(len(old.weights)) if index else old_inputs
        layer.weights[:], layer.biases[:] = 0, 0
        layer.weights[inputs[:, np.newaxis], neurons] = old.weights[:, old_neurons]
        layer.biases[neurons] = old.biases[old_neurons]
