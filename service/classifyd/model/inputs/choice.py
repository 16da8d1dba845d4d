"""Choosing the inputs from the training rows."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from classifyd.model.inputs.codes import Codes
from classifyd.model.inputs.encoding import RAMP_FIELDS, Inputs
from classifyd.model.inputs.terms import find_terms, group_of
from classifyd.network.inputs import LARGEST_INPUT, SQUASH_LIMIT
from classifyd.tables.typed import MISSING, Dataset, Texts

Numbers = NDArray[np.float64]
Ramp = tuple[float, float, float, float, float]
"""One dense input's RAMP_FIELDS."""

MOST_SPARSE_INPUTS = 2**17
FEW_VALUES = 64
"""In a column with more values than this, one that occurs only once gets no input."""
_FEW_TERMS = (3_000, FEW_VALUES, 6_000)
"""Of words, pairs and spellings. Among no more than this, even one that occurs once is kept."""
_MOST_SPELLED_CHARACTERS = 2**24
"""With more text than this, words and pairs are plentiful, and spelling only takes time."""
_SAMPLE_CELLS = 2**22
_NORMAL_QUARTILE_RANGE = 1.35
_RAMP_HEIGHT = 0.5
_NARROWEST_RAMP = 1e-4
_MISSING_INDICATOR = (0.0, 0.0, 0.0, 0.0, 1.0)


def choose_dense(
    numbers: Numbers, settings: Mapping[str, Any], parent: Inputs | None
) -> dict[str, Any]:
    """The fields of `Inputs` that describe the dense inputs, with the numbers themselves first."""
    first = len(parent.centres) if parent else 0
    scalings, plain, extra, woken = [], [], [], {}
    for source, (values, any_missing) in enumerate(_samples(numbers)):
        if source >= first:
            scalings.append(_scaling(values, settings["scaling"]))
            z = _scaled(values, *scalings[-1], settings)
            plain.append((source, _plain(z, centred=settings["scaling"] == "robust")))
            extra += [(source, ramp) for ramp in _bins(z, settings["bins"])]
        elif parent and not parent.scales[source]:
            # It was constant. Keeping that as its centre leaves the old rows' answers alone.
            woken[source] = _scaling(values, settings["scaling"])[1]
            z = _scaled(values, parent.centres[source], woken[source], settings)
            extra += [(source, ramp) for ramp in _bins(z, settings["bins"])]
        if any_missing and not (parent and _has_indicator(parent, source)):
            extra.append((source, _MISSING_INDICATOR))
    centres, scales = np.array(scalings).reshape(-1, 2).T.copy()
    sources = np.array([source for source, _ in plain + extra], np.int32)
    ramps = np.array([ramp for _, ramp in plain + extra], np.float32).reshape(-1, len(RAMP_FIELDS))
    fields = {"centres": centres, "scales": scales, "sources": sources}
    fields = _after(parent, fields | dict(zip(RAMP_FIELDS, ramps.T.copy(), strict=True)))
    fields["scales"][list(woken)] = list(woken.values())
    return fields


