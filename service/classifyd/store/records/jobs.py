"""Jobs in the database.

A worker claims a job by raising its `attempt`, and every later write of that worker is conditional
on it. `due_at` is when a running job's lease ends, or when a queued one was offered to the workers.

A search's trials are jobs too, but only workers see them. While they run, the search itself is
running with no worker and no lease.
"""

from dataclasses import dataclass, field
from typing import Any, Literal
from uuid import uuid4

from sqlalchemy import (
    ColumnElement,
    Row,
    bindparam,
    case,
    delete,
    exists,
    func,
    insert,
    select,
    update,
)

from classifyd.errors import NotFound
from classifyd.policy import Policy
from classifyd.store.database.schema import jobs, networks, versions
from classifyd.store.database.transactions import Transaction, now
from classifyd.store.files.blobs import Blob
from classifyd.store.records.paging import Window
from classifyd.store.records.workers import has_lapsed
from classifyd.tables.typed import Kind, Label

UNFINISHED = ("queued", "running")
STATES = (*UNFINISHED, "succeeded", "failed", "cancelled")
_REMOVED_AT_ONCE = 20


JobKind = Literal["train", "open_search", "trial", "finish_search"]
"""What the worker that claims the job does. A search is claimed twice, around its trials."""


@dataclass(frozen=True)
class Plan:
    """What a job was asked, with a copy of all that a later PATCH of its network could change."""

    label: str
    classes: list[Label] | None = None
    kinds: dict[str, Kind] = field(default_factory=dict)
    policy: Policy = field(default_factory=Policy)
    settings: dict[str, Any] = field(default_factory=dict)
    fixed: list[str] = field(default_factory=list)
    """The settings that the job itself gave, which a search does not vary."""
    from_version: int | None = None
    promote: bool | Literal["auto"] = "auto"
    search: dict[str, Any] = field(default_factory=dict)
    """Empty unless the job is a search, or one of its trials."""
    planned_trials: int = 0
    text_encoder: str | None = None
    """The checksum of its first worker's encoder, or "" for none, once a worker has needed one."""
    setbacks: int = 0
    """How often it has lost much work by starting over for an erased row."""


@dataclass(frozen=True)
class Job:
    id: str
    network_id: str
    network: str
    clock: int
    state: str
    attempt: int
    crashes: int
    """Workers lost since the last checkpoint."""
    due_at: float | None
    lease_seconds: float | None
    created_at: float
    started_at: float | None
    ended_at: float | None
    sha256: str | None
    file: str | None
    version: int | None
    promoted: bool | None
    promotion_reason: str | None
    progress: float
    kind: JobKind
    plan: Plan
    comparison: dict[str, Any] | None
    error: dict[str, Any] | None
    warnings: list[dict[str, str]]
    history: list[dict[str, Any]]
    search_id: str | None
    trial: int | None
    findings: dict[str, Any]
    """Only a trial has these three: its search, its number from 1, and what it has measured."""

    @property
    def checkpoint(self) -> Blob | None:
        return Blob(self.sha256, self.file) if self.sha256 else None


class LeaseLost(Exception):
    """The job was cancelled, deleted, or given to another worker."""


_JOBS = select(jobs, networks.c.name.label("network")).join_from(jobs, networks)
_BY_ID = _JOBS.where(jobs.c.id == bindparam("id"))
_SUBMITTED = jobs.c.search_id.is_(None)
_STATE = select(jobs.c.state).where(jobs.c.id == bindparam("id"))


def _job(row: Row[Any]) -> Job:
    plan = Plan(**{**row.plan, "policy": Policy(**row.plan["policy"])})
    return Job(**{**row._mapping, "plan": plan, "findings": row.findings or {}})


def _all(transaction: Transaction, *conditions: ColumnElement[bool]) -> list[Job]:
    rows = transaction.execute(_JOBS.where(*conditions).order_by(jobs.c.created_at))
    return [_job(row) for row in rows]


def by_id(transaction: Transaction, job_id: str, *, trials_too: bool = False) -> Job:
    row = transaction.execute(_BY_ID, {"id": job_id}).first()
    if row and (trials_too or row.search_id is None):
        return _job(row)
    raise NotFound("job_not_found", f"There is no job {job_id!r}, or its network was deleted.")


def network_of(transaction: Transaction, job_id: str) -> str | None:
    """Its name, which a writer to the job needs for its lock."""
    query = select(networks.c.name).join_from(jobs, networks).where(jobs.c.id == job_id)
    return transaction.execute(query).scalar_one_or_none()


def is_unfinished(transaction: Transaction, job_id: str) -> bool:
    return transaction.scalar(_STATE, {"id": job_id}) in UNFINISHED


def page(transaction: Transaction, network_id: str, window: Window) -> list[Job]:
    query = _JOBS.where(_SUBMITTED, jobs.c.network_id == network_id)
    rows = transaction.execute(window.of(query, jobs.c.clock))
    return [_job(row) for row in rows]


def unfinished(transaction: Transaction, network_id: str) -> list[Job]:
    own = jobs.c.network_id == network_id
    return _all(transaction, _SUBMITTED, own, jobs.c.state.in_(UNFINISHED))


