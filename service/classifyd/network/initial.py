"""The weights that training starts from."""

import numpy as np
from numpy.typing import NDArray

from classifyd.network.architecture import Layer


def draw_layer(
    layer: Layer,
    method: str,
    random: np.random.Generator,
    *,
    fan_in: int,
    input_range: tuple[float, float],
) -> None:
    """Overwrites the layer. `fan_in` counts the inputs that can be non-zero in one row."""
    shape, neurons = layer.weights.shape, len(layer.biases)
    if method == "he":
        layer.weights[:] = random.standard_normal(shape, np.float32) * np.sqrt(2 / fan_in)
        layer.biases[:] = 0
    elif method == "nguyen_widrow":
        length = 0.7 * neurons ** (1 / fan_in)
        weights = _uniform(random, 0.5, shape)
        weights *= length / np.linalg.norm(weights, axis=0).clip(min=1e-12)
        # The method is stated for inputs in [-1, 1]: map the actual range onto that.
        low, high = input_range
        layer.weights[:] = weights * (2 / (high - low))
        centring = layer.weights.sum(axis=0) * (low + high) / 2
        layer.biases[:] = np.linspace(-length, length, neurons) * (neurons > 1) - centring
    else:
        bounds = {"uniform": 0.5, "fan_in": fan_in**-0.5, "glorot": (6 / (fan_in + neurons)) ** 0.5}
        layer.weights[:] = _uniform(random, bounds[method], shape)
        layer.biases[:] = _uniform(random, bounds[method], (neurons,))


def _uniform(
    random: np.random.Generator, bound: float, shape: tuple[int, ...]
) -> NDArray[np.float32]:
    return (random.random(shape, np.float32) - np.float32(0.5)) * np.float32(2 * bound)
