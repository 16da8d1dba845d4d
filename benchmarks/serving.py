"""The default model's predictions per second, beside the peers.

Each server has one worker on one core, and wrk runs on another.

python -m benchmarks.serving [--peers flask-sync mlserver ...] [--seconds 3] [--by-cpu-time]
"""

import argparse
import json
from urllib.parse import urlencode

import numpy as np
import pyarrow as pa

from benchmarks.load import SERVER_CORE, Call, requests_per_cpu_second, requests_per_second
from benchmarks.service import started_service
from benchmarks.serving_peers import PEERS, call_of, running_peer, tensor_body
from tests.harness import Service, ok

NAMES = [f"feature_{n}" for n in range(16)]
PLAIN = {"recipe": "plain", "hidden_layers": [128, 128], "epochs": 2}


def letters(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows of 16 numbers with three decimals, in 26 classes."""
    random = np.random.default_rng(0)
    labels = random.integers(26, size=count)
    centres = random.normal(5, 1, (26, 16))
    return (centres[labels] + random.normal(size=(count, 16))).round(3), labels


def trained(service: Service, rows: list[list], labels: np.ndarray, settings: dict) -> str:
    body = {"rows": rows, "labels": labels.tolist(), "columns": NAMES}
    network = service.network(body, settings=settings)
    service.train(network)
    return network


def with_categories(rows: np.ndarray) -> list[list]:
    """The first four columns as words."""
    return [[*(f"level {round(value)}" for value in row[:4]), *row[4:]] for row in rows.tolist()]


def arrow(rows: np.ndarray) -> bytes:
    table, sink = pa.table(dict(zip(NAMES, rows.T.copy(), strict=True))), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


def binary_tensor(url: str, rows: np.ndarray) -> Call:
    data = rows.astype("<f4").tobytes()
    tensor = {"name": "x", "shape": rows.shape, "datatype": "FP32"}
    tensor["parameters"] = {"binary_data_size": len(data)}
    wishes = {"outputs": [{"name": "predict"}], "parameters": {"binary_data_output": True}}
    header = json.dumps({"inputs": [tensor], **wishes}).encode()
    return Call(url, header + data, {"Inference-Header-Content-Length": str(len(header))})


def named(rows: list[list]) -> list[dict]:
    return [dict(zip(NAMES, row, strict=True)) for row in rows]


def without_drift(service: Service, network: str) -> str:
    """A copy of the version. Being imported, it has no training rows to compare with."""
    copy, export = service.network(), service.get(f"{network}/versions/1/export").content
    ok(service.post(f"{copy}/versions", data=export), 201)
    return copy


def recording(service: Service, rows: np.ndarray, labels: np.ndarray) -> str:
    keyed = [row | {"key": f"row {number}"} for number, row in enumerate(named(rows.tolist()))]
    network = service.network({"rows": keyed, "labels": labels.tolist()}, key="key", record_days=1)
    service.train(network)
    return network


def our_calls(service: Service, rows: np.ndarray, labels: np.ndarray) -> list[tuple]:
    """Each call's name, its number of rows, its target over the fastest peer, and the call."""

    def address(network: str) -> str:
        return f"{service.url}{network}/predictions"

    network, mixed = trained(service, rows.tolist(), labels, {}), with_categories(rows)
    auto, worded = address(network), address(trained(service, mixed, labels, {}))
    plain = address(trained(service, rows.tolist(), labels, PLAIN))
    unwatched = address(without_drift(service, network))
    recorded = address(recording(service, rows, labels))
    infer = f"{service.url}/v2/models/{network.rsplit('/')[-1]}/infer"
    bulk, labels_only = rows[:1000], {"outputs": [{"name": "predict"}]}
    listed, mixed = bulk.tolist(), mixed[:1000]
    query = urlencode(named(listed)[0])
    csv = "\n".join(",".join(map(str, row)) for row in [NAMES, *listed]).encode()
    return [
        ("GET", 1, 2.5, Call(f"{auto}?{query}")),
        ("GET, without drift", 1, None, Call(f"{unwatched}?{query}")),
        ("GET, recorded", 1, None, Call(f"{recorded}?{query}&key=a")),
        ("POST, named", 1, 2.5, Call.of_json(auto, {"rows": named(listed[:1])})),
        ("POST, positional", 1, 2.5, Call.of_json(auto, {"rows": listed[:1]})),
        ("/v2, JSON", 1, 2.5, Call.of_json(infer, tensor_body(bulk[:1]) | labels_only)),
        ("Four categories, GET", 1, 2.5, Call(f"{worded}?{urlencode(named(mixed)[0])}")),
        ("Positional JSON", 1000, 2, Call.of_json(auto, {"rows": listed})),
        ("Named JSON", 1000, 1.2, Call.of_json(auto, {"rows": named(listed)})),
        ("CSV", 1000, 1.2, Call(auto, csv)),
        ("Arrow", 1000, 3, Call(auto, arrow(bulk))),
        ("/v2, JSON", 1000, None, Call.of_json(infer, tensor_body(bulk) | labels_only)),
        ("/v2, binary tensors", 1000, None, binary_tensor(infer, bulk)),
        ("Four categories, positional JSON", 1000, 2, Call.of_json(worded, {"rows": mixed})),
        ("Four categories, named JSON", 1000, 1.2, Call.of_json(worded, {"rows": named(mixed)})),
        ("One plain network, positional JSON", 1000, None, Call.of_json(plain, {"rows": listed})),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS)
    parser.add_argument("--seconds", type=int, default=3)
    parser.add_argument("--by-cpu-time", action="store_true", help="for a machine that is busy")
    options = parser.parse_args()

    def rate_of(call: Call, pid: int) -> float:
        if options.by_cpu_time:
            return requests_per_cpu_second(call, options.seconds, pid)
        return requests_per_second(call, options.seconds)

    rows, labels = letters(5000)
    fastest = {1: 0.0, 1000: 0.0}
    print("| Requests a second | 1 row | 1,000 rows, positional | 1,000 rows, named |")
    print("|---|---|---|---|")
    for peer in options.peers:
        with running_peer(peer, rows, labels) as (url, pid):
            calls = [call_of(peer, url, rows[:count]) for count in fastest]
            if peer.startswith("flask"):
                body = {"rows": named(rows[:1000].tolist())}
                calls.append(Call.of_json(f"{url}/predict-named", body))
            rates = [rate_of(call, pid) for call in calls]
        fastest = {1: max(fastest[1], rates[0]), 1000: max(fastest[1000], rates[1])}
        cells = [f"{rate:,.0f}" for rate in rates] + [""] * (3 - len(rates))
        print(f"| {peer} | {' | '.join(cells)} |", flush=True)
    print("\n| classifyd | Rows | Requests a second | Over the fastest peer | Target |")
    print("|---|---|---|---|---|")
    with started_service("--web-workers", "1", cores=[SERVER_CORE]) as service:
        for name, count, target, call in our_calls(service, rows, labels):
            rate = rate_of(call, service.process.pid)
            cells = f"{rate:,.0f} | {rate / fastest[count]:.2f}× | {f'{target}×' if target else ''}"
            print(f"| {name} | {count:,} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
