"""A version's reasons, against exact Shapley values and against the time of shap's."""

import logging
import math
import time
from collections.abc import Callable
from functools import partial
from statistics import median

import numpy as np
import pandas as pd
import shap
from scipy.stats import spearmanr

from benchmarks.accuracy_tables import Split, as_csv
from classifyd.limits import Limits
from classifyd.model import Classifier, from_safetensors
from classifyd.model.explain import Explainer
from classifyd.tables import Converter, Features, Notes, ReadOptions, read_table
from classifyd.tables.slots import lay_out
from tests.harness import Service, ok

REASONS_HEADER = ("Columns", "Rank correlation", "Ours", "shap, 1 row", "shap, 50 rows")
"""shap's KernelExplainer is timed with that many rows as its background."""

_MOST_EXACT_COLUMNS = 10
_COMPARED_ROWS = 30
_BACKGROUND_ROWS = 50
_WIDEST_WITH_BACKGROUND = 100

logging.getLogger("shap").setLevel(logging.ERROR)


def measure_reasons(service: Service, network: str, table: Split) -> list[str]:
    export = service.get(f"{network}/versions/1/export?format=safetensors").content
    classifier = from_safetensors(export, Limits())
    kinds = {column.name: column.kind for column in classifier.columns if column.kind != "ignore"}
    sample = table.test.sample(min(len(table.test), _BACKGROUND_ROWS + 1), random_state=0)
    correlation = "-"
    if 2 < len(kinds) <= _MOST_EXACT_COLUMNS:
        typical = {name: _typical(table.train[name].dropna(), kind) for name, kind in kinds.items()}
        if classifier.familiar:
            typical[classifier.holdout.scheme.column] = None
        rows = sample[list(kinds)][:_COMPARED_ROWS].to_dict("records")
        correlation = f"{median(_correlation(service, network, row, typical) for row in rows):.2f}"
    converter = Converter(classifier.columns, classifier.label, classifier.classes)
    pool = converter.features(read_table(as_csv(sample), ReadOptions(), Limits()), Notes())
    explainer, single = Explainer(classifier), [pool.take(np.array([row])) for row in range(20)]
    ours = median(_milliseconds(partial(_explain, explainer, row)) for row in single)
    cells = [str(len(kinds)), correlation, f"{ours:.2f}", "-", "-"]
    if len(kinds) > 1:
        sizes = (1, len(pool) - 1)[: 1 + (len(kinds) <= _WIDEST_WITH_BACKGROUND)]
        for place, size in enumerate(sizes, 3):
            theirs = _time_of_shap(classifier, pool, size)
            cells[place] = f"{theirs:.1f} ({theirs / ours:.0f}x)"
    return cells


def _explain(explainer: Explainer, row: Features) -> None:
    effects = explainer.effects(row, 0)
    for place, slot in enumerate(explainer.slots):
        if slot.column.kind == "text":
            explainer.telling_words(row, place, 0, effects[place])


def _milliseconds(action: Callable[[], object]) -> float:
    start = time.process_time()
    action()
    return 1000 * (time.process_time() - start)


def _typical(cells: pd.Series, kind: str) -> object:
    if kind in ("number", "date"):
        return cells.sort_values().iloc[len(cells) // 2]
    return cells.mode()[0] if kind == "category" else None


def _correlation(service: Service, network: str, row: dict, typical: dict) -> float:
    """The exact values come from the service's answers for every mix of the two rows."""
    count = len(row)
    subsets = np.arange(2**count)
    own = (subsets[:, np.newaxis] >> np.arange(count)) & 1
    mixes = pd.DataFrame(
        {
            name: [(typical[name], row[name])[bit] for bit in own[:, at]]
            for at, name in enumerate(row)
        }
    )
    path = f"{network}/predictions"
    answer = ok(service.post(f"{path}?_probabilities=true", data=as_csv(mixes)))
    chosen = np.arange(len(answer["classes"])) == answer["classes"].index(answer["labels"][-1])
    probabilities = np.array(answer["probabilities"]).clip(1e-15)
    odds = np.log(probabilities @ chosen) - np.log(probabilities @ ~chosen)
    weights = np.array([1 / (count * math.comb(count - 1, size)) for size in range(count)] + [0])
    exact = [weights[own.sum(axis=1)] @ (odds[subsets | 1 << at] - odds) for at in range(count)]
    (reasons,) = ok(service.post(f"{path}?_explain={count}", data=as_csv(mixes[-1:])))["reasons"]
    effects = {reason["column"]: reason["effect"] for reason in reasons}
    return float(spearmanr(exact, [effects[name] for name in row]).statistic)


def _time_of_shap(classifier: Classifier, pool: Features, background: int) -> float:
    """shap mixes numbers, so it is given, for each column, the number of a row in the pool."""
    slots = lay_out(classifier.columns).slots
    numbers = [
        at
        for at, slot in enumerate(slots)
        if slot.column.kind in ("number", "date")
        for _ in range(slot.places.start, slot.places.stop)
    ]
    codes, texts = (
        [at for at, slot in enumerate(slots) if slot.column.kind == kind]
        for kind in ("category", "text")
    )

    def probability(sources: np.ndarray) -> np.ndarray:
        rows = sources.astype(int)
        features = Features(
            np.take_along_axis(pool.numbers, rows.take(numbers, axis=1), axis=0),
            np.take_along_axis(pool.codes, rows.take(codes, axis=1), axis=0),
            tuple(cells[rows[:, at]] for cells, at in zip(pool.texts, texts, strict=True)),
        )
        return classifier.predict(features).probabilities[:, 0].clip(1e-12, 1 - 1e-12)

    rows = np.arange(len(pool), dtype=float).repeat(len(slots)).reshape(len(pool), -1)
    explainer = shap.KernelExplainer(probability, rows[1 : 1 + background], link="logit")
    return min(_milliseconds(partial(explainer.shap_values, rows[0], silent=True)) for _ in "ab")
