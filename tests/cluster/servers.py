"""Real PostgreSQL and S3 servers on loopback. A test that needs one that is missing is skipped."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from uuid import uuid4

import psutil
import pytest
import requests

from tests.harness import eventually, free_ports

PASSWORD = "never-in-a-log"


def _program(name, extra, library, folders=()):
    path = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, folders)]))
    if path is None:
        pytest.skip(f"`{name}` is not installed; .ci/run installs it")
    if find_spec(library) is None:
        pytest.skip(f"the `{extra}` extra is not installed; .ci/run installs it")
    return Path(path).resolve()


class Postgres:
    def __init__(self, durable=False):
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        initdb = _program("initdb", "postgres", "psycopg", debian)
        [self.port] = free_ports(1)
        # PostgreSQL refuses to run as root, and pytest's folders are closed to other users.
        self._folder = Path(tempfile.mkdtemp(prefix="classifyd-postgres-"))
        self._as_owner = {"cwd": self._folder}
        if os.geteuid() == 0:
            self._as_owner["user"] = "nobody"
            shutil.chown(self._folder, "nobody")
        (self._folder / "password").write_text(PASSWORD)
        (self._folder / "password").chmod(0o644)
        options = "--no-sync --no-locale -E UTF8 -U owner -A scram-sha-256 --pwfile password"
        subprocess.run(
            [initdb, *options.split(), "data"], check=True, capture_output=True, **self._as_owner
        )
        self._command = [initdb.with_name("postgres"), "-D", "data", "-h", "127.0.0.1", "-k", ""]
        self._command += ["-p", str(self.port), *([] if durable else ["-F"])]

    @property
    def log(self):
        return (self._folder / "log").read_text()

    def url(self, database="postgres"):
        return f"postgresql://owner:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def sql(self, statement, url=None):
        import psycopg

        with psycopg.connect(url or self.url(), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def new_database(self, options=""):
        name = f"d{uuid4().hex}"
        self.sql(f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def restored_dump(self, url):
        copy, programs = self.new_database(), self._command[0].parent
        dump = subprocess.check_output([programs / "pg_dump", "--format=custom", url])
        subprocess.run([programs / "pg_restore", "--dbname", copy], input=dump, check=True)
        return copy

    def start(self):
        import psycopg

        def answers():
            assert self._process.poll() is None, self.log
            with suppress(psycopg.OperationalError):
                return self.sql("SELECT 1")
            return None

        with (self._folder / "log").open("a") as log:
            self._process = subprocess.Popen(self._command, stderr=log, **self._as_owner)
        eventually(answers)
        return self

    def stop(self):
        """Without a checkpoint or a farewell, as in a crash."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()

    def signal_all(self, number):
        master = psutil.Process(self._process.pid)
        master.send_signal(number)
        for process in master.children():
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)

    def remove(self):
        self.stop()
        shutil.rmtree(self._folder)


class S3:
    """SeaweedFS, with one bucket."""

    def __init__(self, folder):
        self._folder = folder
        self._command = [_program("weed", "s3", "obstore"), "server", "-s3", "-dir=."]
        self._command += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.ip.bind=127.0.0.1"]
        self._command += ["-master.telemetry=false", "-master.peers=none", "-s3.port.iceberg=0"]
        self._command += ["-master.volumeSizeLimitMB=64", "-volume.minFreeSpace=1MiB"]
        self._command += ["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
        parts = ("master", "volume", "filer", "s3")
        names = [f"{part}.port{kind}" for part in parts for kind in ("", ".grpc")]
        ports = dict(zip(names, free_ports(len(names)), strict=True))
        self._command += [f"-{name}={port}" for name, port in ports.items()]
        self._command += ["-s3.config=s3.json"]
        self._filer = f"http://127.0.0.1:{ports['filer.port']}"
        # With these the client asks no other address for anything.
        self.env = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
            "AWS_ENDPOINT_URL_S3": f"http://127.0.0.1:{ports['s3.port']}",
            "AWS_ACCESS_KEY_ID": "classifyd",
            "AWS_SECRET_ACCESS_KEY": PASSWORD,
            "AWS_REGION": "us-east-1",
        }
        credentials = [{"accessKey": "classifyd", "secretKey": PASSWORD}]
        identity = {"name": "classifyd", "credentials": credentials, "actions": ["Admin"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))

    def new_address(self):
        """Waits: for some 15 s after a start, the server takes no more than one write."""
        eventually(self._takes_a_write)
        return f"s3://models/{uuid4().hex}"

    def _takes_a_write(self):
        assert self._process.poll() is None, (self._folder / "log").read_text()
        with suppress(requests.ConnectionError), requests.Session() as session:
            session.trust_env = False
            session.get(self.env["AWS_ENDPOINT_URL"], timeout=30)
            # A file in a folder under /buckets makes that bucket.
            probe = f"{self._filer}/buckets/models/probe"
            return session.post(probe, files={"file": b"probe"}, timeout=30).ok
        return False

    def start(self):
        env = os.environ | {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}  # Volumes for each bucket.
        with (self._folder / "log").open("a") as log:
            self._process = subprocess.Popen(
                self._command, cwd=self._folder, env=env, stdout=log, stderr=log
            )
        eventually(self._takes_a_write)
        return self

    def stop(self):
        self._process.kill()
        self._process.wait()
