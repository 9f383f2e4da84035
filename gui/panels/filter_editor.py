"""The filter dialog, which sets `where`, `within` and the time filter without requiring SQL."""

import contextlib
from functools import partial
from typing import Any

import pyarrow as pa
from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QPlainTextEdit,
    QSizePolicy,
    QWidget,
)

from geodbscan.data.arrow import (
    DATETIME_METADATA,
    decode_column,
    has_field_metadata,
    is_number,
)
from geodbscan.errors import GeodbscanError, SettingError, format_user_error
from geodbscan.formatting import format_count
from geodbscan.read.parse.date_parts import list_time_choices
from geodbscan.read.parse.time_columns import list_likely_time_columns
from geodbscan.report.categories import has_numeric_categories
from geodbscan.runtime import Progress
from geodbscan.settings import ReadOptions
from geodbscan.settings.labels import format_as_label
from geodbscan.settings.layers import LayerReference

from ..state.document import Document
from ..state.filter_preview import FilterPreview
from ..state.settings_edits import apply_time_filters
from ..state.tasks import TaskRunner
from ..widgets.conditions import (
    ColumnDomain,
    ConditionEditor,
    RangeEditor,
    ValueListEditor,
    list_condition_columns,
)
from ..widgets.factories import (
    create_combo_box,
    create_label,
    create_scroll_area,
    create_vbox,
    set_combo_items,
)
from ..widgets.time_filter_editor import TimeFilterEditor

_StandardButton = QDialogButtonBox.StandardButton


