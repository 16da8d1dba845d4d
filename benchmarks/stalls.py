"""Small requests that are much work: the memory that they take, and what other clients feel.

python -m benchmarks.stalls
"""

import io
import json
import threading
from contextlib import closing

import numpy as np
import pyarrow as pa
import requests

from benchmarks.latency import Timer, peak_growth
from benchmarks.service import started_service

CLASSES = 1000


def csv_of(rows: int) -> bytes:
    return b"x\n" + b"".join(b"%d\n" % (row % CLASSES) for row in range(rows))


def compressed_arrow(rows: int) -> bytes:
    table, file = pa.table({"x": np.zeros(rows)}), io.BytesIO()
    options = pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_stream(file, table.schema, options=options) as writer:
        writer.write_table(table)
    return file.getvalue()


def tensor_of(rows: int) -> bytes:
    tensor = {"name": "x", "shape": [rows], "datatype": "FP64", "data": [1] * rows}
    return json.dumps({"inputs": [tensor], "parameters": {"binary_data_output": True}}).encode()


def send(url: str, body: bytes) -> None:
    with requests.post(url, data=body, stream=True) as response:
        response.raise_for_status()
        for _ in response.iter_content(2**20):
            pass


def main() -> None:
    with started_service("--web-workers", "1") as service, closing(Timer(service)) as timer:
        rows = [{"x": row % CLASSES, "label": f"c{row % CLASSES}"} for row in range(5 * CLASSES)]
        network = service.network(rows, name="wide", settings={"epochs": 1})
        service.train(network)
        path = f"{network}/predictions"
        print(f"| Against {CLASSES:,} classes | Bytes | Seconds | More memory | Others' p99 |")
        print("|---|---|---|---|---|")
        for name, address, body in [
            ("CSV", path, csv_of(340_000)),
            ("CSV, with `_probabilities`", f"{path}?_probabilities=true", csv_of(4_200)),
            ("Compressed Arrow", path, compressed_arrow(200_000)),
            ("`/v2`, with probabilities", "/v2/models/wide/infer", tensor_of(100_000)),
        ]:
            heavy = threading.Thread(target=send, args=(service.url + address, body))
            times: list[float] = []

            def meanwhile(heavy=heavy, times=times) -> None:
                heavy.start()
                while heavy.is_alive():
                    times.append(timer.milliseconds("GET", f"{path}?x=1"))
                    heavy.join(0.002)

            timer.milliseconds("GET", f"{path}?x=1")
            seconds, growth = peak_growth(service.processes(), meanwhile)
            cells = f"{seconds:.1f} | {growth:.0f} MB | {np.percentile(times, 99):.1f} ms"
            print(f"| {name} | {len(body):,} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
