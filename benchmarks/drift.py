"""Whether drift stays quiet on a table's test file, and names each column that is then broken.

FOLDER has NAME.train.csv.gz and NAME.test.csv.gz. Every column is broken in turn, for at most 500
rows that follow the whole unchanged file. A number column counts if 10 of those cells change.
"""

import io
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
import pandas as pd

from classifyd.limits import Limits
from classifyd.model.drift import Reference, reference_of
from classifyd.tables import (
    Converter,
    Features,
    Notes,
    ReadOptions,
    Summary,
    Table,
    build_dataset,
    prepare_batch,
    read_table,
)

FAULTS = ("times 100", "over 100", "times 2.54", "empty", "a third renamed")
ROWS = 500
FEWEST_CHANGED = 10


def table_of(rows: pd.DataFrame) -> Table:
    return read_table(io.BytesIO(rows.to_csv(index=False).encode()), ReadOptions(), Limits())


def broken(cells: pd.Series, kind: str) -> Iterator[tuple[str, pd.Series]]:
    yield "empty", cells.where(np.zeros(len(cells), bool))
    if kind == "category":
        values = cells.dropna().drop_duplicates()
        chosen = values.sample(max(1, round(len(values) / 3)), random_state=0)
        yield "a third renamed", cells.where(~cells.isin(chosen), "new " + cells.astype(str))
    elif kind == "number" and (cells.fillna(0) != 0).sum() >= FEWEST_CHANGED:
        yield from zip(FAULTS, (cells * 100, cells / 100, cells * 2.54), strict=False)


def drifted(reference: Reference, requests: list[Features]) -> set[str]:
    counts, recent = np.zeros((2, *reference.counts.shape))
    for features in requests:
        reference.count(features, counts, recent)
    drifts = (*reference.drift(counts).items(), *reference.recent_drift(recent).items())
    return {name for name, drift in drifts if drift >= 1}


def measure(train: Path) -> tuple[int, dict[str, list[bool]]]:
    options = {"label": "label", "classes": None, "columns": {}}
    batch = prepare_batch(table_of(pd.read_csv(train)), known=Summary(), limits=Limits(), **options)
    dataset = build_dataset([batch.data], **options)
    reference, converter = (
        reference_of(dataset),
        Converter(dataset.columns, "label", dataset.classes),
    )
    test = pd.read_csv(str(train).replace(".train.", ".test."))
    unchanged = converter.features(table_of(test), Notes())
    named, first = defaultdict(list), test[:ROWS]
    for name, kind in reference.kinds.items():
        for fault, cells in broken(first[name], kind):
            features = converter.features(table_of(first.assign(**{name: cells})), Notes())
            named[fault].append(name in drifted(reference, [unchanged, features]))
    return len(drifted(reference, [unchanged])), named


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    print(f"| Table | False alerts | {' | '.join(FAULTS)} |\n|---|---|{'---|' * len(FAULTS)}")
    totals, all_false = defaultdict(list), 0

    def show(name: str, false_alerts: int, named: dict[str, list[bool]]) -> None:
        cells = [
            f"{sum(named[each])} of {len(named[each])}" if named[each] else "" for each in FAULTS
        ]
        print(f"| {name} | {false_alerts} | {' | '.join(cells)} |", flush=True)

    for train in sorted(folder.glob("*.train.csv.gz")):
        false_alerts, named = measure(train)
        show(train.name.partition(".")[0], false_alerts, named)
        all_false += false_alerts
        for fault, results in named.items():
            totals[fault] += results
    show("all", all_false, totals)


if __name__ == "__main__":
    main()