def count_flags(numbers: Numbers) -> int:
    """The columns in which a sample of the rows has nothing between the extremes."""
    sample = numbers[:: 1 + numbers.size // _SAMPLE_CELLS]
    between = (sample > np.fmin.reduce(sample)) & (sample < np.fmax.reduce(sample))
    return int(np.count_nonzero(~between.any(axis=0)))


def _after(parent: Inputs | None, fields: dict[str, Any]) -> dict[str, Any]:
    """A parent's inputs are kept as they are, and the new ones follow them."""
    if parent is None:
        return fields
    return {name: np.append(getattr(parent, name), new) for name, new in fields.items()}


def _samples(numbers: Numbers) -> Iterator[tuple[Numbers, bool]]:
    """For each column: a sorted sample that has the true extremes, and whether any is missing."""
    rows, columns = numbers.shape
    size = min(max(_SAMPLE_CELLS // max(columns, 1), 2_000), 100_000)
    sample = (
        numbers if rows <= size else numbers[np.random.default_rng(0).choice(rows, size, False)]
    )
    sample = np.array(sample.T, order="C")
    sample.sort()
    lows, highs = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
    any_missing = np.isnan(numbers.max(axis=0))
    for values, low, high, missing in zip(sample, lows, highs, any_missing, strict=True):
        present = values[: values.searchsorted(np.nan)]
        if len(present) < 2:
            present = np.empty(2)
        present[[0, -1]] = np.nan_to_num([low, high])
        yield present, bool(missing)


def _quantiles(ordered: Numbers, shares: Any) -> Numbers:
    places = np.rint(np.multiply(shares, len(ordered) - 1)).astype(np.int64)
    return np.asarray(ordered[places])


def _scaling(ordered: Numbers, method: str) -> tuple[float, float]:
    """The centre and the scale. Working in units of the largest value keeps 1e300 finite."""
    if method == "none":
        return 0.0, float(ordered.any())  # Zeros alone leave an input's weights untrained.
    if ordered[0] == ordered[-1]:
        return float(ordered[0]), 0.0
    unit = 2.0 ** (np.frexp(max(-ordered[0], ordered[-1]))[1] - 1)
    values = ordered / unit
    half_range = (values[-1] - values[0]) / 2
    if method == "robust":
        lower, centre, upper = _quantiles(values, [0.25, 0.5, 0.75])
        spread = (upper - lower) or _NORMAL_QUARTILE_RANGE * values.std()
    elif method == "standard":
        centre, spread = values.mean(), values.std()
    elif method == "unit":
        centre, spread = values[0], 2 * half_range
    else:
        centre, spread = values[0] + half_range, half_range
    return float(centre * unit), 1 / min(max(float(spread) * float(unit), 1e-300), 1e308)


def _scaled(ordered: Numbers, centre: float, scale: float, settings: Mapping[str, Any]) -> Numbers:
    with np.errstate(over="ignore"):
        z: Numbers = ((ordered - centre) * scale).clip(-LARGEST_INPUT, LARGEST_INPUT)
    return z / np.sqrt(1 + (z / SQUASH_LIMIT) ** 2) if settings["scaling"] == "robust" else z


def _plain(z: Numbers, centred: bool) -> Ramp:
    shift = z.mean() if centred else 0.0
    return 1.0, -shift, -LARGEST_INPUT, LARGEST_INPUT, z[len(z) // 2] - shift


def _bins(z: Numbers, count: int) -> Iterator[Ramp]:
    """Centred ramps that each rise across one bin. A missing number counts as the median."""
    knots = np.array(_knots(z, count) if count else [])
    lows, highs = knots[:-1, np.newaxis], knots[1:, np.newaxis]
    slopes = _RAMP_HEIGHT / np.diff(knots)
    climbs = z.clip(lows, highs) - lows
    means, fills = slopes * climbs.mean(axis=1), slopes * climbs[:, len(z) // 2]
    fields = (slopes, -knots[:-1] * slopes - means, -means, _RAMP_HEIGHT - means, fills - means)
    return zip(*(field.tolist() for field in fields), strict=True)


def _knots(z: Numbers, bins: int) -> list[float]:
    """The edges of bins with about equal numbers of rows; none if one bin would hold them all.

    No value counts for more than half a bin, or a column that is mostly zero would get no bins.
    """
    values, counts = np.unique(z, return_counts=True)
    mass = np.cumsum(counts.clip(max=max(len(z) // (2 * bins), 1)))
    bins = max(round(bins * math.sqrt(mass[-1] / len(z))), min(bins, 2))
    knots = [float(z[0])]
    for knot in values[mass.searchsorted(np.linspace(0, mass[-1], bins + 1))].tolist():
        if knot - knots[-1] > _NARROWEST_RAMP * max(abs(knot), 1):
            knots.append(knot)
    return knots if len(knots) > 2 else []


def _has_indicator(inputs: Inputs, source: int) -> bool:
    return bool((inputs.slopes[inputs.sources == source] == 0).any())


def choose_sparse(dataset: Dataset, parent: Inputs | None, codes: Codes) -> dict[str, Any]:
    """The fields of `Inputs` that describe the sparse inputs, with the commonest first."""
    categories, texts = iter(dataset.features.codes.T), iter(dataset.features.texts)
    found = [np.empty((3, 0), np.int64)]
    for owner, column in enumerate(dataset.columns):
        if column.kind == "category":
            cells = next(categories)
            keys, counts = _frequent_values(cells[cells >= MISSING])
        elif column.name in codes:
            keys, counts = _frequent_values(codes[column.name])
        elif column.kind == "text":
            keys, counts = _frequent_terms(next(texts))
        else:
            continue
        new = ~np.isin(keys, parent.keys[parent.owners == owner] if parent else [])
        found.append(np.array([np.full(len(keys), owner), keys, counts])[:, new])
    owners, keys, counts = np.concatenate(found, axis=1)
    room = max(MOST_SPARSE_INPUTS - (parent.sparse if parent else 0), 0)
    kept = np.argsort(-counts, kind="stable")[:room]
    fields = {"owners": owners[kept].astype(np.int32), "keys": keys[kept].astype(np.int32)}
    return _after(parent, fields)


def _frequent_values(cells: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.int64]]:
    keys, counts = np.unique(cells, return_counts=True)
    used = counts > (len(keys) > FEW_VALUES)
    return keys[used], counts[used]


def _frequent_terms(texts: Texts) -> tuple[NDArray[Any], NDArray[np.int64]]:
    with_spelling = sum(map(len, texts)) <= _MOST_SPELLED_CHARACTERS
    keys, counts = np.unique(find_terms(texts, with_spelling).keys, return_counts=True)
    groups = group_of(keys)
    used = counts > (np.bincount(groups, minlength=len(_FEW_TERMS)) > _FEW_TERMS)[groups]
    return keys[used], counts[used]