class FilterEditor(QDialog):
    """A reusable filter dialog. Its conditions persist until the filter is changed elsewhere."""

    def __init__(self, parent: QWidget, document: Document) -> None:
        super().__init__(parent)
        self.setWindowTitle("Filter")
        self._document = document
        self.runner = TaskRunner(self)
        # The (input paths, where clause) pairs for which the conditions are still valid.
        self._valid_states: list[object] = []
        self._polygon_references: dict[str, LayerReference] = {}
        self.condition_editors: list[ConditionEditor] = []
        self.add_condition_combo = create_combo_box("Add a condition")
        self.within_combo = create_combo_box("Inside")
        self.time_filter_editor = TimeFilterEditor()
        self.sql_edit = QPlainTextEdit(
            placeholderText="such as mag >= 4 OR tsunami = 1", tabChangesFocus=True
        )
        self.sql_edit.setAccessibleName("SQL")
        self.sql_edit.setFixedHeight(3 * self.fontMetrics().lineSpacing() + 12)
        self.sql_preview_label = create_label(muted=True)
        self._error_label = create_label()
        self._conditions_layout = create_vbox()
        self.sql_preview_label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.sql_preview_label.setSizePolicy(
            QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred
        )
        conditions = QWidget()
        conditions.setLayout(create_vbox(self._conditions_layout, self.add_condition_combo))
        self._time_section = _create_section("Time", self.time_filter_editor)
        self._within_section = _create_section("Inside a layer's polygons", self.within_combo)
        self._content = QWidget()
        content_layout = create_vbox(
            _create_section("Values", conditions),
            self._time_section,
            self._within_section,
            _create_section("More, in SQL", self.sql_edit),
            None,
            margin=14,
        )
        content_layout.setSpacing(14)
        self._content.setLayout(content_layout)
        self.row_count_label = create_label(heading_scale=1)
        self._preview: FilterPreview | None = None
        self._count_runner = TaskRunner(self)
        button_box = QDialogButtonBox(_StandardButton.Ok | _StandardButton.Cancel)
        clear_button = button_box.addButton("Clear", QDialogButtonBox.ButtonRole.ResetRole)
        clear_button.clicked.connect(self._clear_fields)
        button_box.accepted.connect(self.accept)
        button_box.rejected.connect(self.reject)
        self._footer_layout = create_vbox(
            self.sql_preview_label, self._error_label, self.row_count_label, button_box, margin=14
        )
        layout = create_vbox(create_scroll_area(self._content), self._footer_layout)
        self.setLayout(layout)
        layout.setStretch(0, 1)
        self.resize(540, 400)
        self._content.installEventFilter(self)
        self.finished.connect(self._drop_preview)
        self.within_combo.currentIndexChanged.connect(self._update_sql_preview)
        self.time_filter_editor.changed.connect(self._update_sql_preview)
        self.add_condition_combo.activated.connect(self._add_condition)
        self.sql_edit.textChanged.connect(self._update_sql_preview)

    def edit_filter(self) -> None:
        """Load the document's current filter into the fields, and open the dialog."""
        document = self._document
        layer = document.layer
        if layer is None:
            return
        current_state = (layer.paths, document.filter_expression)
        if current_state not in self._valid_states:
            self._clear_fields()
            self.sql_edit.setPlainText(document.filter_expression or "")
        self._valid_states = [current_state]  # It stays in effect if the new filter fails.
        column_names = list_condition_columns(layer.attributes)
        set_combo_items(
            self.add_condition_combo,
            {"": "Add a condition on…"} | {name: name for name in column_names},
            "",
        )
        time = document.settings.time
        time_columns = {*list_likely_time_columns(layer.attributes), time}
        time_choices = [
            name
            for name in list_time_choices(column_names, time)
            if name in time_columns or name not in column_names
        ]
        self.time_filter_editor.show_values(document.settings, time_choices)
        self._time_section.setVisible(bool(time_choices))
        polygon_titles = {
            overlay.reference: overlay.title
            for overlay in document.overlays
            if overlay.layer.geometry.geometry_type.endswith(("Polygon", "Polygon Z", "Unknown"))
        }
        within = layer.options.within
        if within:
            polygon_titles.setdefault(within, within.file_name)
        self._polygon_references = {str(reference): reference for reference in polygon_titles}
        self._within_section.setVisible(bool(polygon_titles))
        within_choices = {str(reference): title for reference, title in polygon_titles.items()}
        set_combo_items(self.within_combo, {"": "Anywhere"} | within_choices, str(within))
        self._preview = FilterPreview(layer)
        self._update_sql_preview()
        self.open()
        self._fit_height()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.LayoutRequest:
            self._fit_height()
        return False

    def _fit_height(self) -> None:
        """Take the height of the content, up to that of the main window."""
        parent = self.parentWidget()
        assert parent
        height = self._content.sizeHint().height() + self._footer_layout.sizeHint().height() + 10
        self.resize(self.width(), min(height, parent.height() - 40))

    def _drop_preview(self) -> None:
        self._count_runner.cancel()
        self._preview = None

    def _get_row_filters(self) -> dict[str, Any]:
        within = self._polygon_references.get(self.within_combo.currentData())
        return {"where": self._build_where_clause(), "within": within}

    def _update_row_count(self) -> None:
        """Count the rows that the fields keep, in the background."""
        if self._preview is None:
            return

        def show_counts(counts: tuple[int, int]) -> None:
            self.row_count_label.setText(f"Keeps {counts[0]:,} of {format_count(counts[1], 'row')}")

        def show_error(error: Exception) -> None:
            if not isinstance(error, GeodbscanError):
                raise error
            self.row_count_label.clear()
            self._error_label.setText(format_user_error(error, format_as_label)[:300])
            self._error_label.show()

        self.row_count_label.setText("Counting…")
        try:
            options = ReadOptions(**self._get_row_filters())
            time_filters = self.time_filter_editor.get_values()
            settings = apply_time_filters(self._document.settings, time_filters)
        except SettingError as error:
            self._count_runner.cancel()
            show_error(error)
        else:
            count_rows = partial(self._preview.count_rows, options, settings)
            self._count_runner.submit(count_rows, show_counts, show_error)

    def _add_condition(self) -> None:
        """Add a condition on the selected column, or focus the time filter for a time column."""
        name = self.add_condition_combo.currentData()
        document = self._document
        layer = document.layer
        self.add_condition_combo.setCurrentIndex(0)
        if not (name and layer):
            return
        table = (
            layer.attributes if layer.unfiltered_attributes is None else layer.unfiltered_attributes
        )
        if pa.types.is_temporal(table[name].type) or has_field_metadata(
            table.field(name), DATETIME_METADATA
        ):
            self.time_filter_editor.column_combo.setCurrentIndex(
                self.time_filter_editor.column_combo.findData(name)
            )
            self.time_filter_editor.since_edit.setFocus()
            return
        display = document.display
        settings = document.settings

        def compute_domain(_: Progress) -> ColumnDomain:
            values = decode_column(table[name])
            is_continuous = is_number(values.type) and not has_numeric_categories(
                name, values, settings, display.toggled_columns
            )
            return ColumnDomain.from_column(values, is_continuous)

        def add_editor(domain: ColumnDomain) -> None:
            editor = (
                RangeEditor(name, domain.value_range)
                if domain.value_range
                else ValueListEditor(name, domain)
            )
            editor.changed.connect(self._update_sql_preview)
            editor.removed.connect(partial(self._remove_condition, editor))
            self.condition_editors.append(editor)
            self._conditions_layout.addWidget(editor)

        self.runner.submit(compute_domain, add_editor, document.show_error)

    def _remove_condition(self, editor: ConditionEditor) -> None:
        self.condition_editors.remove(editor)
        editor.deleteLater()
        self._update_sql_preview()

    def _clear_fields(self) -> None:
        for editor in list(self.condition_editors):
            self._remove_condition(editor)
        self.sql_edit.clear()
        self.within_combo.setCurrentIndex(0)
        self.time_filter_editor.clear_filters()

    def _build_where_clause(self) -> str | None:
        terms = [editor.to_sql() for editor in self.condition_editors]
        custom_sql = self.sql_edit.toPlainText().strip()
        if custom_sql:
            # Without the newline, a trailing SQL comment would include the closing parenthesis.
            newline = "\n" if "--" in custom_sql else ""
            terms.append(f"({custom_sql}{newline})" if any(terms) else custom_sql)
        return " AND ".join(filter(None, terms)) or None

    def _update_sql_preview(self) -> None:
        self._error_label.hide()
        with contextlib.suppress(SettingError):  # A bound may be only partly typed.
            self.sql_preview_label.setText((self._build_where_clause() or "")[:400])
        self.sql_preview_label.setVisible(bool(self.sql_preview_label.text()))
        self._update_row_count()
        self._fit_height()

    def accept(self) -> None:
        try:
            row_filters = self._get_row_filters()
            self._document.update_filters(row_filters, self.time_filter_editor.get_values())
        except SettingError as error:
            self._error_label.setText(format_user_error(error, format_as_label))
            self._error_label.show()
        else:
            assert self._document.layer
            self._valid_states.append((self._document.layer.paths, row_filters["where"]))
            super().accept()


def _create_section(title: str, content: QWidget) -> QWidget:
    section = QWidget()
    section.setLayout(create_vbox(create_label(title, heading_scale=1), content))
    return section
