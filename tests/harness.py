"""A real classifyd process, and shorthands for talking to it."""

import os
import re
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import psutil
import requests

from tests.declared_replies import check_declared

ROOT = Path(__file__).parent.parent
PENGUINS = ROOT / "examples" / "penguins.csv"
PENGUIN = {"island": "Dream", "bill_length_mm": 49.5, "bill_depth_mm": 19, "flipper_length_mm": 200}
PENGUIN |= {"body_mass_g": 3800, "sex": "male", "year": 2008}
ENDLESS = {"recipe": "plain", "epochs": 1_000_000, "validation_fraction": 0}
"""Settings for a job that runs until something stops it."""


def eventually(condition, seconds=60):
    """Gives the condition's first true value. The limit only keeps a failure from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


def free_ports(count):
    """On Linux they stay bound, so that only a server which names one can take it."""
    holders = [socket.socket() for _ in range(count)]
    for holder in holders:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
    ports = [holder.getsockname()[1] for holder in holders]
    for holder in holders:
        holder.detach() if sys.platform == "linux" else holder.close()
    return ports


def ok(response, status=200):
    assert response.status_code == status, f"{response.status_code}: {response.text[:2000]}"
    return response.json() if response.content else None


def problem(response, status, code=None):
    """Holds every error to the same shape, and gives its detail."""
    body = ok(response, status)
    assert response.headers["Content-Type"] == "application/problem+json"
    assert body["status"] == status and body["title"] and body["detail"]
    assert body["code"] == (code or body["code"]), body
    return body["detail"]


class Service:
    """`folder` holds the log, and the store unless the options name another."""

    def __init__(self, folder, *options, command="serve", env=None):
        self.folder = Path(folder)
        self.store = self.folder / "store"
        self.log_file = self.folder / f"{uuid4().hex}.log"
        self.command = [sys.executable, "-m", "classifyd", command, "--store", str(self.store)]
        self.command += [*(["--port", "0"] if command == "serve" else []), *map(str, options)]
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("CLASSIFYD_")}
        self.env = inherited | (env or {})
        self.session = requests.Session()
        self.session.trust_env = False
        if key := self.env.get("CLASSIFYD_API_KEY"):
            self.session.headers["Authorization"] = f"Bearer {key}"

    def start(self, probe="/readyz"):
        self.folder.mkdir(parents=True, exist_ok=True)
        with self.log_file.open("w") as log:
            self.process = subprocess.Popen(
                self.command, env=self.env, stdout=log, stderr=log, start_new_session=True
            )
        eventually(lambda: "classifyd is " in self.log or self.process.poll() is not None, 300)
        assert self.process.poll() is None, self.log
        if address := re.search(r"listening on (\S+)", self.log):
            self.url = address[1]
            ok(self.get(probe))
        return self

    def stop(self):
        self.session.close()
        self.process.terminate()
        try:
            self.process.wait(40)
        finally:
            self.kill()

    def kill(self):
        """kill -9 of every process of the service."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        eventually(lambda: not self.processes())
        self.session.close()

    @contextmanager
    def database(self):
        """A transaction on its SQLite file, which keeps the service's own writers waiting."""
        with (
            closing(sqlite3.connect(self.store / "classifyd.db", timeout=60)) as database,
            database,
        ):
            database.execute("BEGIN IMMEDIATE")
            yield database

    def suspend(self, process):
        """SIGSTOP, at a moment when it does not hold the database's lock."""
        with self.database():
            process.suspend()
            eventually(lambda: process.status() == "stopped")

    def end_leases(self):
        """Of dead workers. A lease short enough to wait for could also end under a slow one."""
        with self.database() as database:
            database.execute("UPDATE jobs SET due_at = 0 WHERE state = 'running' AND due_at > 0")

    def kill_worker(self):
        [worker] = eventually(lambda: self.role("training"))
        worker.kill()
        eventually(lambda: worker not in self.processes())
        self.end_leases()

    @property
    def log(self):
        return self.log_file.read_text()

    def processes(self):
        """Every living process of the service, orphans included."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if os.getpgid(process.pid) == self.process.pid and process.status() != "zombie":
                    found.append(process)
        return found

    def role(self, role):
        """The living processes of one role: web, bulk (gunicorn's masters), training or janitor."""
        pids = re.findall(rf"process_started\W+role\W+{role}\W+pid\W+(\d+)", self.log)
        return [process for process in self.processes() if str(process.pid) in pids]

    def request(self, method, path, **options):
        response = self.session.request(method, self.url + path, **{"timeout": 600, **options})
        if "pytest" in sys.modules:  # A benchmark would be timing the check.
            check_declared(method, path.partition("?")[0], response)
        return response

    def get(self, path, **options):
        return self.request("GET", path, **options)

    def post(self, path, **options):
        return self.request("POST", path, **options)

    def put(self, path, **options):
        return self.request("PUT", path, **options)

    def patch(self, path, **options):
        return self.request("PATCH", path, **options)

    def delete(self, path, **options):
        return self.request("DELETE", path, **options)

    def network(self, rows=None, **fields):
        """Create a network and upload any rows (bytes, or JSON). Gives its path."""
        fields.setdefault("name", f"n{uuid4().hex[:12]}")
        ok(self.post("/v1/networks", json=fields), 201)
        path = f"/v1/networks/{fields['name']}"
        if rows is not None:
            self.upload(path, rows)
        return path

    def penguins(self, **fields):
        return self.network(PENGUINS.read_bytes(), label="species", **fields)

    def upload(self, network, rows):
        body = {"data": rows} if isinstance(rows, bytes) else {"json": rows}
        return ok(self.post(f"{network}/batches", **body), 201)

    def submit(self, network, **body):
        """Start a job, and give its path."""
        return f"/v1/jobs/{ok(self.post(f'{network}/jobs', json=body), 202)['id']}"

    def ended(self, job):
        def ended_job():
            reply = ok(self.get(job, params={"wait": 10}))
            return reply["ended_at"] and reply

        return eventually(ended_job, 600)

    def under_way(self, job):
        return eventually(lambda: ok(self.get(job))["progress"] > 0)

    def train(self, network, **body):
        job = self.ended(self.submit(network, **body))
        assert job["state"] == "succeeded", job["error"]
        return job

    def predict(self, network, **row):
        return ok(self.get(f"{network}/predictions", params=row))
