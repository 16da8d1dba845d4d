"""A trained classifier."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from classifyd.model.held_out import NO_RECORD, HeldOut
from classifyd.model.inputs.encoding import Inputs
from classifyd.model.splits import Holdout, Mask
from classifyd.network.architecture import Layer, Network, design, layers_of
from classifyd.network.compiling import Indices, Matrix
from classifyd.network.inference import Prediction, decode, net_inputs
from classifyd.network.inputs import Rows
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
    held_out: HeldOut = NO_RECORD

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
        arrays = self.weights.nbytes + 2 * self.inputs.encoder.ramps.nbytes
        return arrays + values * _BYTES_PER_VALUE + self.held_out.nbytes

    def predict(self, features: Features) -> Prediction:
        rows = self.inputs.rows(features)
        every_row = np.arange(len(rows.numbers), dtype=np.int32)
        nets = net_inputs(self.network, self.inputs.encoder, self.weights, rows, every_row)
        return decode(self.network, nets, self.temperature)

    def predict_by(self, features: Features, judges: Mask) -> tuple[Indices, Prediction]:
        """The rows that `judges`, of [members, rows], gives to any member; and their answers."""
        rows, nets = self.net_inputs_by(self.inputs.rows(features), judges)
        return rows, decode(self.network, nets, self.temperature)

    def net_inputs_by(self, rows: Rows, judges: Mask) -> tuple[Indices, Matrix]:
        """As `predict_by`: each row's net inputs are averaged over its own members alone."""
        counts = judges.sum(axis=0)
        judged = np.flatnonzero(counts).astype(np.int32)
        sums = np.zeros((len(judged), self.network.strides[-1]), np.float32)
        encoder = self.inputs.encoder
        for member, own in zip(self.weights, judges[:, judged], strict=True):
            sums[own] += net_inputs(self.network, encoder, member[np.newaxis], rows, judged[own])
        sums /= counts[judged, np.newaxis]
        return judged, sums

    def places_of(self, classes: Sequence[Label]) -> NDArray[np.int64]:
        """Each of those classes' index among its own, or -1. To Python, True equals 1."""
        places = {(type(label) is bool, label): at for at, label in enumerate(self.classes)}
        return np.array([places.get((type(label) is bool, label), -1) for label in classes])
