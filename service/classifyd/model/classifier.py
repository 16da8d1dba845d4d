"""A trained classifier."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from classifyd.model.held_out import NO_RECORD, HeldOut
from classifyd.model.inputs.encoding import Inputs
from classifyd.model.ranges import NO_RANGES, Ranges
from classifyd.model.splits import Holdout, Mask
from classifyd.network.architecture import Layer, Network, design, layers_of, linear_network
from classifyd.network.compiling import Doubles, Indices, Matrix
from classifyd.network.ensemble import Ensemble
from classifyd.network.inference import Prediction, decode, judged_net_inputs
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
    linear: Matrix | None
    """[members, stored size of `linear_network`]: each member's path past its hidden layers."""
    voters: int
    """An answer averages the first so many members' layers, and every member's linear path."""
    class_weights: Doubles
    """As in training. They are divided out of the probabilities."""
    temperature: float
    """What the softmax divides the net inputs by; under floor, the ordinal spread."""
    holdout: Holdout
    held_out: HeldOut = NO_RECORD
    ranges: Ranges = NO_RANGES
    """Like `held_out`, it is filled in when the job ends."""
    familiar: "Classifier | None" = None
    """After a split by group: what answers for the groups that training saw, knowing each."""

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
    def linear_paths(self) -> list[Layer]:
        network, paths = linear_network(self.network), () if self.linear is None else self.linear
        return [layers_of(network, weights)[0] for weights in paths]

    @cached_property
    def _ensemble(self) -> Ensemble:
        return Ensemble(self.network, self.inputs.encoder, self.weights[: self.voters], self.linear)

    @property
    def nbytes(self) -> int:
        """About how much memory it holds."""
        values = sum(1 + len(column.values) for column in self.columns)
        arrays = self.weights.nbytes + 2 * self.inputs.encoder.ramps.nbytes + self._ensemble.nbytes
        arrays += 0 if self.linear is None else self.linear.nbytes
        arrays += self.familiar.nbytes if self.familiar else 0
        return arrays + values * _BYTES_PER_VALUE + self.held_out.nbytes

    @cached_property
    def group(self) -> int:
        """After a split by group: the place of its column."""
        return [column.name for column in self.columns].index(self.holdout.scheme.column or "")

    def predict(self, features: Features) -> Prediction:
        if self.familiar is None:
            return self._predict(features)
        is_known = self.familiar.inputs.has_input(self.group, features)
        known, new = np.flatnonzero(is_known), np.flatnonzero(~is_known)
        if not (len(known) and len(new)):
            return (self if len(new) else self.familiar)._predict(features)
        parts = self.familiar.predict(features.take(known)), self._predict(features.take(new))
        order = np.argsort(np.append(known, new))
        return Prediction._make(np.concatenate(pair)[order] for pair in zip(*parts, strict=True))

    def _predict(self, features: Features) -> Prediction:
        return self.decode(self._ensemble.net_inputs(self.inputs.rows(features)))

    def decode(self, nets: Matrix) -> Prediction:
        return decode(self.network, nets, self.temperature, self.class_weights)

    def predict_by(self, features: Features, judges: Mask) -> tuple[Indices, Prediction]:
        """The rows that `judges`, of [members, rows], gives to any member; and their answers."""
        rows, nets = self.net_inputs_by(self.inputs.rows(features), judges)
        return rows, self.decode(nets)

    def net_inputs_by(self, rows: Rows, judges: Mask) -> tuple[Indices, Matrix]:
        """As `predict_by`: each row's net inputs are averaged over its own members alone."""
        encoder = self.inputs.encoder
        judged, nets = judged_net_inputs(self.network, encoder, self.weights, rows, judges)
        if self.linear is not None:
            network = linear_network(self.network)
            nets += judged_net_inputs(network, encoder, self.linear, rows, judges)[1]
        return judged, nets

    def places_of(self, classes: Sequence[Label]) -> NDArray[np.int64]:
        """Each of those classes' index among its own, or -1. To Python, True equals 1."""
        places = {(type(label) is bool, label): at for at, label in enumerate(self.classes)}
        return np.array([places.get((type(label) is bool, label), -1) for label in classes])
