"""A sheet of an Excel workbook."""

import re
import shutil
import tempfile
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import date, datetime, time
from itertools import islice, zip_longest
from typing import IO, Any

from contracts_pipeline.contract.types import match_name
from contracts_pipeline.sources.text.arrays import texts
from contracts_pipeline.sources.text.cells import MISFIT, NATIVE, Chunk
from contracts_pipeline.sources.text.decoding import BLOCK
from contracts_pipeline.sources.text.faults import Unreadable
from contracts_pipeline.sources.text.fields import Field
from contracts_pipeline.sources.text.header import SEARCHED_ROWS, Grid, Header, Row, find_header, is_empty
from contracts_pipeline.sources.text.members import Member
from contracts_pipeline.words import listing

_CHUNK_ROWS = 10_000
_OLD_OR_LOCKED = b"\xd0\xcf\x11\xe0"
_FORMULA = re.compile(rb"<(?:\w+:)?f[ >/]")


class WorkbookReader:
    delimiter: str | None = None

    def __init__(self, member: Member, root: Field) -> None:
        self._member = member
        self._root = root
        with self._seekable() as file, _opened(file, data_only=True) as book:
            self._sheet, header = self._choose_sheet(book)
        self._grid = Grid(header, root, "row")
        self.names_may_be_data = self._grid.names_may_be_data

    def chunks(self) -> Iterator[Chunk]:
        with self._seekable() as file:
            rows = self._data_rows(file)
            while batch := [cells for _, cells in islice(rows, _CHUNK_ROWS)]:
                yield self._grid.chunk([texts(cells) for cells in zip_longest(*batch, fillvalue="")])

    def locate(self, row: int) -> str:
        with self._seekable() as file:
            return f"row {next(islice(self._data_rows(file), row, None))[0]}"

    @contextmanager
    def _seekable(self) -> Iterator[IO[bytes]]:
        with self._member.open() as stream, tempfile.SpooledTemporaryFile(BLOCK) as copy:
            shutil.copyfileobj(stream, copy)
            copy.seek(0)
            if copy.read(4) == _OLD_OR_LOCKED:
                raise Unreadable("it is an Excel 97-2003 workbook or needs a password; save it as a plain .xlsx")
            if not zipfile.is_zipfile(copy):
                raise Unreadable("it is no Excel workbook, or is cut short; if it is text, give it the ending .csv")
            yield copy

    def _choose_sheet(self, book: Any) -> tuple[str, Header | None]:
        """The stated sheet, else the one that names the most declared columns."""
        sheets = {sheet.title: sheet for sheet in book.worksheets}
        if stated := self._root.habits.options.sheet:
            name = match_name(stated, sheets)
            if name is None:
                raise Unreadable(f"it has no sheet '{stated}' (read_options.sheet), only {listing(list(sheets))}")
            return name, self._header(sheets[name])
        headers = {name: header for name, sheet in sheets.items() if (header := self._header(sheet))}
        if not headers:
            return "", None
        most = max(header.matched for header in headers.values())
        # A second sheet with most of the same columns may hold more of the rows.
        rivals = [name for name, header in headers.items() if header.matched * 2 > most or not most]
        if len(rivals) > 1:
            raise Unreadable(f"the data may be on any of the sheets {listing(rivals)}; set read_options.sheet")
        return rivals[0], headers[rivals[0]]

    def _header(self, sheet: Any) -> Header | None:
        skipped = (self._root.habits.options.header or 1) - 1
        rows = islice(enumerate(_cells(sheet), 1), skipped, skipped + SEARCHED_ROWS)
        sample = [(number, [_text(cell).removeprefix(NATIVE) for cell in cells]) for number, cells in rows]
        return find_header(sample, self._root)

    def _data_rows(self, file: IO[bytes]) -> Iterator[Row]:
        with ExitStack() as stack:
            has_formulas = _has_formulas(file)
            values = _cells(stack.enter_context(_opened(file, data_only=True))[self._sheet])
            written = _cells(stack.enter_context(_opened(file, data_only=False))[self._sheet]) if has_formulas else ()
            for number, (cells, sources) in enumerate(zip_longest(values, written, fillvalue=()), 1):
                if number <= self._grid.header.line:
                    continue
                for cell, source in zip(cells, sources, strict=False):
                    if source.data_type == "f" and cell.value is None and cell.data_type == "n":
                        raise Unreadable(
                            f"the formula in {source.coordinate} has no saved result; open and save it in a spreadsheet"
                        )
                row = [_text(cell) for cell in cells]
                if not is_empty(row):
                    yield number, row


@contextmanager
def _opened(file: IO[bytes], *, data_only: bool) -> Iterator[Any]:
    try:
        import openpyxl
    except ImportError:
        raise Unreadable("reading a workbook needs an extra: pip install 'contracts-pipeline[excel]'") from None
    with _guarded():
        book = openpyxl.load_workbook(file, read_only=True, data_only=data_only, keep_links=False)
    with closing(book):
        yield book


@contextmanager
def _guarded() -> Iterator[None]:
    """openpyxl's warnings and errors quote cells, and a damaged workbook raises errors of any class."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except Exception:
        raise Unreadable("the workbook is damaged, or is no Excel workbook") from None


def _cells(sheet: Any) -> Iterator[Any]:
    sheet.reset_dimensions()  # some programs understate them, and the rows beyond would be lost
    rows = sheet.iter_rows()
    while True:
        with _guarded():
            batch = list(islice(rows, SEARCHED_ROWS))
        if not batch:
            return
        yield from batch


def _has_formulas(file: IO[bytes]) -> bool:
    with _guarded(), zipfile.ZipFile(file) as archive:
        for name in archive.namelist():
            if "worksheets/" in name:
                with archive.open(name) as sheet:
                    tail = b""
                    while block := sheet.read(BLOCK):
                        if _FORMULA.search(tail + block):
                            return True
                        tail = block[-16:]
    return False


def _text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if cell.data_type == "e":
        return f"{MISFIT}{value}"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int) and re.fullmatch("00+", cell.number_format or ""):  # a postal code, shown with its zeros
        return f"{NATIVE}{value:0{len(cell.number_format)}}"
    if isinstance(value, int):
        return f"{NATIVE}{value}"
    if isinstance(value, float):
        return f"{NATIVE}{value:.15g}"  # Excel shows 15 digits: to its user 0.1 + 0.2 is 0.3
    if isinstance(value, datetime) and value.time() == time.min:
        value = value.date()
    return f"{NATIVE}{value}" if isinstance(value, date) else str(value)
