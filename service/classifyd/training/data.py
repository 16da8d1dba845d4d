"""Loads what a job trains on."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from classifyd.catalog import versions
from classifyd.model import Classifier
from classifyd.model.fitting.forgetting import without_absent_values
from classifyd.store import Store, records
from classifyd.store.records.jobs import Job
from classifyd.tables import Summary, build_dataset
from classifyd.tables.typed import Dataset, Label
from classifyd.training.selection import choose_rows


@dataclass(frozen=True)
class TrainingData:
    dataset: Dataset
    parent: Classifier | None


def load_training_data(store: Store, job: Job) -> TrainingData:
    parent = None
    if start := job.plan.from_version:
        parent = versions.load(store, versions.locate(store, job.network, start)[0])
    dataset = load_dataset(store, job, parent, job.plan.policy.class_map)
    if parent:
        dataset, parent = without_absent_values(dataset, parent)
    return TrainingData(dataset, parent)


def load_dataset(
    store: Store, job: Job, parent: Classifier | None, class_map: Mapping[str, Label]
) -> Dataset:
    with store.reading() as transaction:
        blobs = records.batches.contents_at(transaction, job.network_id, job.clock)
        sources = records.batches.sources_at(transaction, job.network_id, job.clock)
        revisions = [batch.added for batch in sources]
        index = records.row_keys.of_batches(transaction, job.network_id, revisions)
        summary = Summary.from_json(records.networks.by_id(transaction, job.network_id).summary)
    files = [store.blobs.read(blob, f"batch {batch_id!r}") for batch_id, blob in blobs.items()]
    dataset = build_dataset(
        files,
        keep=choose_rows(job, sources, files, index, summary),
        key=job.plan.policy.key,
        label=job.plan.label,
        classes=job.plan.classes,
        columns=job.plan.kinds,
        class_map=class_map,
        parent_columns=parent.columns if parent else None,
        parent_classes=parent.classes if parent else None,
    )
    # A revision names the same rows in every job, which a place among the batches does not.
    dataset.origins[:, 0] = np.array(revisions)[dataset.origins[:, 0]]
    return dataset
