"""What one client waits for: beside heavy work, from a cold cache, and on every route.

python -m benchmarks.latency
"""

import http.client
import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlencode, urlsplit

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv

from benchmarks.service import started_service
from benchmarks.serving import NAMES, PLAIN, letters, trained
from tests.harness import PENGUIN, PENGUINS, Service, ok

_UPLOADER = """
import sys, requests
while True:
    with open(sys.argv[2], "rb") as file:
        requests.put(sys.argv[1], data=file).raise_for_status()
"""


class Timer:
    """One kept-alive connection, with less overhead of its own than requests has."""

    def __init__(self, service: Service) -> None:
        self._connection = http.client.HTTPConnection(urlsplit(service.url).netloc)

    def milliseconds(self, method: str, path: str, body: object = None) -> float:
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        started = time.perf_counter()
        self._connection.request(method, path, data)
        response = self._connection.getresponse()
        answer = response.read()
        assert response.status < 300, (path, answer)
        return (time.perf_counter() - started) * 1000

    def percentiles(self, path: str, seconds: float) -> np.ndarray:
        times, deadline = [], time.monotonic() + seconds
        while time.monotonic() < deadline:
            times.append(self.milliseconds("GET", path))
            time.sleep(0.002)
        return np.percentile(times, [50, 99])

    def close(self) -> None:
        self._connection.close()


def write_csv(path: Path, count: int) -> Path:
    rows, labels = letters(count)
    pyarrow.csv.write_csv(pa.table([*rows.T.copy(), labels], names=[*NAMES, "label"]), path)
    return path


def beside_heavy_work(service: Service, network: str, query: str, large_file: Path) -> None:
    with closing(Timer(service)) as timer:
        idle = timer.percentiles(f"{network}/predictions?{query}", 5)
        endless = {"epochs": 100_000, "validation_fraction": 0, "members": 2 * os.cpu_count()}
        job = service.submit(network, settings=endless)
        service.under_way(job)
        waiters = [Timer(service) for _ in range(20)]
        threads = [
            threading.Thread(target=waiter.milliseconds, args=("GET", f"{job}?wait=50"))
            for waiter in waiters
        ]
        for thread in threads:
            thread.start()
        target = f"{service.url}{service.network()}/batches/large"
        with subprocess.Popen([sys.executable, "-c", _UPLOADER, target, large_file]) as uploader:
            busy = timer.percentiles(f"{network}/predictions?{query}", 15)
            assert uploader.poll() is None
            uploader.kill()
        ok(service.post(f"{job}/cancel"))
        for thread, waiter in zip(threads, waiters, strict=True):
            thread.join()
            waiter.close()
    print(f"One row, idle:             median {idle[0]:.2f} ms, p99 {idle[1]:.2f} ms")
    print(f"Beside training and more:  median {busy[0]:.2f} ms, p99 {busy[1]:.2f} ms")


def peak_growth(processes: list[psutil.Process], work: Callable[[], object]) -> tuple[float, float]:
    """The seconds that the work took, and the MB by which the processes' own memory grew."""

    def megabytes() -> float:
        return sum(each.memory_info().rss - each.memory_info().shared for each in processes) / 1e6

    before = peak = megabytes()
    thread, started = threading.Thread(target=work), time.perf_counter()
    thread.start()
    while thread.is_alive():
        peak = max(peak, megabytes())
        thread.join(0.01)
    return time.perf_counter() - started, peak - before


def scoring_files(rows: np.ndarray, labels: np.ndarray, files: list[Path]) -> None:
    for file in files:
        for accept in ("application/json", "text/csv"):
            with started_service("--web-workers", "1") as service, file.open("rb") as body:
                url = f"{trained(service, rows.tolist(), labels, PLAIN)}/predictions"

                def score(s=service, url=url, body=body, accept=accept) -> None:
                    s.post(url, data=body, headers={"Accept": accept}).raise_for_status()

                seconds, growth = peak_growth(service.processes(), score)
            size = file.stat().st_size / 1e6
            print(
                f"{file.stem} rows ({size:.0f} MB) to {accept}: {seconds:.1f} s, +{growth:.0f} MB"
            )


