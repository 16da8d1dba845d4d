"""Signs that the rows have broken abruptly since the live version was trained.

A version that learns from broken rows and is measured on them can look as good as any. Rows that
merely drift must pass, so each rule here takes a gross change.
"""

from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from classifyd.model.chance import standard_error
from classifyd.model.drift import Reference
from classifyd.model.outcome import Outcome
from classifyd.model.promotion.rival import Rival
from classifyd.model.splits import Ranks, draws
from classifyd.tables.cells import quoted
from classifyd.tables.slots import lay_out
from classifyd.tables.typed import MISSING, Dataset

_FEWEST_ROWS = 100
_FEWEST_OF_A_CLASS = 10
_MOST_ROWS = 10_000
_MOST_BATCHES = 20
_OTHER_UNITS = 5
_OPPOSED, _UNRELATED = 0.05, 0.35
"""Slopes of the labels on their predicted probabilities. Honest predictions have a slope of 1."""


def find_break(
    live: Rival,
    reference: Reference | None,
    new: Outcome,
    dataset: Dataset,
    fresh: Mapping[int, str],
) -> str | None:
    """In words. `fresh` has the id of each batch, by its revision, that `live` did not learn."""
    for place, rows in _windows(live, fresh):
        found = (
            (reference and _changed_column(live, reference, rows))
            or _renamed_classes(live, new, dataset, rows)
            or _wrong_labels(live, new, dataset, rows)
        )
        if found:
            return f"In {place}, {found}."
    return None


def lost_class(live: Rival, new: Outcome, dataset: Dataset) -> str | None:
    """One that was not rare for the live version, and of which no row is left."""
    record, becomes = live.classifier.held_out, live.classes_in(new.classifier)
    counts = np.bincount(record.targets[: record.sampled], minlength=len(becomes))
    is_lost = ~np.isin(becomes, dataset.targets) & (counts >= _FEWEST_OF_A_CLASS)
    lost = [live.classifier.classes[place] for place in np.flatnonzero(is_lost)]
    return f"No row has the label {quoted(lost, most=3)} any more." if lost else None


def _windows(live: Rival, fresh: Mapping[int, str]) -> Iterator[tuple[str, Ranks]]:
    """The largest fresh batches, each alone; and then all the rows in any that are new."""
    batches = live.dataset.origins[:, 0]
    is_fresh = np.isin(batches, list(fresh))
    revisions, sizes = np.unique(batches[is_fresh], return_counts=True)
    windows = {
        f"the batch {fresh[revision]!r}": batches == revision
        for revision in revisions[np.argsort(-sizes, kind="stable")[:_MOST_BATCHES]].tolist()
    }
    if len(revisions):
        last = f"the new rows up to the batch {fresh[int(revisions[-1])]!r}"
        windows[last] = is_fresh & ~live.classifier.held_out.has_learned(live.dataset)
    for place, chosen in windows.items():
        if len(rows := np.flatnonzero(chosen)) >= _FEWEST_ROWS:
            yield place, rows[:: len(rows) // _MOST_ROWS + 1]


def _changed_column(live: Rival, reference: Reference, rows: Ranks) -> str | None:
    features = live.features(rows)
    texts = iter(features.texts)
    for position, slot in enumerate(lay_out(live.classifier.columns).slots):
        name, kind = slot.column.name, slot.column.kind
        if kind == "text":
            is_empty = next(texts) == ""
        elif kind == "category":
            is_empty = features.codes[:, slot.place] == MISSING
        else:
            is_empty = np.isnan(values := features.numbers[:, slot.place])
        if is_empty.mean() > 0.95 and reference.missing_share(position) < 0.2:
            return f"the column {name!r} has gone empty"
        if reference.kinds[name] == "number" and live.classifier.inputs.scales[slot.place]:
            sizes = np.abs(values[~is_empty & (values != 0)])
            least, most = reference.typical_size(position)
            if len(sizes) >= _FEWEST_ROWS / 2 and most:
                size = np.median(sizes)
                if not least / _OTHER_UNITS <= size <= most * _OTHER_UNITS:
                    way = "smaller" if size < least else "larger"
                    return f"the numbers in {name!r} are far {way} than before, as in other units"
    return None


def _renamed_classes(live: Rival, new: Outcome, dataset: Dataset, rows: Ranks) -> str | None:
    """New classes stand where known ones were expected, and cannot be told from those."""
    targets, own = dataset.targets[rows], live.targets[rows]
    counts = np.bincount(targets[own < 0])
    added = np.flatnonzero(counts >= _FEWEST_OF_A_CLASS)
    if not len(added):
        return None
    expected = live.classifier.predict(live.features(rows)).probabilities.sum(axis=0)
    found = np.bincount(own[own >= 0], minlength=len(expected))
    absent = np.count_nonzero((expected >= _FEWEST_OF_A_CLASS) & (found < expected / 10))
    measured = new.measured
    labels = dataset.targets[measured.rows]
    is_found = (measured.prediction.indices == labels)[np.isin(labels, added)]
    if not 0 < absent <= len(added) or (len(is_found) and is_found.mean() > 0.6):
        return None
    names = quoted([dataset.classes[place] for place in added], most=4)
    return f"the new labels {names} seem to be known classes under other names (see `class_map`)"


def _wrong_labels(live: Rival, new: Outcome, dataset: Dataset, rows: Ranks) -> str | None:
    rows = rows[live.targets[rows] >= 0]
    if len(rows) < _FEWEST_ROWS:
        return None
    scheme, targets = new.classifier.holdout.scheme, live.targets[rows]
    chances = live.classifier.predict(live.features(rows)).probabilities
    own_draws, counts = draws(dataset, scheme, rows), np.bincount(targets)
    for place in np.flatnonzero(np.minimum(counts, len(rows) - counts) >= 2 * _FEWEST_OF_A_CLASS):
        is_class = (targets == place)[:, np.newaxis]
        _, highest = _slope_bounds(chances[:, [place]], is_class, own_draws)
        if highest < _OPPOSED:
            label = quoted([live.classifier.classes[place]])
            return f"the label {label} is not on the kind of rows that had it before"
    # The live version may just be out of date. The new one then finds sense in the labels.
    measured = new.measured.restricted(np.isin(np.arange(len(dataset.targets)), rows))
    _, slope = _slope_bounds(chances, _one_hot(targets, chances), own_draws)
    if len(measured.rows) >= _FEWEST_ROWS:
        ours = measured.prediction.probabilities
        labels = _one_hot(dataset.targets[measured.rows], ours)
        lowest, _ = _slope_bounds(ours, labels, draws(dataset, scheme, measured.rows))
        slope = max(slope, lowest)
    return "the labels have nothing to do with the rows" if slope < _UNRELATED else None


def _one_hot(targets: NDArray[np.integer], like: NDArray[np.float64]) -> NDArray[np.bool_]:
    return np.asarray(targets[:, np.newaxis] == np.arange(like.shape[1]))


def _slope_bounds(
    chances: NDArray[np.float64], happened: NDArray[np.bool_], own_draws: Ranks
) -> tuple[float, float]:
    """The lowest and highest likely slope of what happened on its chance, over all the columns."""
    expected, actual = chances - chances.mean(axis=0), happened - happened.mean(axis=0)
    terms = (expected * actual).sum(axis=1) / max((expected**2).sum(axis=1).mean(), 1e-300)
    error = standard_error(terms, own_draws) if expected.any() else np.inf
    return float(terms.mean()) - 2 * error, float(terms.mean()) + 2 * error
