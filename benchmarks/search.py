"""What a search gains over an ordinary job, and how much sooner two workers finish it than one.

Run with `python -m benchmarks.search [FOLDER]`, on two idle cores.
"""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import click

from benchmarks.accuracy_tables import Split, as_csv, splits
from benchmarks.service import started_service
from tests.harness import Service, ok


@dataclass(frozen=True)
class Trained:
    seconds: float
    tested: dict[str, Any]
    version: dict[str, Any]


@contextmanager
def warm_service(workers: int, cores: int) -> Iterator[Service]:
    """Its workers have imported Optuna, so that no timed search pays for that."""
    options = ("--web-workers", "1", "--train-workers", str(workers))
    with started_service(*options, cores=sorted(os.sched_getaffinity(0))[:cores]) as service:
        service.train(service.penguins(), settings={"epochs": 1}, search={"trials": 8})
        yield service


def train(service: Service, table: Split, **job: Any) -> Trained:
    network = service.network(as_csv(table.train))
    started = time.perf_counter()
    path = service.submit(network, **job)
    while not (reply := ok(service.get(path, params={"wait": 50})))["ended_at"]:
        pass
    seconds = time.perf_counter() - started
    assert reply["state"] == "succeeded", reply["error"]
    tested = ok(service.post(f"{network}/evaluations", data=as_csv(table.test)))
    return Trained(seconds, tested, ok(service.get(f"{network}/versions/1")))


def mean(results: Sequence[Trained], measure: str) -> float:
    return fmean(each.tested[measure] for each in results)


def print_row(title: str, *columns: Sequence[Trained]) -> None:
    cells = [
        f"{mean(results, 'accuracy'):11.2%}{mean(results, 'log_loss'):8.4f}"
        f"{fmean(each.seconds for each in results):7.1f}"
        for results in columns
    ]
    print(f"{title:16}" + "".join(cells), flush=True)


def print_gain(title: str, results: Sequence[Trained], usual: Sequence[Trained]) -> None:
    loss = mean(results, "log_loss") / mean(usual, "log_loss") - 1
    points = 100 * (mean(results, "accuracy") - mean(usual, "accuracy"))
    print(f"{title}: mean log loss {loss:+.1%}, accuracy {points:+.2f} points")


def compare_quality(tables: Sequence[Split], search: dict[str, int]) -> dict[str, Trained]:
    print("Test accuracy, log loss and seconds, with two workers on two cores")
    print(f"{'':16}{'auto':>26}{'search':>26}")
    rows = []
    with warm_service(workers=2, cores=2) as service:
        for table in tables:
            found = train(service, table, search=search)
            rows.append((train(service, table), found))
            print_row(table.name, *([each] for each in rows[-1]))
    usual, searched = zip(*rows, strict=True)
    print_row("mean", usual, searched)
    print_gain("Search, against auto", searched, usual)
    reported = [each.version["metrics"] for each in searched]
    print(
        f"The searches' versions reported {fmean(each['accuracy'] for each in reported):.2%} "
        f"and {fmean(each['log_loss'] for each in reported):.4f}."
    )
    return {table.name: found for table, found in zip(tables, searched, strict=True)}


def compare_workers(
    tables: Sequence[Split], search: dict[str, int], by_two: dict[str, Trained]
) -> None:
    """A lone worker puts idle cores to use, so it is timed both without and with the second."""
    two = sum(by_two[table.name].seconds for table in tables)
    print(f"Searching {', '.join(table.name for table in tables)}")
    print(f"  two workers on two cores {two:7.1f} s")
    for cores, title in ((1, "one worker on one core"), (2, "one worker on two cores")):
        with warm_service(workers=1, cores=cores) as service:
            by_one = {table.name: train(service, table, search=search) for table in tables}
        one = sum(each.seconds for each in by_one.values())
        same = all(each.tested == by_two[name].tested for name, each in by_one.items())
        verdict = "the same results" if same else "DIFFERENT results"
        print(f"  {title:24} {one:7.1f} s, {one / two:.2f}x as long, {verdict}", flush=True)
    print("  Target, with a core for each worker: 1.8x.")


@click.command(help=__doc__)
@click.argument(
    "folder", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.option("--trials", default=30, show_default=True)
@click.option("--only", multiple=True, help="A table to run, in place of all.")
@click.option(
    "--timed", default=2, show_default=True, help="How many tables of middling size to time again."
)
def main(folder: Path | None, trials: int, only: Sequence[str], timed: int) -> None:
    tables = [table for table in splits(folder) if not only or table.name in only]
    if not tables or len(os.sched_getaffinity(0)) < 2:
        raise click.UsageError("This needs two cores, and a table named NAME.train.csv[.gz].")
    searched = compare_quality(tables, {"trials": trials})
    by_size = sorted(tables, key=lambda table: len(table.train))
    if middling := by_size[max(len(tables) - timed, 0) // 2 :][:timed]:
        compare_workers(middling, {"trials": trials}, searched)


if __name__ == "__main__":
    main()