def route_times(service: Service, network: str) -> dict[str, float]:
    """Median milliseconds. Each round makes the things that it then deletes."""
    export = service.get(f"{network}/versions/1/export?format=safetensors").content
    job = f"/v1/jobs/{ok(service.get(f'{network}/jobs'))['items'][0]['id']}"
    rows, times = PENGUINS.read_bytes(), {}
    pages = ("/healthz", "/readyz", "/metrics", "/openapi.json", "/docs", "/", "/v1/networks")
    parts = ("", "/batches", "/batches/extra", "/jobs", "/versions", "/versions/1")
    exports = [f"/versions/1/export?format={form}" for form in ("json", "safetensors", "onnx")]
    with closing(Timer(service)) as timer:
        for number in range(2, 13):
            for method, path, body in [
                ("POST", "/v1/networks", {"name": "extra"}),
                ("DELETE", "/v1/networks/extra", None),
                ("PUT", f"{network}/batches/extra", rows),
                *(("GET", path, None) for path in (*pages, job)),
                *(("GET", network + part, None) for part in (*parts, *exports)),
                ("GET", network.replace("/v1/networks", "/v2/models"), None),
                ("DELETE", f"{network}/batches/extra", None),
                ("POST", f"{network}/batches", PENGUIN | {"species": "Adelie"}),
                ("PATCH", network, {"live_version": 1}),
                ("POST", f"{network}/evaluations", rows),
                ("POST", "/v1/previews", rows),
                ("POST", f"{network}/versions", export),
                ("DELETE", f"{network}/versions/{number}", None),
            ]:
                shown = path.replace(network, "...").replace(job, "/v1/jobs/{id}")
                shown = shown.replace(f"versions/{number}", "versions/{n}")
                taken = timer.milliseconds(method, path, body)
                times.setdefault(f"{method} {shown}", []).append(taken)
    return {route: float(np.median(each)) for route, each in times.items()}


def full_store() -> None:
    with started_service("--web-workers", "1", "--cache-mb", "64") as service:
        service.train(service.penguins(name="first"))
        empty = route_times(service, "/v1/networks/first")
        export = service.get("/v1/networks/first/versions/1/export?format=safetensors").content
        networks = [service.network(label="species") for _ in range(1000)]
        with closing(Timer(service)) as timer:
            for network in networks:
                timer.milliseconds("POST", f"{network}/versions", export)
            cold: list[float] = []
            paths = [f"{network}/predictions?{urlencode(PENGUIN)}" for network in networks]
            _, growth = peak_growth(
                service.role("web")[0].children(),
                lambda: cold.extend(timer.milliseconds("GET", path) for path in paths),
            )
            print(
                f"1,000 cold networks ({len(export) / 1e3:.0f} MB of weights, 64 MiB cache): "
                f"median {np.median(cold):.1f} ms, p99 {np.percentile(cold, 99):.1f} ms, "
                f"+{growth:.0f} MB"
            )
            ok(service.delete("/v1/networks/first"), 204)
            crowded = service.penguins(name="first")
            service.train(crowded)
            for _ in range(10_000):
                timer.milliseconds("POST", f"{crowded}/batches", PENGUIN | {"species": "Adelie"})
        full = route_times(service, crowded)
    print(f"{'Median ms':50}{'empty':>8}{'full':>8}")
    for route in sorted(full, key=full.get, reverse=True):
        print(f"{route:50}{empty[route]:8.1f}{full[route]:8.1f}")


def first_use() -> None:
    started = time.perf_counter()
    with started_service() as service:
        ready = time.perf_counter()
        network = service.penguins()
        service.train(network)
        service.predict(network, **PENGUIN)
        done = time.perf_counter()
    print(f"Ready in {ready - started:.2f} s; penguins, create to prediction: {done - ready:.2f} s")


def main() -> None:
    first_use()
    rows, labels = letters(5000)
    with TemporaryDirectory() as folder:
        files = [write_csv(Path(folder, f"{n:,}.csv"), n) for n in (1_000_000, 3_000_000)]
        with started_service() as service:
            network = trained(service, rows.tolist(), labels, PLAIN)
            beside_heavy_work(
                service, network, urlencode(dict(zip(NAMES, rows[0], strict=True))), files[0]
            )
        scoring_files(rows, labels, files)
    full_store()


if __name__ == "__main__":
    main()
