"""The fields and schemas that several resources share."""

import codecs
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, get_args

from marshmallow import Schema, ValidationError, fields, pre_load, validate

from classifyd.errors import suggestion
from classifyd.policy import check_label, within
from classifyd.settings import SETTINGS
from classifyd.tables import ReadOptions
from classifyd.tables.typed import Kind

MAX_NUMBER = 2**31 - 1
NAME = r"[A-Za-z0-9_-]{1,100}"
BATCH_ID = r"(?!\.)[^/\\\x00-\x1f\x7f-\x9f]{1,200}"
"""A file's name, in any script."""
FILE = {"type": "string", "contentMediaType": "application/octet-stream"}


class Document(Schema):
    """A request's JSON object. A misspelt key is refused, with the nearest real one."""

    @pre_load
    def _refuse_unknown_keys(self, data: Any, **_: Any) -> Any:
        if not isinstance(data, Mapping):
            raise ValidationError("Must be a JSON object.")
        for key in data.keys() - self.load_fields.keys():
            hint = suggestion(key, self.load_fields) or f" Known: {', '.join(self.load_fields)}."
            raise ValidationError({key: [f"Unknown key.{hint}"]})
        return data


def label(**options: Any) -> fields.Raw:
    kinds = ["string", "number", "boolean", *(["null"] if options.pop("nullable", False) else [])]
    return fields.Raw(validate=check_label, metadata={"type": kinds}, **options)


def kind(**options: Any) -> fields.String:
    return fields.String(validate=validate.OneOf(get_args(Kind)), **options)


def version_number(**options: Any) -> fields.Integer:
    return fields.Integer(validate=within(1, MAX_NUMBER), **options)


class SettingsField(fields.Dict):
    """Documented from the settings' declaration. Their values are checked where they are used."""


SETTINGS_SCHEMA = {
    "type": "object",
    "description": "A recipe is only a set of defaults: any other setting overrides it. "
    "A null stands for the default.",
    "additionalProperties": False,
    "properties": {
        name: {
            "description": setting.help,
            "anyOf": [setting.schema, {"type": "null"}],
            "x-defaults": setting.defaults,
        }
        for name, setting in SETTINGS.items()
    },
}


class WarningSchema(Schema):
    code = fields.String(required=True)
    message = fields.String(required=True)
    column = fields.String()


def warnings() -> fields.List[Any]:
    return fields.List(fields.Nested(WarningSchema), required=True)


class ErrorSchema(Schema):
    code = fields.String(required=True, metadata={"description": "Stable, for programs."})
    detail = fields.String(required=True, metadata={"description": "Names the cause."})
    row = fields.Integer()
    column = fields.String()
    choices = fields.List(fields.String(), metadata={"description": "The sheets to choose from."})


class ProblemSchema(ErrorSchema):
    type = fields.String(required=True)
    title = fields.String(required=True)
    status = fields.Integer(required=True)


class ClassMetricsSchema(Schema):
    label = label(required=True)
    precision = fields.Float(required=True, allow_none=True)
    recall = fields.Float(required=True, allow_none=True)
    f1 = fields.Float(required=True, allow_none=True)
    support = fields.Integer(required=True)


class MetricsSchema(Schema):
    rows = fields.Integer(required=True)
    accuracy = fields.Float(required=True)
    accuracy_interval = fields.List(
        fields.Float(),
        allow_none=True,
        metadata={"description": "95%. A group, or a stretch of time, counts as one draw."},
    )
    balanced_accuracy = fields.Float(required=True)
    macro_f1 = fields.Float(required=True)
    log_loss = fields.Float(required=True)
    baseline_accuracy = fields.Float(
        required=True, metadata={"description": "Of always answering the commonest class."}
    )
    baseline_log_loss = fields.Float(
        required=True, metadata={"description": "Of guessing by class frequency."}
    )
    roc_auc = fields.Float(allow_none=True, metadata={"description": "For two classes."})
    average_precision = fields.Float(
        allow_none=True, metadata={"description": "For two classes: that of finding the second."}
    )
    per_class = fields.List(fields.Nested(ClassMetricsSchema), required=True)
    confusion_matrix = fields.List(
        fields.List(fields.Integer()),
        required=True,
        metadata={"description": "A row for each true class, a column for each predicted one."},
    )


class PageQuery(Schema):
    limit = fields.Integer(load_default=100, validate=within(1, 1000))
    after = fields.Integer(
        load_default=None,
        validate=within(0),
        metadata={"description": "Follow a page's `next` instead of setting this."},
    )


