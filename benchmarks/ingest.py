"""How quickly rows get in: a large CSV file, many tiny batches, and every format.

Run with `python -m benchmarks.ingest`. It reads the service's peak memory from /proc.
"""

import gzip
import io
import re
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import openpyxl
import orjson
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks.service import started_service
from tests.harness import Service, ok

LARGE_CSV_ROWS = 1_000_000
TINY_BATCHES = 10_000
FORMAT_ROWS = (100, 30_000)


def make_table(rows: int) -> pa.Table:
    """An id, then measurements, counts and categories, then a label that depends on them."""
    random = np.random.default_rng(0)
    colours = pa.array(["red", "green", "light blue"])
    columns = {"id": np.arange(rows)}
    columns |= {f"size_{at}": random.normal(size=rows).round(5) for at in range(12)}
    columns |= {f"count_{at}": random.integers(10_000, size=rows) for at in range(4)}
    columns |= {f"colour_{at}": colours.take(random.integers(3, size=rows)) for at in range(3)}
    label = columns["size_0"] * columns["size_1"] + random.normal(0, 0.3, rows) > 0
    return pa.table(columns | {"label": label.astype(int)})


def written(write: Callable[..., object], table: pa.Table) -> bytes:
    sink = io.BytesIO()
    write(table, sink)
    return sink.getvalue()


def as_csv(table: pa.Table, separator: str = ",") -> bytes:
    options = pyarrow.csv.WriteOptions(delimiter=separator, quoting_style="none")
    return written(partial(pyarrow.csv.write_csv, write_options=options), table)


def write_arrow(table: pa.Table, sink: io.BytesIO) -> None:
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)


def write_workbook(table: pa.Table, sink: io.BytesIO) -> None:
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet()
    for row in (table.column_names, *value_lists(table)):
        sheet.append(row)
    workbook.save(sink)


def value_lists(table: pa.Table) -> list[tuple[object, ...]]:
    return list(zip(*table.to_pydict().values(), strict=True))


FORMATS: dict[str, Callable[[pa.Table], bytes]] = {
    "CSV": as_csv,
    "CSV, gzip": lambda table: gzip.compress(as_csv(table), 1),
    "CSV, decimal commas": lambda table: as_csv(table, ";").replace(b".", b","),
    "TSV, UTF-16": lambda table: as_csv(table, "\t").decode().encode("utf-16"),
    "JSON, named": lambda table: orjson.dumps(table.to_pylist()),
    "JSON, positional": lambda table: orjson.dumps(
        {"columns": table.column_names, "rows": value_lists(table)}
    ),
    "JSON Lines": lambda table: b"\n".join(map(orjson.dumps, table.to_pylist())),
    "Parquet": partial(written, pq.write_table),
    "Arrow": partial(written, write_arrow),
    "xlsx": partial(written, write_workbook),
}


def seconds(action: Callable[[], object], tries: int = 1) -> float:
    """The best of the tries."""
    times = []
    for _ in range(tries):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return min(times)


def peak_bytes(service: Service) -> int:
    """The most memory that any one of the service's processes has held."""
    statuses = "".join(Path(f"/proc/{each.pid}/status").read_text() for each in service.processes())
    return 1024 * max(map(int, re.findall(r"VmHWM:\s*(\d+)", statuses)))


def large_csv(service: Service) -> None:
    def upload() -> None:
        with path.open("rb") as file:
            ok(service.post(f"{service.network()}/batches", data=file), 201)

    with TemporaryDirectory() as folder:
        path = Path(folder, "large.csv")
        size = path.write_bytes(as_csv(make_table(LARGE_CSV_ROWS)))
        peer = seconds(lambda: pq.write_table(pyarrow.csv.read_csv(path), f"{path}.parquet"), 2)
        ours = seconds(upload, 2)
    peak = peak_bytes(service)
    print(f"A CSV file of {size / 1e6:.0f} MB")
    print(f"  read by pyarrow and written as Parquet in {peer:.2f} s")
    print(f"  stored in {ours:.2f} s: {ours / peer:.2f}x (target: within 3x)")
    print(f"  peak memory {peak / 1e6:.0f} MB: {peak / size:.2f}x its size (target: under 3x)")


def tiny_batches(service: Service) -> None:
    rows = make_table(TINY_BATCHES).to_pylist()
    many, one = service.network(), service.network(rows)
    times = np.array([seconds(partial(service.upload, many, row)) for row in rows])
    first, *_, last = (len(part) / part.sum() for part in np.array_split(times, 10))
    from_many, from_one = (seconds(partial(service.train, each), 2) for each in (many, one))
    print(f"{TINY_BATCHES:,} batches of one row")
    print(f"  uploaded at {first:.0f} a second in the first tenth, and {last:.0f} in the last")
    print(f"  trained in {from_many:.2f} s, and as one batch in {from_one:.2f} s: ", end="")
    print(f"{from_many / from_one:.2f}x (target: within 2x)")


def every_format(service: Service) -> None:
    tables = [make_table(rows) for rows in FORMAT_ROWS]
    trained = service.network(as_csv(tables[0]), settings={"recipe": "plain"})
    service.train(trained, promote=True)

    def predict(body: bytes) -> None:
        ok(service.post(f"{trained}/predictions", data=body))

    headings = [f"{action} {rows:,}" for rows in FORMAT_ROWS for action in ("store", "predict")]
    print(f"{'Milliseconds, by rows':24}" + "".join(f"{heading:>16}" for heading in headings))
    for name, save in FORMATS.items():
        times = []
        for body in map(save, tables):
            upload = partial(service.upload, service.network(), body)
            times += [seconds(upload, 3), seconds(partial(predict, body), 3)]
        print(f"  {name:22}" + "".join(f"{1000 * each:16.1f}" for each in times))


def main() -> None:
    with started_service("--web-workers", "1", "--train-workers", "1") as service:
        large_csv(service)  # first, while the peak of memory is its own
        tiny_batches(service)
        every_format(service)


if __name__ == "__main__":
    main()
