"""Which mark is the decimal one, and whether the day comes before the month.

Only cells such as 1,234 and 03/04/2024 depend on the answer. It is taken from the request's
option, else the column's other cells, else the other columns, else how the column was written
before. With none of those, the cell is refused rather than guessed at. JSON rows and queries
that are sent for an answer have only the option and the past to go by.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from classifyd.errors import Invalid
from classifyd.tables.arrays import Cells, contains, first_match
from classifyd.tables.cells import quoted
from classifyd.tables.table import Table

UNCLEAR = "?"


@dataclass(frozen=True)
class Question:
    option: str
    unclear: str
    """A pattern for the cells that can be read in two ways."""
    clues: Mapping[str, str]
    """For each answer, a pattern for the cells that allow no other."""
    signs: str
    """Every cell that matches any of the patterns holds one of these characters."""
    advice: str

    def arises_in(self, cells: Cells) -> bool:
        return any(contains(cells, sign) for sign in self.signs)

    def answers_in(self, cells: Cells) -> set[str]:
        if not self.arises_in(cells):
            return set()
        return {answer for answer, clue in self.clues.items() if first_match(cells, clue)}


def _number(digits: str) -> str:
    return rf"^[^0-9A-Za-z.,]*(?:{digits})[^0-9A-Za-z.,]*$"


def _decimal_clue(mark: str, grouping: str) -> str:
    not_thousands = rf"\d*[{mark}](?:\d\d?|\d{{4,}})|(?:0|\d{{4,}})[{mark}]\d{{3}}"
    grouped = rf"\d{{1,3}}(?:[{grouping}' \xa0]\d{{3}})+[{mark}]\d+"
    return _number(rf"{not_thousands}|{grouped}|[1-9]\d{{0,2}}(?:[{grouping}]\d{{3}}){{2,}}")


def _date(first: str, second: str) -> str:
    return rf"^\s*(?:{first}){_GAP}(?:{second}){_GAP}(?:\d\d|\d{{4}})(?:$|[ T,:])"


_GAP = "[-/.]"
_MONTH, _LATE_DAY = r"0?[1-9]|1[0-2]", r"1[3-9]|2\d|3[01]"
_POINT_OR_THOUSANDS = _number(r"[1-9]\d{0,2}\.\d{3}")

DECIMAL = Question(
    "decimal",
    unclear=_number(r"[1-9]\d{0,2}[.,]\d{3}"),
    clues={".": _decimal_clue(".", ","), ",": _decimal_clue(",", ".")},
    signs=",.",
    advice="may hold decimals or thousands. Add _decimal=comma or _decimal=point",
)
DATE_ORDER = Question(
    "date_order",
    # 05/05/2024 reads the same either way.
    unclear="|".join(
        _date(f"0?{first}", "|".join(f"0?{second}" for second in range(1, 13) if second != first))
        for first in range(1, 13)
    ),
    clues={"dmy": _date(_LATE_DAY, _MONTH), "mdy": _date(_MONTH, _LATE_DAY)},
    signs="/.-",
    advice="may give the day or the month first. Add _date_order=dmy or _date_order=mdy",
)
_UNCLEAR_WITHOUT_POINTS = DATE_ORDER.unclear.replace(_GAP, "[-/]")
_THOUSANDS_POINTS = re.compile(_number(r"[1-9]\d{0,2}(?:\.\d{3})+"))


def has_thousands_points(text: str) -> bool:
    return _THOUSANDS_POINTS.match(text) is not None


def is_dotted(date: str) -> bool:
    """No country writes the month first with points."""
    return date.lstrip(" 0123456789").startswith(".")


def writes_decimal_commas(table: Table) -> bool:
    """Whether the file as a whole does, so that 1,5 is a number even where it could be a list."""
    if table.options.decimal:
        return table.options.decimal == ","
    return table.separator == ";" or (table.separator == "\t" and _has_decimal_commas(table))


def decimal_mark(table: Table, position: int, cells: Cells, before: str | None) -> str | None:
    """The column's mark; UNCLEAR if it cannot be told, and None if it is the usual point."""
    if stated := table.options.decimal or settled(DECIMAL, table, position):
        return stated
    separator = table.separator
    # Training wrote 7.500 for thousands, and any program that sends it means seven and a half.
    in_doubt = before == "," and separator is None and first_match(cells, _POINT_OR_THOUSANDS)
    if table.rows_apart:
        return UNCLEAR if in_doubt else before
    has_commas = contains(cells, ",")
    if not has_commas:
        if not ((table.has_header or before == ",") and contains(cells, ".")):
            return None
        if not (before == "," or separator == ";" or _has_decimal_commas(table)):
            return None
    usual = UNCLEAR if in_doubt else _usual_mark(separator, has_commas, before)
    mark = _settle(DECIMAL, table, position, cells, usual)
    if mark == "," and separator not in (";", "\t") and before != ",":
        # Where points are the custom, one mistyped 1,5 must not turn every 2.125 into thousands.
        return UNCLEAR if first_match(cells, _POINT_OR_THOUSANDS) else mark
    return mark


