"""Predictions per second, beside the peers: one worker on one core, wrk on another.

python -m benchmarks.serving [--peers flask-sync mlserver ...] [--seconds 4]
"""

import argparse
import json
from urllib.parse import urlencode

import numpy as np
import pyarrow as pa

from benchmarks.load import SERVER_CORE, Call, requests_per_second
from benchmarks.service import started_service
from benchmarks.serving_peers import PEERS, call_of, running_peer, tensor_body
from tests.harness import Service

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


def our_calls(service: Service, rows: np.ndarray, labels: np.ndarray) -> list[tuple]:
    """Each call's name, its number of rows, its target over the fastest peer, and the call."""
    network, mixed = trained(service, rows.tolist(), labels, PLAIN), with_categories(rows)
    plain = f"{service.url}{network}/predictions"
    auto = f"{service.url}{trained(service, mixed, labels, {})}/predictions"
    infer = f"{service.url}/v2/models/{network.rsplit('/')[-1]}/infer"
    bulk, labels_only = rows[:1000], {"outputs": [{"name": "predict"}]}
    named, named_mixed = (
        [dict(zip(NAMES, row, strict=True)) for row in each]
        for each in (bulk.tolist(), mixed[:1000])
    )
    csv = "\n".join(",".join(map(str, row)) for row in [NAMES, *bulk.tolist()]).encode()
    return [
        ("GET", 1, 2, Call(f"{plain}?{urlencode(named[0])}")),
        ("POST named", 1, 2, Call.of_json(plain, {"rows": named[:1]})),
        ("POST positional", 1, 2, Call.of_json(plain, {"rows": bulk[:1].tolist()})),
        ("V2 JSON", 1, 2, Call.of_json(infer, tensor_body(bulk[:1]) | labels_only)),
        ("auto, categories, GET", 1, 2, Call(f"{auto}?{urlencode(named_mixed[0])}")),
        ("auto, categories, POST", 1, 2, Call.of_json(auto, {"rows": named_mixed[:1]})),
        ("JSON positional", 1000, 2, Call.of_json(plain, {"rows": bulk.tolist()})),
        ("JSON named", 1000, 2, Call.of_json(plain, {"rows": named})),
        ("V2 JSON", 1000, 2, Call.of_json(infer, tensor_body(bulk) | labels_only)),
        ("CSV", 1000, None, Call(plain, csv)),
        ("Arrow", 1000, 4, Call(plain, arrow(bulk))),
        ("V2 binary", 1000, 4, binary_tensor(infer, bulk)),
        (
            "auto, categories, JSON positional",
            1000,
            None,
            Call.of_json(auto, {"rows": mixed[:1000]}),
        ),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS[:2])
    parser.add_argument("--seconds", type=int, default=4)
    options = parser.parse_args()
    rows, labels = letters(5000)
    fastest = {1: 0.0, 1000: 0.0}
    print(f"{'':36}{'rows':>6}{'requests/s':>12}{'ratio':>8}{'target':>8}")
    for peer in options.peers:
        with running_peer(peer, rows, labels) as url:
            for count in fastest:
                rate = requests_per_second(call_of(peer, url, rows[:count]), options.seconds)
                fastest[count] = max(fastest[count], rate)
                print(f"{peer:36}{count:6}{rate:12,.0f}", flush=True)
            if peer.startswith("flask"):
                named = [dict(zip(NAMES, row, strict=True)) for row in rows[:1000].tolist()]
                call = Call.of_json(f"{url}/predict-named", {"rows": named})
                rate = requests_per_second(call, options.seconds)
                print(f"{peer + ', named':36}{1000:6}{rate:12,.0f}", flush=True)
    with started_service("--web-workers", "1", cores=[SERVER_CORE]) as service:
        for name, count, target, call in our_calls(service, rows, labels):
            rate = requests_per_second(call, options.seconds)
            ratio = rate / fastest[count]
            print(f"{name:36}{count:6}{rate:12,.0f}{ratio:8.2f}{target or '':8}", flush=True)


if __name__ == "__main__":
    main()
