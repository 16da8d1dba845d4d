"""/v1/networks/{name}/jobs and /v1/jobs"""

from typing import Any

from flask import Response
from marshmallow import Schema, ValidationError, fields, validate

from classifyd.catalog import jobs
from classifyd.catalog.replies import Reply
from classifyd.search.bookkeeping import MOST_TRIALS, TRIAL_STATES
from classifyd.search.space import DIMENSION_SCHEMAS
from classifyd.store.records.jobs import STATES, UNFINISHED
from classifyd.store.records.paging import Window
from classifyd.web import schemas
from classifyd.web.blueprint import IDEMPOTENCY_KEY, Blueprint, answers, idempotent
from classifyd.web.replies import listing, located, reply
from classifyd.web.service import service

MAX_WAIT_SECONDS = 50

blueprint = Blueprint(
    "jobs", __name__, url_prefix="/v1", description="Training, in the background."
)


def _check_promote(value: object) -> None:
    if not isinstance(value, bool) and value != "auto":
        raise ValidationError('Must be true, false or "auto".')


def _check_seconds(value: object) -> None:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value <= 1e9:
        raise ValidationError("Must be a number of seconds above 0.")


class SearchSchema(schemas.Document):
    """Try many settings, then train one version with the best."""

    trials = fields.Integer(
        strict=True,
        load_default=30,
        validate=validate.Range(1, MOST_TRIALS),
        metadata={"description": "The first is the job's own settings."},
    )
    max_seconds = fields.Raw(
        allow_none=True,
        validate=_check_seconds,
        metadata={
            "type": ["number", "null"],
            "exclusiveMinimum": 0,
            "maximum": 1e9,
            "description": "Stop the trials this long after the job's start. "
            "The version is trained after that.",
        },
    )
    space = fields.Dict(
        allow_none=True,
        metadata={
            "properties": DIMENSION_SCHEMAS,
            "additionalProperties": False,
            "description": "The settings to vary, each over a list of choices or a range. By "
            "default, those that matter most, except any in the job's own `settings`.",
            "examples": [{"encoding": ["argmax", "floor"], "dropout": {"low": 0, "high": 0.5}}],
        },
    )


class NewJobSchema(schemas.Document):
    settings = schemas.SettingsField(load_default=None)
    from_version = schemas.version_number(
        strict=True, load_default=None, metadata={"description": "Start from its weights."}
    )
    promote = fields.Raw(
        load_default="auto",
        validate=_check_promote,
        metadata={
            "enum": ["auto", True, False],
            "description": "auto: go live, unless there is a live version and the new one is no "
            "better than guessing.",
        },
    )
    search = fields.Nested(SearchSchema, load_default=None)


class WaitQuery(Schema):
    wait = fields.Float(
        load_default=0,
        validate=validate.Range(min=0),
        metadata={
            "description": f"Seconds to wait for the job to end; {MAX_WAIT_SECONDS} at most."
        },
    )


class EpochSchema(Schema):
    epoch = fields.Integer(required=True)
    loss = fields.Float(required=True, allow_none=True)
    validation_loss = fields.Float(allow_none=True)
    validation_accuracy = fields.Float(allow_none=True)


class TrialSchema(Schema):
    trial = fields.Integer(required=True)
    state = fields.String(required=True, validate=validate.OneOf(TRIAL_STATES))
    settings = fields.Dict(required=True, metadata={"description": "Only what the trial changed."})
    validation_log_loss = fields.Float(required=True, allow_none=True)
    validation_accuracy = fields.Float(required=True, allow_none=True)
    seconds = fields.Float(required=True, allow_none=True)
    error = fields.Nested(schemas.ErrorSchema, required=True, allow_none=True)


class ScoresSchema(Schema):
    accuracy = fields.Float(required=True)
    log_loss = fields.Float(required=True)


