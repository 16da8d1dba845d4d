"""A network's policy: how it is validated, how it decides, and what it keeps and retrains on.

Each field is declared here once, with its default, its form and its meaning. The routes, the
OpenAPI document, the stored network and a job's plan all follow from this declaration.
"""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field, replace
from dataclasses import fields as declared_fields
from typing import Any, Literal, NotRequired, TypedDict

from marshmallow import Schema, ValidationError, fields, validate, validates_schema

_MOST = 2**31 - 1
_MOST_DAYS = 36_500

COLUMN_NAME = validate.Regexp(
    r"^(?=\s*\S)[^\x00]{1,1000}$", error="Must be a column's name of 1 to 1000 characters."
)

_COST = validate.Range(0, 1e12, min_inclusive=False, error="Must be above 0, and at most 1e12.")
_SHARE = validate.Range(
    0, 1, min_inclusive=False, error="Must be above 0, and at most 1: 95% is 0.95."
)

# PostgreSQL can look up no field of a JSON document that has this character anywhere.
_NO_NUL = validate.ContainsNoneOf("\0", error="A class's name cannot hold a NUL character.")


def check_label(value: object) -> None:
    if not isinstance(value, str | int | float):
        raise ValidationError("A class is a string, a number, true or false.")
    if isinstance(value, str):
        _NO_NUL(value)
    elif abs(value) >= 2**63:
        raise ValidationError("A number this large would be rounded. Send it as a string.")


def within(least: int, most: int = _MOST) -> list[validate.Range]:
    """As two checks, so that a refusal names only the bound that was passed."""
    return [
        validate.Range(min=least, error="Must be at least {min:,}."),
        validate.Range(max=most, error="Must be at most {max:,}."),
    ]


def _count(least: int = 1, most: int = _MOST) -> fields.Integer:
    return fields.Integer(strict=True, validate=within(least, most))


def _check_new_name(value: object) -> None:
    check_label(value)
    if not str(value).strip():
        raise ValidationError("A class's new name cannot be blank.")


class Validation(TypedDict):
    by: Literal["auto", "rows", "time", "group"]
    column: NotRequired[str]


class ValidationPolicySchema(Schema):
    error_messages = {"type": 'Must be an object, such as {"by": "time"}.'}  # noqa: RUF012

    by = fields.String(required=True, validate=validate.OneOf(["auto", "rows", "time", "group"]))
    column = fields.String(validate=COLUMN_NAME)

    @validates_schema
    def _check_column(self, given: Validation, **_: Any) -> None:
        if given["by"] == "group" and "column" not in given:
            raise ValidationError("Name the column that tells a row's group.", "column")
        if given["by"] in ("auto", "rows") and "column" in given:
            raise ValidationError('A column goes only with "time" or "group".', "column")


class _OneOfSchema(Schema):
    @validates_schema
    def _check_one_is_given(self, given: Mapping[str, Any], **_: Any) -> None:
        if len(given) != 1:
            raise ValidationError(f"Give exactly one of {' and '.join(self.fields)}.")


class DecisionPolicy(TypedDict, total=False):
    miss_costs: dict[str, float]
    min_accuracy: float


class DecisionPolicySchema(_OneOfSchema):
    error_messages = {"type": 'Must be an object, such as {"min_accuracy": 0.95}.'}  # noqa: RUF012

    miss_costs = fields.Dict(
        keys=fields.String(validate=_NO_NUL),
        values=fields.Float(validate=_COST),
    )
    min_accuracy = fields.Float(validate=_SHARE)


class TrainOn(TypedDict, total=False):
    days: int
    rows: int


class TrainOnSchema(_OneOfSchema):
    error_messages = {"type": 'Must be an object, such as {"days": 365}.'}  # noqa: RUF012

    days = _count(most=_MOST_DAYS)
    rows = _count()


def _option(default: Any, form: fields.Field[Any], meaning: str) -> Any:
    metadata = {"form": form, "meaning": meaning}
    return field(default_factory=lambda: deepcopy(default), metadata=metadata)


@dataclass(frozen=True)
class Policy:
    validation: Validation = _option(
        {"by": "auto"},
        fields.Nested(ValidationPolicySchema),
        "Which rows are held out: random `rows`, the latest by `time`, or whole groups.",
    )
    class_map: dict[str, str | int | float | bool] = _option(
        {},
        fields.Dict(
            keys=fields.String(validate=_NO_NUL),
            values=fields.Raw(
                validate=_check_new_name, metadata={"type": ["string", "number", "boolean"]}
            ),
        ),
        "Renames or merges classes, for later jobs and evaluations. Stored rows keep their labels.",
    )
    decision: DecisionPolicy | None = _option(
        None,
        fields.Nested(DecisionPolicySchema),
        "Answer with the class of least expected cost, or only when sure enough for an accuracy. "
        "It applies at once, to every version.",
    )
    key: str | None = _option(
        None,
        fields.String(validate=COLUMN_NAME),
        "The column that names a row. A later row with the same key replaces the earlier.",
    )
    record_days: int = _option(
        0, _count(0, _MOST_DAYS), "Keep the predictions that carry a key for this many days."
    )
    train_on: TrainOn | None = _option(
        None, fields.Nested(TrainOnSchema), "Train on the latest rows only. Nothing is deleted."
    )
    retrain_after_rows: int | None = _option(
        None, _count(), "Start a job once this many rows are new or changed since the last one."
    )
    keep_versions: int | None = _option(
        None,
        _count(),
        "Delete the oldest versions beyond this many, but never the live one, the one live before "
        "it, or one in use.",
    )

    def patched(self, given: Mapping[str, Any]) -> "Policy":
        """Each field in `given` is replaced whole, and a null restores its default."""
        values = {
            name: default if given[name] is None else given[name]
            for name, default in vars(Policy()).items()
            if name in given
        }
        return replace(self, **values)


def policy_schema(*, in_reply: bool) -> type[Schema]:
    """A request may leave any field out, or send null. A reply has them all."""
    forms = {}
    for each in declared_fields(Policy):
        form = forms[each.name] = deepcopy(each.metadata["form"])
        form.metadata = {**form.metadata, "description": each.metadata["meaning"]}
        form.required = in_reply
        form.allow_none = not in_reply or getattr(Policy(), each.name) is None
    return Schema.from_dict(forms, name="PolicySchema")
