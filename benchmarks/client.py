"""What the Python client and the command line add to raw HTTP, on small and large inputs.

Run with `python -m benchmarks.client`. Raw HTTP is http.client on an open connection, with the
body that one would write by hand, and for the command line it is curl.
"""

import http.client
import json
import os
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from benchmarks.ingest import as_csv, make_table
from benchmarks.service import running_service
from classifyd import Client, ServiceWarning
from tests.harness import PENGUIN, PENGUINS

FILE_ROWS = 200_000
MEMORY_ROWS = 30_000
COMMAND = str(Path(sys.executable).with_name("classifyd"))

Action = Callable[[], object]


def compare(case: str, raw: Action, ours: Action, repeats: int) -> None:
    """The two take turns, so that a busy moment slows both."""
    times: tuple[list[float], list[float]] = ([], [])
    for _ in range(repeats):
        for action, taken in zip((raw, ours), times, strict=True):
            started = time.perf_counter()
            action()
            taken.append(1000 * (time.perf_counter() - started))
    before, after = map(median, times)
    print(f"  {case:36}{before:10.2f}{after:11.2f}{after - before:+10.2f}", flush=True)


def heading(title: str, raw: str) -> None:
    print(f"{title + ', median ms':38}{raw:>10}{'classifyd':>11}{'added':>10}")


def run(*command: object) -> None:
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    subprocess.run(list(map(str, command)), check=True, **quiet)


def time_client(client: Client, large: Path) -> None:
    connection = http.client.HTTPConnection(client.url.removeprefix("http://"))

    def raw(path: str, make_body: Callable[[], Any], method: str = "POST") -> Action:
        def send() -> object:
            connection.request(method, f"/v1/networks/{path}", make_body())
            reply = connection.getresponse()
            assert reply.status < 300, reply.read()
            return json.loads(reply.read())

        return send

    def predicting(case: str, name: str, rows: Any, write: Callable[[Any], Any], n: int) -> None:
        ours = partial(client.network(name).predict, rows)
        compare(f"predict {case}", raw(f"{name}/predictions", partial(write, rows)), ours, n)

    def array_as_json(rows: Any) -> str:
        return json.dumps({"rows": rows.tolist()})

    frame = make_table(MEMORY_ROWS).to_pandas().drop(columns="label")
    numbers = frame.filter(like="size").to_numpy()
    client.create("numbers").upload(numbers[:2000], numbers[:2000, 0] * numbers[:2000, 1] > 0)
    client.network("numbers").train(settings={"recipe": "plain", "epochs": 5})
    as_text = partial(pd.DataFrame.to_csv, index=False)

    heading("Python client", "raw")
    predicting("one dict", "penguins", PENGUIN, json.dumps, 500)
    predicting("a file of 344 rows", "penguins", PENGUINS, Path.read_bytes, 50)
    predicting("a frame of 344 rows", "penguins", pd.read_csv(PENGUINS), as_text, 50)
    predicting(f"{MEMORY_ROWS:,} dicts", "table", frame.to_dict("records"), json.dumps, 3)
    predicting(f"an array of {MEMORY_ROWS:,} rows", "numbers", numbers, array_as_json, 3)
    predicting(f"a frame of {MEMORY_ROWS:,} rows", "table", frame, as_text, 3)
    predicting(f"a file of {FILE_ROWS:,} rows", "table", large, Path.read_bytes, 3)
    for name, file, rows, repeats in (("a", PENGUINS, 344, 10), ("b", large, FILE_ROWS, 3)):
        network = client.create(name, "species" if file == PENGUINS else "label")
        by_hand = raw(f"{name}/batches/one", file.read_bytes, "PUT")
        ours = partial(network.upload, file, batch="one")
        compare(f"upload a file of {rows:,} rows", by_hand, ours, repeats)
    by_hand = raw("penguins/jobs?wait=50", bytes)
    compare("train on 344 rows", by_hand, client.network("penguins").train, 3)


def use_bytecode(folder: Path) -> None:
    """An installed package has its bytecode, which a checkout may lack."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = str(folder)
    run(sys.executable, "-c", "import classifyd.cli.main, classifyd.cli.file_batches, rich.cells")


def time_commands(url: str, large: Path) -> None:
    def curl(path: str, *options: object) -> None:
        run("curl", "--fail", "--noproxy", "*", *options, f"{url}/v1/networks/{path}")

    def train_by_curl(name: str, file: Path, settings: dict[str, Any]) -> None:
        curl(f"{name}/batches/one", "--upload-file", file)
        curl(f"{name}/jobs?wait=50", "--data", json.dumps({"settings": settings}))

    heading("Command line", "curl")
    for name, file, rows, n in (("penguins", PENGUINS, 344, 7), ("table", large, FILE_ROWS, 2)):
        options = ("--header", "Accept: text/csv", "--request", "POST", "--upload-file", file)
        ours = partial(run, COMMAND, "predict", name, file, "--url", url)
        compare(f"predict {rows:,} rows", partial(curl, f"{name}/predictions", *options), ours, n)
    cases = (("a", PENGUINS, 344, {}), ("b", large, FILE_ROWS, {"recipe": "plain", "epochs": 1}))
    for name, file, rows, settings in cases:
        options = ("--name", name, "--batch", "one", "--url", url)
        sets = [f"--set={key}={value}" for key, value in settings.items()]
        ours = partial(run, COMMAND, "train", file, *options, *sets)
        compare(f"train on {rows:,} rows", partial(train_by_curl, name, file, settings), ours, 2)


def time_starting() -> None:
    python = partial(run, sys.executable, "-c")
    heading("Starting", "python")
    statement = "from classifyd import Client"
    compare(statement, partial(python, ""), partial(python, statement), 7)
    compare("classifyd --help", partial(python, ""), partial(run, COMMAND, "--help"), 7)
    print("  Target for the import: under 150 ms added.")


def main() -> None:
    warnings.simplefilter("ignore", ServiceWarning)
    with (
        running_service("--web-workers", "1", "--train-workers", "1") as url,
        TemporaryDirectory() as folder,
        Client(url, key="", progress=False) as client,
    ):
        large = Path(folder, "large.csv")
        large.write_bytes(as_csv(make_table(FILE_ROWS)))
        client.create("penguins", "species").upload(PENGUINS)
        client.create("table").upload(make_table(2000))
        for name in ("penguins", "table"):
            client.network(name).train()
        time_client(client, large)
        use_bytecode(Path(folder, "bytecode"))
        time_commands(url, large)
        time_starting()


if __name__ == "__main__":
    main()
