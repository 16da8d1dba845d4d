"""Counts of predictions and outcomes: a row for each network, hour and version."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sqlalchemy import Row, bindparam, delete, exists, insert, select, update

from classifyd.model.drift import Counts, followed_by
from classifyd.network.histograms import BINS
from classifyd.store.database.schema import tallies
from classifyd.store.database.transactions import Transaction
from classifyd.tables.typed import Label

HOUR = 3600
SUMS = (
    "predictions",
    "unanswered",
    "dropped",
    "confidence",
    "outcomes",
    "correct",
    "answers",
    "right_answers",
    "loss",
    "outcome_confidence",
)
"""`confidence` sums the likeliest class's probability, and `loss` the outcomes' log loss.

Of the `outcomes`, `correct` counts those that were the likeliest class, whatever the decision;
`answers` those whose prediction gave a label, and `right_answers` those that were that label.
"""


@dataclass
class Tally:
    version: int
    sums: dict[str, float] = field(default_factory=dict)
    labels: dict[Label, int] = field(default_factory=dict)
    """The answers given, for each of the version's classes in their order."""
    counts: Counts | None = None
    recent: Counts | None = None
    """Of the version's latest predictions, in whichever hours. Only its last tally has these."""
    hour: int = 0

    def __post_init__(self) -> None:
        self.sums = dict.fromkeys(SUMS, 0) | self.sums

    def add(self, later: "Tally") -> None:
        for name, amount in later.sums.items():
            self.sums[name] += amount
        for label, count in later.labels.items():
            self.labels[label] = self.labels.get(label, 0) + count
        if later.counts is not None:
            self.counts = later.counts + (0 if self.counts is None else self.counts)
        if later.recent is not None:
            self.recent = followed_by(self.recent, later.recent, later.sums["predictions"])


# The row of hour 0 and version 0 has the network's sums since its creation.
_OWN = tallies.c.network_id == bindparam("owner")
_ONE = (_OWN, tallies.c.hour == bindparam("at"), tallies.c.version == bindparam("number"))
_OLD = (_OWN, tallies.c.hour > 0, tallies.c.hour < bindparam("before"))
_FIND = select(tallies).where(*_ONE)
_UPDATE = update(tallies).where(*_ONE)
_LAST = (
    select(tallies)
    .where(_OWN, tallies.c.version == bindparam("number"), tallies.c.predictions > 0)
    .order_by(tallies.c.hour.desc())
    .limit(1)
)
_ADD_TO_TOTALS = _UPDATE.values(
    {name: tallies.c[name] + bindparam(f"more_{name}") for name in SUMS}
)


def add(transaction: Transaction, network_id: str, moment: float, more: Tally) -> None:
    place = {"owner": network_id, "at": int(moment // HOUR), "number": more.version}
    row = transaction.execute(_FIND, place).first()
    tally = _tally(row) if row else Tally(more.version, hour=int(moment // HOUR))
    takes_over = more.recent is not None and tally.recent is None
    if takes_over and (last := transaction.execute(_LAST, place).first()):
        tally.recent = _counts(last.recent)
        transaction.execute(_UPDATE, place | {"at": last.hour, "recent": None})
    tally.add(more)
    if row:
        transaction.execute(_UPDATE, place | _values(tally))
    else:
        _insert(transaction, network_id, tally)
    sums = {f"more_{name}": more.sums[name] for name in SUMS}
    if not transaction.execute(_ADD_TO_TOTALS, place | {"at": 0, "number": 0} | sums).rowcount:
        _insert(transaction, network_id, Tally(0, more.sums))


def since(transaction: Transaction, network_id: str, hour: int) -> Iterator[Tally]:
    query = select(tallies).where(_OWN, tallies.c.hour >= hour).order_by(tallies.c.hour)
    return map(_tally, transaction.execute(query, {"owner": network_id}))


def totals(transaction: Transaction, network_id: str) -> dict[str, float]:
    row = transaction.execute(_FIND, {"owner": network_id, "at": 0, "number": 0}).first()
    return (_tally(row) if row else Tally(0)).sums


def classes(transaction: Transaction, network_id: str, version: int) -> Sequence[Label]:
    """Those of a version that has made predictions, even if it has been deleted since."""
    last = transaction.execute(_LAST, {"owner": network_id, "number": version}).one()
    return [label for label, _ in last.labels]


def any_before(transaction: Transaction, network_id: str, before_hour: int) -> bool:
    query = select(exists().where(*_OLD))
    return bool(transaction.scalar(query, {"owner": network_id, "before": before_hour}))


def forget(transaction: Transaction, network_id: str, before_hour: int) -> None:
    transaction.execute(delete(tallies).where(*_OLD), {"owner": network_id, "before": before_hour})


def _insert(transaction: Transaction, network_id: str, tally: Tally) -> None:
    place = {"network_id": network_id, "hour": tally.hour, "version": tally.version}
    transaction.execute(insert(tallies), place | _values(tally))


def _values(tally: Tally) -> dict[str, Any]:
    arrays = {"counts": tally.counts, "recent": tally.recent}
    return {
        **{name: tally.sums[name] for name in SUMS},
        "labels": list(tally.labels.items()),
        **{name: None if it is None else it.astype("<f4").tobytes() for name, it in arrays.items()},
    }


def _tally(row: Row[Any]) -> Tally:
    fields = row._asdict()
    sums = {name: fields[name] for name in SUMS}
    counts, recent = _counts(fields["counts"]), _counts(fields["recent"])
    return Tally(fields["version"], sums, dict(fields["labels"]), counts, recent, fields["hour"])


def _counts(data: bytes | None) -> Counts | None:
    return np.frombuffer(data, "<f4").reshape(-1, BINS).astype(np.float64) if data else None
