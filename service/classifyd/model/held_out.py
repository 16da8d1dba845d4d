"""What a version remembers of the rows that it was measured on."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from classifyd.network.inference import Prediction
from classifyd.tables.hashing import scramble
from classifyd.tables.typed import Dataset

_SAMPLE_ROWS = 20_000
_DOUBTED_ROWS = 5_000


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Predictions for rows, by weights that had not learned them. Its size is bounded.

    The first `sampled` rows are a uniform sample, which is nearly the same from job to job. The
    rest are those of the other rows whose labels were given the least probability.
    """

    sampled: int
    hashes: NDArray[np.int64]
    batches: NDArray[np.int64]
    """With `numbers`, the two halves of `Dataset.origins`."""
    numbers: NDArray[np.int64]
    draws: NDArray[np.int64]
    """Rows of one group, or of one stretch of time, share a number here."""
    targets: NDArray[np.int64]
    predicted: NDArray[np.int64]
    confidences: NDArray[np.float32]
    label_probabilities: NDArray[np.float32]
    learned: NDArray[np.int64]
    """The lowest hashes of all the job's rows, held out or not, in order."""

    @property
    def nbytes(self) -> int:
        return sum(getattr(value, "nbytes", 0) for value in vars(self).values())

    def has_learned(self, dataset: Dataset) -> NDArray[np.bool_]:
        """The rows that are known to have been the job's."""
        return np.isin(short_hashes(dataset), self.learned)

    def never_saw(self, dataset: Dataset) -> NDArray[np.bool_]:
        """The rows that are known not to have been."""
        complete = 0 < len(self.learned) < _SAMPLE_ROWS
        covered = complete | (short_hashes(dataset) <= self.learned.max(initial=-1))
        return np.asarray(covered & ~self.has_learned(dataset))


_NO_INTEGERS, _NO_FLOATS = np.empty(0, np.int64), np.empty(0, np.float32)
NO_RECORD = HeldOut(0, *(_NO_INTEGERS,) * 6, *(_NO_FLOATS,) * 2, _NO_INTEGERS)


def record(
    dataset: Dataset,
    rows: NDArray[np.integer[Any]],
    prediction: Prediction,
    draws: NDArray[np.int64],
) -> HeldOut:
    """`prediction` and `draws` are for those rows of the dataset."""
    hashes, targets = short_hashes(dataset), dataset.targets[rows]
    chances = prediction.probabilities[np.arange(len(rows)), targets]
    sample, others = np.split(np.argsort(hashes[rows], kind="stable"), [_SAMPLE_ROWS])
    kept = np.append(sample, others[np.argsort(chances[others], kind="stable")[:_DOUBTED_ROWS]])
    batches, numbers = np.array(dataset.origins[rows[kept]].T, np.int64, order="C")
    return HeldOut(
        sampled=len(sample),
        hashes=hashes[rows[kept]],
        batches=batches,
        numbers=numbers,
        draws=np.unique(draws[kept], return_inverse=True)[1],
        targets=targets[kept].astype(np.int64),
        predicted=prediction.indices[kept],
        confidences=prediction.confidences[kept].astype(np.float32),
        label_probabilities=chances[kept].astype(np.float32),
        learned=np.unique(hashes)[:_SAMPLE_ROWS].copy(),
    )


def short_hashes(dataset: Dataset) -> NDArray[np.int64]:
    """The rows' hashes in 53 bits, which every reader of JSON keeps exactly."""
    return (scramble(dataset.row_keys) >> np.uint64(11)).astype(np.int64)
