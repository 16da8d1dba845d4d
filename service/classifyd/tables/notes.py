"""Warnings about cells and rows, gathered so that each column and cause is reported once."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from classifyd.errors import Notice
from classifyd.tables.arrays import Cells, distinct
from classifyd.tables.cells import counted, quoted
from classifyd.tables.table import Table

_EXAMPLES = 5
_MESSAGES = {
    "not_a_number": "The column {column} holds numbers, so {texts} counted as missing in {rows}.",
    "not_a_date": "The column {column} holds dates, so {texts} counted as missing in {rows}.",
    "missing_value": "The column {column} is missing in {rows}, and never was in training.",
    "unseen_category": "Training learned nothing about {texts} in the column {column}, in {rows}.",
    "case_folded": "In the column {column}, {texts} matched in another case or padding, in {rows}.",
    "out_of_range": "The column {column} has {texts}, far outside what was trained on, in {rows}.",
    "unfamiliar_text": "The column {column} has nothing that training knew, in {rows}.",
    "missing_label": "Left out, as {texts} in the column {column} is no label: {rows}.",
    "unknown_class": "Left out of the metrics, as the version has no class {texts}: {rows}.",
}


@dataclass
class _Tally:
    count: int
    first: str
    texts: dict[str, None]


class Notes:
    """The warnings of one request or job, over all its chunks or batches."""

    def __init__(self, notices: Iterable[Notice] = ()) -> None:
        self._notes: dict[tuple[str, str | None], Notice | _Tally] = {}
        self.extend(notices)

    def add(self, notice: Notice) -> None:
        self._notes.setdefault((notice.code, notice.column), notice)

    def extend(self, notices: Iterable[Notice]) -> None:
        for notice in notices:
            self.add(notice)

    def count(
        self, code: str, column: str, rows: int, first: str, texts: Iterable[str] = ()
    ) -> None:
        """Counts rows towards one of the messages above. `first` names the first, as "row 7"."""
        tally = self._notes.setdefault((code, column), _Tally(0, first, {}))
        if isinstance(tally, _Tally):
            tally.count += rows
            tally.texts |= dict.fromkeys(islice(texts, _EXAMPLES + 1))

    def count_rows(
        self, code: str, column: str, table: Table, chosen: NDArray[np.bool_], cells: Cells = None
    ) -> None:
        """Counts the chosen rows of a table, with their cells as examples."""
        if len(rows := chosen.nonzero()[0]):
            texts = () if cells is None else distinct(cells.filter(chosen)).texts
            self.count(code, column, len(rows), f"row {table.row_number(rows[0])}", texts)

    def to_list(self) -> list[Notice]:
        return [
            note if isinstance(note, Notice) else _notice(code, column, note)
            for (code, column), note in self._notes.items()
        ]


def _notice(code: str, column: str | None, tally: _Tally) -> Notice:
    where = tally.first if tally.count == 1 else f"the first is {tally.first}"
    texts = quoted(list(tally.texts)[:_EXAMPLES], most=_EXAMPLES)
    message = _MESSAGES[code].format(
        column=repr(column),
        texts=f"{texts} and others" if len(tally.texts) > _EXAMPLES else texts,
        rows=f"{counted(tally.count, 'row')} ({where})",
    )
    return Notice(code, message, column)
