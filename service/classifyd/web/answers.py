"""An answer, as JSON for one row, as JSON for many, or as CSV."""

import json
from itertools import chain
from typing import Any

from flask import Response

from classifyd.serving.predict import Answer
from classifyd.tables import to_csv
from classifyd.web.replies import CSV, JSON, Spool, dump, joined, reply

_SINGULAR = {"labels": "label", "confidences": "confidence"}
# Proxies refuse a reply whose headers are much longer.
_MOST_HEADER_BYTES = 3000


def row_reply(answer: Answer) -> Response:
    (piece,) = answer.pieces
    row = {_SINGULAR.get(name, name): values[0] for name, values in piece.lists.items()}
    row |= {"classes": answer.classes, "probabilities": piece.prediction.probabilities[0]}
    return reply({"version": answer.version, **row, "warnings": answer.warnings})


def rows_reply(answer: Answer) -> Response:
    first, second = next(answer.pieces), next(answer.pieces, None)
    head: dict[str, Any] = {"version": answer.version}
    if "probabilities" in first.lists:
        head["classes"] = answer.classes
    if second is None:
        return reply({**head, **first.lists, "warnings": answer.warnings})
    lists = {name: Spool() for name in first.lists}
    for piece in chain([first, second], answer.pieces):
        for name, values in piece.lists.items():
            lists[name].write_items(values)
    parts: list[bytes | Spool] = [dump(head)[:-1]]
    for name, items in lists.items():
        parts += [b',"%b":[' % name.encode(), items, b"]"]
    return joined([*parts, b',"warnings":%b}' % dump(answer.warnings)], JSON)


def csv_reply(answer: Answer) -> Response:
    text = Spool()
    for piece in answer.pieces:
        lists = piece.lists
        added = {"predicted_label": lists["labels"], "confidence": lists["confidences"]}
        if "probabilities" in lists:
            for place, label in enumerate(answer.classes):
                added[f"probability_{label}"] = lists["probabilities"][:, place]
        for name in ("top", "reasons"):
            added |= _ranked_columns(name, lists.get(name, []))
        text.write(to_csv(piece.table, added, header=not text.size))
    response = joined([text], CSV)
    response.headers["Classifyd-Version"] = str(answer.version)
    return warned(response, answer.warnings)


def warned(response: Response, warnings: list[dict[str, str]]) -> Response:
    """For a body that has no place for warnings."""
    if warnings:
        response.headers["Classifyd-Warnings"] = _header_json(warnings)
    return response


def _ranked_columns(name: str, rows: list[list[dict[str, Any]]]) -> dict[str, list[Any]]:
    """The columns top_1_label, top_1_probability, top_2_label and so on."""
    return {
        f"{name}_{rank}_{field}": [entry[field] for entry in entries]
        for rank, entries in enumerate(zip(*rows, strict=True), 1)
        for field in entries[0]
    }


def _header_json(warnings: list[dict[str, str]]) -> str:
    """As many warnings as fit in a header, as ASCII JSON."""
    shown = len(warnings)
    while True:
        more = {"code": "more_warnings", "message": f"And {len(warnings) - shown} more warnings."}
        text = json.dumps(warnings[:shown] + [more] * (shown < len(warnings)))
        if len(text) <= _MOST_HEADER_BYTES:
            return text
        shown //= 2
