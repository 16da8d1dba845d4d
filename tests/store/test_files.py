"""Files in a folder or a bucket, and the sweeper that removes those that nothing names."""

import random
import threading
import time
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from classifyd.errors import Conflict, Unavailable
from classifyd.store.files.folder import Folder
from tests.cluster.servers import PASSWORD
from tests.store.records import add_network, add_version

ORPHAN = f"{'0' * 32}.batch"


@pytest.fixture
def open_bucket(s3, monkeypatch):
    from classifyd.store.files.bucket import Bucket

    for name, value in s3.env.items():
        monkeypatch.setenv(name, value)
    return lambda address=None: Bucket(address or s3.new_address())


@pytest.mark.parametrize("place", ["folder", "bucket"])
def test_files_are_written_read_listed_and_removed(place, request, tmp_path):
    files = Folder(tmp_path) if place == "folder" else request.getfixturevalue("open_bucket")()
    large = random.Random(0).randbytes(11 * 2**20)  # A bucket takes it in parts.
    files.write("small", b"x")
    files.write("large", large)
    assert (files.read("small"), files.read("large"), files.read("none")) == (b"x", large, None)
    assert files.written_at().keys() == {"small", "large"}
    files.remove("large")
    files.remove("large")
    assert (files.exists("small"), files.exists("large")) == (True, False)


def test_a_bucket_that_cannot_be_used_says_why(open_bucket, monkeypatch):
    with pytest.raises(Unavailable, match="NoSuchBucket"):
        open_bucket("s3://absent").written_at()
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", f"{PASSWORD}-2")
    with pytest.raises(Unavailable, match="SignatureDoesNotMatch") as raised:
        open_bucket().write("name", b"x")
    assert PASSWORD not in raised.value.detail


class PlainS3(BaseHTTPRequestHandler):
    """Takes its time over an upload, and has no bulk delete."""

    def do_PUT(self):
        for _ in range(4):
            self.rfile.read(int(self.headers["Content-Length"]) // 4)
            time.sleep(0.15)
        self.answer(200)

    def do_DELETE(self):
        self.answer(204)

    def answer(self, status):
        self.server.served.append(self.command)
        self.send_response(status)
        self.send_header("ETag", '"1"')
        self.send_header("Content-Length", "0")
        self.end_headers()


def test_a_slow_server_without_bulk_delete_will_do(monkeypatch):
    bucket = pytest.importorskip("classifyd.store.files.bucket", reason="needs the `s3` extra")
    with ThreadingHTTPServer(("127.0.0.1", 0), PlainS3) as server:
        server.served = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        for name in ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{server.server_port}")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            monkeypatch.setenv(name, "any")
        files = bucket.Bucket("s3://bucket")
        with monkeypatch.context() as patch:
            patch.setattr(bucket, "_SILENCE", timedelta(seconds=0.2))
            files.write("name", bytes(2**20))
        files.remove("name")
        server.shutdown()
    assert server.served == ["PUT", "DELETE"]


def test_a_file_that_cannot_be_removed_is_logged(store, capfd):
    (store.folder / "files" / ORPHAN).mkdir()
    store.blobs.discard([ORPHAN])
    assert "file_not_removed" in capfd.readouterr().err


def test_the_sweeper_removes_only_old_files_of_ours_that_nothing_names(store):
    version = add_version(store, add_network(store))
    files = store.blobs.files
    files.write(ORPHAN, b"left by a crash")
    files.write("notes.txt", b"left by a person")
    store.blobs.sweep(grace_seconds=3600)
    assert files.exists(ORPHAN)
    store.blobs.sweep(grace_seconds=-1)
    assert files.written_at().keys() == {version.file, "notes.txt"}


def test_a_writer_that_stalled_past_a_sweep_does_not_commit(store, another_view, monkeypatch):
    sweeper = another_view().blobs
    # The sweeper stalls too: it has chosen the file, and could remove it at any later time.
    monkeypatch.setattr(sweeper, "discard", lambda names: None)
    with pytest.raises(Unavailable, match="too long"), store.blobs.staged(b"x", "batch") as blob:
        sweeper.sweep(grace_seconds=-1)
        with store.writing():
            store.blobs.confirm(blob)
    store.blobs.sweep(grace_seconds=-1)
    assert store.blobs.files.written_at() == {}


@pytest.mark.parametrize("own_marker", ["kept", "gone"])
def test_the_sweeper_never_touches_another_stores_files(store, own_marker):
    """As when another volume is mounted in its place, or another store is copied over it."""
    if own_marker == "gone":
        next(store.folder.glob("store-*")).unlink()
    (store.folder / f"store-{'f' * 32}").touch()
    store.blobs.files.write(ORPHAN, b"the other store's")
    with pytest.raises(Conflict):
        store.blobs.sweep(grace_seconds=-1)
    assert store.blobs.files.exists(ORPHAN)