class OrderedPageQuery(PageQuery):
    order = fields.String(
        load_default="oldest",
        validate=validate.OneOf(["oldest", "newest"]),
        metadata={"description": "Which come first."},
    )


def omitting(schema: type[Schema], names: Sequence[str], name: str, **changed: Any) -> type[Schema]:
    """A list's item, from the schema of the single one."""
    kept = {key: field for key, field in schema().declared_fields.items() if key not in names}
    return Schema.from_dict(kept | changed, name=name)


def page_schema(item: type[Schema]) -> type[Schema]:
    members: dict[str, Any] = {
        "items": fields.List(fields.Nested(item), required=True),
        "next": fields.String(required=True, allow_none=True),
    }
    return Schema.from_dict(members, name=item.__name__.replace("Schema", "PageSchema"))


_SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "pipe": "|", "space": " "}
_DECIMAL_MARKS = {".": ".", ",": ",", "point": ".", "dot": ".", "comma": ","}
_DATE_ORDERS = {"dmy": "dmy", "mdy": "mdy", "ymd": "ymd", "day_first": "dmy", "month_first": "mdy"}


def _read_option(name: str, meaning: str, **rules: Any) -> fields.String:
    return fields.String(data_key=f"_{name}", metadata={"description": meaning}, **rules)


def _read_count(name: str, meaning: str) -> fields.Integer:
    limits = validate.Range(0, 9999)
    return fields.Integer(data_key=f"_{name}", validate=limits, metadata={"description": meaning})


def _one_of(spellings: Mapping[str, str], expected: str) -> Callable[[str], str]:
    def read(text: str) -> str:
        if text.lower() not in spellings:
            raise ValidationError(f"Must be {expected}.")
        return spellings[text.lower()]

    return read


def _separator(text: str) -> str:
    sign = _SEPARATORS.get(text.lower(), text)
    if len(sign) != 1 or not sign.isascii() or sign in '"\r\n\0':
        raise ValidationError("Must be one character, or comma, semicolon, tab, pipe or space.")
    return sign


def encoding_named(name: str) -> str:
    with suppress(LookupError, ValueError):
        "a".encode(name)  # refuses codecs that are not for text, such as zlib
        if (name := codecs.lookup(name).name) not in ("punycode", "idna"):
            # As in browsers: what is sent as Latin-1 nearly always is its Windows superset.
            return {"iso8859-1": "cp1252", "ascii": "utf-8"}.get(name, name)
    raise ValidationError("Must be the name of an encoding, such as utf-8 or windows-1251.")


class ReadQuery(Schema):
    """The options that settle an ambiguous file."""

    sheet = _read_option("sheet", "Which sheet of a workbook holds the rows.")
    header_row = _read_count("header_row", "Which row holds the column names; 0 for none.")
    skip_rows = _read_count("skip_rows", "How many rows below the header to leave out.")
    separator = _read_option("separator", "The character between cells.", post_load=_separator)
    escape = _read_option(
        "escape", "What marks a quote inside a cell.", validate=validate.OneOf(["backslash"])
    )
    charset = _read_option(
        "charset", "The text's encoding, such as windows-1251.", post_load=encoding_named
    )
    decimal = _read_option(
        "decimal", "The decimal mark.", post_load=_one_of(_DECIMAL_MARKS, "point or comma")
    )
    date_order = _read_option(
        "date_order",
        "Whether the day or the month comes first in dates.",
        post_load=_one_of(_DATE_ORDERS, "dmy, mdy or ymd"),
    )


_READ_OPTIONS = ReadQuery().fields.keys()


def read_options(query: Mapping[str, Any]) -> ReadOptions:
    return ReadOptions(**{name: query[name] for name in _READ_OPTIONS & query.keys()})


_NAMED_ROW = {"type": "object"}
ROWS_BODY = {
    "required": True,
    "description": "JSON rows, or a file: CSV, TSV, JSON Lines, Parquet, Arrow or xlsx, gzip too. "
    "The form is told from the content, so any content type will do.",
    "content": {
        "application/json": {
            "schema": {
                "anyOf": [
                    {
                        "type": "object",
                        "required": ["rows"],
                        "properties": {
                            "rows": {
                                "type": "array",
                                "items": {"anyOf": [_NAMED_ROW, {"type": "array"}]},
                            },
                            "labels": {"type": "array"},
                            "columns": {"type": "array", "items": {"type": "string"}},
                        },
                    },
                    {"type": "array", "items": _NAMED_ROW},
                    _NAMED_ROW,
                ]
            },
        },
        "text/csv": {"schema": {"type": "string"}},
        "multipart/form-data": {
            "schema": {"type": "object", "required": ["file"], "properties": {"file": FILE}}
        },
    },
}
