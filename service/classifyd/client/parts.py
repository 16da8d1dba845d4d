"""Predictions for rows in memory. Very many go in parts, and read as if they had gone at once."""

from collections.abc import Callable, Iterator
from typing import Any

from classifyd.client.bodies import Frame, Listed
from classifyd.client.errors import ServiceError
from classifyd.client.progress import Bar
from classifyd.client.transport import Query

PART_CELLS = 4_000_000
PER_ROW = {"labels", "confidences", "probabilities", "activations", "top", "reasons"}

Ask = Callable[[bytes, Query], Any]


def predict_in_parts(ask: Ask, rows: Listed | Frame, query: Query, bar: Bar) -> Any:
    answers = _answers(ask, rows, query, bar)
    whole = next(answers)
    for answer in answers:
        for name in PER_ROW & answer.keys():
            whole[name] += answer[name]
        known = {(notice["code"], notice.get("column")) for notice in whole["warnings"]}
        whole["warnings"] += [
            notice
            for notice in answer["warnings"]
            if (notice["code"], notice.get("column")) not in known
        ]
    return whole


def _answers(ask: Ask, rows: Listed | Frame, query: Query, bar: Bar) -> Iterator[Any]:
    count, width = rows.shape
    start, step = 0, max(1, PART_CELLS // max(1, width))
    while True:
        stop = min(start + step, count)
        # The service counts rows from the start of what it was sent.
        place = f"In the part from row {start + 1:,} to {stop:,}: " if stop - start < count else ""
        if place:
            bar.show("Predicting", start / count)
        try:
            answer = ask(rows.part(start, stop), query)
        except ServiceError as error:
            if error.status == 413 and stop - start > 1:
                step = (stop - start) // 2
                continue
            if error.status in (400, 422):
                error.detail = place + error.detail
                error.row = error.row and start + error.row
            raise
        for notice in answer["warnings"]:
            notice["message"] = place + notice["message"]
        yield answer
        if stop == count:
            return
        # A promotion between two parts must not mix two versions' answers.
        start, query = stop, {**query, "_version": answer["version"]}
