"""Excel workbooks (xlsx)."""

import re
import zlib
from typing import BinaryIO
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from classifyd.errors import Invalid, Malformed, suggestion
from classifyd.limits import Limits
from classifyd.tables.cells import quoted, spell
from classifyd.tables.formats.delimited import unsupported_format
from classifyd.tables.formats.grid import Grid, is_blank, read_header, table_from_grid
from classifyd.tables.formats.records import as_cell
from classifyd.tables.options import ReadOptions
from classifyd.tables.table import Table, check_size, check_width, no_rows

_FAILURES = (CalamineError, BadZipFile, zlib.error, OSError, EOFError, ValueError, RuntimeError)
_BYTES_PER_CELL = 32
# The place of a cell that has content; an empty but formatted one closes its own tag.
_CELL_PLACE = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]{1,9})([0-9]{1,12})["'][^<>]{0,200}(?<!/)>""")


def read_workbook(file: BinaryIO, options: ReadOptions, limits: Limits) -> Table:
    try:
        _check_unpacked_size(file, limits)
        file.seek(0)
        with CalamineWorkbook.from_filelike(file) as workbook:
            rows = _choose_sheet(workbook, options.sheet)
    except _FAILURES as error:
        raise Malformed("malformed_file", f"The workbook cannot be read: {error}") from None
    return table_from_grid(rows, read_header(rows, options), options)


def _check_unpacked_size(file: BinaryIO, limits: Limits) -> None:
    """A sheet is loaded as a full rectangle, so one far-away cell costs as much as a large file."""
    with ZipFile(file) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise unsupported_format()
        check_size(sum(member.file_size for member in archive.infolist()), limits)
        for member in archive.infolist():
            height = width = 0
            with archive.open(member) as xml:
                carried = b""
                while block := xml.read(2**20):
                    if places := _CELL_PLACE.findall(carried + block):
                        letters, rows = map(set, zip(*places, strict=True))
                        width = max(width, *map(_column_number, letters))
                        height = max(height, *map(int, rows))
                    carried = block[-256:]
            check_width(width, limits)
            check_size(height * width * _BYTES_PER_CELL, limits)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters.upper()[::-1]))


def _choose_sheet(workbook: CalamineWorkbook, wanted: str | None) -> Grid:
    names = workbook.sheet_names
    if wanted is not None:
        by_number = {str(number): name for number, name in enumerate(names, 1)}
        name = (by_number | {name.casefold(): name for name in names}).get(wanted.casefold())
        if name is None:
            detail = f"There is no sheet {quoted([wanted])} among {quoted(names, most=8)}."
            raise Invalid("unknown_sheet", detail + suggestion(wanted, names))
        return _rows(workbook, name)
    sheets = {
        sheet.name: rows
        for sheet in workbook.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        if not all(map(is_blank, rows := _rows(workbook, sheet.name)))
    }
    tables = [name for name, rows in sheets.items() if _has_columns(rows)] or list(sheets)
    if not tables:
        raise no_rows()
    if len(tables) > 1:
        detail = (
            f"The sheets {quoted(tables, most=8)} all hold tables. Choose one with _sheet=NAME."
        )
        raise Invalid("ambiguous_sheet", detail, choices=tables)
    return sheets[tables[0]]


def _rows(workbook: CalamineWorkbook, name: str) -> Grid:
    rows = workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(
        skip_empty_area=False
    )
    return [[None if value == "" else as_cell(value) for value in row] for row in rows]


def _has_columns(rows: Grid) -> bool:
    """A sheet of notes has no two cells side by side."""
    return any(sum(1 for cell in row if spell(cell)) > 1 for row in rows)
