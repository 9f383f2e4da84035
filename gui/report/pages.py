"""Top-to-bottom page layout, rendered to a PDF or an image."""

from bisect import bisect
from collections.abc import Callable, Sequence
from functools import partial
from html import escape
from pathlib import Path

from PySide6.QtCore import QBuffer, QLocale, QMarginsF, QRectF, QSizeF
from PySide6.QtGui import (
    QAbstractTextDocumentLayout,
    QColor,
    QFont,
    QImage,
    QPageLayout,
    QPageSize,
    QPainter,
    QPalette,
    QPdfWriter,
    QTextDocument,
    QTextOption,
)

from geodbscan.runtime import Progress

from ..theme import LIGHT_THEME

PAPER_SIZES = {"a4": QPageSize.PageSizeId.A4, "letter": QPageSize.PageSizeId.Letter}

_PIXELS_PER_INCH = 96
_MARGIN = 44
_BLOCK_SPACING = 10
_STYLE_SHEET = f"""
    h1 {{ font-size: 22px; }} h2 {{ font-size: 14px; }} h1, h2, p {{ margin: 0 0 4px 0; }}
    .faint, th {{ color: {LIGHT_THEME.muted_text}; }} .stripe {{ background: #f1f3f5; }}
    td, th {{ padding: 1px 4px 1px 0; }} .left {{ padding-left: 10px; }}
    .small {{ font-size: 9px; }} .finding {{ font-size: 13px; margin-bottom: 3px; }}"""

PaintCallback = Callable[[QPainter], object]


def get_default_paper_size() -> str:
    """Get the key in `PAPER_SIZES` that is the default in the system's locale."""
    letter_countries = QLocale.Country.UnitedStates, QLocale.Country.Canada, QLocale.Country.Mexico
    return "letter" if QLocale.system().territory() in letter_countries else "a4"


def to_html(text: str) -> str:
    return escape(text).replace("\n", "<br>")


class TextBlock:
    """HTML that wraps at `width`. The caller must escape user input."""

    def __init__(self, html: str, width: float, page_height: float = -1) -> None:
        self._html = html
        self._page_size = QSizeF(width, page_height)
        document = self._create_document()
        self.height = document.size().height()
        self.page_count = document.pageCount()

    def _create_document(self) -> QTextDocument:
        """Create a document for one use, since it has affinity to the creating thread."""
        font = QFont()
        font.setPixelSize(11)
        font.setFeature(QFont.Tag("liga"), 0)  # Ligatures hide "fi" and "fl" from a PDF search.
        font.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
        text_option = QTextOption()
        text_option.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        document = QTextDocument()
        document.setDefaultTextOption(text_option)
        document.setUseDesignMetrics(True)
        document.setDefaultFont(font)
        document.setDocumentMargin(0)
        document.setDefaultStyleSheet(_STYLE_SHEET)
        document.setHtml(self._html)
        document.setPageSize(self._page_size)
        return document

    def paint(self, painter: QPainter, page: int = 0) -> None:
        """Paint the part of the text that falls on the zero-based `page`."""
        context = QAbstractTextDocumentLayout.PaintContext()
        document = self._create_document()
        palette = QPalette()
        # Also in the dark theme.
        palette.setColor(QPalette.ColorRole.Text, QColor(LIGHT_THEME.text))
        context.palette = palette
        if self.page_count > 1:
            painter.translate(0, -page * self._page_size.height())
            context.clip = QRectF(0, page * self._page_size.height(), *self._page_size.toTuple())
            painter.setClipRect(context.clip)
        document.documentLayout().draw(painter, context)


