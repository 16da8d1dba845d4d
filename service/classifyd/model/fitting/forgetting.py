"""A version that starts from another must not inherit the category values of deleted rows."""

from dataclasses import replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from classifyd.model.classifier import Classifier
from classifyd.network.architecture import (
    Network,
    layers_of,
    linear_network,
    with_layers,
    zero_weights,
)
from classifyd.network.compiling import Matrix
from classifyd.tables.typed import Dataset


def without_absent_values(dataset: Dataset, parent: Classifier) -> tuple[Dataset, Classifier]:
    """Both without the parent's values that no row has, which changes no answer for these rows."""
    columns, old_columns = list(dataset.columns), list(parent.columns)
    codes, keys = dataset.features.codes.copy(), parent.inputs.keys.copy()
    kept = np.ones(len(keys), bool)
    categories = [place for place, column in enumerate(old_columns) if column.kind == "category"]
    # The dataset's columns begin with the parent's, and so do their values.
    for owner, own_codes in zip(categories, codes.T, strict=False):
        known, coded = own_codes >= 0, (parent.inputs.owners == owner) & (keys >= 0)
        present = np.bincount(own_codes[known], minlength=len(columns[owner].values)) > 0
        new_codes = present.cumsum() - 1
        kept[coded] = present[keys[coded]]
        own_codes[known], keys[coded] = new_codes[own_codes[known]], new_codes[keys[coded]]
        for side in (columns, old_columns):
            side[owner] = replace(side[owner], values=tuple(compress(side[owner].values, present)))

    owners = parent.inputs.owners[kept]
    inputs = replace(parent.inputs, columns=tuple(old_columns), owners=owners, keys=keys[kept])
    kept = np.append(np.ones(inputs.dense, bool), kept)
    network, weights = _keep_inputs(parent.network, parent.weights, kept)
    linear = parent.linear
    if linear is not None:
        _, linear = _keep_inputs(linear_network(parent.network), linear, kept)
    familiar = parent.familiar and without_absent_values(dataset, parent.familiar)[1]
    return (
        replace(dataset, columns=tuple(columns), features=replace(dataset.features, codes=codes)),
        replace(
            parent,
            inputs=inputs,
            network=network,
            weights=weights,
            linear=linear,
            familiar=familiar,
        ),
    )


def _keep_inputs(old: Network, weights: Matrix, kept: NDArray[np.bool_]) -> tuple[Network, Matrix]:
    new = with_layers(old, old.dense, [int(kept.sum()), *old.widths[1:]])
    fewer = zero_weights(new, len(weights))
    fewer[:, new.layer_starts[1] :] = weights[:, old.layer_starts[1] :]
    for member, old_member in zip(fewer, weights, strict=True):
        first, old_first = layers_of(new, member)[0], layers_of(old, old_member)[0]
        first.weights[:], first.biases[:] = old_first.weights[kept], old_first.biases
    return new, fewer
