"""The service as a whole: its networks and its jobs."""

import os
import sys
from typing import Self, Unpack, cast

from classifyd.client.bodies import as_json
from classifyd.client.errors import ServiceError
from classifyd.client.jobs import cancel, wait_for
from classifyd.client.network import Network
from classifyd.client.options import NetworkFields
from classifyd.client.progress import Bar
from classifyd.client.replies import Alert, Job, NetworkState
from classifyd.client.transport import Transport, route


class Client:
    """A connection to classifyd.

    `url` defaults to CLASSIFYD_URL or else http://127.0.0.1:8000, and `key` to CLASSIFYD_API_KEY
    or else CLASSIFYD_PREDICT_KEY. `timeout` is the longest silence, in seconds, that a request
    puts up with. A busy or restarting service is tried again for `retry_seconds`. `progress`
    draws bars on standard error; by default, if that is a terminal.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        key: str | None = None,
        timeout: float = 300,
        retry_seconds: float = 30,
        progress: bool | None = None,
    ) -> None:
        url = url or os.environ.get("CLASSIFYD_URL") or "http://127.0.0.1:8000"
        if key is None:
            key = os.environ.get("CLASSIFYD_API_KEY") or os.environ.get("CLASSIFYD_PREDICT_KEY")
        self._transport = Transport(url, key, timeout, retry_seconds)
        self._progress = bool(sys.stderr and sys.stderr.isatty()) if progress is None else progress

    def __repr__(self) -> str:
        return f"Client({self.url!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.close()

    @property
    def url(self) -> str:
        return self._transport.url

    def create(
        self,
        name: str,
        label: str = "label",
        *,
        exist_ok: bool = False,
        **fields: Unpack[NetworkFields],
    ) -> Network:
        """With `exist_ok`, a network of that name and label is taken over, and given the fields."""
        try:
            document = {"name": name, "label": label, **fields}
            self._transport.call("POST", "/networks", as_json(document))
        except ServiceError as error:
            if not (exist_ok and error.code == "network_exists"):
                raise
            existing = self.network(name)
            if (other := existing.read()["label"]) != label:
                detail = f"The network {name!r} exists, and predicts {other!r}, not {label!r}."
                raise ServiceError("other_label", detail, error.status) from None
            if fields:
                existing.change(**fields)
        return self.network(name)

    def network(self, name: str) -> Network:
        """A network that exists already. This sends no request."""
        return Network(self._transport, name, self._progress)

    def networks(self) -> list[NetworkState]:
        return self._transport.items("/networks")

    def alerts(self) -> list[Alert]:
        """Those of every network."""
        return cast(list[Alert], self._transport.call("GET", "/alerts")["items"])

    def job(self, job_id: str) -> Job:
        return cast(Job, self._transport.call("GET", route("jobs", job_id)))

    def wait(self, job_id: str, seconds: float | None = None) -> Job:
        """The job, once it has succeeded. After `seconds`, raises TimeoutError and lets it run."""
        return wait_for(self._transport, job_id, Bar(self._progress), seconds)

    def cancel(self, job_id: str) -> Job:
        return cancel(self._transport, job_id)
