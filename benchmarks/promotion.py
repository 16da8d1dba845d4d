"""Which versions go live: after broken and harmless changes to loans, and month by month."""

from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

import click
import numpy as np
import pandas as pd

from benchmarks.accuracy_tables import as_csv, splits
from benchmarks.service import started_service
from tests.harness import Service, ok

TIMES = {"electricity": "time", "flights": "time_hour"}
Change = tuple[str, pd.DataFrame | None, pd.DataFrame | None, dict[str, Any]]
"""Its name, the rows that replace the first batch, the rows that are added, and the settings."""


def broken(rows: pd.DataFrame, more: pd.DataFrame, seed: int) -> Iterator[Change]:
    random = np.random.default_rng(seed)
    swapped, hundredth = {"good": "bad", "bad": "good"}, lambda table: table.int_rate / 100
    yield "a tiny network", None, None, {"recipe": "plain", "hidden_layers": [1], "epochs": 1}
    yield "no validation", None, None, {"validation_fraction": 0}
    yield "a copy with shuffled labels", None, rows.assign(label=random.permutation(rows.label)), {}
    yield "the labels swapped", rows.assign(label=rows.label.map(swapped)), None, {}
    yield "new rows with swapped labels", None, more.assign(label=more.label.map(swapped)), {}
    yield "a column divided by 100", rows.assign(int_rate=hundredth), None, {}
    yield "the same in new rows only", None, more.assign(int_rate=hundredth), {}
    yield "cut to 400 rows", rows.head(400), None, {}
    numbered = more.assign(label=(more.label == "bad").astype(int))
    yield "500 rows labelled 0 and 1", None, numbered.head(500), {}


def harmless(more: pd.DataFrame) -> Iterator[Change]:
    yield "the same rows again", None, None, {}
    yield "a fifth more rows", None, more, {}
    watched = (more.label == "good") & (more.revol_util > 70)
    yield "a real new class", None, more.assign(label=more.label.mask(watched, "watch")), {}


def goes_live(
    service: Service, network: str, rows: pd.DataFrame, change: Change, seed: int
) -> bool:
    """Leaves the network as it found it, with version 1 live."""
    _, replacing, added, settings = change
    for batch, table in {"first": replacing, "more": added}.items():
        if table is not None:
            assert service.put(f"{network}/batches/{batch}", data=as_csv(table)).ok
    job = service.train(network, settings=settings | {"seed": seed + 1})
    service.delete(f"{network}/batches/more")
    if replacing is not None:
        assert service.put(f"{network}/batches/first", data=as_csv(rows)).ok
    ok(service.patch(network, json={"live_version": 1}))
    return bool(job["promoted"])


def changes(service: Service, train: pd.DataFrame, test: pd.DataFrame, seeds: int) -> None:
    went_live: dict[str, list[bool]] = {}
    for seed in range(seeds):
        more, network = test.sample(len(train) // 5, random_state=seed), service.network()
        ok(service.put(f"{network}/batches/first", data=as_csv(train)), 201)
        service.train(network, settings={"seed": 1000 + seed})
        for change in [*(broken(train, more, seed) if seed < 2 else ()), *harmless(more)]:
            promoted = goes_live(service, network, train, change, seed)
            went_live.setdefault(change[0], []).append(promoted)
    print("| Change | Went live |\n|---|---|")
    for name, promoted in went_live.items():
        print(f"| {name} | {sum(promoted)} of {len(promoted)} |", flush=True)


def month_by_month(service: Service, name: str, rows: pd.DataFrame) -> None:
    """Each month is scored by the live version and by the newest, and then trained on."""
    first, *later = (month for _, month in rows.groupby(rows[TIMES[name]].str[:7]))
    network = service.network(as_csv(first))
    jobs, gated, newest = [service.train(network)], [], []
    for month in map(as_csv, later):
        for scores, query in ((gated, {}), (newest, {"_version": jobs[-1]["version"]})):
            scores.append(ok(service.post(f"{network}/evaluations", data=month, params=query)))
        service.upload(network, month)
        jobs.append(service.train(network))
    sizes = list(map(len, later))
    figures = [
        f"{fmean([s['accuracy'] for s in scores], sizes):.1%} "
        f"{fmean([s['log_loss'] for s in scores], sizes):.3f}"
        for scores in (gated, newest)
    ]
    held = sum(not job["promoted"] for job in jobs)
    print(f"| {name} | {held} of {len(jobs)} | {figures[0]} | {figures[1]} |", flush=True)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--seeds", default=20, help="For the harmless changes. The broken ones get two.")
@click.option("--months/--no-months", default=True)
def main(folder: Path, seeds: int, months: bool) -> None:
    tables = {split.name: split for split in splits(folder)}
    with started_service() as service:
        changes(service, tables["loans"].train, tables["loans"].test, seeds)
        if months:
            print(
                "\n| Table | Held back | Next month, live | Promoting always |\n|---|---|---|---|"
            )
            for name in TIMES:
                month_by_month(service, name, pd.concat([tables[name].train, tables[name].test]))


if __name__ == "__main__":
    main()
