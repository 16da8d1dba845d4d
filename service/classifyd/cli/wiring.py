"""Puts the parts together as processes.

Everything is imported, compiled and migrated here, once, before any process is forked.
"""

import gc
import os
import socket
import sys
from dataclasses import fields
from functools import partial
from threading import BoundedSemaphore, Event
from typing import Any

import click

from classifyd.catalog import encoders
from classifyd.cli.supervisor import Child, Supervisor
from classifyd.errors import Invalid, Unavailable
from classifyd.limits import MEBIBYTE, Limits
from classifyd.logs import configure_logs
from classifyd.serving.cache import VersionCache
from classifyd.store import Store
from classifyd.store.files.folder import clear_disk_errors
from classifyd.store.forking import run_apart
from classifyd.training.janitor import run_janitor
from classifyd.training.pacing import Cores, Pacing
from classifyd.training.worker import TrainingWorker
from classifyd.web.access import Keys, is_loopback
from classifyd.web.app import create_app
from classifyd.web.server.capacity import max_relays, raise_open_file_limit
from classifyd.web.server.gunicorn_app import GRACE_SECONDS, run_server
from classifyd.web.service import Service

_TRAINING_NICENESS = 15
_BULK_NICENESS = 10


class _WithoutPandas:
    """Where pandas is installed, pyarrow would import it in every process, and never need it."""

    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def run(options: dict[str, Any]) -> None:
    """`options` are those of `serve`, or of `worker`, which has no host."""
    configure_logs(options["log_level"], as_json=options["log_format"] == "json")
    os.umask(0o077)  # The store holds users' rows.
    sys.meta_path.insert(0, _WithoutPandas())
    limits, pacing = _pick(Limits, options), _pick(Pacing, options)
    store = Store(options["store"], options["database_url"])
    children, greeting = [], f"classifyd is training for the store {options['store']}"
    if "host" in options:
        keys = _keys_for(options["host"])
        listener = _listen(options["host"], options["port"])
        service = Service(store, limits, keys, VersionCache(store, options["cache_mb"] * MEBIBYTE))
        children += _web_servers(service, listener, options["web_workers"])
        greeting = _greeting(listener, keys)
    with clear_disk_errors():
        store.prepare()

    encoder = None
    if source := options["text_encoder"]:
        encoder = run_apart(partial(encoders.install, store, source))

    cores = Cores(options["train_workers"])

    def train(index: int, stopping: Event) -> None:
        TrainingWorker(store, limits, pacing, cores, index, stopping, encoder).run()

    for index in range(options["train_workers"]):
        children.append(Child("training", partial(train, index), niceness=_TRAINING_NICENESS))
    janitor = partial(run_janitor, store, pacing, limits=limits, text_encoder=encoder)
    children.append(Child("janitor", janitor))
    gc.freeze()
    Supervisor(children, GRACE_SECONDS + 3).run(when_started=lambda: click.echo(greeting))


def _pick(declaration: Any, options: dict[str, Any]) -> Any:
    return declaration(**{each.name: options[each.name] for each in fields(declaration)})


def _keys_for(host: str) -> Keys:
    """Keys come only from the environment: every user of a machine can read a command line."""
    api, predict = (
        os.environ.get(name, "").strip() or None
        for name in ("CLASSIFYD_API_KEY", "CLASSIFYD_PREDICT_KEY")
    )
    if api is None and predict is not None:
        raise Invalid("no_key", "CLASSIFYD_PREDICT_KEY needs CLASSIFYD_API_KEY to be set as well.")
    if api is not None and api == predict:
        raise Invalid("no_key", "CLASSIFYD_PREDICT_KEY must differ from CLASSIFYD_API_KEY.")
    if api is None and not is_loopback(host):
        raise Invalid(
            "no_key",
            f"Other machines could reach {host!r}, so a key is needed. "
            "Set CLASSIFYD_API_KEY, for instance to the output of `openssl rand -hex 32`.",
        )
    return Keys(api, predict)


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = (error.strerror or "").partition(" (while")[0]
        detail = f"Cannot listen on {host}:{port}: {cause}. Choose another --port or --host."
        raise Unavailable("cannot_listen", detail) from error


def _web_servers(service: Service, listener: socket.socket, workers: int) -> list[Child]:
    raise_open_file_limit()
    app = create_app(service)
    bulk_listener = _listen("127.0.0.1", 0)
    bulk_port = bulk_listener.getsockname()[1]

    def serve_web(_: Event) -> None:
        service.bulk_port, service.relays = bulk_port, BoundedSemaphore(max_relays(workers))
        run_server(app, listener, workers)

    def serve_bulk(_: Event) -> None:
        run_server(app, bulk_listener, workers)

    return [
        Child("web", serve_web, listener),
        # It finishes the requests that the web workers are still relaying.
        Child("bulk", serve_bulk, bulk_listener, _BULK_NICENESS, stops_last=True),
    ]


def _greeting(listener: socket.socket, keys: Keys) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    key = ' -H "Authorization: Bearer $CLASSIFYD_API_KEY"' if keys.api else ""
    network = '{"name": "penguins", "label": "species"}'
    return (
        f"classifyd is listening on {url}\n"
        f"  Dashboard: {url}/\n"
        f"  API:       {url}/docs\n"
        f"  Try:       curl {url}/v1/networks{key} -d '{network}'"
    )
