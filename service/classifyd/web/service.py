"""What the routes work with."""

from contextvars import ContextVar
from dataclasses import dataclass, field
from threading import BoundedSemaphore, Event

from classifyd.limits import Limits
from classifyd.serving.cache import VersionCache
from classifyd.store import Store
from classifyd.web.access import Keys
from classifyd.web.metrics import RequestMetrics

_MAX_WAITERS = 200
_MAX_HEAVY_REQUESTS = 2


def _bulk_turns() -> BoundedSemaphore:
    return BoundedSemaphore(_MAX_HEAVY_REQUESTS)


@dataclass
class Service:
    store: Store
    limits: Limits
    keys: Keys
    cache: VersionCache
    bulk_port: int | None = None
    """Where heavy requests are sent. None in the processes that answer them."""
    metrics: RequestMetrics = field(default_factory=RequestMetrics)
    stopping: Event = field(default_factory=Event)
    waiters: BoundedSemaphore = field(default_factory=lambda: BoundedSemaphore(_MAX_WAITERS))
    relays: BoundedSemaphore = field(default_factory=BoundedSemaphore)
    """Bounds a web worker's connections to the bulk workers."""
    large_bodies: BoundedSemaphore = field(default_factory=_bulk_turns)
    small_bodies: BoundedSemaphore = field(default_factory=_bulk_turns)
    """They bound a bulk worker's memory, and no small body waits behind a large one."""


current_service: ContextVar[Service] = ContextVar("service")
service = current_service.get
