"""/healthz, /readyz and /metrics"""

from collections.abc import Iterator
from contextlib import suppress

from flask import Response
from marshmallow import Schema, fields
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric

from classifyd.catalog import status
from classifyd.errors import Unavailable
from classifyd.web.access import Access
from classifyd.web.blueprint import Blueprint, answers
from classifyd.web.replies import reply
from classifyd.web.service import service

blueprint = Blueprint("operations", __name__, description="For probes and monitoring.")


class HealthSchema(Schema):
    status = fields.String(required=True)


class ReadinessSchema(HealthSchema):
    training_workers = fields.Integer(
        required=True, metadata={"description": "Alive now. With none, jobs stay queued."}
    )


@blueprint.operation("GET", "/healthz", Access.PROBE, responses=answers(200, HealthSchema))
def check_health() -> Response:
    """Whether the process is alive"""
    return reply({"status": "ok"})


@blueprint.operation("GET", "/readyz", Access.PROBE, responses=answers(200, ReadinessSchema))
def check_readiness() -> Response:
    """Whether the store can be reached, and how many training workers are alive"""
    return reply({"status": "ready", "training_workers": status.readiness(service().store)})


class _Collector:
    def collect(self) -> Iterator[Metric]:
        yield from service().metrics.collect()
        counts = {}
        with suppress(Unavailable):
            counts = status.counts(service().store)
        yield GaugeMetricFamily("classifyd_store_up", "Whether the database answers.", bool(counts))
        for name, count in counts.items():
            yield GaugeMetricFamily(f"classifyd_{name}", f"{name.replace('_', ' ')}, now.", count)


@blueprint.operation(
    "GET", "/metrics", responses=answers(200, **{"text/plain": {"type": "string"}})
)
def read_metrics() -> Response:
    """Metrics for Prometheus"""
    registry = CollectorRegistry()
    registry.register(_Collector())
    return Response(generate_latest(registry), content_type="text/plain; version=0.0.4")
