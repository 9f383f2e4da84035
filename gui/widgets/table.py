"""A sortable view of an Arrow table that stays responsive with millions of rows."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from PySide6.QtCore import (
    QAbstractTableModel,
    QItemSelection,
    QItemSelectionModel,
    QModelIndex,
    QPersistentModelIndex,
    QSize,
    Qt,
    Signal,
)
from PySide6.QtGui import QAction, QColor, QIcon, QKeyEvent, QKeySequence, QPixmap, QShowEvent
from PySide6.QtWidgets import QAbstractItemView, QApplication, QHeaderView, QTableView

from geodbscan.data.arrays import AnyArray
from geodbscan.data.arrow import decode_column, is_number, to_numpy
from geodbscan.data.columns import OutputColumn
from geodbscan.errors import DataError
from geodbscan.formatting import POINT_NOUN
from geodbscan.read.parse.numbers import try_parse_amounts
from geodbscan.report.value_format import (
    format_brief_value,
    format_input_value,
)
from geodbscan.runtime import Progress
from geodbscan.write.flat import format_for_clipboard

from ..qt_text import format_tooltip
from ..state.document import Document
from ..state.tasks import TaskRunner

ModelIndex = QModelIndex | QPersistentModelIndex

_MAX_COPIED_ROWS = 1_048_575  # A spreadsheet's row limit, minus the header.
_MAX_SELECTION_RANGES = 500
_MAX_COLUMN_WIDTH = 480
_ROOT_INDEX = QModelIndex()
_ALIGN_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
_ALIGN_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
# Cached because the view queries every role of every cell.
_DISPLAY_ROLE = Qt.ItemDataRole.DisplayRole
_ALIGNMENT_ROLE = Qt.ItemDataRole.TextAlignmentRole
_DECORATION_ROLE = Qt.ItemDataRole.DecorationRole


type SwatchGetter = Callable[[int], str | None]  # From a table row to its color on the map.


class _TableContent(NamedTuple):
    """The arguments of `TableView.show_table`."""

    table: pa.Table
    rows: AnyArray | None = None
    output_columns: Collection[OutputColumn] = ()
    get_swatch: SwatchGetter | None = None


def _create_swatch(color: str) -> QIcon:
    """Create an icon that keeps its color in a selected row too."""
    pixmap = QPixmap(20, 20)
    pixmap.fill(QColor(color))
    icon = QIcon(pixmap)
    icon.addPixmap(pixmap, QIcon.Mode.Selected)
    return icon


class _ArrowTableModel(QAbstractTableModel):
    """A read-only model that formats cells on demand. `rows` maps view rows to table rows."""

    def __init__(self, parent: QTableView, document: Document) -> None:
        super().__init__(parent)
        self._document = document
        self.set_content(_TableContent(pa.table({})))

    def set_content(self, content: _TableContent) -> None:
        table, rows, output_columns, get_swatch = content
        projected = self._document.projected
        is_in_meters = bool(projected and projected.prepared.is_georeferenced)
        noun = projected.prepared.layer.noun if projected else POINT_NOUN
        self.beginResetModel()
        self.table = table
        self.rows = rows
        self._get_swatch = get_swatch
        self._output_columns = {column.name: column for column in output_columns}
        self._row_count = len(table if rows is None else rows)
        self._column_names = table.column_names
        self._columns = table.columns
        self.titles = list(self._column_names)
        self._formatters: list[Callable[[object], str]] = [format_input_value] * len(self.titles)
        for index, name in enumerate(self._column_names):
            if column := self._output_columns.get(name):
                self.titles[index] = column.format_title(noun)
                self._formatters[index] = partial(
                    format_brief_value, column, is_in_meters=is_in_meters
                )
        self._numeric_mask = [is_number(dtype) for dtype in table.schema.types]
        self.endResetModel()

    def to_table_row(self, view_row: int) -> int:
        return view_row if self.rows is None else int(self.rows[view_row])

    def format_cell(self, view_row: int, column_index: int) -> str:
        value = self._columns[column_index][self.to_table_row(view_row)].as_py()
        return self._formatters[column_index](value)

    def rowCount(self, parent: ModelIndex = _ROOT_INDEX) -> int:
        return 0 if parent.isValid() else self._row_count

    def columnCount(self, parent: ModelIndex = _ROOT_INDEX) -> int:
        return 0 if parent.isValid() else len(self._column_names)

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = _DISPLAY_ROLE
    ) -> Any:
        if orientation != Qt.Orientation.Horizontal:
            return None
        column = self._output_columns.get(self._column_names[section])
        if role == Qt.ItemDataRole.ToolTipRole and column:
            return format_tooltip(f"{column.name}: {column.description}")
        if role == _ALIGNMENT_ROLE:
            return _ALIGN_RIGHT if self._numeric_mask[section] else _ALIGN_LEFT
        return self.titles[section] if role == _DISPLAY_ROLE else None

    def data(self, index: ModelIndex, role: int = _DISPLAY_ROLE) -> Any:
        if role == _DISPLAY_ROLE:
            return self.format_cell(index.row(), index.column())
        if role == _ALIGNMENT_ROLE and self._numeric_mask[index.column()]:
            return _ALIGN_RIGHT
        if role == _DECORATION_ROLE and index.column() == 0 and self._get_swatch:
            color = self._get_swatch(self.to_table_row(index.row()))
            return _create_swatch(color) if color else None
        return None


class TableView(QTableView):
    """A table view whose methods and signals use the table's row indices in any sort order."""

    rows_selected = Signal(object)  # The table rows that the user selected.

    def __init__(self, document: Document, accessible_name: str) -> None:
        super().__init__(wordWrap=False, showGrid=False)
        self.setAlternatingRowColors(True)
        self.setAccessibleName(accessible_name)
        self._document = document
        self._model = _ArrowTableModel(self, document)
        self.runner = TaskRunner(self)
        self._copy_runner = TaskRunner(self)
        self._content = _TableContent(pa.table({}))
        self._sort_key: tuple[str, bool] | None = None  # (column name, is descending)
        self._selected_rows: Any = ()
        self._is_syncing_selection = False
        self.setModel(self._model)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setTabKeyNavigation(False)
        self.setIconSize(QSize(10, 10))
        self.verticalHeader().hide()
        self.verticalHeader().setMinimumSectionSize(1)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        header: QHeaderView = self.horizontalHeader()
        # With the view's selection model, the header would query every selected cell per repaint.
        header.setSelectionModel(QItemSelectionModel(self._model, self))
        header.sectionPressed.disconnect()
        header.sectionClicked.connect(self.sort_by_column)
        header.setSortIndicatorShown(True)
        document.display_changed.connect(self.viewport().update)  # For the swatches.
        self.selectionModel().selectionChanged.connect(self._on_selection_changed)
        self.doubleClicked.connect(document.zoom_requested)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        for text, shortcut, callback in (
            ("Copy rows", QKeySequence.StandardKey.Copy, self.copy_selected_rows),
            ("Zoom to rows", "", document.zoom_requested.emit),
            (
                "Sort by this column",
                "Ctrl+Down",
                lambda: self.sort_by_column(self.currentIndex().column()),
            ),
        ):
            action = QAction(text, self, shortcutContext=Qt.ShortcutContext.WidgetShortcut)
            action.setShortcut(QKeySequence(shortcut))
            action.triggered.connect(lambda _=False, callback=callback: callback())
            self.addAction(action)

    def show_table(
        self,
        table: pa.Table,
        rows: AnyArray | None,
        output_columns: Collection[OutputColumn],
        get_swatch: SwatchGetter | None,
    ) -> None:
        """Display `rows` of `table`, in that order until the user sorts, or all rows if None.

        The `output_columns` get their titles, rounded values with units, and a header tooltip.
        """
        if table.column_names != self._content.table.column_names:
            self._sort_key = None
        self._content = _TableContent(table, rows, output_columns, get_swatch)
        self._apply_sort_order()

    def clear_rows(self) -> None:
        """Remove all rows and keep the columns."""
        self.runner.cancel()
        self._content = self._content._replace(table=self._content.table.schema.empty_table())
        self._display_rows(None)

    def sort_by_column(self, column_index: int) -> None:
        """Sort by a column in ascending order, or in descending order if it already ascends."""
        table = self._content.table
        if column_index >= 0 and not pa.types.is_nested(table.field(column_index).type):
            name = table.column_names[column_index]
            is_descending = self._sort_key == (name, False)
            self._sort_key = (name, is_descending)
            self._apply_sort_order()

    def select_rows(self, rows: Any) -> None:
        """Select `rows` and scroll to them, unless this view emitted that selection."""
        if rows is not self._selected_rows:
            self._selected_rows = rows
            self._sync_selection()

    def get_selected_rows(self) -> AnyArray:
        """Return the selected table rows in display order."""
        selection = self.selectionModel().selection()
        ranges = map(selection.at, range(selection.size()))
        spans = sorted((row_range.top(), row_range.bottom() + 1) for row_range in ranges)
        view_rows = np.concatenate([np.empty(0, np.int64), *(np.arange(*span) for span in spans)])
        return view_rows if self._model.rows is None else self._model.rows[view_rows]

    def copy_selected_rows(self) -> None:
        """Copy the selected rows to the clipboard. They are formatted on a worker thread."""
        table = self._content.table
        rows = self.get_selected_rows()

        def format_rows(progress: Progress) -> str:
            if len(rows) > _MAX_COPIED_ROWS:
                raise DataError(f"Copy at most {_MAX_COPIED_ROWS:,} rows, or export them.")
            return format_for_clipboard(table.take(rows))

        self._copy_runner.submit(
            format_rows, QApplication.clipboard().setText, self._document.show_error
        )

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        if self.selectionModel().selection().size() == 1:  # scrollTo has no effect while hidden.
            view_row = self.selectionModel().selection().at(0).top()
            self.scrollTo(self._model.index(view_row, max(self.columnAt(0), 0)))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._document.zoom_requested.emit()
        else:
            super().keyPressEvent(event)

    def keyboardSearch(self, search: str) -> None:
        """Disable keyboard search, which would read every row on the GUI thread."""

    def _apply_sort_order(self) -> None:
        table = self._content.table
        rows = self._content.rows
        if self._sort_key is None:
            self.runner.cancel()
            self._display_rows(rows)
            return
        column_name, is_descending = self._sort_key

        def sort_rows(progress: Progress) -> AnyArray:
            values = decode_column(
                table[column_name] if rows is None else table[column_name].take(rows)
            )
            values = try_parse_amounts(values, None)
            direction = "descending" if is_descending else "ascending"
            order = to_numpy(pc.array_sort_indices(values, direction)).view(np.int64)
            return order if rows is None else rows[order]

        self.runner.submit(sort_rows, self._display_rows, self._document.show_error)

    def _display_rows(self, rows: AnyArray | None) -> None:
        column_names = self._content.table.column_names
        needs_resize = column_names != self._model.table.column_names or not self._model.rowCount()
        self._model.set_content(self._content._replace(rows=rows))
        sort_column, is_descending = self._sort_key or ("", False)
        order = Qt.SortOrder.DescendingOrder if is_descending else Qt.SortOrder.AscendingOrder
        self.horizontalHeader().setSortIndicator(
            column_names.index(sort_column) if sort_column else -1, order
        )
        row_count = self._model.rowCount()
        if needs_resize and row_count:
            measure_text = self.fontMetrics().horizontalAdvance
            spread_rows = {0, 1 % row_count, row_count // 3, row_count // 2, row_count - 1}
            for column_index, title in enumerate(self._model.titles[:100]):
                is_name = column_names[column_index] == "name"
                sample_rows = range(min(row_count, 50)) if is_name else spread_rows
                cell_width = max(
                    measure_text(self._model.format_cell(view_row, column_index))
                    for view_row in sample_rows
                )
                width = max(measure_text(title) + 30, cell_width + 30)
                self.setColumnWidth(column_index, min(width, _MAX_COLUMN_WIDTH))
        self._sync_selection()

    def _sync_selection(self) -> None:
        """Apply `_selected_rows` to the selection model without emitting `rows_selected`."""
        model = self._model
        rows = np.asarray(self._selected_rows, np.int64)[: _MAX_SELECTION_RANGES + 1]
        if len(rows) > _MAX_SELECTION_RANGES:
            view_rows = rows[:0]
        elif model.rows is not None and len(rows):
            selected_mask = model.rows == rows[0] if len(rows) == 1 else np.isin(model.rows, rows)
            view_rows = np.flatnonzero(selected_mask)
        else:
            view_rows = rows
        view_rows = view_rows[view_rows < model.rowCount()]
        selection = QItemSelection()
        for view_row in view_rows.tolist():
            selection.select(
                model.index(view_row, 0), model.index(view_row, model.columnCount() - 1)
            )
        self._is_syncing_selection = True
        self.selectionModel().select(selection, QItemSelectionModel.SelectionFlag.ClearAndSelect)
        self._is_syncing_selection = False
        if len(view_rows):
            self.scrollTo(model.index(int(view_rows[0]), max(self.columnAt(0), 0)))

    def _on_selection_changed(self) -> None:
        if not self._is_syncing_selection:
            self._selected_rows = self.get_selected_rows()
            self.rows_selected.emit(self._selected_rows)
