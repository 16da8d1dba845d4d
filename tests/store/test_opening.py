"""A store that is not what the service was told it is gets refused, clearly and unharmed."""

import shutil
import sqlite3
import sys
from contextlib import closing

import pytest

from classifyd.errors import ClassifydError, Conflict, Damaged, Unavailable
from classifyd.store import Store
from tests.cluster.servers import PASSWORD
from tests.harness import free_ports
from tests.store.records import add_network, add_version, bytes_under

NEWER = "UPDATE alembic_version SET version_num = '1000'"


def refusal(store):
    with pytest.raises(ClassifydError) as raised:
        store.create_or_migrate()
    assert PASSWORD not in raised.value.detail
    return raised.value


@pytest.mark.parametrize("ending", ["stopped", "crashed"])
def test_a_newer_embedded_store_is_refused_with_every_byte_untouched(tmp_path, ending):
    folder = tmp_path / "stopped"
    Store(str(folder)).create_or_migrate()
    with closing(sqlite3.connect(folder / "classifyd.db", isolation_level=None)) as database:
        database.execute(NEWER)
        shutil.copytree(folder, tmp_path / "crashed")  # The new number is only in the log.
    before = bytes_under(tmp_path / ending)
    assert "format 1000" in refusal(Store(str(tmp_path / ending))).detail
    assert bytes_under(tmp_path / ending) == before


def test_a_newer_store_on_postgres_is_refused_without_a_write(postgres, connect, tmp_path):
    url = postgres.new_database()
    connect(tmp_path, url).create_or_migrate()
    postgres.sql(NEWER, url)
    postgres.sql("DROP TABLE huey_task", url)
    assert refusal(connect(tmp_path, url)).code == "newer_store"
    assert postgres.sql("SELECT to_regclass('huey_task')", url) == [(None,)]


def test_a_file_that_is_no_database_is_called_damaged(tmp_path):
    (tmp_path / "classifyd.db").write_bytes(b"not a database, " * 100)
    assert isinstance(refusal(Store(str(tmp_path))), Damaged)


def test_a_new_database_does_not_take_over_anothers_files(store, postgres, connect):
    add_version(store, add_network(store))
    before, url = bytes_under(store.folder), postgres.new_database()
    assert refusal(connect(store.folder, url)).code == "wrong_database"
    assert postgres.sql("SELECT to_regclass('networks')", url) == [(None,)]
    assert bytes_under(store.folder) == before

    next(store.folder.glob("store-*")).unlink()
    assert refusal(connect(store.folder, url)).code == "wrong_database"


def test_forgetting_the_database_address_starts_no_empty_store(postgres, connect, tmp_path):
    connect(tmp_path, postgres.new_database()).create_or_migrate()
    assert "CLASSIFYD_DATABASE_URL" in refusal(connect(tmp_path)).detail
    assert not (tmp_path / "classifyd.db").exists()


def test_a_node_that_was_given_another_folder_is_told_so(postgres, connect, tmp_path):
    url = postgres.new_database()
    connect(tmp_path / "shared", url).create_or_migrate()
    assert "the same --store" in refusal(connect(tmp_path / "its-own", url)).detail
    assert not (tmp_path / "its-own").exists()


def test_a_start_that_died_after_writing_the_marker_is_finished(store, another_view):
    with store.writing() as transaction:
        transaction.exec_driver_sql("UPDATE identity SET paired = false")
    another_view().create_or_migrate()
    with store.reading() as transaction:
        assert transaction.exec_driver_sql("SELECT paired FROM identity").scalar()


def test_another_programs_database_is_left_alone(postgres, connect, tmp_path):
    url = postgres.new_database()
    postgres.sql("CREATE TABLE jobs (title text)", url)
    assert refusal(connect(tmp_path, url)).code == "foreign_database"


def test_an_owner_with_no_other_privilege_will_do(postgres, connect, tmp_path):
    postgres.sql(f"CREATE USER plain PASSWORD '{PASSWORD}'")
    store = connect(tmp_path, postgres.new_database("OWNER plain").replace("//owner:", "//plain:"))
    store.create_or_migrate()
    store.check()


def test_a_database_that_cannot_be_used_says_why(postgres, connect, tmp_path):
    postgres.sql(f"CREATE USER guest PASSWORD '{PASSWORD}'")
    closed = postgres.url().replace(str(postgres.port), str(free_ports(1)[0]))
    for url, cause in [
        (closed, "Connection refused"),
        (postgres.url().replace(PASSWORD, f"{PASSWORD}-2"), "password authentication failed"),
        (postgres.url("absent"), '"absent" does not exist'),
        (postgres.new_database("ENCODING 'LATIN1' TEMPLATE template0"), "UTF8"),
        (postgres.new_database().replace("//owner:", "//guest:"), "privilege"),
    ]:
        assert cause in refusal(connect(tmp_path, url)).detail


