"""Excel workbooks (xlsx)."""

import io
import re
import zlib
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from operator import itemgetter
from typing import Any, BinaryIO
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from classifyd.errors import Invalid, Malformed, TooLarge, suggestion
from classifyd.limits import MEBIBYTE, Limits
from classifyd.tables.arrays import from_values
from classifyd.tables.cells import SCALARS, Cell, quoted, spell
from classifyd.tables.options import ReadOptions
from classifyd.tables.read.grid import is_blank, read_header, without_totals
from classifyd.tables.read.records import are_scalars
from classifyd.tables.read.text import unsupported_format
from classifyd.tables.table import Columns, Table, check_size, check_width, no_rows

Grid = list[list[Any]]
Range = tuple[tuple[int, int], tuple[int, int]]
Sheet = tuple[Grid, list[Range]]
"""The cells, and the corners of each range of merged ones."""

_FAILURES = (CalamineError, BadZipFile, zlib.error, OSError, EOFError, ValueError, RuntimeError)
_CELL_BYTES = 32
_LAST_HEADER_ROW = 10_000
# The place of a cell that has content; an empty but formatted one closes its own tag.
_CELL_PLACE = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]{1,9})([0-9]{1,12})["'][^<>]{0,200}(?<!/)>""")
_PLACES = re.compile(rb"""\s(?:r|ref)\s*=\s*["'][A-Za-z0-9:]+["']""")


def read_workbook(file: BinaryIO, options: ReadOptions, limits: Limits) -> Iterator[Table]:
    try:
        with CalamineWorkbook.from_filelike(_compacted(file, limits)) as workbook:
            rows, merged = _choose_sheet(workbook, options.sheet)
    except _FAILURES as error:
        raise Malformed("malformed_file", f"The workbook cannot be read: {error}") from None
    except BaseException as error:
        # A panic in calamine is no Exception, and its class cannot be imported.
        if type(error).__name__ not in ("PanicException", "OverflowError"):
            raise
        detail = "The workbook has a number that is formatted as a date or a time, and is too large"
        raise Malformed("malformed_file", f"{detail} for one. Format it as a number.") from None
    # Downwards first: a title that filled its row would be taken for the header.
    _fill(rows, [(corner, (bottom, corner[1])) for corner, (bottom, _) in merged], limits)
    header = read_header(rows, options)
    if merged:
        _fill(rows, [one for one in merged if one[1][0] >= header.row], limits)
        for (top, left), (bottom, right) in merged:
            for position in range(left + 1, min(right + 1, header.width)):
                if top <= header.row <= bottom and (name := spell(rows[header.row][left])):
                    rows[header.row][position] = f"{name}.{position - left}"
        header = read_header(rows, replace(options, header_row=header.row + 1))
    body = [row for row in rows[header.first_data_row :] if not is_blank(row)]
    columns = [from_values([row[position] for row in body]) for position in header.positions]
    table = Table(header.names, Columns.of(columns), len(body), options, has_header=True)
    table.warnings = header.warnings
    yield without_totals(table)


def _compacted(file: BinaryIO, limits: Limits) -> BinaryIO:
    """A sheet is loaded as a full rectangle, so the empty rows above a far-away cell are cut."""
    with ZipFile(file) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise unsupported_format("a zip archive that is no xlsx workbook")
        _check_size(sum(member.file_size for member in archive.infolist()), limits)
        nearer = {
            name: _with_nearer_rows(archive.read(name), limits) for name in archive.namelist()
        }
        if any(nearer.values()):
            with ZipFile(file := io.BytesIO(), "w") as compacted:
                for name, xml in nearer.items():
                    compacted.writestr(name, xml or archive.read(name))
    file.seek(0)
    return file


def _with_nearer_rows(xml: bytes, limits: Limits) -> bytes | None:
    """With the rows below any header numbered anew, if most of those between them are empty."""
    letters: set[bytes] = set()
    numbers: set[bytes] = set()
    for start in range(0, len(xml), MEBIBYTE):
        places = _CELL_PLACE.findall(xml, start, start + MEBIBYTE + 256)
        letters.update(map(itemgetter(0), places))
        numbers.update(map(itemgetter(1), places))
    width, height = max(map(_column_number, letters), default=0), max(map(int, numbers), default=0)
    far = sorted(row for row in set(map(int, numbers)) if row > _LAST_HEADER_ROW)
    is_sparse = height > 2 * (least_height := _LAST_HEADER_ROW + len(far))
    check_width(width, limits)
    _check_size((least_height if is_sparse else height) * width * _CELL_BYTES, limits)

    def nearer(number: re.Match[bytes]) -> bytes:
        row = int(number[0][:12])
        return b"%d" % (min(row, _LAST_HEADER_ROW) + bisect_right(far, row))

    return (
        _PLACES.sub(lambda found: re.sub(rb"[0-9]+", nearer, found[0]), xml) if is_sparse else None
    )


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters.upper()[::-1]))


def _check_size(size: int, limits: Limits) -> None:
    check_size(size, limits)
    if size > 2 * limits.max_document_mb * MEBIBYTE:
        detail = f"A workbook may unpack to {2 * limits.max_document_mb:,} MiB at most."
        raise TooLarge("body_too_large", f"{detail} Save the sheet as CSV.")


def _choose_sheet(workbook: CalamineWorkbook, wanted: str | None) -> Sheet:
    names = workbook.sheet_names
    if wanted is not None:
        by_number = {str(number): name for number, name in enumerate(names, 1)}
        name = (by_number | {name.casefold(): name for name in names}).get(wanted.casefold())
        if name is None:
            detail = f"There is no sheet {quoted([wanted])} among {quoted(names, most=8)}."
            raise Invalid("unknown_sheet", detail + suggestion(wanted, names))
        return _load(workbook, name)
    sheets = {
        one.name: sheet
        for one in workbook.sheets_metadata
        if one.typ == SheetTypeEnum.WorkSheet and one.visible == SheetVisibleEnum.Visible
        if not all(map(is_blank, (sheet := _load(workbook, one.name))[0]))
    }
    tables = [name for name, (rows, _) in sheets.items() if _has_columns(rows)] or list(sheets)
    if not tables:
        raise no_rows()
    if len(tables) > 1:
        detail = f"The sheets {quoted(tables, most=8)} all hold tables."
        raise Invalid("ambiguous_sheet", f"{detail} Choose one with _sheet=NAME.", choices=tables)
    return sheets[tables[0]]


def _load(workbook: CalamineWorkbook, name: str) -> Sheet:
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
    rows: Grid = sheet.to_python(skip_empty_area=False, empty_as_none=True)
    rows = [row if are_scalars(row) else list(map(_as_cell, row)) for row in rows]
    return rows, sheet.merged_cell_ranges or []


def _as_cell(value: Any) -> Cell:
    """Durations become seconds, and dates and times their standard text."""
    if isinstance(value, timedelta):
        return value.total_seconds()
    return value if type(value) in SCALARS else str(value)


def _has_columns(rows: Grid) -> bool:
    """A sheet of notes has no two cells side by side."""
    return any(sum(1 for cell in row if spell(cell)) > 1 for row in rows)


def _fill(rows: Grid, merged: list[Range], limits: Limits) -> None:
    """A merged cell's value is stored once, at its top left."""
    cells = 0
    for (top, left), (bottom, right) in merged:
        for row in rows[top : bottom + 1]:
            row[left : right + 1] = rows[top][left : left + 1] * len(row[left : right + 1])
            cells += 1 + len(row[left : right + 1])
            _check_size(cells * _CELL_BYTES // 2, limits)
