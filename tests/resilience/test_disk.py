"""Full disks, damaged files, and deletion that really deletes."""

import base64
import random
import shutil
import sqlite3
import subprocess
from contextlib import closing, contextmanager, suppress

import pyarrow as pa
import pytest

from classifyd.store.database.reserve import Reserve
from tests.harness import ENDLESS, PENGUIN, PENGUINS, eventually, ok, problem

LARGE = PENGUINS.read_bytes() + b"".join(
    b"Gentoo,Biscoe,50.%d,15,220,%d,male,2009\n" % (n, n) for n in range(9000)
)
# Nearly the most that is kept in the database, and incompressible.
INLINE = b"noise,label\n%b,a\n" % base64.b64encode(random.Random(0).randbytes(18_000))


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "store"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("filling a disk needs the right to mount a small one")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def files_that_hold(store, text):
    """A batch's file may be compressed, so it is searched as it reads, too."""
    found = []
    for file in store.rglob("*"):
        with suppress(FileNotFoundError, IsADirectoryError):
            data = file.read_bytes()
            with suppress(pa.ArrowException, OSError):
                data += str(pa.ipc.open_stream(data).read_all().to_pydict()).encode()
            if text.lower().encode() in data.lower():
                found.append(file.name)
    return found


def undisturbed(disk):
    """Keeps the janitor from making room, as it does by emptying SQLite's log and reserve."""
    return Reserve(disk / "reserve").held()


def fill(disk):
    with suppress(OSError), (disk / "filler").open("ab", buffering=0) as filler:
        while True:
            filler.write(bytes(4096))


@contextmanager
def full(disk, stays=False):
    """Nothing can be stored within the block, not even in room that SQLite's log had left."""
    with undisturbed(disk):
        with closing(sqlite3.connect(disk / "classifyd.db")) as database:
            eventually(
                lambda: not database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
            )
        fill(disk)
        yield
        if not stays:
            (disk / "filler").unlink()


def test_a_full_disk_is_a_507_and_predictions_go_on(small_disk, start_service):
    service = start_service()
    network = service.penguins()
    service.train(network)
    with full(small_disk):
        for rows in (LARGE, PENGUINS.read_bytes()):  # For a file, and for the database.
            problem(service.post(f"{network}/batches", data=rows), 507, "storage_full")
        for _ in range(10):
            service.session.close()  # So as to reach workers that have not loaded it.
            assert service.predict(network, **PENGUIN)["label"] == "Chinstrap"

    assert ok(service.get(network))["rows"] == 344
    service.upload(network, LARGE)
    service.train(network, settings={"recipe": "plain", "epochs": 1})


def test_deleting_works_on_a_full_disk_and_frees_it(small_disk, start_service):
    def fill_disk_and_log():
        with undisturbed(small_disk):
            fill(small_disk)
            while service.post(f"{small}/batches", data=INLINE).status_code == 201:
                pass
            problem(service.get("/readyz"), 503, "storage_full")

    service = start_service("--web-workers", 1, "--train-workers", 0)
    small, large = service.network(), service.network(label="species")
    batch = f"{large}/batches/{service.upload(large, LARGE)['id']}"
    with undisturbed(small_disk):
        # More in the database than its reserve could log at once.
        while shutil.disk_usage(small_disk).free > 2**20:
            service.upload(small, INLINE)
    fill_disk_and_log()
    ok(service.delete(batch), 204)
    assert not list(small_disk.glob("files/*"))
    fill_disk_and_log()
    service.kill()
    service.start(probe="/healthz")
    ok(service.delete(small), 204)
    assert (small_disk / "classifyd.db").stat().st_size < 2**19
    ok(service.get("/readyz"))
    service.upload(large, LARGE)


def test_damaged_files_are_never_used_and_harm_nothing_else(start_service):
    service = start_service()
    harmed, unharmed = service.network(LARGE, label="species"), service.penguins()
    service.train(harmed, settings={"recipe": "plain", "epochs": 1})
    for file in service.store.glob("files/*"):
        data = bytearray(file.read_bytes())
        data[-20] ^= 1
        file.write_bytes(data)
    service.train(unharmed)

    response = service.get(f"{harmed}/predictions", params=PENGUIN)
    assert "checksum" in problem(response, 503, "damaged_file")
    problem(service.get(f"{harmed}/versions/1/export"), 503, "damaged_file")
    assert service.ended(service.submit(harmed))["error"]["code"] == "damaged_file"
    assert service.predict(unharmed, **PENGUIN)["label"] == "Chinstrap"


def test_deleted_rows_leave_the_disk(start_service):
    def on_disk(text):
        return files_that_hold(service.store, text.decode())

    def upload_with(text, rows):
        batch = service.upload(network, rows + b"Adelie,%b,40,18,190,3500,male,2007\n" % text)
        eventually(lambda: on_disk(text))  # It may be on its way from the log to the database.
        return f"{network}/batches/{batch['id']}"

    service = start_service()
    network = service.penguins()
    ok(service.delete(upload_with(b"Secret-One", PENGUINS.read_bytes())), 204)
    assert not on_disk(b"Secret-One")

    batch = upload_with(b"Secret-Two", PENGUINS.read_bytes())
    job = service.submit(network, settings=ENDLESS)
    ok(service.delete(batch), 204)
    ok(service.post(f"{job}/cancel"))
    eventually(lambda: not on_disk(b"Secret-Two"))

    odd_cell = PENGUINS.read_bytes() + b"Adelie,Dream,Secret-Cell,18,190,3500,male,2007\n"
    retried = {"data": odd_cell, "headers": {"Idempotency-Key": "key"}}
    batch = ok(service.post(f"{network}/batches", **retried), 201)
    job = service.train(network, settings={"recipe": "plain", "epochs": 1})
    assert "Secret-Cell" in str(batch["warnings"]) and "Secret-Cell" in str(job["warnings"])
    ok(service.delete(f"{network}/batches/{batch['id']}"), 204)
    assert not on_disk(b"Secret-Cell")
    assert "'bill_length_mm'" in str(service.ended(f"/v1/jobs/{job['id']}")["warnings"])
    assert ok(service.post(f"{network}/batches", **retried), 201)["id"] == batch["id"]

    upload_with(b"Secret-Three", PENGUINS.read_bytes())
    service.upload(network, LARGE)
    service.train(network, settings={"recipe": "plain", "epochs": 1})
    ok(service.delete(network), 204)
    assert not on_disk(b"Secret-Three") and not on_disk(b"Torgersen")
    assert not list(service.store.glob("files/*"))


def test_readyz_tells_the_truth(start_service):
    service = start_service("--train-workers", 2)
    eventually(lambda: ok(service.get("/readyz"))["training_workers"] == 2)
    (service.store / "files").rename(service.store / "elsewhere")
    problem(service.get("/readyz"), 503, "store_unavailable")
    ok(service.get("/healthz"))
