"""What one row, the monitor and recording cost, in a new network and after years of use."""

import time
from collections.abc import Callable
from dataclasses import replace
from hashlib import sha256
from statistics import median
from urllib.parse import urlencode

import click
import numpy as np
import pandas as pd
from requests import Response

from benchmarks.load import SERVER_CORE, Call, requests_per_second
from benchmarks.service import started_service
from classifyd.catalog import summaries
from classifyd.store import Store, records
from classifyd.store.files.blobs import Blob
from classifyd.store.key_index import hash_keys
from tests.harness import PENGUIN, PENGUINS, Service, eventually, ok

QUICK = {"recipe": "plain", "epochs": 1}


def milliseconds(request: Callable[[int], Response], repeats: int = 5) -> str:
    times = []
    for repeat in range(repeats):
        started = time.perf_counter()
        request(repeat).raise_for_status()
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


def one_row_of_many_batches(service: Service, count: int) -> None:
    """As after that many outcomes, sent one by one."""
    rows = table(200).assign(key=[f"first-{number}" for number in range(200)])
    network = service.network(rows.to_csv(index=False).encode(), key="key", record_days=1)
    service.train(network, settings=QUICK)
    row = rows.iloc[0].to_dict()
    copy_batch(service, network, service.upload(network, row | {"key": "k00000000"})["id"], count)

    def outcome(n: int) -> Response:
        service.predict(network, **row | {"key": f"asked-{n}"})
        return service.post(f"{network}/outcomes", json=[{"key": f"asked-{n}", "label": "no"}])

    def old(n: int) -> str:
        return f"{network}/rows/k{count // 22 * (n + 1):08}"

    actions = {
        "Upload": lambda n: service.post(f"{network}/batches", json=row | {"key": f"new-{n}"}),
        "Predict, and send the outcome of": outcome,
        "Read": lambda n: service.get(old(n)),
        "Correct": lambda n: service.patch(old(n), json={"label": "no"}),
        "Erase": lambda n: service.delete(old(n)),
    }
    for name, action in actions.items():
        print(
            f"| {name} one row, with {count:,} batches | {milliseconds(action, 21)} |", flush=True
        )
    started = time.perf_counter()
    service.train(network, settings=QUICK)
    print(f"| Train for one epoch on those | {time.perf_counter() - started:.1f} s |", flush=True)


def copy_batch(service: Service, path: str, batch_id: str, count: int) -> None:
    """Straight into the store, each time with another key, since uploading would take long."""
    store, name = Store(str(service.store)), path.rpartition("/")[2]
    for numbers in np.array_split(np.arange(1, count), 1 + count // 1000):
        with store.writing(name) as transaction:
            network = records.networks.named(transaction, name)
            batch = records.batches.find(transaction, network.id, batch_id)
            blob, summary = records.batches.with_summary(transaction, batch)
            index = records.row_keys.of_batches(transaction, network.id, [batch.added])
            same = {
                "network_id": network.id,
                "rows": 1,
                "summary": summary.to_json(),
                "warnings": [],
            }
            for clock, number in enumerate(numbers.tolist(), network.clock + 1):
                data = blob.inline.replace(b"k00000000", (key := f"k{number:08}").encode())
                own = Blob(sha256(data).hexdigest(), inline=data)
                batch = records.batches.add(
                    transaction, own, id=key, position=clock, added=clock, **same
                )
                index["key"], index["batch"] = hash_keys([key]), clock
                records.row_keys.add(transaction, network.id, index)
            whole = summaries.after_changing(transaction, network, batch).to_json()
            records.networks.change(transaction, network, clock=clock, summary=whole)


def monitor_over_weeks(service: Service, columns: int) -> None:
    """One hour's counts are copied into each of 90 days', with a new version every week."""
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(500, columns)).round(3))
    rows = rows.add_prefix("x").assign(label=lambda it: it["x0"] > 0)
    network = service.network(rows.to_parquet(), settings=QUICK)
    weeks = 13
    for _ in range(weeks):
        service.train(network, promote=True)
    service.post(f"{network}/predictions", data=rows.to_parquet()).raise_for_status()
    eventually(lambda: ok(service.get(f"{network}/monitor"))["predictions"])
    name = network.rpartition("/")[2]
    with Store(str(service.store)).writing(name) as transaction:
        network_id = records.networks.named(transaction, name).id
        [tally] = records.tallies.since(transaction, network_id, 1)
        for hours in range(90 * 24, 0, -1):
            older = replace(tally, version=weeks - hours // (7 * 24))
            records.tallies.add(transaction, network_id, time.time() - 3600 * hours, older)
    for days in (1, 7, 90):
        figure = milliseconds(
            lambda _, days=days: service.get(f"{network}/monitor?days={days}"), 11
        )
        print(
            f"| Monitor of {days} days, each hour busy, {columns} columns | {figure} |", flush=True
        )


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
    """Each prediction has a random key of its own."""
    rows = pd.read_csv(PENGUINS).rename_axis("key").to_csv().encode()
    network = service.network(rows, label="species", key="key")
    service.train(network)
    call = Call(f"{service.url}{network}/predictions?{urlencode(PENGUIN)}&key=k", numbered=True)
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
@click.option("--batches", default=100_000)
@click.option("--predictions", default=10_000_000)
@click.option("--seconds", default=3)
def main(rows: int, batches: int, predictions: int, seconds: int) -> None:
    print("| Measure | Result |\n|---|---|")
    with started_service("--web-workers", "1", cores=[SERVER_CORE]) as service:
        one_row(service, rows)
        for count in (100, batches):
            one_row_of_many_batches(service, count)
        monitor(service, predictions)
        for columns in (20, 200):
            monitor_over_weeks(service, columns)
        recording(service, seconds)


if __name__ == "__main__":
    main()
