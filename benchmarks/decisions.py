"""Costs, a promised accuracy, warnings, reasons and suspect labels, on each table's test file.

Run with `python -m benchmarks.decisions [FOLDER]... [--only TABLE]...`.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean

import click
import numpy as np

from benchmarks.accuracy_tables import Split, as_csv, splits
from benchmarks.decisions_reasons import REASONS_HEADER, measure_reasons
from benchmarks.decisions_suspects import SUSPECTS_HEADER, SUSPECTS_TABLES, measure_suspects
from benchmarks.service import started_service
from tests.harness import Service, ok

COSTS = (3, 10)
PROMISE = 0.95
_SIMULATIONS = 50


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n{title}\n")
    for cells in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(cells)} |")


def cost_over_hindsight(
    chances: np.ndarray, rare: np.ndarray, flagged: np.ndarray, cost: int
) -> float:
    ranked = rare[np.argsort(-chances)]
    alarms, found = (np.r_[0, each.cumsum()] for each in (~ranked, ranked))
    best = (alarms + cost * (rare.sum() - found)).min()
    return max(np.where(flagged, ~rare, cost * rare).sum(), 1) / max(best, 1)


def measure_costs(service: Service, network: str, table: Split) -> list[float]:
    """For each cost: ours, and that of exact probabilities, which hindsight also beats by luck."""
    label, ratios = table.train.label.value_counts().idxmin(), []
    rare, random = (table.test.label == label).to_numpy(), np.random.default_rng(0)
    for cost in COSTS:
        ok(service.patch(network, json={"decision": {"miss_costs": {str(label): cost}}}))
        path = f"{network}/predictions?_probabilities=true"
        answer = ok(service.post(path, data=as_csv(table.test)))
        chances = np.array(answer["probabilities"])[:, answer["classes"].index(label)]
        flagged = np.array(answer["labels"]) == label
        drawn = random.random((_SIMULATIONS, len(rare))) < chances
        ratios.append(cost_over_hindsight(chances, rare, flagged, cost))
        ratios.append(fmean(cost_over_hindsight(chances, each, flagged, cost) for each in drawn))
    return ratios


def measure_promise(service: Service, network: str, table: Split) -> list[str]:
    ok(service.patch(network, json={"decision": {"min_accuracy": PROMISE}}))
    tested = ok(service.post(f"{network}/evaluations", data=as_csv(table.test)))
    most = ok(service.get(f"{network}/versions/1"))["promisable_accuracy"]
    accuracy = "says that it cannot" if most < PROMISE else f"{tested['accuracy'] or 0:.1%}"
    # Each of these warnings ends by counting its rows: "in 3 rows (the first is row 7)."
    odd = sum(
        int(each["message"].rpartition(", in ")[2].split()[0].replace(",", ""))
        for each in tested["warnings"]
        if each["code"] in ("out_of_range", "unfamiliar_text")
    )
    return [f"{most:.1%}", f"{tested['answered']:.1%}", accuracy, f"{odd / tested['rows']:.2%}"]


@click.command(help=__doc__)
@click.argument("folders", nargs=-1, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--only", multiple=True, help="Measure just this table.")
def main(folders: Sequence[Path], only: Sequence[str]) -> None:
    tables = [table for folder in folders or [None] for table in splits(folder)]
    costs, promises, reasons, suspects = {}, [], [], []
    with started_service() as service:
        for table in (table for table in tables if table.name in only or not only):
            network = service.network(as_csv(table.train))
            service.train(network)
            reasons.append([table.name, *measure_reasons(service, network, table)])
            promises.append([table.name, *measure_promise(service, network, table)])
            if table.train.label.nunique() == 2:
                costs[table.name] = measure_costs(service, network, table)
            if table.name in SUSPECTS_TABLES:
                suspects.append([table.name, *measure_suspects(service, table)])
    if costs:
        costs["mean"] = np.mean(list(costs.values()), axis=0)
        print_table(
            "Cost over that of the best threshold in hindsight",
            ["Table", *(text for cost in COSTS for text in (f"A miss costs {cost}", "If exact"))],
            ([name, *(f"{ratio - 1:+.1%}" for ratio in ratios)] for name, ratios in costs.items()),
        )
    header = ["Table", "Promisable", "Answered", "Accuracy", "Rows warned of, at most"]
    print_table(f"With min_accuracy {PROMISE}", header, promises)
    print_table("Reasons, in CPU milliseconds a row", ["Table", *REASONS_HEADER], reasons)
    print_table("Changed labels among as many suspects", ["Table", *SUSPECTS_HEADER], suspects)


if __name__ == "__main__":
    main()
