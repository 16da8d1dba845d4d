"""An encoder's vectors as dense inputs."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from classifyd.model.inputs.text_encoder import TextEncoder
from classifyd.tables.typed import Texts

_TYPICAL_LENGTH = 3.0
"""Of a centred and scaled vector, as a multiple of the length of a group of the text's terms."""
_SAMPLE_TEXTS = 5_000


@dataclass(frozen=True, eq=False)
class Vectors:
    """Each text column's vector in turn, with each of its numbers scaled like a column's."""

    encoder: TextEncoder
    centres: NDArray[np.float64]
    scales: NDArray[np.float64]

    def after(self, numbers: NDArray[np.float64], texts: tuple[Texts, ...]) -> NDArray[np.float64]:
        """Each row's numbers, followed by its vectors."""
        (rows, first), width = numbers.shape, self.encoder.width
        joined = np.empty((rows, first + len(self.centres)))
        joined[:, :first] = numbers
        for start, cells in zip(range(first, joined.shape[1], width), texts, strict=True):
            self.encoder.encode_all(cells, joined[:, start : start + width])
        return joined


def choose_vectors(
    encoder: TextEncoder, texts: tuple[Texts, ...], text_scale: float, parent: Vectors | None
) -> Vectors:
    """Encoders differ widely in how far their vectors lie from their mean, so that is evened."""
    centres, scales = (parent.centres, parent.scales) if parent else (np.empty(0), np.empty(0))
    for cells in texts[len(centres) // encoder.width :]:
        filled = cells[cells != ""]
        sample = filled[:: 1 + len(filled) // _SAMPLE_TEXTS]
        vectors = np.zeros((max(len(sample), 1), encoder.width))
        encoder.encode_all(sample, vectors)
        spread = np.sqrt(vectors.var(axis=0).sum())
        scale = _TYPICAL_LENGTH * text_scale / spread if spread > 1e-6 else 0.0
        centres = np.append(centres, vectors.mean(axis=0))
        scales = np.append(scales, np.full(encoder.width, scale))
    return Vectors(encoder, centres, scales)
