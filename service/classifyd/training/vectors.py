"""Gives a job's texts their vectors: from the store, or else from the encoder."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import numpy as np

from classifyd.catalog import encoders
from classifyd.errors import Invalid, Notice, StorageFull, Unavailable
from classifyd.limits import MEBIBYTE
from classifyd.logs import log
from classifyd.model import Classifier
from classifyd.model.inputs.text_encoder import EncodedDataset, TextEncoder
from classifyd.store import records
from classifyd.store.records.jobs import Job
from classifyd.tables import Dataset
from classifyd.training.runner import JobRunner

ENCODING_SHARE = 0.5
"""Of a job's progress."""

_TEXTS_IN_A_SLICE = 200
_BYTES_PER_INPUT = 40
"""For each number of each row's vectors, with room for the rest of the job."""
_HOW = (
    "Install the `text` extra, and start the service with --text-encoder Xenova/all-MiniLM-L6-v2."
)


def with_vectors(
    runner: JobRunner,
    job: Job,
    dataset: Dataset,
    parent: Classifier | None,
    offered: str | None,
) -> Dataset:
    """The dataset with the encoder that the job uses, or else with a warning of why it has none.

    `offered` is the checksum of the worker's own encoder.
    """
    settings = (parent.settings if parent else {}) | job.plan.settings
    wanted = settings.get("text_encoder", settings.get("recipe", "auto") == "auto")
    if not wanted or not dataset.features.texts:
        return dataset
    encoder = (parent and parent.inputs.text_encoder) or _own_encoder(runner, job, offered)
    if encoder is None:
        message = (
            "Text was learned from its words and spelling alone. A text encoder would add its "
            f"meaning, which helps most where a class has few examples. {_HOW}"
        )
    elif (needed := _megabytes(dataset, encoder)) > runner.limits.max_job_memory_mb:
        message = (
            f"The text encoder was not used: its vectors need {needed:,} MiB. "
            "Raise --max-job-memory-mb, or train on fewer rows."
        )
    else:
        _fill(runner, encoder, dataset)
        return EncodedDataset(**vars(dataset), text_encoder=encoder)
    if settings.get("text_encoder"):
        detail = message if encoder else f"The setting 'text_encoder' needs an encoder. {_HOW}"
        raise Invalid("no_text_encoder", detail)
    return replace(dataset, warnings=(*dataset.warnings, Notice("no_text_encoder", message)))


def _megabytes(dataset: Dataset, encoder: TextEncoder) -> int:
    cells = len(dataset.features) * len(dataset.features.texts)
    return cells * encoder.width * _BYTES_PER_INPUT // MEBIBYTE


def _own_encoder(runner: JobRunner, job: Job, offered: str | None) -> TextEncoder | None:
    """That of the job's first worker, so that any other can go on from its checkpoint."""
    sha256 = job.plan.text_encoder
    if sha256 is None:
        sha256 = offered or ""
        runner.attempt.amend_plan(text_encoder=sha256)
    return encoders.find(runner.attempt.store, sha256) if sha256 else None


def _fill(runner: JobRunner, encoder: TextEncoder, dataset: Dataset) -> None:
    """Puts every text's vector in `encoder.known`. Each slice is stored, so no work is lost."""
    store, job, revisions = runner.attempt.store, runner.attempt.job, dataset.origins[:, 0].tolist()
    batch_of = {
        text: revision
        for cells in dataset.features.texts
        for text, revision in zip(cells, revisions, strict=True)
        if text
    }
    missing = {encoders.digest(text): text for text in batch_of}
    with store.reading() as transaction:
        for digest, data in records.encoders.vectors_of(
            transaction, job.network_id, encoder.sha256
        ):
            if text := missing.pop(digest, None):
                encoder.known[text] = np.frombuffer(data, "<f2")
    if missing:
        log("encoding_texts", job=job.search_id or job.id, new=len(missing), texts=len(batch_of))
    waiting = list(missing.items())
    for start in range(0, len(waiting), _TEXTS_IN_A_SLICE):
        some = dict(waiting[start : start + _TEXTS_IN_A_SLICE])
        with ThreadPoolExecutor(runner.threads) as pool:
            vectors = list(pool.map(encoder.encode, some.values()))
        encoder.known.update(zip(some.values(), vectors, strict=True))
        found = [
            (batch_of[text], digest, vector.astype("<f2").tobytes())
            for (digest, text), vector in zip(some.items(), vectors, strict=True)
        ]
        with suppress(Unavailable, StorageFull), store.writing(job.network) as transaction:
            records.jobs.change(transaction, job, crashes=0)
            records.encoders.add_vectors(transaction, job.network_id, encoder.sha256, found)
        if job.kind == "train":  # A search counts its progress in trials.
            done = 1 - (len(waiting) - start - len(some)) / len(batch_of)
            runner.attempt.report(progress=ENCODING_SHARE * done)
        runner.yield_if_due()
