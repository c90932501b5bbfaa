"""Excel and OpenDocument workbooks, whose sheets are read as text is."""

from pathlib import Path

from python_calamine import CalamineWorkbook, SheetVisibleEnum

from widefit._core.errors import InputError
from widefit._core.wording import suggestion
from widefit._runtime.memory import require_memory
from widefit.tables.cells import spelled
from widefit.tables.formats.text.tokenize import Text
from widefit.tables.options import Request

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_GROWTH = 20  # A compressed cell of about five bytes takes a hundred as an object and as text.
_ROWS_IN_A_BLOCK = 200
_TOP_ROWS = 10
_AS_SPACES = str.maketrans("\t\n\r", "   ")


def read_sheet(path: Path, request: Request) -> tuple[Text, list[str]]:
    """The named sheet, or else the largest visible one; for --samples, the largest with the target near its top."""
    require_memory(_GROWTH * path.stat().st_size, f"Reading {path.name}")
    book, name = CalamineWorkbook.from_path(str(path)), request.reading.sheet
    option = "--samples-sheet" if request.is_sheet else "--sheet"
    if name is not None and name not in book.sheet_names:
        raise InputError(
            f"{path.name} has no sheet {name!r}, which {option} names. {suggestion(name, book.sheet_names)}"
        )
    shown = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    titles = [name] if name else shown or book.sheet_names
    sheets = [book.get_sheet_by_name(title, load_merged_cells=False) for title in titles]
    if request.is_sheet and any(request.named[:1]):
        target = request.named[0].casefold()
        tops = [
            {spelled(cell).strip().casefold() for row in s.to_python(nrows=_TOP_ROWS) for cell in row} for s in sheets
        ]
        sheets = [sheet for sheet, top in zip(sheets, tops) if target in top] or sheets
    chosen = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    notes = [f"Read the sheet {chosen.name!r} of {path.name}; {option} picks another."]
    rows = chosen.to_python()
    blocks = (
        "".join(
            "\t".join(spelled(cell).translate(_AS_SPACES) for cell in row) + "\n"
            for row in rows[start : start + _ROWS_IN_A_BLOCK]
        )
        for start in range(0, len(rows), _ROWS_IN_A_BLOCK)
    )
    text = Text(path.name, blocks, "\t")
    text.line_number += (chosen.start or (0, 0))[0]
    return text, notes if len(book.sheet_names) > 1 and not name else []
