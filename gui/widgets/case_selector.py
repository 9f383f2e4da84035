"""The choice of the cases from a column's values, without SQL."""

from PySide6.QtWidgets import QWidget

from geodbscan.data.arrow import decode_column
from geodbscan.runtime import Progress

from ..state.document import Document
from ..state.tasks import TaskRunner
from .conditions import ColumnDomain, ValueListEditor, list_condition_columns
from .factories import create_combo_box, create_form_layout, set_combo_items


class CaseSelector(QWidget):
    """A combo box of columns, and a check box for each value of the chosen one."""

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self.runner = TaskRunner(self)
        self.value_editor: ValueListEditor | None = None
        self.column_combo = create_combo_box("Column of the cases")
        self._form_layout = create_form_layout(self)
        self._form_layout.addRow("Cases by", self.column_combo)
        self.column_combo.activated.connect(self._load_values)
        document.layer_changed.connect(self._reset_columns)
        document.settings_changed.connect(self._drop_outdated_editor)

    def _reset_columns(self) -> None:
        layer = self._document.layer
        self._remove_editor()
        names = list_condition_columns(layer.attributes) if layer else []
        titles = {"": "Choose a column"} | {name: name for name in names}
        set_combo_items(self.column_combo, titles, "")

    def _drop_outdated_editor(self) -> None:
        """Remove the list if the cases were set in another way, as by undo or in SQL."""
        cases = self._document.settings.cases or ""
        if self.value_editor and self.value_editor.to_sql() not in ("", cases):
            self._reset_columns()

    def _remove_editor(self) -> None:
        self.runner.cancel()
        if self.value_editor:
            self.value_editor.hide()
            self._form_layout.takeRow(self.value_editor)
            self.value_editor.deleteLater()
            self.value_editor = None

    def _load_values(self) -> None:
        self._remove_editor()
        name = self.column_combo.currentData()
        layer = self._document.layer
        if not (name and layer):
            return

        def count_values(_: Progress) -> ColumnDomain:
            return ColumnDomain.from_column(decode_column(layer.attributes[name]), False)

        def show_values(domain: ColumnDomain) -> None:
            editor = ValueListEditor(name, domain)
            editor.changed.connect(
                lambda: self._document.update_settings(cases=editor.to_sql() or None)
            )
            editor.removed.connect(lambda: self._document.update_settings(cases=None))
            editor.removed.connect(self._reset_columns)
            self._form_layout.addRow(editor)
            self.value_editor = editor

        self.runner.submit(count_values, show_values, self._document.show_error)
