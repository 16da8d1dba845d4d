"""Loads what a job trains on."""

from dataclasses import dataclass

import numpy as np

from classifyd.catalog import versions
from classifyd.model import Classifier
from classifyd.store import Store, records
from classifyd.store.records.jobs import Job
from classifyd.tables import build_dataset
from classifyd.tables.typed import Dataset


@dataclass(frozen=True)
class TrainingData:
    dataset: Dataset
    parent: Classifier | None


def load_training_data(store: Store, job: Job) -> TrainingData:
    start = job.plan.from_version
    with store.reading() as transaction:
        blobs = records.batches.contents_at(transaction, job.network_id, job.clock)
        sources = records.past_batches.at(transaction, job.network_id, job.clock)
        weights = records.versions.weights(transaction, job.network, start) if start else None
    parent = versions.load(store, weights) if weights else None
    dataset = build_dataset(
        (store.blobs.read(blob, f"batch {batch_id!r}") for batch_id, blob in blobs.items()),
        label=job.plan.label,
        classes=job.plan.classes,
        columns=job.plan.kinds,
        class_map=job.plan.policy.class_map,
        parent_columns=parent.columns if parent else None,
        parent_classes=parent.classes if parent else None,
    )
    # A revision names the same rows in every job, which a place among the batches does not.
    dataset.origins[:, 0] = np.array([batch.added for batch in sources])[dataset.origins[:, 0]]
    return TrainingData(dataset, parent)
