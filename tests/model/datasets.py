"""Small seeded datasets, and fitting them."""

import hashlib

import numpy as np

from classifyd.limits import Limits
from classifyd.model import Training
from classifyd.model.splits import BY_ROWS
from classifyd.model.validation.choice import Choice
from classifyd.tables.typed import Column, Dataset, Features

QUICK = {"hidden_layers": [16], "members": 2, "epochs": 20, "batch_size": 32}


def dataset(targets, numbers=None, codes=None, texts=None, *, classes=None, values=None):
    """Columns n0, n1, ... are numbers, c0, c1, ... categories, and `texts` are strings."""
    rows = len(targets)
    numbers = np.array([] if numbers is None else numbers, np.float64).reshape(rows, -1)
    codes = np.array([] if codes is None else codes, np.int32).reshape(rows, -1)
    spellings = tuple(f"v{code}" for code in range(values or codes.max(initial=0) + 1))
    columns = [Column(f"n{index}", "number") for index in range(numbers.shape[1])]
    columns += [Column(f"c{index}", "category", spellings) for index in range(codes.shape[1])]
    cells = [number.tobytes() + code.tobytes() for number, code in zip(numbers, codes, strict=True)]
    if texts is not None:
        columns.append(Column("text", "text"))
        cells = [cell + text.encode() for cell, text in zip(cells, texts, strict=True)]
    keys = b"".join(hashlib.blake2b(cell, digest_size=8).digest() for cell in cells)
    return Dataset(
        columns=tuple(columns),
        label="label",
        classes=tuple(classes or range(max(targets) + 1)),
        classes_declared=False,
        features=Features(numbers, codes, () if texts is None else (np.array(texts, object),)),
        targets=np.array(targets, np.int32),
        row_hashes=np.frombuffer(keys, np.uint64),
        origins=np.column_stack([np.zeros(rows), np.arange(rows) + 1]).astype(np.int32),
    )


def blobs(rows=300, classes=3, seed=0):
    """n0 tells the class, n1 is noise with gaps, and c0 hints at the class."""
    random = np.random.default_rng(seed)
    targets = np.arange(rows) % classes
    numbers = np.column_stack([targets + random.normal(0, 0.2, rows), random.normal(size=rows)])
    numbers[::7, 1] = np.nan
    codes = np.where(random.random(rows) < 0.3, targets, random.integers(-1, classes, rows))
    return dataset(targets, numbers, codes)


def take(data, rows):
    return data.take(np.array(rows, np.int64))


def run(data, settings, parent=None, limits=None, scheme=BY_ROWS):
    job = Training(data, settings, Choice(scheme), parent=parent, limits=limits or Limits())
    while not job.done:
        job.advance(1, threads=1)
    return job


def fit(data, parent=None, **settings):
    return run(data, settings, parent).finish()


def accuracy(classifier, data):
    return (classifier.predict(data.features).indices == data.targets).mean()


def codes_of(outcome):
    return [warning.code for warning in outcome.warnings]
