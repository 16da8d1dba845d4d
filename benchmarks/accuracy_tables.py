"""Tables split for training and testing, and classifyd's results on one, through its API."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.model_selection import train_test_split

from tests.harness import Service, ok

BUNDLED = ("breast_cancer", "digits", "iris", "wine")


@dataclass(frozen=True)
class Split:
    name: str
    train: pd.DataFrame
    test: pd.DataFrame


@dataclass(frozen=True)
class Result:
    accuracy: float
    log_loss: float
    seconds: float
    reported_accuracy: float | None = None


def splits(folder: Path | None) -> Iterator[Split]:
    """NAME.train.csv[.gz] and NAME.test.csv[.gz], each with a column `label`; else bundled ones."""
    if folder is None:
        for name in BUNDLED:
            table = getattr(datasets, f"load_{name}")(as_frame=True).frame
            table = table.rename(columns={"target": "label"})
            parts = train_test_split(table, test_size=0.3, stratify=table.label, random_state=0)
            yield Split(name, *parts)
        return
    for train in sorted(folder.glob("*.train.csv*")):
        paths = (train, train.with_name(train.name.replace(".train.", ".test.")))
        parts = [pd.read_csv(path, keep_default_na=False, na_values="") for path in paths]
        yield Split(train.name.split(".")[0], *parts)


def wide_split(seed: int) -> Split:
    """300 rows of 10,000 columns to train on, of which three decide the label, with some noise."""
    random = np.random.default_rng(seed)
    numbers = random.normal(size=(1_300, 10_000)).round(3)
    scores = numbers[:, random.choice(10_000, 3, replace=False)].sum(axis=1)
    labels = scores + random.normal(0, 0.5, len(scores)) > 0
    table = pd.DataFrame(numbers).add_prefix("x").assign(label=labels.astype(int))
    return Split(f"wide {seed}", table[:300], table[300:])


def as_csv(table: pd.DataFrame) -> bytes:
    return table.to_csv(index=False).encode()


def timed_job(service: Service, network: str, **settings: Any) -> float:
    """Seconds from submitting a job to reading that it succeeded."""
    start = time.perf_counter()
    service.train(network, settings=settings, promote=True)
    return time.perf_counter() - start


def measure(service: Service, train: bytes, test: bytes, **settings: Any) -> Result:
    network = service.network(train)
    seconds = timed_job(service, network, **settings)
    reported = ok(service.get(f"{network}/versions/1"))["metrics"]
    tested = ok(service.post(f"{network}/evaluations", data=test))
    ok(service.delete(network), 204)
    return Result(
        tested["accuracy"], tested["log_loss"], seconds, reported and reported["accuracy"]
    )