def _usual_mark(separator: str | None, has_commas: bool, before: str | None) -> str:
    """Semicolons suggest decimal commas, and commas suggest points, so long as the past agrees."""
    if separator == ";":
        return "," if before == "," else UNCLEAR
    if separator == ",":
        return UNCLEAR if before == "," and has_commas else "."
    return before or (UNCLEAR if separator == "\t" and has_commas else ".")


def date_order(table: Table, position: int, cells: Cells, before: str | None) -> str | None:
    """The column's order; UNCLEAR if it cannot be told, and None if no cell depends on it."""
    if stated := table.options.date_order or settled(DATE_ORDER, table, position):
        return stated
    if table.rows_apart:
        return before or (UNCLEAR if first_match(cells, _UNCLEAR_WITHOUT_POINTS) else None)
    sample = first_match(cells, _date(r"\d\d?", r"\d\d?"))
    if sample is None:
        return None
    usual = "dmy" if is_dotted(sample[1]) else before or UNCLEAR
    return _settle(DATE_ORDER, table, position, cells, usual)


def refuse_unclear(question: Question, table: Table, position: int, cells: Cells) -> None:
    if found := first_match(cells, question.unclear):
        row, name = table.row_number(found[0]), table.name(position)
        cell = f"In row {row} of the column {name!r}, {quoted([found[1]])}"
        detail = f"{cell} {question.advice} to the query."
        raise Invalid(f"ambiguous_{question.option}", detail, row=row, column=name)


def settled(question: Question, table: Table, position: int) -> str | None:
    return table.settled.get(question.option, {}).get(table.name(position))


def _settle(
    question: Question, table: Table, position: int, cells: Cells, usual: str
) -> str | None:
    answers = question.answers_in(cells)
    if len(answers) != 1:
        if not first_match(cells, question.unclear):
            return None
        if answers:
            return UNCLEAR
        answers = _answers_in_table(question, table)
    if len(answers) != 1:
        return usual
    table.settled.setdefault(question.option, {})[table.name(position)] = min(answers)
    return min(answers)


def _answers_in_table(question: Question, table: Table) -> set[str]:
    if question.option not in table.clues:
        answers: set[str] = set()
        for position in _witnesses(table):
            answers |= question.answers_in(table.columns[position])
            answers.add(settled(question, table, position) or UNCLEAR)
        table.clues[question.option] = answers - {UNCLEAR}
    return table.clues[question.option]


def _witnesses(table: Table) -> Sequence[int]:
    return range(len(table.columns)) if table.witnesses is None else table.witnesses


def _has_decimal_commas(table: Table) -> bool:
    """Asked of most files, so it looks no closer than at the columns that hold a comma."""
    if "commas" not in table.clues:
        columns = (table.columns[position] for position in _witnesses(table))
        with_commas = (cells for cells in columns if contains(cells, ","))
        found = any(first_match(cells, DECIMAL.clues[","]) for cells in with_commas)
        table.clues["commas"] = {","} if found else set()
    return bool(table.clues["commas"])
