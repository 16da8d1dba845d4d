"""Rewrites every batch in a newer form, with the summaries that are made from them."""

import hashlib
import logging
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa
from alembic import context, op

from classifyd.errors import ClassifydError, Conflict, Damaged
from classifyd.logs import log
from classifyd.store.files.blobs import Blob, Blobs
from classifyd.tables import Summary
from classifyd.tables.typed import Label

Upgrade = Callable[[bytes, str, list[Label] | None], tuple[bytes, Summary]]
"""From a batch's old bytes, and its network's label and declared classes."""


def table(name: str, *columns: str, json: tuple[str, ...] = ()) -> sa.TableClause:
    """As much of a table as a migration needs."""
    return sa.table(name, *map(sa.column, columns), *(sa.column(each, sa.JSON) for each in json))


_NETWORKS = table("networks", "id", "name", "label", json=("classes", "summary"))
_BATCHES = table(
    "batches",
    *("key", "network_id", "id", "position", "removed", "sha256", "file", "inline"),
    json=("summary",),
)


def rewrite_batches(upgrade: Upgrade) -> None:
    for network in op.get_bind().execute(sa.select(_NETWORKS)).all():
        whole = Summary()
        places = sa.select(*_BATCHES.c["key", "removed"])
        places = places.where(_BATCHES.c.network_id == network.id).order_by(_BATCHES.c.position)
        for key, removed in op.get_bind().execute(places).all():
            summary = _rewrite(key, network, upgrade)
            if removed is None:
                whole = Summary.merge([whole, summary])
        own = _NETWORKS.update().where(_NETWORKS.c.id == network.id)
        op.execute(own.values(summary=whole.to_json()))


def _rewrite(key: str, network: sa.Row[Any], upgrade: Upgrade) -> Summary:
    blobs: Blobs = context.config.attributes["blobs"]
    batch = op.get_bind().execute(sa.select(_BATCHES).where(_BATCHES.c.key == key)).one()
    try:
        old = blobs.read(Blob(batch.sha256, batch.file, batch.inline), "a batch")
    except Damaged:
        # It stays as damaged as it was, for its owner to replace, and holds nothing else up.
        log("batch_not_migrated", logging.WARNING, network=network.name, batch=batch.id)
        for _, profile in batch.summary["columns"]:
            profile.pop("quantities", None)  # a count that only format 1 kept
        op.execute(_BATCHES.update().where(_BATCHES.c.key == key).values(summary=batch.summary))
        return Summary.from_json(batch.summary)
    try:
        data, summary = upgrade(old, network.label, network.classes)
    except ClassifydError as error:
        raise Conflict(
            "batch_not_migrated",
            f"The store is unchanged, since the batch {batch.id!r} of {network.name!r} cannot be "
            f"migrated. {error.detail} Replace or delete it with the release that stored it.",
        ) from error
    values: dict[str, Any] = {"sha256": hashlib.sha256(data).hexdigest(), "inline": data}
    if batch.file:
        # The same name at every try, so that a migration killed again and again fills no disk.
        name = f"{hashlib.sha256(batch.file.encode()).hexdigest()[:32]}.arrows"
        blobs.files.remove(name)
        blobs.files.write(name, data)
        values |= {"file": name, "inline": None}
        context.config.attributes["outdated_files"].append(batch.file)
    update = _BATCHES.update().where(_BATCHES.c.key == key)
    op.execute(update.values(summary=summary.to_json(), **values))
    return summary
