"""How a network is doing in use: its traffic, its drift, its outcomes, and what needs a look."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, groupby

import numpy as np

from classifyd.catalog.replies import Reply, label_text, moment
from classifyd.model.drift import LOWEST_BIN, MISSING_BIN, Reference
from classifyd.store import Store, Transaction, records
from classifyd.store.records.networks import NetworkRecord
from classifyd.store.records.tallies import HOUR, Tally

DEFAULT_DAYS = 7
MOST_DAYS = 90
MOST_MEASURED_NETWORKS = 200

_MOST_DAYS_BY_HOUR = 2
_FEWEST_OUTCOMES = 50
_SMALLEST_DROP = 0.03
_DROP_SIGMAS = 3


def read(store: Store, name: str, days: int) -> Reply:
    with store.reading() as transaction:
        return _Period(transaction, records.networks.named(transaction, name), days).describe()


def all_alerts(store: Store) -> list[Reply]:
    with store.reading() as transaction:
        return [
            {"network": network.name, **alert}
            for network in records.networks.every(transaction)
            for alert in _Period(transaction, network, DEFAULT_DAYS).alerts()
        ]


def measures(store: Store) -> dict[str, dict[str, float | None]]:
    """For Prometheus, by the name of each of the busiest networks."""
    with store.reading() as transaction:
        networks = [
            (network, records.tallies.totals(transaction, network.id))
            for network in records.networks.every(transaction)
        ]
        networks.sort(key=lambda pair: -pair[1]["predictions"])
        return {
            network.name: {
                "predictions": totals["predictions"],
                "dropped_records": totals["dropped"],
                **_Period(transaction, network, DEFAULT_DAYS).measures(),
            }
            for network, totals in networks[:MOST_MEASURED_NETWORKS]
        }


@dataclass
class _Period:
    """A network's last days. Traffic and outcomes are those of all its versions."""

    transaction: Transaction
    network: NetworkRecord
    days: int

    def __post_init__(self) -> None:
        hour = int(time.time() // HOUR)
        self.hours = range(hour + 1 - 24 * self.days, hour + 1)
        self.step_hours = 1 if self.days <= _MOST_DAYS_BY_HOUR else 24
        tallies = records.tallies.since(self.transaction, self.network.id, self.hours[0])
        self.steps = {
            step: list(_by_version(some).values())
            for step, some in groupby(tallies, lambda tally: tally.hour // self.step_hours)
        }
        self.versions = _by_version(chain.from_iterable(self.steps.values()))
        self.total = _traffic(self.versions.values())
        self.live = self.versions.get(self.network.live_version or 0, Tally(0))
        self._references: dict[int, Reference | None] = {}

    def describe(self) -> Reply:
        sums = self.total.sums
        return {
            "version": self.network.live_version,
            "predictions": sums["predictions"],
            "unanswered": sums["unanswered"],
            "dropped": sums["dropped"],
            "labels": {label_text(label): n for label, n in self.total.labels.items() if n},
            "columns": self.columns,
            "outcomes": _outcomes(self.total),
            "alerts": self.alerts(),
            "step": "hour" if self.step_hours == 1 else "day",
            "series": list(self._series(self.step_hours)),
        }

    def alerts(self) -> list[Reply]:
        return [*self._drift_alerts(), *self._accuracy_alerts(), *self._job_alerts()]

    def measures(self) -> dict[str, float | None]:
        live, age = self.network.live_version, None
        if live:
            version = records.versions.numbered(self.transaction, self.network, live)
            age = time.time() - version.created_at
        codes = {alert["code"] for alert in (*self._accuracy_alerts(), *self._job_alerts())}
        return {
            "live_version_age_seconds": age,
            "drift": max(self._recent_drift.values(), default=None),
            "outcome_accuracy": (_outcomes(self.total) or {}).get("accuracy"),
            **{
                code: code in codes
                for code in ("accuracy_dropped", "promotion_held", "retraining_failed")
            },
        }

    @cached_property
    def columns(self) -> dict[str, Reply]:
        """The live version's. The latest rows count apart, or good days would hide them."""
        reference, counts = self._reference(self.live), self.live.counts
        if reference is None or counts is None:
            return {}
        overall, shares = reference.drift(counts), counts / counts[0].sum()
        columns = {}
        for (name, kind), share in zip(reference.kinds.items(), shares.tolist(), strict=True):
            drifts = [each[name] for each in (overall, self._recent_drift) if each]
            drift = max(drifts, default=None)
            columns[name] = {
                "drift": drift,
                "drifted": drift is not None and drift >= 1,
                "missing": share[MISSING_BIN],
                "unseen": share[LOWEST_BIN] if kind == "category" else 0.0,
            }
        return columns

    @cached_property
    def _recent_drift(self) -> dict[str, float]:
        reference, recent = self._reference(self.live), self.live.recent
        return {} if reference is None or recent is None else reference.recent_drift(recent)

    def _reference(self, tally: Tally) -> Reference | None:
        if tally.counts is not None and tally.version not in self._references:
            self._references[tally.version] = records.versions.reference(
                self.transaction, self.network.id, tally.version
            )
        return self._references.get(tally.version)

    def _series(self, step_hours: int) -> Iterator[Reply]:
        for step in range(self.hours[0] // step_hours, self.hours[-1] // step_hours + 1):
            versions = self.steps.get(step, [])
            drifts = [
                drift
                for tally in versions
                if tally.counts is not None and (reference := self._reference(tally))
                for drift in reference.drift(tally.counts).values()
            ]
            total = _traffic(versions)
            yield {
                "start": moment(step * step_hours * HOUR),
                **{name: total.sums[name] for name in ("predictions", "unanswered", "outcomes")},
                "accuracy": (_outcomes(total) or {}).get("accuracy"),
                "drift": max(drifts, default=None),
            }

    def _drift_alerts(self) -> Iterator[Reply]:
        reference = self._reference(self.live)
        for place, (name, column) in enumerate(self.columns.items()):
            if column["drifted"] and reference:
                lasts = self._recent_drift.get(name, 0) >= 1
                counts = np.asarray(self.live.recent if lasts else self.live.counts)[place]
                when = "In the latest predictions" if lasts else "Over the period"
                change = reference.describe_change(place, counts)
                message = f"The column {name!r} has drifted. {when}, {change}."
                yield {"code": "column_drifted", "column": name, "message": message}

    def _accuracy_alerts(self) -> Iterator[Reply]:
        """Outcomes may come after a version is retired, so the newest that has some stands in."""
        live = self.network.live_version or 0
        judged = [
            number
            for number, tally in self.versions.items()
            if number <= live and tally.sums["outcomes"] >= _FEWEST_OUTCOMES
        ]
        if not judged:
            return
        number = max(judged)
        sums = self.versions[number].sums
        rows, accuracy = sums["outcomes"], sums["correct"] / sums["outcomes"]
        expected, measured_on = sums["outcome_confidence"] / rows, np.inf
        if metrics := records.versions.metrics(self.transaction, self.network.id, number):
            # Whoever labels the least sure predictions first must expect fewer to be right.
            usual = sums["confidence"] / sums["predictions"] if sums["predictions"] else 1
            expected = metrics["accuracy"] - max(0, min(usual, metrics["accuracy"]) - expected)
            measured_on = metrics["rows"]
        between = (accuracy + expected) / 2
        error = np.sqrt(abs(between * (1 - between)) * (1 / rows + 1 / measured_on))
        if expected - accuracy > max(_SMALLEST_DROP, _DROP_SIGMAS * error):
            message = (
                f"The class that version {number} found likeliest was right for {accuracy:.1%} of "
                f"{rows:,} outcomes, where {expected:.1%} was to be expected."
            )
            yield {"code": "accuracy_dropped", "message": message}

    def _job_alerts(self) -> Iterator[Reply]:
        job = records.jobs.last_finished(self.transaction, self.network.id)
        if job is None or job.clock < self.network.live_clock:
            return
        if job.error and self.network.policy.retrain_after_rows:
            message = f"Job {job.id} failed: {job.error['detail']}"
            yield {"code": "retraining_failed", "message": message}
        elif job.promoted is False and job.plan.promote == "auto":
            message = f"Version {job.version} did not go live. {job.promotion_reason}"
            yield {"code": "promotion_held", "message": message}


def _by_version(tallies: Iterable[Tally]) -> dict[int, Tally]:
    totals: dict[int, Tally] = {}
    for tally in tallies:
        if tally.version not in totals:
            totals[tally.version] = Tally(tally.version)
        totals[tally.version].add(tally)
    return totals


def _traffic(tallies: Iterable[Tally]) -> Tally:
    """Without the counts by column, whose bins differ from version to version."""
    total = Tally(0)
    for tally in tallies:
        total.add(Tally(0, tally.sums, tally.labels))
    return total


def _outcomes(tally: Tally) -> Reply | None:
    """As in an evaluation, the accuracy is that of the answers given."""
    rows, answers = tally.sums["outcomes"], tally.sums["answers"]
    if not rows:
        return None
    return {
        "rows": rows,
        "answered": answers / rows,
        "accuracy": tally.sums["right_answers"] / answers if answers else None,
        "log_loss": tally.sums["loss"] / rows,
    }
