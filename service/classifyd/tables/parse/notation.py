"""How a column writes its numbers and dates: the decimal mark, the order of a date, the unit.

Only cells such as 1,234 and 03/04/2024 depend on the first two. The answer is taken from the
request's option, else the column's other cells, else the other columns, else how the column was
written before. With none of those, the cell is refused rather than guessed at.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from classifyd.tables.arrays import Cells, first_match, strings, text_bytes
from classifyd.tables.table import Table

UNCLEAR = "?"


@dataclass(frozen=True)
class Notation:
    decimal: str | None = None
    """None is the usual point."""
    date_order: str | None = None
    """None where no cell depends on it."""
    unit: str | None = None
    dotted_dates: str | None = None
    """The order of dates with points, where it differs from that of the others."""

    def order_of(self, date: str) -> str | None:
        return (_is_dotted(date) and self.dotted_dates) or self.date_order


@dataclass(frozen=True, eq=False)
class Question:
    option: str
    unclear: str
    """A pattern for the cells that can be read in two ways."""
    clues: Mapping[str, str]
    """For each answer, a pattern for the cells that allow no other."""
    signs: bytes
    """Every cell that matches any of the patterns holds one of these characters."""
    advice: str

    def known_answer(self, table: Table, name: str) -> str | None:
        """From the request's option, or from what the file has shown already."""
        stated: str | None = getattr(table.options, self.option)
        return stated or table.notation.get(self.option, {}).get(name)

    def answers_in(self, cells: Cells) -> set[str]:
        if not any(map(text_bytes(cells).__contains__, self.signs)):
            return set()
        return {answer for answer, clue in self.clues.items() if first_match(cells, clue)}


class _YearQuestion(Question):
    """Most cells such as 24/01/31 are dates either way, so it takes the column as a whole."""

    def answers_in(self, cells: Cells) -> set[str]:
        if (texts := strings(cells)) is None:
            return set()
        spelled = texts.unique().drop_null().tolist()
        if any(map(_YEAR_LAST.match, spelled)):
            return {"dmy"}
        found = filter(None, map(_SHORT_DATE.match, spelled))
        dates = {tuple(map(int, date.groups())) for date in found}
        readings = {"ymd": dates, "dmy": {date[::-1] for date in dates}}
        likely = {order for order, read in readings.items() if _have_likely_days(read)}
        return likely if len(likely) == 1 else set()


def _have_likely_days(dates: set[tuple[int, ...]]) -> bool:
    """Years that are taken for days keep to a narrower range than chance would have it."""
    days = [day for _, _, day in dates]
    if not days or min(days) < 1 or max(days) > 31:
        return False
    chance = min(1, (max(days) - min(days) + 1) / 28) ** (len(days) - 1)
    return chance > 0.01 or len({date[:2] for date in dates}) == 1


def _number(digits: str) -> str:
    return rf"^[^0-9A-Za-z.,]*(?:{digits})[^0-9A-Za-z.,]*$"


def _decimal_clue(mark: str, grouping: str) -> str:
    not_thousands = rf"\d*[{mark}](?:\d\d?|\d{{4,}})|(?:0|\d{{4,}})[{mark}]\d{{3}}"
    grouped = rf"\d{{1,3}}(?:[{grouping}' \xa0]\d{{3}})+[{mark}]\d+"
    return _number(rf"{not_thousands}|{grouped}|[1-9]\d{{0,2}}(?:[{grouping}]\d{{3}}){{2,}}")


def _date(first: str, second: str, last: str = r"\d\d|\d{4}") -> str:
    return rf"^\s*({first}){_GAP}({second}){_GAP}({last})(?:$|[ T,:])"


_GAP = "[-/.]"
_MONTH, _LATE_DAY = r"0?[1-9]|1[0-2]", r"1[3-9]|2\d|3[01]"
_SHORT_DATE = re.compile(_date(r"\d\d", _MONTH, r"\d\d"))
_YEAR_LAST = re.compile(
    "|".join([_date(r"\d", _MONTH), _date(_MONTH, _LATE_DAY), _date(r"\d\d", _MONTH, r"\d{4}")])
)
_POINT_OR_THOUSANDS = _number(r"[1-9]\d{0,2}\.\d{3}")

DECIMAL = Question(
    "decimal",
    unclear=_number(r"[1-9]\d{0,2}[.,]\d{3}"),
    clues={".": _decimal_clue(".", ","), ",": _decimal_clue(",", ".")},
    signs=b",.",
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
    signs=b"/.-",
    advice="may give the day or the month first. Add _date_order=dmy or _date_order=mdy",
)
YEAR_PLACE = _YearQuestion(
    "year_place",
    unclear=_date(_LATE_DAY, _MONTH, r"0[1-9]|[12]\d|3[01]"),
    clues={},
    signs=b"",
    advice="may give the day or the year first. Add _date_order=dmy or _date_order=ymd",
)
"""Its answer "dmy" says only that the year is last."""
QUESTIONS = {"number": (DECIMAL,), "date": (DATE_ORDER, YEAR_PLACE)}
_UNCLEAR_WITHOUT_POINTS = DATE_ORDER.unclear.replace(_GAP, "[-/]")