class ComparisonSchema(Schema):
    """The new version against the one that was live, on rows that neither trained on."""

    version = fields.Integer(required=True)
    rows = fields.Integer(required=True)
    live = fields.Nested(ScoresSchema, required=True)
    new = fields.Nested(ScoresSchema, required=True)


class JobSchema(Schema):
    id = fields.String(required=True)
    network = fields.String(required=True)
    state = fields.String(required=True, validate=validate.OneOf(STATES))
    progress = fields.Float(required=True, validate=validate.Range(0, 1))
    version = fields.Integer(required=True, allow_none=True)
    promoted = fields.Boolean(required=True, allow_none=True)
    promotion_reason = fields.String(required=True, allow_none=True)
    comparison = fields.Nested(ComparisonSchema, required=True, allow_none=True)
    error = fields.Nested(schemas.ErrorSchema, required=True, allow_none=True)
    warnings = schemas.warnings()
    settings = fields.Dict(required=True)
    from_version = fields.Integer(required=True, allow_none=True)
    search = fields.Nested(SearchSchema, required=True, allow_none=True)
    leaderboard = fields.List(
        fields.Nested(TrialSchema),
        required=True,
        allow_none=True,
        metadata={"description": "A search's trials so far, best first."},
    )
    attempts = fields.Integer(
        required=True, metadata={"description": "How many times a worker has taken it up."}
    )
    created_at = fields.DateTime(required=True)
    started_at = fields.DateTime(required=True, allow_none=True)
    ended_at = fields.DateTime(required=True, allow_none=True)
    history = fields.List(fields.Nested(EpochSchema), required=True)


ListedJobSchema = schemas.omitting(JobSchema, jobs.NOT_LISTED, "ListedJobSchema")


def _after_waiting(job_id: str, seconds: float) -> Reply:
    store, waiters = service().store, service().waiters
    # Each waiter holds a thread. Past the cap, the caller gets the current state and asks again.
    if seconds and waiters.acquire(blocking=False):
        try:
            jobs.wait(store, job_id, min(seconds, MAX_WAIT_SECONDS), service().stopping)
        finally:
            waiters.release()
    return jobs.read(store, job_id)


@blueprint.operation(
    "GET",
    "/networks/<name:name>/jobs",
    responses=answers(200, schemas.page_schema(ListedJobSchema)),
)
@blueprint.arguments(schemas.OrderedPageQuery, location="query")
def list_jobs(query: dict[str, Any], name: str) -> Response:
    """List the network's jobs"""
    return listing(jobs.read_page(service().store, name, Window(**query)))


@blueprint.operation(
    "POST",
    "/networks/<name:name>/jobs",
    parameters=[IDEMPOTENCY_KEY],
    responses=answers(200, JobSchema) | answers(202, JobSchema),
)
@blueprint.arguments(NewJobSchema, required=False)
@blueprint.arguments(WaitQuery, location="query", as_kwargs=True)
def start_job(given: dict[str, Any], name: str, wait: float) -> Response:
    """Train on all the batches that exist now

    Answers 202, or 200 if the job has ended within `wait`, however it ended.
    """
    job = idempotent(
        lambda retry: jobs.submit(service().store, name, given, service().limits, retry)
    )
    if wait:
        job = _after_waiting(job["id"], wait)
    status = 202 if job["state"] in UNFINISHED else 200
    return located(job, status, "jobs.read_job", job_id=job["id"])


@blueprint.operation("GET", "/jobs/<name:job_id>", responses=answers(200, JobSchema))
@blueprint.arguments(WaitQuery, location="query", as_kwargs=True)
def read_job(job_id: str, wait: float) -> Response:
    """Read a job, or wait for it to end"""
    return reply(_after_waiting(job_id, wait))


@blueprint.operation("POST", "/jobs/<name:job_id>/cancel", responses=answers(200, JobSchema))
def cancel_job(job_id: str) -> Response:
    """Cancel a job"""
    return reply(jobs.cancel(service().store, job_id))
