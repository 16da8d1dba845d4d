"""/v1/networks/{name}/versions"""

from functools import partial
from typing import Any

from flask import Response
from marshmallow import Schema, ValidationError, fields, validate

from classifyd.catalog import encoders, exports, versions
from classifyd.catalog.replies import Reply
from classifyd.errors import Invalid
from classifyd.model import from_json
from classifyd.store.records.paging import Window
from classifyd.store.records.retries import Retry
from classifyd.web import schemas
from classifyd.web.blueprint import IDEMPOTENCY_KEY, Blueprint, answers, idempotent, refusal
from classifyd.web.bodies import request
from classifyd.web.replies import BINARY, JSON, dump, listing, located, no_content, reply
from classifyd.web.server.relay import ALWAYS, TO_STORE
from classifyd.web.service import service

blueprint = Blueprint(
    "versions",
    __name__,
    url_prefix="/v1/networks/<name:name>/versions",
    description="Trained results. They never change, and their numbers are never reused.",
)


class FamiliarSchema(Schema):
    accuracy = fields.Float(required=True)
    log_loss = fields.Float(required=True)


class ValidationSchema(Schema):
    """The held-out rows that a version's metrics come from."""

    by = fields.String(required=True, validate=validate.OneOf(["rows", "time", "group"]))
    column = fields.String(required=True, allow_none=True)
    rows = fields.Integer(required=True)
    rows_id = fields.String(
        required=True,
        allow_none=True,
        metadata={"description": "Equal for two versions that were measured on the same rows."},
    )
    reason = fields.String(required=True)
    familiar = fields.Nested(
        FamiliarSchema,
        required=True,
        allow_none=True,
        metadata={"description": "The figures on random rows, where the split is another."},
    )


class ContentSchema(Schema):
    """A batch as it was when the version learned from it."""

    batch = fields.String(required=True)
    revision = fields.Integer(required=True)
    rows = fields.Integer(required=True)
    created_at = fields.DateTime(required=True)
    current = fields.Boolean(
        required=True, metadata={"description": "False once it is replaced, deleted or edited."}
    )


class TextEncoderSchema(Schema):
    name = fields.String(required=True)
    sha256 = fields.String(required=True)


class VersionSchema(Schema):
    version = fields.Integer(required=True)
    network = fields.String(required=True)
    live = fields.Boolean(required=True)
    created_at = fields.DateTime(required=True)
    label = fields.String(required=True)
    classes = fields.List(schemas.label(), required=True)
    columns = fields.Dict(values=schemas.kind(), required=True)
    categories = fields.Dict(
        values=fields.List(fields.String()),
        required=True,
        metadata={"description": "The first 100 values of each category."},
    )
    settings = fields.Dict(required=True, metadata={"description": "All of them, resolved."})
    text_encoder = fields.Nested(TextEncoderSchema, required=True, allow_none=True)
    job = fields.String(required=True, allow_none=True)
    rows = fields.Integer(required=True, allow_none=True)
    batches = fields.List(fields.String(), required=True)
    contents = fields.List(fields.Nested(ContentSchema), required=True)
    validation = fields.Nested(ValidationSchema, required=True, allow_none=True)
    metrics = fields.Nested(schemas.MetricsSchema, required=True, allow_none=True)
    promisable_accuracy = fields.Float(
        required=True,
        allow_none=True,
        metadata={"description": "The highest `min_accuracy` that its held-out rows vouch for."},
    )
    importance = fields.Dict(values=fields.Float(), required=True)
    warnings = schemas.warnings()


ListedMetricsSchema = schemas.omitting(
    schemas.MetricsSchema, versions.METRICS_NOT_LISTED, "ListedMetricsSchema"
)
ListedVersionSchema = schemas.omitting(
    VersionSchema,
    versions.NOT_LISTED,
    "ListedVersionSchema",
    metrics=fields.Nested(ListedMetricsSchema, required=True, allow_none=True),
)


def _checked_report(given: Any) -> Reply:
    optional = ["validation"] if given else True
    try:
        dump(given)  # Refuses what no reply could carry.
        report: Reply = VersionSchema(only=exports.REPORT_FIELDS).load(given, partial=optional)
    except TypeError as error:
        raise Invalid("invalid_export", f"The export's report is not JSON: {error}.") from error
    except ValidationError as error:
        detail = f"The export's report is not valid. {refusal(error).detail}"
        raise Invalid("invalid_export", detail) from error
    return report


class ImportQuery(Schema):
    promote = fields.Boolean(
        load_default=None, metadata={"description": "By default, only if nothing else is live."}
    )


class ExportQuery(Schema):
    format = fields.String(load_default="json", validate=validate.OneOf(exports.FORMATS))


@blueprint.operation("GET", "", responses=answers(200, schemas.page_schema(ListedVersionSchema)))
@blueprint.arguments(schemas.OrderedPageQuery, location="query")
def list_versions(query: dict[str, Any], name: str) -> Response:
    """List the versions"""
    return listing(versions.read_page(service().store, name, Window(**query)))


@blueprint.operation(
    "POST",
    "",
    heavy_from=TO_STORE,
    requestBody={
        "required": True,
        "content": {JSON: {"schema": {"type": "object"}}, BINARY: {"schema": schemas.FILE}},
    },
    parameters=[IDEMPOTENCY_KEY],
    responses=answers(201, VersionSchema),
)
@blueprint.arguments(ImportQuery, location="query", as_kwargs=True)
def import_version(name: str, promote: bool | None) -> Response:
    """Import a JSON or safetensors export as a new version"""

    def add(retry: Retry | None) -> Reply:
        document = exports.parse(request.whole_body())
        classifier = from_json(document, service().limits, partial(encoders.find, service().store))
        report = _checked_report(document.get("report", {}))
        drift, store = document.get("drift"), service().store
        return exports.add_imported(store, name, classifier, report, drift, promote, retry)

    version = idempotent(add)
    return located(version, 201, "versions.read_version", name=name, number=version["version"])


@blueprint.operation("GET", "/<number:number>", responses=answers(200, VersionSchema))
def read_version(name: str, number: int) -> Response:
    """Read a version, with its metrics"""
    return reply(versions.read(service().store, name, number))


@blueprint.operation("DELETE", "/<number:number>", responses=answers(204))
def delete_version(name: str, number: int) -> Response:
    """Delete a version that is not live"""
    versions.delete(service().store, name, number)
    return no_content()


@blueprint.operation(
    "GET",
    "/<number:number>/export",
    heavy_from=ALWAYS,
    responses=answers(200, **{JSON: {"type": "object"}, BINARY: schemas.FILE}),
)
@blueprint.arguments(ExportQuery, location="query", as_kwargs=True)
def export_version(name: str, number: int, format: str) -> Response:
    """Export a version"""
    data = exports.export(service().store, name, number, format)
    response = Response(data, content_type=JSON if format == "json" else BINARY)
    response.headers["Content-Disposition"] = f'attachment; filename="{name}-{number}.{format}"'
    return response