def _is_dotted(date: str) -> bool:
    """No country writes the month first with points."""
    return date.lstrip(" 0123456789").startswith(".")


class Resolver:
    """Answers the questions for the columns of a table, with those at `positions` as its clues.

    A `trained` version may have learned years as days, so the cells cannot put its year first. It
    reads JSON `rows_apart`: no cell says anything of another, so a row reads alone as among others.
    """

    def __init__(self, table: Table, positions: Sequence[int], trained: bool = False) -> None:
        self.table, self._trained = table, trained
        self.rows_apart = trained and not table.has_header
        self._positions = positions
        self._answers: dict[Question, set[str]] = {}

    @cached_property
    def has_decimal_commas(self) -> bool:
        """Asked of most files, so it looks no closer than at the columns that hold a comma."""
        columns = map(self.table.columns.__getitem__, self.table.columns.worded(self._positions))
        with_commas = (cells for cells in columns if b"," in text_bytes(cells))
        return any(first_match(cells, DECIMAL.clues[","]) for cells in with_commas)

    def file_has_decimal_commas(self) -> bool:
        """Whether the file as a whole does, so that 1,5 is a number and not a list."""
        separator, stated = self.table.separator, self.table.options.decimal
        if stated:
            return stated == ","
        return separator == ";" or (separator == "\t" and self.has_decimal_commas)

    def point_may_group(self, name: str, before: str | None) -> bool:
        """Whether 7.500 could be thousands in a column that holds no comma itself."""
        if answer := DECIMAL.known_answer(self.table, name):
            return answer != "."
        in_file = self.table.has_header and (self.table.separator == ";" or self.has_decimal_commas)
        return before == "," or in_file

    def decimal(self, name: str, cells: Cells, before: str | None) -> str | None:
        if answer := DECIMAL.known_answer(self.table, name):
            return answer
        separator = self.table.separator
        # Training wrote 7.500 for thousands, and any program that sends it means seven and a half.
        in_doubt = before == "," and separator is None and first_match(cells, _POINT_OR_THOUSANDS)
        if self.rows_apart:
            return UNCLEAR if in_doubt else before
        text = text_bytes(cells)
        if b"," not in text and not (b"." in text and self.point_may_group(name, before)):
            return None
        usual = UNCLEAR if in_doubt else _usual_mark(separator, b"," in text, before)
        mark = self._settle(DECIMAL, name, cells, usual)
        if mark == "," and separator not in (";", "\t") and before != ",":
            # Where points are the custom, one mistyped 1,5 must not make thousands of every 2.125.
            return UNCLEAR if first_match(cells, _POINT_OR_THOUSANDS) else mark
        return mark

    def date_order(self, name: str, cells: Cells, before: str | None) -> str | None:
        if answer := DATE_ORDER.known_answer(self.table, name):
            return answer
        if (sample := first_match(cells, _date(r"\d\d?", r"\d\d?"))) is None:
            return None
        if self.rows_apart:
            return before or (UNCLEAR if first_match(cells, _UNCLEAR_WITHOUT_POINTS) else None)
        usual = "dmy" if _is_dotted(sample[1]) else before or UNCLEAR
        if before == "ymd" or not self._trained:
            year = self._settle(YEAR_PLACE, name, cells, before or usual) or before
            if year == "ymd":
                self.table.notation.setdefault(DATE_ORDER.option, {})[name] = year
            if year in ("ymd", UNCLEAR):
                return year
        return self._settle(DATE_ORDER, name, cells, UNCLEAR if usual == "ymd" else usual)

    def _settle(self, question: Question, name: str, cells: Cells, usual: str) -> str | None:
        answers = question.answers_in(cells)
        if len(answers) != 1:
            if not first_match(cells, question.unclear):
                return None
            if answers:
                return UNCLEAR
            answers = self._answers_in_table(question)
        if len(answers) != 1:
            return usual
        self.table.notation.setdefault(question.option, {})[name] = min(answers)
        return min(answers)

    def _answers_in_table(self, question: Question) -> set[str]:
        if question not in self._answers:
            answers = set(self.table.notation.get(question.option, {}).values())
            for position in self._positions:
                answers |= question.answers_in(self.table.columns[position])
            self._answers[question] = answers
        return self._answers[question]


def _usual_mark(separator: str | None, has_commas: bool, before: str | None) -> str:
    """Semicolons suggest decimal commas, and commas suggest points, so long as the past agrees."""
    if separator == ";":
        return "," if before == "," else UNCLEAR
    if separator == ",":
        return UNCLEAR if before == "," and has_commas else "."
    return before or (UNCLEAR if separator == "\t" and has_commas else ".")
