"""Text tables on one core: with and without an encoder, beside TF-IDF and the encoder alone.

Run with `python -m benchmarks.text [FOLDER] [--encoder NAME] [--draws N]`. Each table of FOLDER
that has a column of phrases is measured, and again with ten examples of each class if it has many
classes. Without a folder, the example messages are.
"""

import os
import time
from collections.abc import Callable, Iterator
from dataclasses import astuple
from functools import partial
from pathlib import Path
from statistics import fmean, median
from typing import Any

import click
import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_union
from threadpoolctl import threadpool_limits

from benchmarks.accuracy_tables import Result, Split, as_csv, measure, splits, timed_job
from benchmarks.service import started_service
from classifyd.catalog.encoder_source import download, read_folder
from classifyd.model.inputs.text_encoder import Session
from tests.harness import ROOT, Service

EXAMPLES_OF_EACH_CLASS = 10
PENALTIES = (1, 3, 10, 30, 100)


def text_column(table: Split) -> str | None:
    cells = table.train.drop(columns="label").select_dtypes(exclude="number")
    words = {name: cells[name].astype(str).str.split().str.len().mean() for name in cells}
    return next((name for name, count in words.items() if count >= 2.5), None)


def text_tables(folder: Path | None) -> list[Split]:
    if folder:
        return [table for table in splits(folder) if text_column(table)]
    table = pd.read_csv(ROOT / "examples" / "messages.csv").rename(columns={"team": "label"})
    parts = train_test_split(table, test_size=0.3, stratify=table.label, random_state=0)
    return [Split("messages", *parts)]


def cases(tables: list[Split], draws: int) -> Iterator[tuple[str, list[Split]]]:
    """A title, and the tables whose results are averaged under it."""
    for table in tables:
        yield table.name, [table]
        if table.train.label.nunique() >= 10:
            shuffled = (table.train.sample(frac=1, random_state=seed) for seed in range(draws))
            few = (rows.groupby("label").head(EXAMPLES_OF_EACH_CLASS) for rows in shuffled)
            yield (
                f"{table.name}, ten a class",
                [Split(table.name, rows, table.test) for rows in few],
            )


def tfidf(texts: list[str]) -> Callable[[list[str]], Any]:
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    spelling = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True, min_df=2)
    return make_union(words, spelling).fit(texts).transform


def run_peer(features_for: Callable[[list[str]], Callable[..., Any]], table: Split) -> Result:
    """Logistic regression, with the penalty that does best on a fifth of the training rows."""
    train, test = (
        part[text_column(table)].fillna("").tolist() for part in (table.train, table.test)
    )
    start, labels = time.perf_counter(), table.train.label.astype(str).to_numpy()
    features = features_for(train)
    inputs = features(train)
    kept, held = train_test_split(
        np.arange(len(labels)), test_size=0.2, stratify=labels, random_state=0
    )

    def held_out_loss(penalty: float) -> float:
        peer = LogisticRegression(C=penalty, max_iter=300).fit(inputs[kept], labels[kept])
        return log_loss(labels[held], peer.predict_proba(inputs[held]), labels=peer.classes_)

    peer = LogisticRegression(C=min(PENALTIES, key=held_out_loss), max_iter=300).fit(inputs, labels)
    seconds, truth = time.perf_counter() - start, table.test.label.astype(str).to_numpy()
    probabilities = peer.predict_proba(features(test))
    accuracy = (peer.classes_[probabilities.argmax(axis=1)] == truth).mean()
    return Result(accuracy, log_loss(truth, probabilities, labels=peer.classes_), seconds)


def run_ours(service: Service, text_encoder: bool, table: Split) -> Result:
    return measure(service, as_csv(table.train), as_csv(table.test), text_encoder=text_encoder)


def print_upkeep(service: Service, table: Split) -> None:
    network, column = service.network(as_csv(table.train[:1_000])), text_column(table)
    first, second = timed_job(service, network), timed_job(service, network)
    seconds = []
    for text in table.test[column][:300]:
        start = time.perf_counter()
        service.predict(network, **{column: text})
        seconds.append(time.perf_counter() - start)
    print(f"\n{table.name}, up to 1,000 rows: a job takes {first:.1f} s, the next {second:.1f} s.")
    print(f"One text is answered in {1_000 * median(seconds):.1f} ms (median, client included).")


@click.command(help=__doc__)
@click.argument(
    "folder", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.option("--encoder", default="Xenova/all-MiniLM-L6-v2", help="Its name on the model hub.")
@click.option("--draws", default=3, help="Samples of ten examples a class, to average over.")
@click.option("--peers/--no-peers", default=True, help="They take most of the time.")
def main(folder: Path | None, encoder: str, draws: int, peers: bool) -> None:
    if not (tables := text_tables(folder)):
        raise click.UsageError(f"{folder} has no NAME.train.csv with a column of phrases.")
    encode = Session(read_folder(download(encoder), encoder)[0]).encode

    def vectors(texts: list[str]) -> Any:
        return np.array(list(map(encode, texts)), np.float32)

    one_core = sorted(os.sched_getaffinity(0))[:1]
    with (
        started_service("--text-encoder", encoder, cores=one_core) as service,
        threadpool_limits(1),
    ):
        methods = {
            "classifyd": partial(run_ours, service, False),
            "classifyd with the encoder": partial(run_ours, service, True),
        }
        if peers:
            methods["TF-IDF, logistic regression"] = partial(run_peer, tfidf)
            methods["Encoder, logistic regression"] = partial(run_peer, lambda _: vectors)
        print("Test accuracy, log loss, and seconds to train\n")
        print("| Table |", " | ".join(methods), "|\n|" + "---|" * (1 + len(methods)))
        for title, drawn in cases(tables, draws):
            cells = []
            for method in methods.values():
                figures = zip(*(astuple(method(table))[:3] for table in drawn), strict=True)
                cells.append("{:.1%} {:.3f} {:.1f} s".format(*map(fmean, figures)))
            print(f"| {title} |", " | ".join(cells), "|", flush=True)
        print_upkeep(service, tables[0])


if __name__ == "__main__":
    main()
