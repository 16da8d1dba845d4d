"""A trained classifier."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from classifyd.model.holdout import Holdout
from classifyd.model.inputs.encoding import Inputs
from classifyd.network.architecture import Layer, Network, design, layers_of
from classifyd.network.compiling import Matrix
from classifyd.network.inference import Prediction, decode, net_inputs
from classifyd.tables.typed import Column, Features, Label

NETWORK_SETTINGS = ("encoding", "loss", "activation", "steepness", "sigmoid_range", "bias_input")
_BYTES_PER_VALUE = 150
"""A category's value as a Python string, with its entries in the lookups."""


def design_network(dense: int, sparse: int, classes: int, settings: Mapping[str, Any]) -> Network:
    options = {name: settings[name] for name in NETWORK_SETTINGS}
    return design(dense, sparse, settings["hidden_layers"], classes, **options)


@dataclass(frozen=True, eq=False)
class Classifier:
    """Immutable, and safe to share between threads."""

    label: str
    classes: tuple[Label, ...]
    settings: dict[str, Any]
    inputs: Inputs
    network: Network
    weights: Matrix
    """[members, stored size]"""
    temperature: float
    """What the softmax divides the net inputs by; under floor, the ordinal spread."""
    holdout: Holdout

    @property
    def columns(self) -> tuple[Column, ...]:
        return self.inputs.columns

    @property
    def encoding(self) -> str:
        return str(self.settings["encoding"])

    @property
    def members(self) -> list[list[Layer]]:
        return [layers_of(self.network, weights) for weights in self.weights]

    @property
    def nbytes(self) -> int:
        """About how much memory it holds."""
        values = sum(1 + len(column.values) for column in self.columns)
        return (
            self.weights.nbytes + 2 * self.inputs.encoder.ramps.nbytes + values * _BYTES_PER_VALUE
        )

    def predict(self, features: Features) -> Prediction:
        rows = self.inputs.rows(features)
        every_row = np.arange(len(rows.numbers), dtype=np.int32)
        nets = net_inputs(self.network, self.inputs.encoder, self.weights, rows, every_row)
        return decode(self.network, nets, self.temperature)