class PagedDocument:
    """A sequence of pages. Lengths are in logical pixels, from the top left margin corner."""

    def __init__(self, title: str, paper: str, is_landscape: bool) -> None:
        orientation = (
            QPageLayout.Orientation.Landscape if is_landscape else QPageLayout.Orientation.Portrait
        )
        self._title = title
        self._layout = QPageLayout(QPageSize(PAPER_SIZES[paper]), orientation, QMarginsF())
        self._page_size = self._layout.fullRectPixels(_PIXELS_PER_INCH).size()
        self.width = self._page_size.width() - 2 * _MARGIN
        self.height = self._page_size.height() - 2 * _MARGIN
        self._pages: list[list[tuple[float, float, PaintCallback]]] = [[]]
        self._cursor_y = 0.0

    def __len__(self) -> int:
        return len(self._pages)

    @property
    def remaining_height(self) -> float:
        return self.height - self._cursor_y

    def start_page(self) -> None:
        """Start a new page, unless the current page is empty."""
        if self._pages[-1]:
            self._pages.append([])
            self._cursor_y = 0

    def add_block(self, height: float, *parts: tuple[float, float, PaintCallback]) -> None:
        """Add a block of `height` that stays on one page. Each of `parts` is (x, y, callback)."""
        if height > self.remaining_height:
            self.start_page()
        self._pages[-1] += [(x, self._cursor_y + y, paint) for x, y, paint in parts]
        self._cursor_y += height + _BLOCK_SPACING

    def add_text(self, html: str) -> None:
        """Add `html`, split across pages only if it is taller than one page."""
        text = TextBlock(html, self.width)
        if text.height <= self.height:
            self.add_block(text.height, (0, 0, text.paint))
            return
        text = TextBlock(html, self.width, self.height)
        for page in range(text.page_count):
            self.add_block(self.height, (0, 0, partial(text.paint, page=page)))

    def create_table(self, header: str, rows: Sequence[str]) -> TextBlock:
        """Lay out the HTML `header` and `rows` as a full-width table, without adding it."""
        return TextBlock(
            f'<table width="100%" cellspacing="0">{header}{"".join(rows)}</table>', self.width
        )

    def add_table(self, header: str, rows: Sequence[str]) -> None:
        """Add a table of HTML `rows`, and repeat `header` on each page that it spans."""
        table = self.create_table(header, rows)
        if rows and table.height <= self.remaining_height:
            self.add_block(table.height, (0, 0, table.paint))
            return
        while rows:
            if self.create_table(header, rows[:2]).height > self.remaining_height:
                self.start_page()
            candidate_counts = range(2, len(rows) + 1)
            row_count = 1 + bisect(
                candidate_counts,
                self.remaining_height,
                key=lambda count: self.create_table(header, rows[:count]).height,
            )
            page_table = self.create_table(header, rows[:row_count])
            self.add_block(page_table.height, (0, 0, page_table.paint))
            rows = rows[row_count:]

    def _paint_page(self, painter: QPainter, page: int) -> None:
        hints = QPainter.RenderHint
        painter.setRenderHints(
            hints.Antialiasing | hints.SmoothPixmapTransform | hints.LosslessImageRendering
        )
        parts = list(self._pages[page])
        if len(self) > 1:
            page_number = TextBlock(
                f'<p class="faint" align="right">{page + 1} / {len(self)}</p>', self.width
            )
            parts.append((0, self.height + _BLOCK_SPACING, page_number.paint))
        for x, y, paint in parts:
            painter.save()
            painter.translate(_MARGIN + x, _MARGIN + y)
            painter.setFont(QFont())
            paint(painter)
            painter.restore()

    def render_page(self, page: int, pixel_ratio: float) -> QImage:
        """Render the zero-based `page` at `pixel_ratio` device pixels per logical pixel."""
        image = QImage(self._page_size * pixel_ratio, QImage.Format.Format_RGB32)
        image.setDevicePixelRatio(pixel_ratio)
        image.fill(QColor("white"))
        with QPainter(image) as painter:
            self._paint_page(painter, page)
        return image

    def save(self, path: Path, is_picture: bool, progress: Progress) -> None:
        """Save all pages as a PDF, or the first page as a PNG if `is_picture`."""
        buffer = QBuffer()  # Qt does not report why a file cannot be written.
        buffer.open(QBuffer.OpenModeFlag.WriteOnly)
        if is_picture:
            self.render_page(0, 2.5).save(buffer, "PNG")  # type: ignore[call-overload]
        else:
            writer = QPdfWriter(buffer)
            writer.setPageLayout(self._layout)
            writer.setTitle(self._title)
            writer.setCreator("geodbscan")
            # So that a size in points covers as many pixels as it does on the maps.
            writer.setResolution(QImage(1, 1, QImage.Format.Format_RGB32).logicalDpiX())
            with QPainter(writer) as painter:
                scale = writer.resolution() / _PIXELS_PER_INCH
                painter.scale(scale, scale)
                for page in range(len(self)):
                    progress.report_fraction(page / len(self))
                    if page:
                        writer.newPage()
                    self._paint_page(painter, page)
        path.write_bytes(buffer.data().data())
