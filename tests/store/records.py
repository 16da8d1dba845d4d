"""Shorthands for putting records straight into a store, and for seeing what it holds."""

from sqlalchemy import select

from classifyd.store import records
from classifyd.store.database import schema
from classifyd.store.files.blobs import named_files


def add_network(store, name="n"):
    with store.writing() as transaction:
        return records.networks.add(
            transaction,
            name=name,
            label="label",
            classes=None,
            kinds={},
            settings={},
            summary={},
            policy={},
        )


def add_version(store, network, data=b"weights"):
    with store.blobs.staged(data, "safetensors") as blob, store.writing() as transaction:
        store.blobs.confirm(blob)
        return records.versions.add(
            transaction, records.networks.by_id(transaction, network.id), blob, {}
        )


def remove_version(store, version):
    with store.writing() as transaction:
        records.versions.remove(transaction, version)
    store.blobs.discard([version.file])


def users_data(store):
    """Every row and file that a copy must have."""
    tables = (schema.networks, schema.batches, schema.versions, schema.jobs, schema.retries)
    with store.reading() as transaction:
        rows = {
            table.name: transaction.execute(select(table).order_by(*table.primary_key)).all()
            for table in tables
        }
        files = {name: store.blobs.files.read(name) for name in named_files(transaction)}
    return rows, files


def bytes_under(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
