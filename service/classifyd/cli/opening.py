"""Finding or creating the network that a command is to fill."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from classifyd.client import Client, Network


@contextmanager
def opened_network(
    client: Client, name: str, label: str | None, fields: dict[str, Any]
) -> Iterator[tuple[Network, bool]]:
    """Gives the network, with those fields, and whether it is new."""
    from classifyd.client import ServiceError

    try:
        network, created = client.create(name, label or "label", **fields), True
    except ServiceError as error:
        if error.code != "network_exists":
            raise
        label = label or client.network(name).read()["label"]
        network, created = client.create(name, label, exist_ok=True, **fields), False
    try:
        yield network, created
    except BaseException:
        # A network's label is for good, so a misspelt one must not outlive the run that failed.
        with suppress(ServiceError):
            if created and not (network.read()["rows"] or network.versions(limit=1)):
                network.delete()
        raise
