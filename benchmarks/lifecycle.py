"""One row of a million, the monitor after ten million predictions, and what recording costs."""

import time
from collections.abc import Callable
from statistics import median

import click
import numpy as np
import pandas as pd

from benchmarks.load import SERVER_CORE, Call, requests_per_second
from benchmarks.service import started_service
from tests.harness import PENGUIN, PENGUINS, Service, eventually, ok

QUICK = {"recipe": "plain", "epochs": 1}


def milliseconds(request: Callable[[int], object], repeats: int = 5) -> str:
    times = []
    for repeat in range(repeats):
        started = time.perf_counter()
        ok(request(repeat))
        times.append(time.perf_counter() - started)
    return f"{median(times) * 1000:.0f} ms, at worst {max(times) * 1000:.0f}"


def table(rows: int) -> pd.DataFrame:
    random = np.random.default_rng(0)
    columns = {f"x{at}": random.normal(size=rows).round(3) for at in range(16)}
    columns |= {f"c{at}": random.choice(list("abcdefgh"), rows) for at in range(4)}
    return pd.DataFrame(columns | {"label": np.where(columns["x0"] > 0, "yes", "no")})


def one_row(service: Service, rows: int) -> None:
    keyed = table(rows).assign(key=[f"customer-{number}" for number in range(rows)])
    row = f"{service.network(keyed.to_csv(index=False).encode(), key='key')}/rows/customer-"
    actions = {
        "Read": lambda n: service.get(f"{row}{rows // 2 + n}"),
        "Correct": lambda n: service.patch(f"{row}{rows // 3 + n}", json={"label": "no"}),
        "Erase": lambda n: service.delete(f"{row}{rows // 3 + n}"),
    }
    for name, action in actions.items():
        print(f"| {name} one row of {rows:,}, in one batch | {milliseconds(action)} |", flush=True)


def monitor(service: Service, predictions: int) -> None:
    rows = table(100_000)
    network, body = service.network(rows[:5000].to_parquet()), rows.to_parquet()
    service.train(network, settings=QUICK)
    for _ in range(predictions // len(rows)):
        service.post(f"{network}/predictions", data=body).raise_for_status()
    eventually(lambda: ok(service.get(f"{network}/monitor"))["predictions"] == predictions)
    figure = milliseconds(lambda _: service.get(f"{network}/monitor"), 21)
    print(f"| Monitor after {predictions:,} predictions | {figure} |", flush=True)


def recording(service: Service, seconds: int) -> None:
    """wrk repeats one key, which costs the index a little less than distinct ones would."""
    rows = pd.read_csv(PENGUINS).rename_axis("key").to_csv().encode()
    network = service.network(rows, label="species", key="key")
    service.train(network)
    call = Call.of_json(f"{service.url}{network}/predictions", PENGUIN | {"key": "a"})
    rates: dict[int, list[float]] = {0: [], 1: []}
    for days in (0, 1) * 3:
        ok(service.patch(network, json={"record_days": days}))
        rates[days].append(requests_per_second(call, seconds))
    off, on = median(rates[0]), median(rates[1])
    dropped = ok(service.get(f"{network}/monitor"))["dropped"]
    print(f"| One-row predictions a second | {off:,.0f} |")
    print(f"| The same, recorded | {on:,.0f} ({on / off:.0%}), {dropped} dropped |")


@click.command(help=__doc__)
@click.option("--rows", default=1_000_000)
@click.option("--predictions", default=10_000_000)
@click.option("--seconds", default=3)
def main(rows: int, predictions: int, seconds: int) -> None:
    print("| Measure | Result |\n|---|---|")
    with started_service("--web-workers", "1", cores=[SERVER_CORE]) as service:
        one_row(service, rows)
        monitor(service, predictions)
        recording(service, seconds)


if __name__ == "__main__":
    main()