@pytest.mark.parametrize(
    "url",
    [
        f"mysql://user:{PASSWORD}@127.0.0.1/db",
        f"user:{PASSWORD}@127.0.0.1/db",
        f"postgresql://user:x@{PASSWORD}@127.0.0.1/db",
        f"postgresql://user:{PASSWORD}/x@127.0.0.1/db",
        f"postgresql://user:{PASSWORD}%zz@127.0.0.1/db",
        f"postgresql://user:{PASSWORD}/db",
        f"postgresql://127.0.0.1/db?pasword={PASSWORD}",
    ],
)
def test_a_mistyped_database_address_is_refused_without_being_quoted(url):
    pytest.importorskip("psycopg", reason="the `postgres` extra is not installed")
    with pytest.raises(ClassifydError, match="must look like") as raised:
        Store("anywhere", url)
    assert PASSWORD not in raised.value.detail


@pytest.mark.parametrize(
    ("location", "cause"),
    [
        ("gs://bucket", "a folder, or an s3:// address"),
        (f"s3://key:{PASSWORD}@bucket", "must look like"),
        ("s3://bucket/a/../b", "must look like"),
        ("s3://bucket/prefix", "needs credentials"),
    ],
)
def test_a_bad_store_address_is_refused(location, cause, monkeypatch):
    pytest.importorskip("psycopg", reason="the `postgres` extra is not installed")
    pytest.importorskip("obstore", reason="the `s3` extra is not installed")
    monkeypatch.setattr("os.environ", {})
    with pytest.raises(ClassifydError, match=cause) as raised:
        Store(location, "postgresql://127.0.0.1/db")
    assert PASSWORD not in raised.value.detail


def test_sqlite_needs_a_folder():
    with pytest.raises(ClassifydError, match="must be a folder"):
        Store("s3://bucket")


@pytest.mark.parametrize(
    ("extra", "module"), [("postgres", "database.postgres"), ("s3", "files.bucket")]
)
def test_a_missing_extra_is_named(extra, module, monkeypatch):
    pytest.importorskip("psycopg", reason="the `postgres` extra is not installed")
    monkeypatch.setitem(sys.modules, f"classifyd.store.{module}", None)
    with pytest.raises(ClassifydError, match=rf'pip install "\.\[{extra}\]"'):
        Store("s3://bucket", "postgresql://127.0.0.1/db")


def test_files_that_are_away_are_an_outage_and_not_damage(store, tmp_path):
    version = add_version(store, add_network(store))
    for path in [*store.folder.glob("store-*"), store.folder / "files"]:
        path.rename(tmp_path / path.name)
    with pytest.raises(Unavailable):
        store.check()
    with pytest.raises(Unavailable):
        store.blobs.read(version.blob, "the weights")
    with pytest.raises(Conflict, match="somewhere else"):
        store.create_or_migrate()


def test_a_copy_of_the_database_cannot_touch_the_originals_files(postgres, connect, tmp_path):
    url = postgres.new_database()
    original = connect(tmp_path, url)
    original.create_or_migrate()
    copy = connect(tmp_path, postgres.restored_dump(url))
    version = add_version(original, add_network(original))

    refused = refusal(copy)
    assert refused.code == "copied_database"
    with pytest.raises(Conflict):
        copy.blobs.sweep(grace_seconds=-1)
    assert original.blobs.read(version.blob, "the weights") == b"weights"

    # The refusal names the way to take over from an original that is gone.
    [owner] = tmp_path.glob("database-*")
    assert owner.name in refused.detail
    owner.unlink()
    copy.create_or_migrate()
    assert refusal(original).code == "copied_database"


@pytest.mark.parametrize(
    ("given", "lacking"),
    [
        ("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"),
        ("AWS_SECRET_ACCESS_KEY", "AWS_ACCESS_KEY_ID"),
        ("AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"),
    ],
)
def test_half_a_pair_of_credentials_is_refused(given, lacking, monkeypatch):
    bucket = pytest.importorskip("classifyd.store.files.bucket", reason="needs the `s3` extra")
    monkeypatch.setattr(bucket, "S3Store", None)  # Only the configuration is read.
    monkeypatch.setattr("os.environ", {given: "set"})
    with pytest.raises(ClassifydError, match=lacking):
        bucket.Bucket("s3://bucket")
    monkeypatch.setattr("os.environ", {given: "set", lacking: "set"})
    bucket.Bucket("s3://bucket")
