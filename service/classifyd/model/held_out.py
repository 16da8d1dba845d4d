"""What a version remembers of the rows that it was measured on."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from classifyd.network.compiling import Doubles
from classifyd.network.inference import Prediction
from classifyd.tables.hashing import scramble
from classifyd.tables.typed import Dataset

_SAMPLE_ROWS = 20_000
_DOUBTED_ROWS = 5_000
THRESHOLDS = 1 / (1 + np.exp(-np.linspace(-8, 8, 161)))
"""Even in log-odds, as those for the costs 1, 10 and 100 are."""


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
    """In the sample, rows of one group or of one stretch of time share a number here."""
    targets: NDArray[np.int64]
    predicted: NDArray[np.int64]
    confidences: NDArray[np.float32]
    label_probabilities: NDArray[np.float32]
    learned: NDArray[np.int64]
    """The lowest hashes of all the job's rows, held out or not, in order."""
    flagged: NDArray[np.int64]
    """[classes, THRESHOLDS]: the sampled rows in which the class reaches that threshold."""
    found: NDArray[np.int64]
    """Of those, the rows that have the class."""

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
NO_RECORD = HeldOut(0, *(_NO_INTEGERS,) * 6, *(_NO_FLOATS,) * 2, *(_NO_INTEGERS,) * 3)


def record(
    dataset: Dataset,
    rows: NDArray[np.integer[Any]],
    prediction: Prediction,
    draws: NDArray[np.int64],
) -> HeldOut:
    """`prediction` and `draws` are for those rows of the dataset."""
    hashes = short_hashes(dataset)
    sample, others = np.split(np.argsort(hashes[rows], kind="stable"), [_SAMPLE_ROWS])
    fields = _fields(dataset, rows, prediction)
    sampled = HeldOut(
        sampled=len(sample),
        draws=np.unique(draws[sample], return_inverse=True)[1],
        learned=np.unique(hashes)[:_SAMPLE_ROWS].copy(),
        **{name: values[sample] for name, values in fields.items()},
        **threshold_counts(prediction.probabilities[sample], fields["targets"][sample]),
    )
    return _extended(sampled, {name: values[others] for name, values in fields.items()})


def with_doubts(
    held_out: HeldOut, dataset: Dataset, rows: NDArray[np.integer[Any]], prediction: Prediction
) -> HeldOut:
    """With the most doubted of these further rows too."""
    return _extended(held_out, _fields(dataset, rows, prediction))


def _fields(
    dataset: Dataset, rows: NDArray[np.integer[Any]], prediction: Prediction
) -> dict[str, NDArray[Any]]:
    targets = dataset.targets[rows].astype(np.int64)
    batches, numbers = dataset.origins[rows].T.astype(np.int64)
    chances = prediction.probabilities[np.arange(len(rows)), targets]
    return {
        "hashes": short_hashes(dataset)[rows],
        "batches": batches,
        "numbers": numbers,
        "targets": targets,
        "predicted": prediction.indices,
        "confidences": prediction.confidences.astype(np.float32),
        "label_probabilities": chances.astype(np.float32),
    }


def threshold_counts(probabilities: Doubles, targets: NDArray[np.int64]) -> dict[str, Any]:
    """A class is set against its likeliest rival, which is what its cost has to outweigh."""
    if not len(targets):
        return {"flagged": _NO_INTEGERS, "found": _NO_INTEGERS}
    second, first = np.partition(probabilities, -2, axis=1)[:, -2:].T
    flagged: list[NDArray[np.intp]] = []
    found: list[NDArray[np.intp]] = []
    for index, own in enumerate(probabilities.T):
        chances = own / (own + np.where(own == first, second, first))
        for counts, each in ((flagged, chances), (found, chances[targets == index])):
            counts.append(len(each) - np.sort(each).searchsorted(THRESHOLDS))
    return {"flagged": np.array(flagged), "found": np.array(found)}


def _extended(held_out: HeldOut, fields: dict[str, NDArray[Any]]) -> HeldOut:
    joined = {name: np.append(getattr(held_out, name), new) for name, new in fields.items()}
    count = held_out.sampled
    doubted = np.argsort(joined["label_probabilities"][count:], kind="stable")[:_DOUBTED_ROWS]
    kept = np.append(np.arange(count), count + doubted)
    changes: dict[str, Any] = {name: values[kept] for name, values in joined.items()}
    draws = np.pad(held_out.draws[:count], (0, len(doubted)))
    return replace(held_out, draws=draws, **changes)


def short_hashes(dataset: Dataset) -> NDArray[np.int64]:
    """The rows' hashes in 53 bits, which every reader of JSON keeps exactly."""
    return (scramble(dataset.row_hashes) >> np.uint64(11)).astype(np.int64)