def last_finished(transaction: Transaction, network_id: str) -> Job | None:
    """The last submitted of those that succeeded or failed."""
    finished = jobs.c.state.in_(("succeeded", "failed"))
    query = _JOBS.where(_SUBMITTED, jobs.c.network_id == network_id, finished)
    row = transaction.execute(query.order_by(jobs.c.clock.desc()).limit(1)).first()
    return _job(row) if row else None


def surplus(transaction: Transaction, network_id: str, kept: int) -> list[str]:
    """The ids of the ended jobs before the latest `kept`, but for those whose version is there."""
    own = (_SUBMITTED, jobs.c.network_id == network_id)
    clocks = select(jobs.c.clock).where(*own).order_by(jobs.c.clock.desc())
    version = (versions.c.network_id == network_id, versions.c.number == jobs.c.version)
    query = select(jobs.c.id).where(
        *own,
        jobs.c.clock <= (transaction.scalar(clocks.offset(kept).limit(1)) or 0),
        jobs.c.state.not_in(UNFINISHED),
        ~exists().where(*version),
    )
    return list(transaction.scalars(query.limit(_REMOVED_AT_ONCE)))


def remove(transaction: Transaction, job_ids: list[str]) -> None:
    """With their trials."""
    transaction.execute(delete(jobs).where(jobs.c.id.in_(job_ids) | jobs.c.search_id.in_(job_ids)))


def trials(transaction: Transaction, search_id: str) -> list[Job]:
    rows = transaction.execute(_JOBS.where(jobs.c.search_id == search_id).order_by(jobs.c.trial))
    return [_job(row) for row in rows]


def expired(transaction: Transaction) -> list[Job]:
    return _all(transaction, jobs.c.state == "running", has_lapsed(jobs))


def waiting(transaction: Transaction, seconds: float) -> list[str]:
    """The ids of the jobs that have been queued for at least that long, oldest first."""
    waited = func.abs(now() - jobs.c.due_at)  # The clock may have been set back.
    query = select(jobs.c.id).where(jobs.c.state == "queued", waited >= seconds)
    return list(transaction.scalars(query.order_by(jobs.c.due_at)))


def count(transaction: Transaction, state: str) -> int:
    query = select(func.count()).where(_SUBMITTED, jobs.c.state == state)
    return transaction.execute(query).scalar_one()


def add(
    transaction: Transaction, network_id: str, clock: int, kind: JobKind, plan: Plan, **fields: Any
) -> Job:
    job_id = uuid4().hex
    transaction.execute(
        insert(jobs).values(due_at=now(), created_at=now(), **fields),
        {"id": job_id, "network_id": network_id, "clock": clock, "kind": kind, "plan": plan}
        | {
            "state": "queued",
            "attempt": 0,
            "crashes": 0,
            "progress": 0.0,
            "warnings": [],
            "history": [],
        },
    )
    return by_id(transaction, job_id, trials_too=True)


def claim(transaction: Transaction, job_id: str, lease_seconds: float) -> Job | None:
    query = update(jobs).where(jobs.c.id == job_id, jobs.c.state == "queued")
    query = query.values(
        state="running",
        attempt=jobs.c.attempt + 1,
        due_at=now() + lease_seconds,
        lease_seconds=lease_seconds,
        started_at=func.coalesce(jobs.c.started_at, now()),
    )
    claimed = transaction.execute(query).rowcount
    return by_id(transaction, job_id, trials_too=True) if claimed else None


def change(transaction: Transaction, job: Job, **fields: Any) -> None:
    """Raises LeaseLost unless the job's state and attempt are still those of `job`."""
    query = update(jobs).where(
        jobs.c.id == job.id, jobs.c.state == job.state, jobs.c.attempt == job.attempt
    )
    if not transaction.execute(query.values(**fields)).rowcount:
        raise LeaseLost


def renew(transaction: Transaction, job: Job, lease_seconds: float, **fields: Any) -> None:
    """A search that has just given up its lease does not get it back by a late renewal."""
    due_at = case((jobs.c.due_at.is_not(None), now() + lease_seconds))
    change(transaction, job, due_at=due_at, **fields)


def seconds_since_start(transaction: Transaction, job: Job) -> float:
    moment: float = transaction.execute(select(now())).scalar_one()
    return moment - (job.started_at or moment)


def requeue(transaction: Transaction, job: Job, **fields: Any) -> None:
    change(transaction, job, state="queued", due_at=now(), **fields)


def start_over(transaction: Transaction, job: Job, plan: Plan) -> None:
    """Queue it as it was submitted. The caller discards its checkpoint, and drops its trials."""
    kind: JobKind = "open_search" if job.plan.search else "train"
    blank: dict[str, Any] = dict.fromkeys(("file", "sha256", "findings", "started_at"))
    requeue(transaction, job, kind=kind, plan=plan, progress=0.0, history=[], **blank)


def drop_trials(transaction: Transaction, search: Job) -> list[str | None]:
    """Gives the files of their checkpoints."""
    query = delete(jobs).where(jobs.c.search_id == search.id).returning(jobs.c.file)
    return list(transaction.scalars(query))


def end(transaction: Transaction, job: Job, state: str, **fields: Any) -> str | None:
    """Gives the file of the job's last checkpoint, which is no longer needed."""
    checkpoint: str | None = transaction.scalar(select(jobs.c.file).where(jobs.c.id == job.id))
    change(transaction, job, state=state, ended_at=now(), file=None, sha256=None, **fields)
    return checkpoint
