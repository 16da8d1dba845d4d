"""An answer, as JSON for one row, as JSON for many, or as CSV."""

import json
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import Any, BinaryIO

from flask import Response

from classifyd.limits import MEBIBYTE
from classifyd.serving.predict import Answer, Piece
from classifyd.tables import to_csv
from classifyd.web.bodies import request
from classifyd.web.replies import CSV, JSON, dump, reply, spooled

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
    return spooled(_json_parts(head, chain([first, second], answer.pieces), answer), JSON)


def _json_parts(head: dict[str, Any], pieces: Iterator[Piece], answer: Answer) -> Iterator[bytes]:
    """Each of the reply's lists grows in a file of its own, piece by piece."""
    lists: dict[str, BinaryIO] = defaultdict(request.temporary_file)
    for piece in pieces:
        for name, values in piece.lists.items():
            lists[name].write(b"," * bool(lists[name].tell()) + dump(values)[1:-1])
    yield dump(head)[:-1]
    for name, file in lists.items():
        file.seek(0)
        yield b',"%b":[' % name.encode()
        yield from iter(partial(file.read, MEBIBYTE), b"")
        yield b"]"
    yield b',"warnings":%b}' % dump(answer.warnings)


def csv_reply(answer: Answer) -> Response:
    def parts() -> Iterator[bytes]:
        for index, piece in enumerate(answer.pieces):
            lists = piece.lists
            added = {"predicted_label": lists["labels"], "confidence": lists["confidences"]}
            if "probabilities" in lists:
                for place, label in enumerate(answer.classes):
                    added[f"probability_{label}"] = lists["probabilities"][:, place]
            for name in ("top", "reasons"):
                added |= _ranked_columns(name, lists.get(name, []))
            yield to_csv(piece.table, added, header=index == 0)

    response = spooled(parts(), CSV)
    response.headers["Classifyd-Version"] = str(answer.version)
    if warnings := answer.warnings:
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
