"""/v1/networks"""

from typing import Any

from flask import Response
from marshmallow import fields, validate

from classifyd.catalog import networks
from classifyd.policy import COLUMN_NAME, policy_schema
from classifyd.web import schemas
from classifyd.web.blueprint import IDEMPOTENCY_KEY, Blueprint, answers, idempotent
from classifyd.web.replies import listing, located, no_content, reply
from classifyd.web.server.relay import TO_STORE
from classifyd.web.service import service
from classifyd.web.workload import leave_to_bulk_worker

blueprint = Blueprint(
    "networks", __name__, url_prefix="/v1/networks", description="A network learns one label."
)


def _name(**options: Any) -> fields.String:
    rule = validate.Regexp(
        f"^{schemas.NAME}$(?!\\n)", error="Use 1 to 100 letters, digits, - and _."
    )
    return fields.String(validate=rule, **options)


class _ChangeableSchema(schemas.Document, policy_schema(in_reply=False)):  # type: ignore[misc]
    classes = fields.List(
        schemas.label(),
        allow_none=True,
        metadata={"description": "Fixes the set of classes and their order."},
    )
    columns = fields.Dict(
        values=schemas.kind(allow_none=True),
        allow_none=True,
        metadata={"description": "Overrides the guessed kinds of these columns."},
    )
    settings = schemas.SettingsField(allow_none=True)


class NewNetworkSchema(_ChangeableSchema):
    name = _name(required=True, metadata={"example": "penguins"})
    label = fields.String(
        load_default="label",
        validate=COLUMN_NAME,
        metadata={"description": "The column to predict.", "example": "species"},
    )


class NetworkChangeSchema(_ChangeableSchema):
    live_version = schemas.version_number(
        strict=True, allow_none=True, metadata={"description": "Promote, or roll back."}
    )


class NetworkSchema(policy_schema(in_reply=True)):  # type: ignore[misc]
    name = fields.String(required=True)
    label = fields.String(required=True)
    classes = fields.List(schemas.label(), required=True)
    classes_declared = fields.Boolean(required=True)
    class_counts = fields.Dict(values=fields.Integer(), required=True)
    columns = fields.Dict(
        values=schemas.kind(), required=True, metadata={"description": "Each column's kind."}
    )
    column_overrides = fields.Dict(
        values=schemas.kind(), required=True, metadata={"description": "The kinds that you set."}
    )
    settings = fields.Dict(required=True)
    rows = fields.Integer(required=True)
    live_version = fields.Integer(required=True, allow_none=True)
    created_at = fields.DateTime(required=True)


class NetworkPageQuery(schemas.PageQuery):
    after = _name(load_default=None)  # type: ignore[assignment]


@blueprint.operation("GET", "", responses=answers(200, schemas.page_schema(NetworkSchema)))
@blueprint.arguments(NetworkPageQuery, location="query", as_kwargs=True)
def list_networks(after: str | None, limit: int) -> Response:
    """List the networks, by name"""
    return listing(networks.read_page(service().store, after, limit))


@blueprint.operation(
    "POST", "", parameters=[IDEMPOTENCY_KEY], responses=answers(201, NetworkSchema)
)
@blueprint.arguments(NewNetworkSchema)
def create_network(given: dict[str, Any]) -> Response:
    """Create a network"""
    network = idempotent(
        lambda retry: networks.create(service().store, given, service().limits, retry)
    )
    return located(network, 201, "networks.read_network", name=network["name"])


@blueprint.operation("GET", "/<name:name>", responses=answers(200, NetworkSchema))
def read_network(name: str) -> Response:
    """Read a network"""
    return reply(networks.read(service().store, name))


@blueprint.operation(
    "PATCH", "/<name:name>", heavy_from=TO_STORE, responses=answers(200, NetworkSchema)
)
@blueprint.arguments(NetworkChangeSchema)
def change_network(patch: dict[str, Any], name: str) -> Response:
    """Change a network, promote a version or roll back

    `settings` and `columns` are merged with those it has, and a null removes one.
    They and `classes` affect later jobs only. Any other field is replaced whole, and a null
    restores its default.
    """
    if patch.get("key"):
        leave_to_bulk_worker()  # A new key takes reading every stored row.
    return reply(networks.change(service().store, name, patch, service().limits))


@blueprint.operation("DELETE", "/<name:name>", responses=answers(204))
def delete_network(name: str) -> Response:
    """Delete a network with its batches, jobs and versions"""
    networks.delete(service().store, name)
    return no_content()
