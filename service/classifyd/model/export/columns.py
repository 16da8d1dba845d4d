"""Columns from an imported version, which are checked like any other input."""

from dataclasses import fields

import msgspec

from classifyd.errors import Invalid
from classifyd.tables.cells import quoted
from classifyd.tables.typed import Column


def column_from_json(document: object) -> Column:
    """The inverse of dataclasses.asdict."""
    try:
        column = msgspec.convert(document, Column)
    except msgspec.ValidationError as error:
        raise Invalid("invalid_export", f"A column is not valid: {error}.") from None
    faults = {
        "an unknown key": set(document) - {field.name for field in fields(Column)},  # type: ignore[call-overload]
        "no name": not column.name,
        "a value twice": len(set(column.values)) < len(column.values),
        "values, and is not a category": column.values and column.kind != "category",
        "an unknown decimal mark": column.decimal not in (None, ".", ","),
        "an unknown date order": column.date_order not in (None, "dmy", "mdy", "ymd"),
        "a unit of over 12 characters": len(column.unit or "") > 12,
    }
    for fault in filter(faults.get, faults):
        raise Invalid("invalid_export", f"The column {quoted([column.name])} has {fault}.")
    return column
