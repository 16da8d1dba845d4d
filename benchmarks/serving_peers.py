"""The serving peers, each with one worker: scikit-learn's 128-128 network, or CatBoost."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import requests

from benchmarks.load import SERVER_CORE, Call
from tests.harness import eventually, free_ports

PEERS = ("flask-sync", "flask-gthread", "mlserver", "bentoml", "flask-catboost")
# Their requirements clash with ours, so each gets an environment of its own on first use.
_PACKAGES = {
    "mlserver": ["mlserver", "mlserver-sklearn"],
    "bentoml": ["bentoml", "scikit-learn"],
    "flask-catboost": ["catboost", "flask", "gunicorn", "scikit-learn"],
}
_ENVIRONMENTS = Path.home() / ".cache" / "classifyd" / "peers"
_FIT = """
import joblib, numpy as np
{}
data = np.load("data.npz")
joblib.dump(model.fit(data["rows"], data["labels"]), "model.joblib")
"""
_NETWORK = (
    "from sklearn.neural_network import MLPClassifier as M; model = M((128, 128), max_iter=2)"
)
# Its default 1,000 trees of depth 6. Few borders make them quick to train, and no slower to run.
_TREES = "from catboost import CatBoostClassifier as M; model = M(border_count=8, verbose=0)"


def tensor_body(rows: np.ndarray) -> dict:
    tensor = {"name": "x", "shape": rows.shape, "datatype": "FP64", "data": rows.ravel().tolist()}
    return {"inputs": [tensor]}


def _programs(peer: str) -> Path:
    if peer not in _PACKAGES:
        return Path(sys.executable).parent
    programs = _ENVIRONMENTS / peer / "bin"
    if not (programs / ("gunicorn" if peer.startswith("flask") else peer)).exists():
        subprocess.run([sys.executable, "-m", "venv", programs.parent], check=True)
        subprocess.run([programs / "pip", "install", "-q", *_PACKAGES[peer]], check=True)
    return programs


def _command(peer: str, folder: Path, port: int) -> list:
    if peer == "mlserver":
        grpc_port, metrics_port = free_ports(2)
        ports = {"http_port": port, "grpc_port": grpc_port, "metrics_port": metrics_port}
        # With no separate inference worker and no debug log, which is its fastest set-up.
        settings = {"host": "127.0.0.1", "parallel_workers": 0, "debug": False, **ports}
        model = {"name": "m", "implementation": "mlserver_sklearn.SKLearnModel"}
        (folder / "settings.json").write_text(json.dumps(settings))
        (folder / "model-settings.json").write_text(json.dumps(model))
        return ["mlserver", "start", "."]
    if peer == "bentoml":
        return ["bentoml", "serve", "bentoml_peer:Classifier", "--host=127.0.0.1", f"--port={port}"]
    kind = "gthread" if peer == "flask-gthread" else "sync"
    return ["gunicorn", f"-b127.0.0.1:{port}", f"-k{kind}", "--no-control-socket", "flask_peer:app"]


def call_of(peer: str, url: str, rows: np.ndarray) -> Call:
    if peer == "mlserver":
        return Call.of_json(f"{url}/v2/models/m/infer", tensor_body(rows))
    return Call.of_json(f"{url}/predict", {"rows": rows.tolist()})


@contextmanager
def running_peer(peer: str, rows: np.ndarray, labels: np.ndarray) -> Iterator[tuple[str, int]]:
    """Gives its address and its process's id."""
    programs, [port] = _programs(peer), free_ports(1)
    url = f"http://127.0.0.1:{port}"
    env = os.environ | {"OPENBLAS_NUM_THREADS": "1", "BENTOML_DO_NOT_TRACK": "True"}

    def answers() -> bool:
        with suppress(requests.ConnectionError):
            return call_of(peer, url, rows[:1]).send().ok
        assert server.poll() is None, f"{peer} did not start:\n{log.read_text()}"
        return False

    with TemporaryDirectory() as name:
        folder = shutil.copytree(Path(__file__).with_name("peer_servers"), Path(name) / "peer")
        np.savez(folder / "data.npz", rows=rows, labels=labels)
        fit = _FIT.format(_TREES if peer == "flask-catboost" else _NETWORK)
        subprocess.run([programs / "python", "-Wignore", "-c", fit], cwd=folder, check=True)
        program, *arguments = _command(peer, folder, port)
        log = folder / "log"
        with log.open("w") as output:
            server = subprocess.Popen(
                ["taskset", "-c", str(SERVER_CORE), programs / program, *arguments],
                cwd=folder,
                env=env,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            eventually(answers, 120)
            yield url, server.pid
        finally:
            # BentoML's workers leave its process group.
            parent = psutil.Process(server.pid)
            for process in [parent, *parent.children(recursive=True)]:
                process.kill()
            server.wait()
