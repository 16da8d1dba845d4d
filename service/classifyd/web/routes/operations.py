"""/healthz, /readyz and /metrics"""

from collections.abc import Iterator
from contextlib import suppress

from flask import Response
from marshmallow import Schema, fields
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from classifyd.catalog import monitor, status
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


@blueprint.operation(
    "GET", "/healthz", Access.PROBE, never_blocks=True, responses=answers(200, HealthSchema)
)
def check_health() -> Response:
    """Whether the process is alive"""
    return reply({"status": "ok"})


@blueprint.operation("GET", "/readyz", Access.PROBE, responses=answers(200, ReadinessSchema))
def check_readiness() -> Response:
    """Whether the store can be reached, and how many training workers are alive"""
    return reply({"status": "ready", "training_workers": status.readiness(service().store)})


_BY_NETWORK: dict[str, tuple[type[CounterMetricFamily | GaugeMetricFamily], str]] = {
    "predictions": (CounterMetricFamily, "Rows predicted, on all nodes."),
    "dropped_records": (CounterMetricFamily, "Predictions that could not be recorded."),
    "live_version_age_seconds": (GaugeMetricFamily, "Since the live version was made."),
    "drift": (GaugeMetricFamily, "Of the worst column in the latest predictions. 1 is drifted."),
    "outcome_accuracy": (GaugeMetricFamily, "Of the last week's outcomes."),
    "accuracy_dropped": (GaugeMetricFamily, "Whether outcomes are worse than was to be expected."),
    "promotion_held": (
        GaugeMetricFamily,
        "Whether the last job's version was kept from going live.",
    ),
    "retraining_failed": (GaugeMetricFamily, "Whether a retraining network's last job failed."),
}


class _Collector:
    def collect(self) -> Iterator[Metric]:
        yield from service().metrics.collect()
        counts, networks = {}, {}
        with suppress(Unavailable):
            networks = monitor.measures(service().store)
            counts = status.counts(service().store)
        yield GaugeMetricFamily("classifyd_store_up", "Whether the database answers.", bool(counts))
        for name, count in counts.items():
            yield GaugeMetricFamily(f"classifyd_{name}", f"{name.replace('_', ' ')}, now.", count)
        for name, (kind, meaning) in _BY_NETWORK.items():
            family = kind(f"classifyd_{name}", meaning, labels=["network"])
            for network, measures in networks.items():
                if (value := measures[name]) is not None:
                    family.add_metric([network], value)
            yield family


@blueprint.operation(
    "GET", "/metrics", responses=answers(200, **{"text/plain": {"type": "string"}})
)
def read_metrics() -> Response:
    """Metrics for Prometheus"""
    registry = CollectorRegistry()
    registry.register(_Collector())
    return Response(generate_latest(registry), content_type="text/plain; version=0.0.4")
