"""Accuracy and time on default settings, beside the peers, on one core and then on two.

Run with `python -m benchmarks.accuracy [FOLDER] [--also catboost] [--also realmlp] [--seeds N]`.
"""

import math
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import Any

import click
import pandas as pd
from sklearn.metrics import log_loss

from benchmarks.accuracy_peers import ON_REQUEST, REFERENCE, USUAL, timed_fit
from benchmarks.accuracy_tables import Result, Split, as_csv, measure, splits
from benchmarks.service import started_service

OURS = "classifyd"


def run_ours(tables: Sequence[Split], cores: int, **settings: Any) -> list[Result]:
    with started_service(cores=sorted(os.sched_getaffinity(0))[:cores]) as service:
        return [measure(service, as_csv(t.train), as_csv(t.test), **settings) for t in tables]


def run_peer(make: Callable[[pd.DataFrame], Any], table: Split) -> Result:
    both = pd.concat([table.train, table.test], ignore_index=True)
    labels = both.pop("label").astype(str).to_numpy()
    both = both.astype(dict.fromkeys(both.select_dtypes(exclude="number").columns, "category"))
    cut = len(table.train)
    peer = make(both[:cut])
    seconds = timed_fit(peer, both[:cut], labels[:cut])
    probabilities = peer.predict_proba(both[cut:])
    accuracy = (peer.classes_[probabilities.argmax(axis=1)] == labels[cut:]).mean()
    return Result(accuracy, log_loss(labels[cut:], probabilities, labels=peer.classes_), seconds)


def time_ratio(results: Sequence[Result], others: Sequence[Result]) -> float:
    return geometric_mean(a.seconds / b.seconds for a, b in zip(results, others, strict=True))


def print_tables(tables: Sequence[Split], results: dict[str, list[Result]]) -> None:
    def line(title: str, cells: Sequence[str]) -> None:
        print(f"{title:16}" + "".join(f"{cell:>24}" for cell in cells))

    def cell(accuracy: float, loss: float, duration: str) -> str:
        return f"{accuracy:.2%}  {loss:.4f} {duration:>7}"

    print(f"Test accuracy, log loss and seconds on one core; last, time over {REFERENCE}'s")
    line("", list(results))
    for table, *row in zip(tables, *results.values(), strict=True):
        line(
            table.name, [cell(each.accuracy, each.log_loss, f"{each.seconds:.2f}") for each in row]
        )
    means = [
        cell(
            fmean(each.accuracy for each in column),
            fmean(each.log_loss for each in column),
            f"{time_ratio(column, results[REFERENCE]):.2f}x",
        )
        for column in results.values()
    ]
    line("mean", means)


def print_laggards(tables: Sequence[Split], results: dict[str, list[Result]]) -> None:
    behind = []
    for table, ours, *peers in zip(tables, *results.values(), strict=True):
        best = max(peer.accuracy for peer in peers)
        standard_error = math.sqrt(best * (1 - best) / len(table.test))
        if best - ours.accuracy > max(0.015, 2 * standard_error):
            behind.append(f"{table.name} by {100 * (best - ours.accuracy):.1f}")
    names = ", ".join(behind) or "none"
    print(f"Behind the best peer by over 1.5 points and two standard errors: {names}")


def print_floor(tables: Sequence[Split], argmax: Sequence[Result], floor: Sequence[Result]) -> None:
    print("Accuracy under floor, and points over argmax")
    for table, usual, result in zip(tables, argmax, floor, strict=True):
        points = 100 * (result.accuracy - usual.accuracy)
        classes = table.train.label.nunique()
        print(f"  {table.name:14}{classes:3} classes {result.accuracy:8.2%} {points:+6.1f}")


@click.command(help=__doc__)
@click.argument(
    "folder", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.option("--also", multiple=True, type=click.Choice(list(ON_REQUEST)), help="A slow peer.")
@click.option("--seeds", default=1, help="Train with this many seeds, to show their spread.")
def main(folder: Path | None, also: Sequence[str], seeds: int) -> None:
    tables = list(splits(folder))
    if not tables:
        raise click.UsageError(f"{folder} has no file named NAME.train.csv or NAME.train.csv.gz.")
    ours = run_ours(tables, cores=1)
    results = {OURS: ours}
    for name, make in (USUAL | {name: ON_REQUEST[name] for name in also}).items():
        run_peer(make, min(tables, key=lambda table: len(table.train)))  # pays for lazy imports
        results[name] = [run_peer(make, table) for table in tables]
    print_tables(tables, results)
    print_laggards(tables, results)
    gaps = [each.reported_accuracy - each.accuracy for each in ours if each.reported_accuracy]
    print(f"Reported accuracy less test accuracy: {100 * fmean(gaps):+.2f} points on average")
    print(f"On two cores: {time_ratio(ours, run_ours(tables, cores=2)):.2f}x as fast as on one")
    for seed in range(1, seeds):
        others = run_ours(tables, cores=2, seed=seed)
        accuracy, loss = (
            fmean(each.accuracy for each in others),
            fmean(each.log_loss for each in others),
        )
        print(f"With seed {seed}: {accuracy:.2%}  {loss:.4f}")
    print_floor(tables, ours, run_ours(tables, cores=2, encoding="floor"))


if __name__ == "__main__":
    main()
