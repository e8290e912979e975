"""Pages as the rows of an Excel workbook, in which doubtful cells show their picture."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory

from openpyxl import Workbook
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, Cell, WriteOnlyCell
from openpyxl.drawing.image import Image as Drawing
from openpyxl.drawing.spreadsheet_drawing import AnchorMarker, TwoCellAnchor
from openpyxl.styles import Font, PatternFill
from openpyxl.utils import get_column_letter
from openpyxl.utils.units import pixels_to_points
from PIL import Image

from crfocr.files import write_atomically
from crfocr.forms.page import COLUMNS_BEFORE, PageReading, header
from crfocr.image.picture import Box, Greys
from crfocr.reading.reading import Value

DOUBTFUL = PatternFill("solid", fgColor="FFFFE699")
UNREAD = PatternFill("solid", fgColor="FFF8B9B0")
# Pixels.
_PICTURE_HEIGHT, _TEXT_HEIGHT, _MARGIN, _CHARACTER = 36, 22, 3, 7
_WIDTHS = {"source": 220, "page": 60, "status": 80, "to_review": 170}
_WIDEST, _NOTE_WIDTH = 420, 300
_EMU = 9525  # the file's units in a pixel
_EXACT_DIGITS = 15  # Excel rounds longer numbers
_FIRST_YEAR = 1900  # and shows earlier dates as #####


@contextmanager
def workbook(path: Path, boxes: dict[str, Box]) -> Iterator[Callable[[PageReading], None]]:
    """Gives the function that adds a page. However the block ends, the rows so far are saved."""
    # Pictures wait on disk, so that memory stays flat. It also shows at once if we cannot write.
    with TemporaryDirectory(prefix=f".{path.name}.", dir=path.parent) as folder:
        sheet = _Sheet(boxes, Path(folder))
        try:
            yield sheet.add
        finally:
            content = sheet.finished()
            if sheet.rows > 1:
                write_atomically(path, content)


class _Sheet:
    def __init__(self, boxes: dict[str, Box], folder: Path) -> None:
        self.names, self.folder = list(boxes), folder
        self.columns = header(self.names)
        self.book = Workbook(write_only=True)
        self.sheet = self.book.create_sheet("pages")
        self.widths = _WIDTHS | {name: _width(name, box) for name, box in boxes.items()}
        for number, name in enumerate(self.columns, 1):
            width = self.widths.get(name, _NOTE_WIDTH) / _CHARACTER
            self.sheet.column_dimensions[get_column_letter(number)].width = width
        self.sheet.freeze_panes = f"{get_column_letter(len(COLUMNS_BEFORE) + 1)}2"
        titles = [self._cell(name) for name in self.columns]
        for title in titles:
            title.font = Font(name="Calibri", size=11, bold=True)
        self.sheet.append(titles)
        self.rows = 1

    def add(self, page: PageReading) -> None:
        cells = dict(zip(self.columns, map(self._cell, page.row(self.names)), strict=True))
        if page.status != "ok":
            cells["status"].fill = DOUBTFUL if page.status == "review" else UNREAD
        for name in page.to_review:
            cells[name].fill = DOUBTFUL
            self._show(page.pictures[name], name)
        if page.to_review:
            height = pixels_to_points(_PICTURE_HEIGHT + _TEXT_HEIGHT)
            self.sheet.row_dimensions[self.rows + 1].height = height
        self.sheet.append(list(cells.values()))
        self.rows += 1

    def finished(self) -> bytes:
        self.sheet.auto_filter.ref = f"A1:{get_column_letter(len(self.columns))}{self.rows}"
        self.book.save(content := io.BytesIO())
        return content.getvalue()

    def _cell(self, value: Value | None) -> Cell:
        if isinstance(value, int | Decimal) and sum(map(str.isdigit, str(value))) > _EXACT_DIGITS:
            value = str(value)
        if isinstance(value, date) and value.year < _FIRST_YEAR:
            value = value.isoformat()
        if isinstance(value, str):
            text = value.encode(errors="replace").decode()  # a file's name may be any bytes
            cell = WriteOnlyCell(self.sheet, ILLEGAL_CHARACTERS_RE.sub("?", text))
            cell.data_type, cell.number_format = "s", "@"  # no formula, even when it is retyped
            return cell
        cell = WriteOnlyCell(self.sheet)
        cell.value = value
        if isinstance(value, date):
            cell.number_format = "yyyy-mm-dd"
        elif isinstance(value, Decimal) and (decimals := format(value, "f").partition(".")[2]):
            cell.number_format = "0." + "0" * len(decimals)
        return cell

    def _show(self, greys: Greys, name: str) -> None:
        """Above the value in the next row, and tied to its cell so that a filter hides both."""
        picture, column = Image.fromarray(greys), self.columns.index(name)
        # Twice as fine as it is shown, for those who zoom in.
        picture.thumbnail((2 * (self.widths[name] - 2 * _MARGIN), 2 * _PICTURE_HEIGHT))
        picture.save(file := self.folder / f"{self.rows}-{column}.jpg")

        def corner(x: int, y: int) -> AnchorMarker:
            right, down = _EMU * (_MARGIN + x), _EMU * (_MARGIN + y)
            return AnchorMarker(column, right, self.rows, down)

        drawing = Drawing(str(file))
        far = corner(picture.width // 2, picture.height // 2)
        drawing.anchor = TwoCellAnchor("twoCell", corner(0, 0), far)
        self.sheet.add_image(drawing)


def _width(name: str, box: Box) -> int:
    title = _CHARACTER * (len(name) + 4)  # with the button of its filter
    return max(min(_PICTURE_HEIGHT * box.width // box.height, _WIDEST), title, _WIDTHS["status"])
