"""Which rows each member holds out: stratified by class, and the same in every later job."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from classifyd.model.repeats import as_observations, repeats_are_natural
from classifyd.tables.typed import Dataset

CIRCLE = 2**32
_FEWEST_DISTINCT_ROWS = 30
_FEWEST_HELD_OUT = 10


@dataclass(frozen=True, eq=False)
class Holdout:
    """A row's key puts it at a point on a circle, and a member holds out an arc for each class.

    So equal rows are never split, and the arcs alone tell which rows a version's weights saw.
    """

    salt: int
    starts: NDArray[np.int64]
    """[members, classes]"""
    lengths: NDArray[np.int64]
    copies: int = 0
    """Above 0 where equal rows are separate observations, and only this many stay together."""

    def held_out(self, dataset: Dataset) -> NDArray[np.bool_]:
        """[members, rows]"""
        points, first_rows, groups = _points(as_observations(dataset, self.copies), self.salt)
        classes = dataset.targets[first_rows]
        arcs = zip(self.starts, self.lengths, strict=True)
        held = [(points - start[classes]) % CIRCLE < length[classes] for start, length in arcs]
        return np.asarray(np.array(held)[:, groups])


def no_holdout(members: int, classes: int) -> Holdout:
    shape = (members, classes)
    return Holdout(0, np.zeros(shape, np.int64), np.zeros(shape, np.int64))


def plan_holdout(
    dataset: Dataset, members: int, fraction: float, salt: int, copies: int = 0
) -> Holdout:
    """The members take successive arcs, and always leave some of each class to train on."""
    points, first_rows, _ = _points(as_observations(dataset, copies), salt)
    classes = dataset.targets[first_rows]
    counts = np.bincount(classes, minlength=len(dataset.classes))
    by_class = np.split(points[np.argsort(classes, kind="stable")], np.cumsum(counts)[:-1])
    starts, lengths = np.zeros((2, members, len(counts)), np.int64)
    carried = 0.5
    for index, own in enumerate(by_class):
        if len(own) < 2:
            continue
        # Rounding is carried from class to class, or many small ones would all round to none.
        edges = (carried + np.arange(members + 1) * fraction * len(own)).astype(np.int64)
        carried = (carried + fraction * len(own)) % 1
        ends = edges[:-1] + np.diff(edges).clip(max=len(own) - 1)
        starts[:, index] = own[edges[:-1] % len(own)]
        lengths[:, index] = (own[ends % len(own)] - starts[:, index]) % CIRCLE
    return Holdout(salt, starts, lengths, copies)


def reason_to_keep_all(dataset: Dataset, members: int, fraction: float, copies: int) -> str | None:
    """Why no row can be spared for validation, if that is so."""
    distinct = len(np.unique(as_observations(dataset, copies).row_keys))
    if distinct < _FEWEST_DISTINCT_ROWS or distinct * fraction * members < _FEWEST_HELD_OUT:
        return f"{distinct} distinct rows are too few to spare any"
    if not copies and repeats_are_natural(dataset):
        return f"the same {distinct} distinct rows keep recurring, and each has to be learned"
    return None


def _points(
    dataset: Dataset, salt: int
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]:
    """The distinct points in order, the first row at each, and each row's index among them."""
    bits = dataset.row_keys ^ np.uint64(salt)
    for _ in range(2):
        bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    points = (bits >> np.uint64(32)).astype(np.int64)
    return np.unique(points, return_index=True, return_inverse=True)
