"""The examples in /docs. Tried from the top of the page down, they train a network and ask it.

The rows are from the Palmer penguins (Horst, Hill and Gorman; CC0).
"""

from typing import Any

_COLUMNS = ("species", "island", "bill_length_mm", "flipper_length_mm")
_PENGUINS = (
    ("Adelie", "Torgersen", 39.1, 181),
    ("Adelie", "Torgersen", 39.5, 186),
    ("Adelie", "Torgersen", 40.3, 195),
    ("Chinstrap", "Dream", 46.5, 192),
    ("Chinstrap", "Dream", 50.0, 196),
    ("Chinstrap", "Dream", 51.3, 193),
    ("Gentoo", "Biscoe", 46.1, 211),
    ("Gentoo", "Biscoe", 50.0, 230),
    ("Gentoo", "Biscoe", 48.7, 210),
)
_CLASSES = ["Adelie", "Chinstrap", "Gentoo"]

ROW = {"island": "Dream", "bill_length_mm": 49.5, "flipper_length_mm": 200}
PATH_VALUES = {"name": "penguins", "batch_id": "march", "number": 1}


def _rows(rows: list[dict[str, Any]]) -> dict[str, Any]:
    lines = [list(rows[0]), *(list(row.values()) for row in rows)]
    csv = "".join(",".join(map(str, line)) + "\n" for line in lines)
    return {"application/json": {"rows": rows}, "text/csv": csv}


def _json(value: object) -> dict[str, Any]:
    return {"application/json": value}


_LABELLED = _rows([dict(zip(_COLUMNS, row, strict=True)) for row in _PENGUINS])
_TENSORS = [
    {"name": "island", "shape": [1], "datatype": "BYTES", "data": ["Dream"]},
    {"name": "bill_length_mm", "shape": [1], "datatype": "FP64", "data": [49.5]},
]

REQUESTS = {
    "create_network": _json({"name": "penguins", "label": "species"}),
    "change_network": _json({"columns": {"island": "category"}}),
    "add_batch": _LABELLED,
    "put_batch": _LABELLED,
    "start_job": _json({"settings": {"seed": 1}}),
    "predict_rows": _rows([ROW]),
    "evaluate": _LABELLED,
    "preview_table": _LABELLED,
    "infer": _json({"inputs": _TENSORS}),
    "infer_version": _json({"inputs": _TENSORS}),
}
"""By operation, and then by content type."""

REPLIES = {
    "Prediction": {
        "version": 1,
        "label": "Chinstrap",
        "confidence": 0.98,
        "classes": _CLASSES,
        "probabilities": [0.01, 0.98, 0.01],
        "warnings": [],
    },
    "Predictions": {"version": 1, "labels": ["Chinstrap"], "confidences": [0.98], "warnings": []},
    "Problem": {
        "type": "about:blank",
        "title": "Not Found",
        "status": 404,
        "code": "version_not_found",
        "detail": "The network 'penguins' has no version 2.",
    },
}
"""By schema."""
