"""Trained members and their linear paths, laid out to answer quickly."""

import numpy as np

from classifyd.network.architecture import Network, linear_network
from classifyd.network.compiling import Matrix
from classifyd.network.inference import net_inputs
from classifyd.network.inputs import Encoder, Rows
from classifyd.network.knots import as_sparse, find_knots, tabulate, worth_a_table
from classifyd.network.vectors import aligned_zeros


class Ensemble:
    """The average of the members' net inputs, plus that of the linear paths'."""

    def __init__(
        self, network: Network, encoder: Encoder, members: Matrix, linear: Matrix | None
    ) -> None:
        self._encoder, self._parts = encoder, [(network, members)]
        if linear is not None:
            average = aligned_zeros(1, linear.shape[1])
            average[:] = linear.mean(axis=0, dtype=np.float64)
            self._parts.append((linear_network(network), average))
        self._knots = find_knots(encoder) if worth_a_table(encoder, members) else None
        if self._knots:
            self._parts = [tabulate(part, encoder, self._knots, w) for part, w in self._parts]
        self.nbytes = sum(weights.nbytes for _, weights in self._parts if weights is not members)

    def net_inputs(self, rows: Rows) -> Matrix:
        """[rows, padded outputs]"""
        encoder, every_row = self._encoder, np.arange(len(rows.numbers), dtype=np.int32)
        if self._knots:
            rows = as_sparse(encoder, self._knots, rows)
        (network, members), *others = self._parts
        nets = net_inputs(network, encoder, members, rows, every_row)
        for network, weights in others:
            nets += net_inputs(network, encoder, weights, rows, every_row)
        return nets
