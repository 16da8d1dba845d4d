"""Accuracy and time on default settings, beside the peers, on one core.

python -m benchmarks.accuracy [FOLDER] [--peer catboost ...] [--recorded FILE] [--wide] [--seeds N]
"""

import os
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import Any

import click
import pandas as pd
from sklearn.metrics import log_loss

from benchmarks.accuracy_peers import PEERS, REFERENCE, timed_fit
from benchmarks.accuracy_tables import Result, Split, as_csv, measure, splits, wide_split
from benchmarks.service import started_service

OURS = "classifyd"
USUAL_PEERS = (REFERENCE, "hist_gb", "torch_mlp")


def run_ours(tables: Sequence[Split], cores: int, **settings: Any) -> list[Result]:
    with started_service(cores=sorted(os.sched_getaffinity(0))[:cores]) as service:
        return [measure(service, as_csv(t.train), as_csv(t.test), **settings) for t in tables]


def run_peer(name: str, table: Split) -> Result:
    both = pd.concat([table.train, table.test], ignore_index=True)
    labels = both.pop("label").astype(str).to_numpy()
    both = both.astype(dict.fromkeys(both.select_dtypes(exclude="number").columns, "category"))
    cut = len(table.train)
    peer = PEERS[name](both[:cut])
    seconds = timed_fit(peer, both[:cut], labels[:cut])
    probabilities = peer.predict_proba(both[cut:])
    accuracy = (peer.classes_[probabilities.argmax(axis=1)] == labels[cut:]).mean()
    return Result(accuracy, log_loss(labels[cut:], probabilities, labels=peer.classes_), seconds)


def recorded_peers(file: Path, tables: Sequence[Split]) -> dict[str, list[Result]]:
    """The peers that the file has a result of for every table."""
    found = {}
    for peer, rows in pd.read_csv(file, index_col="table").groupby("peer"):
        if all(table.name in rows.index for table in tables):
            figures = rows.loc[
                [table.name for table in tables], ["accuracy", "log_loss", "seconds"]
            ]
            found[f"{peer} (recorded)"] = [Result(*row) for row in figures.to_numpy()]
    return found


def time_ratio(results: Sequence[Result], others: Sequence[Result]) -> float:
    return geometric_mean(a.seconds / b.seconds for a, b in zip(results, others, strict=True))


def summary(results: Sequence[Result]) -> str:
    accuracy, loss = (
        fmean(each.accuracy for each in results),
        fmean(each.log_loss for each in results),
    )
    return f"{accuracy:.2%} {loss:.4f}"


def print_tables(tables: Sequence[Split], results: dict[str, list[Result]]) -> None:
    def line(*cells: str) -> None:
        print("|", " | ".join(cells), "|")

    line("Test accuracy, log loss, time", *results, "Log loss over the best peer's")
    line(*["---"] * (len(results) + 2))
    ratios = []
    for table, ours, *peers in zip(tables, *results.values(), strict=True):
        ratios.append(ours.log_loss / min(peer.log_loss for peer in peers))
        cells = [f"{summary([each])} {each.seconds:.2f} s" for each in (ours, *peers)]
        line(table.name, *cells, f"{ratios[-1]:.3f}")
    line("Mean", *map(summary, results.values()), f"{geometric_mean(ratios):.3f} (geometric)")
    if reference := results.get(REFERENCE):
        times = [
            "" if "recorded" in name else f"{time_ratio(column, reference):.2f}x"
            for name, column in results.items()
        ]
        line(f"Time over {REFERENCE}'s", *times, "")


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
@click.option("--peer", "peers", multiple=True, type=click.Choice(list(PEERS)))
@click.option(
    "--recorded",
    type=click.Path(exists=True, path_type=Path),
    help="Peers' earlier results: a CSV file of table, peer, accuracy, log_loss and seconds.",
)
@click.option("--skip", multiple=True, help="A table to leave out.")
@click.option("--wide", is_flag=True, help="Generated tables of 10,000 columns, beside a lasso.")
@click.option("--seeds", default=1, help="Also train with more seeds, on two cores.")
@click.option("--floor", is_flag=True, help="Also show what the floor encoding costs.")
def main(
    folder: Path | None,
    peers: Sequence[str],
    recorded: Path | None,
    skip: Sequence[str],
    wide: bool,
    seeds: int,
    floor: bool,
) -> None:
    tables = [wide_split(0), wide_split(1)] if wide else list(splits(folder))
    if not (tables := [table for table in tables if table.name not in skip]):
        raise click.UsageError(f"{folder} has no file named NAME.train.csv or NAME.train.csv.gz.")
    results = {OURS: (ours := run_ours(tables, cores=1))}
    for name in peers or (() if recorded else ("lasso",) if wide else USUAL_PEERS):
        run_peer(name, next(splits(None)))  # pays for lazy imports
        results[name] = [run_peer(name, table) for table in tables]
    print_tables(tables, results | (recorded_peers(recorded, tables) if recorded else {}))
    gaps = [each.reported_accuracy - each.accuracy for each in ours if each.reported_accuracy]
    print(f"\nReported accuracy less test accuracy: {100 * fmean(gaps):+.2f} points on average")
    every_seed = list(ours)
    for seed in range(1, seeds):
        every_seed += (others := run_ours(tables, cores=2, seed=seed))
        print(
            f"Seed {seed}: {summary(others)}; {time_ratio(ours, others):.2f}x as fast on two cores"
        )
    if seeds > 1:
        print(f"Over {seeds} seeds: {summary(every_seed)}")
    if floor:
        print_floor(tables, ours, run_ours(tables, cores=2, encoding="floor"))


if __name__ == "__main__":
    main()
