"""The speed of the same work: one network, Adam, float32, the same batches, one core.

Run with `python -m benchmarks.throughput`. Each side trains for as many epochs as fill a few
seconds. Our time is that of a whole job through the API; a peer's is its fit alone.
"""

import math
import os
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.neural_network import MLPClassifier

from benchmarks.accuracy_peers import timed_fit
from benchmarks.accuracy_tables import timed_job
from benchmarks.peers_torch import TorchNetwork
from benchmarks.service import started_service
from tests.harness import Service

SECONDS = 4
CASES = [
    # The layers, the batch size, the rows, and the target over the faster peer.
    ((4, 8, 3), 1, 2_000, 150),
    ((16, 100, 26), 32, 16_000, 12),
    ((16, 100, 26), 200, 16_000, 5),
    ((57, 128, 128, 2), 128, 12_800, 3),
    ((784, 256, 128, 10), 128, 6_400, 1.4),
]
PEERS = {"scikit-learn": partial(MLPClassifier, n_iter_no_change=10**9), "PyTorch": TorchNetwork}


def epochs_per_second(train: Callable[[int], float]) -> float:
    """`train` gives the seconds that so many epochs took. Only the last, long run counts."""
    epochs = 1
    while (seconds := train(epochs)) < SECONDS / 2:
        epochs = math.ceil(epochs * min(SECONDS / seconds, 20))
    return epochs / seconds


def peer_seconds(make: Callable[..., Any], rows: Any, labels: Any, epochs: int) -> float:
    return timed_fit(make(max_iter=epochs), rows, labels)


def compare(service: Service, layers: tuple[int, ...], batch: int, count: int) -> list[float]:
    """Rows per second: ours, and then each peer's."""
    random = np.random.default_rng(0)
    inputs, *hidden, classes = layers
    rows = random.standard_normal((count, inputs), np.float32)
    # Noise keeps the gradients from vanishing, which would slow the peers with denormal floats.
    scores = rows @ random.normal(size=(inputs, classes)) / math.sqrt(inputs)
    labels = (scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    network = service.network(pd.DataFrame(rows).add_prefix("x").assign(label=labels).to_parquet())
    same = {
        "recipe": "plain",
        "hidden_layers": hidden,
        "batch_size": batch,
        "validation_fraction": 0,
    }
    trainers = [lambda epochs: timed_job(service, network, epochs=epochs, **same)]
    for peer in PEERS.values():
        make = partial(peer, hidden_layer_sizes=hidden, batch_size=batch)
        peer_seconds(make, rows[: batch * 2], labels[: batch * 2], 1)  # pays for lazy imports
        trainers.append(partial(peer_seconds, make, rows, labels))
    return [count * epochs_per_second(train) for train in trainers]


def main() -> None:
    names = "".join(f"{name:>14}" for name in ("classifyd", *PEERS))
    print(f"{'Rows per second':16}{'batch':>6}{names}   over the faster (target)")
    with started_service(cores=[min(os.sched_getaffinity(0))]) as service:
        for layers, batch, count, target in CASES:
            ours, *peers = compare(service, layers, batch, count)
            rates = "".join(f"{rate:14,.0f}" for rate in (ours, *peers))
            title = "-".join(map(str, layers))
            print(f"{title:16}{batch:6}{rates}   {ours / max(peers):.1f}x ({target}x)", flush=True)


if __name__ == "__main__":
    main()
