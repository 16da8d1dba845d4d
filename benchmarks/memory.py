"""Inputs that could take memory or time out of proportion, each under a cap on memory.

Run with `python -m benchmarks.memory`. Every input gets a service of its own, whose processes are
killed if one of them passes the cap. Seconds are the service's CPU time.
"""

import io
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import openpyxl
import orjson
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.ingest import as_csv, make_table, written
from benchmarks.service import started_service
from tests.harness import Service, ok

CAP_BYTES = 1_500_000_000
CSV_ROWS = 1_000_000


def large_csv(first_note: str, note: str) -> bytes:
    header, rows = as_csv(make_table(10_000)).split(b"\n", 1)
    noted = rows.replace(b"\n", f",{note}\n".encode())
    first = rows.partition(b"\n")[0] + f",{first_note}\n".encode()
    return b"%b,note\n%b%b" % (header, first, noted * (CSV_ROWS // 10_000))


def sparse_json() -> bytes:
    keys = np.random.default_rng(0).integers(5_000, size=(20_000, 3)).tolist()
    return orjson.dumps(
        [{f"feature_{key}": 1.5 for key in row} | {"label": row[0] % 2} for row in keys]
    )


def embeddings() -> bytes:
    values = np.random.default_rng(0).normal(size=40_000 * 384).astype(np.float32)
    lists = pa.FixedSizeListArray.from_arrays(values, 384).cast(pa.list_(pa.float32()))
    return written(pq.write_table, pa.table({"vector": lists, "label": np.arange(40_000) % 2}))


def far_away_cell() -> bytes:
    book, sink = openpyxl.Workbook(), io.BytesIO()
    for row in [["x", "label"], *([at / 7, at % 2] for at in range(48))]:
        book.active.append(row)
    book.active["Z1048576"] = " "
    book.save(sink)
    return sink.getvalue()


def repeated_parquet(cells: pa.Array, repeats: int) -> bytes:
    table = pa.table({"x": cells, "label": np.arange(len(cells), dtype=np.int8) % 2})
    sink = io.BytesIO()
    with pq.ParquetWriter(sink, table.schema, compression="zstd", store_schema=False) as writer:
        for _ in range(repeats):
            writer.write_table(table)
    return sink.getvalue()


def one_long_text() -> pa.Array:
    return pa.DictionaryArray.from_arrays(np.zeros(900, np.int32), ["x" * 10**6])


def json_document(megabytes: int) -> bytes:
    rows = orjson.dumps(make_table(1_000).to_pylist())[1:-1]
    return b"[%b]" % b",".join([rows] * (megabytes * 10**6 // len(rows)))


def wide_csv(columns: int) -> bytes:
    numbers = np.random.default_rng(0).normal(size=(columns, 1_000)).round(3)
    cells = {f"x{at}": column for at, column in enumerate(numbers)}
    return as_csv(pa.table(cells | {"label": np.arange(1_000) % 2}))


QUOTED = '"She said, ""hi"""'
INPUTS: list[tuple[str, str, Callable[[], bytes]]] = [
    ("CSV", "predictions", lambda: large_csv("plain", "plain")),
    ("The same, with quotes in row 1", "predictions", lambda: large_csv(QUOTED, "plain")),
    ("The same, in cells of two lines", "predictions", lambda: large_csv("plain", '"a, b\nc"')),
    ("JSON rows with 3 of 5,000 keys", "batches", sparse_json),
    ("Parquet, 40,000 lists of 384 floats", "batches", embeddings),
    ("xlsx, 48 rows and a space in Z1048576", "batches", far_away_cell),
    ("Parquet, 100 million rows", "batches", lambda: repeated_parquet(pa.repeat(1, 10**6), 100)),
    ("Parquet, 900 MB of text", "batches", lambda: repeated_parquet(one_long_text(), 1)),
    ("One JSON document, at its limit", "batches", lambda: json_document(130)),
    ("One JSON document, past its limit", "batches", lambda: json_document(140)),
    ("CSV, 1,000 rows of 900 columns", "batches", lambda: wide_csv(900)),
    ("CSV, 1,000 rows of 9,000 columns", "batches", lambda: wide_csv(9_000)),
]


@contextmanager
def capped(service: Service) -> Iterator[None]:
    """A limit on address space would not do: allocators reserve far more than they use."""
    done, processes = threading.Event(), service.processes()

    def watch() -> None:
        while not done.wait(0.02):
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    if process.memory_info().rss > CAP_BYTES:
                        process.kill()

    threading.Thread(target=watch).start()
    try:
        yield
    finally:
        done.set()


def cpu_seconds(service: Service) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in service.processes())


def kibibytes(process: psutil.Process, field: str) -> int:
    return int(Path(f"/proc/{process.pid}/status").read_text().split(f"{field}:")[1].split()[0])


def measure(name: str, route: str, body: bytes) -> str:
    with started_service("--web-workers", "1", "--train-workers", "1") as service:
        network = service.network(settings={"recipe": "plain", "epochs": 1})
        if route == "predictions":
            service.upload(network, as_csv(make_table(100)))
            service.train(network, promote=True)
        # It is answered by the bulk worker, which has therefore started.
        ok(service.post("/v1/previews", data=written(pq.write_table, make_table(5_000))))
        seconds, before = cpu_seconds(service), {}
        for process in service.processes():
            Path(f"/proc/{process.pid}/clear_refs").write_text("5")  # forgets the peak so far
            before[process] = kibibytes(process, "VmRSS")
        with capped(service):
            status = service.post(f"{network}/{route}", data=body).status_code
        peaks = {process: kibibytes(process, "VmHWM") for process in before}
        busiest = max(before, key=lambda process: peaks[process] - before[process])
        cells = [
            f"{name}, to {route}",
            f"{len(body) / 1e6:.3g}",
            str(status),
            f"{cpu_seconds(service) - seconds:.2f}",
            f"{peaks[busiest] * 1024 / 1e6:.0f}",
            f"{(peaks[busiest] - before[busiest]) * 1024 / 1e6:.0f}",
            f"{sum(file.stat().st_size for file in service.store.rglob('*.arrows')) / 1e6:.1f}",
        ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    print("| Input | MB | Status | Seconds | Worker's peak, MB | Its growth, MB | Stored, MB |")
    print("|---|---|---|---|---|---|---|")
    for name, route, make in INPUTS:
        print(measure(name, route, make()), flush=True)


if __name__ == "__main__":
    main()
