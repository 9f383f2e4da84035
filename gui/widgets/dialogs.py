"""Dialogs and message boxes. None of them blocks the event loop."""

import platform
import traceback
from collections.abc import Callable, Mapping
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QAbstractItemView,
    QButtonGroup,
    QCheckBox,
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QLayout,
    QLineEdit,
    QMessageBox,
    QRadioButton,
    QTableWidget,
    QTableWidgetItem,
    QWidget,
)

from geodbscan import __version__
from geodbscan.errors import AmbiguousInputError, GeodbscanError, format_user_error
from geodbscan.formatting import format_message
from geodbscan.settings import ReadOptions
from geodbscan.settings.labels import format_as_label

from ..qt_text import escape_menu_text
from .factories import create_combo_box, create_hbox, create_label, create_scroll_area, create_vbox
from .forms import OptionForm

_StandardButton = QDialogButtonBox.StandardButton


class ValidatingDialog(QDialog):
    """An OK/Cancel dialog that stays open and shows any `GeodbscanError` from `on_accept`."""

    def __init__(
        self,
        parent: QWidget,
        title: str,
        on_accept: Callable[[], object],
        *content: QWidget | QLayout,
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(460)
        self._on_accept = on_accept
        self._error_label = create_label()
        self._error_label.hide()
        self.button_box = QDialogButtonBox(_StandardButton.Ok | _StandardButton.Cancel)
        self.button_box.accepted.connect(self.accept)
        self.button_box.rejected.connect(self.reject)
        self.setLayout(create_vbox(*content, self._error_label, self.button_box, margin=14))
        self.open()

    def accept(self) -> None:
        try:
            self._on_accept()
        except GeodbscanError as error:
            self._error_label.setText(format_user_error(error, format_as_label))
            self._error_label.show()
        else:
            super().accept()


def prompt_to_resolve_ambiguity(
    parent: QWidget, ambiguity: AmbiguousInputError, on_answer: Callable[[Mapping[str, Any]], None]
) -> ValidatingDialog:
    """Prompt the user to resolve `ambiguity`, and pass the selected options to `on_answer`.

    The dialog previews the data and preselects the first answer, which is the most likely one.
    """
    if ambiguity.is_preview_of_answers:
        return _prompt_with_answer_table(parent, ambiguity, on_answer)
    answers_widget = QWidget()
    radio_group = QButtonGroup()
    radio_group.setParent(answers_widget)
    fields_by_answer: list[dict[str, QWidget]] = []
    answer_layouts = []
    for index, answer in enumerate(ambiguity.answers):
        radio_button = QRadioButton(escape_menu_text(answer.label))
        radio_button.setChecked(index == 0)
        radio_group.addButton(radio_button, index)
        fields: dict[str, QWidget] = {}
        answer_layout = create_hbox(radio_button)
        for name, value in answer.options.items():
            if value is None or isinstance(value, tuple):
                if name != "crs":
                    answer_layout.addWidget(create_label(f"{name}:"))
                fields[name] = _create_answer_field(name, value, radio_button)
                answer_layout.addWidget(fields[name])
        fields_by_answer.append(fields)
        answer_layouts.append(answer_layout)
    answers_widget.setLayout(create_vbox(*answer_layouts))

    def submit_answer() -> None:
        options = dict(ambiguity.answers[radio_group.checkedId()].options)
        for name, field in fields_by_answer[radio_group.checkedId()].items():
            options[name] = field.property("currentText") or (field.property("text") or "").strip()
            if not options[name]:
                raise GeodbscanError("Type a code for it, such as EPSG:32618.")
        on_answer(options)

    content = [
        create_label(format_message(ambiguity.cause, format_as_label)),
        _create_preview_table(ambiguity),
        create_scroll_area(answers_widget) if len(answer_layouts) > 8 else answers_widget,
    ]
    return ValidatingDialog(parent, "How should this be read?", submit_answer, *content)


def _prompt_with_answer_table(
    parent: QWidget, ambiguity: AmbiguousInputError, on_answer: Callable[[Mapping[str, Any]], None]
) -> ValidatingDialog:
    """Prompt for an ambiguity whose preview has one row per answer."""
    table = _create_preview_table(ambiguity, max_visible_rows=12)
    table.setAccessibleName("Choices")
    table.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
    table.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
    table.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
    table.setTabKeyNavigation(False)
    table.horizontalHeader().setHighlightSections(False)
    table.selectRow(0)

    def submit_answer() -> None:
        on_answer(ambiguity.answers[table.currentRow()].options)

    cause_label = create_label(format_message(ambiguity.cause, format_as_label))
    dialog = ValidatingDialog(parent, "How should this be read?", submit_answer, cause_label, table)
    table.doubleClicked.connect(dialog.accept)
    return dialog


def create_message_box(
    parent: QWidget, title: str, text: str, icon_name: str = "NoIcon"
) -> QMessageBox:
    """Create a message box that is deleted on close. `icon_name` names a `QMessageBox.Icon`."""
    box = QMessageBox(QMessageBox.Icon[icon_name], title, text, parent=parent)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    return box


def ask_question(
    parent: QWidget,
    question: str,
    explanation: str,
    choices: Mapping[str, Callable[[], object]],
    cancel_text: str = "Cancel",
    has_safe_default: bool = True,
) -> QMessageBox:
    """Ask with a button for each of `choices`, whose callback runs once the box has closed.

    The first choice is the default if it `has_safe_default`, and otherwise canceling is.
    """
    box = create_message_box(parent, "geodbscan", question, "Question")
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setInformativeText(explanation)
    buttons = [box.addButton(text, QMessageBox.ButtonRole.AcceptRole) for text in choices]
    cancel_button = box.addButton(cancel_text, QMessageBox.ButtonRole.RejectRole)
    for button, callback in zip(buttons, choices.values(), strict=True):
        button.clicked.connect(lambda _=False, callback=callback: callback())
    box.setDefaultButton(buttons[0] if has_safe_default else cancel_button)
    box.open()
    return box


def _create_answer_field(
    option_name: str, choices: tuple[str, ...] | None, radio_button: QRadioButton
) -> QWidget:
    """Create a combo box of `choices`, or a text field for a CRS code if `choices` is None."""
    if choices is None:
        line_edit = QLineEdit(placeholderText="such as EPSG:32618")
        line_edit.setAccessibleName(ReadOptions.get_option(option_name).label)
        line_edit.textEdited.connect(lambda: radio_button.setChecked(True))
        return line_edit
    combo = create_combo_box(ReadOptions.get_option(option_name).label)
    combo.setMinimumContentsLength(12)
    combo.addItems(choices)
    return combo


def _create_preview_table(
    ambiguity: AmbiguousInputError, max_visible_rows: int = 6
) -> QTableWidget:
    header, *rows = ambiguity.preview
    table = QTableWidget(len(rows), len(header))
    table.setAccessibleName("Preview")
    table.setHorizontalHeaderLabels(header)
    table.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
    table.setSelectionMode(QAbstractItemView.SelectionMode.NoSelection)
    table.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    table.verticalHeader().hide()
    table.verticalHeader().setDefaultSectionSize(22)
    table.horizontalHeader().setStretchLastSection(True)
    table.horizontalHeader().setDefaultAlignment(
        Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
    )
    for row_index, cells in enumerate(rows):
        for column_index, text in enumerate(cells):
            table.setItem(row_index, column_index, QTableWidgetItem(text))
    for column_index in range(len(header)):
        content_width = table.sizeHintForColumn(column_index)
        header_width = table.horizontalHeader().sectionSizeHint(column_index)
        table.setColumnWidth(column_index, max(content_width, header_width) + 16)
    table.setFixedHeight(min(len(rows), max_visible_rows) * 22 + 46)
    return table


def prompt_for_read_options(
    parent: QWidget,
    read_options: ReadOptions,
    column_names: list[str],
    on_accept: Callable[..., None],
) -> ValidatingDialog:
    """Open an editor for `read_options`, and pass the edited ones to `on_accept` as keywords."""
    form = OptionForm(
        option for option in ReadOptions.list_options() if option.value_type != "layer"
    )
    changes = dict[str, Any]()
    form.show_values(vars(read_options), lambda _: column_names, lambda _: True)
    form.edited.connect(changes.__setitem__)

    def submit_changes() -> None:
        form.setFocus()  # Commits the field that is being edited.
        on_accept(**changes)

    return ValidatingDialog(parent, "Reading options", submit_changes, form)


def prompt_for_fields(
    parent: QWidget,
    title: str,
    description: str,
    initial_values: Mapping[str, str | bool],
    on_accept: Callable[..., object],
) -> ValidatingDialog:
    """Open a form with a text field per string and a check box per bool in `initial_values`.

    `on_accept` receives the entered values as positional arguments, in the same order.
    """
    form_layout = QFormLayout()
    fields: list[QCheckBox | QLineEdit] = []
    for name, value in initial_values.items():
        if isinstance(value, bool):
            check_box = QCheckBox(name)
            check_box.setChecked(value)
            fields.append(check_box)
            form_layout.addRow("", check_box)
        else:
            line_edit = QLineEdit(value)
            fields.append(line_edit)
            form_layout.addRow(name, line_edit)

    def submit_values() -> None:
        values = [
            field.isChecked() if isinstance(field, QCheckBox) else field.text() for field in fields
        ]
        on_accept(*values)

    return ValidatingDialog(
        parent, title, submit_values, create_label(description, muted=True), form_layout
    )


def show_bug_report(parent: QWidget, error: BaseException) -> QMessageBox:
    """Show a modeless message box with the version, the platform and the traceback of `error`."""
    box = create_message_box(
        parent, "geodbscan", "Something went wrong inside geodbscan.", "Warning"
    )
    box.setInformativeText(
        "Your layer and result are still here. The details below say where it happened."
    )
    system = f"geodbscan {__version__}, Python {platform.python_version()}, {platform.platform()}"
    box.setDetailedText(f"{system}\n\n{''.join(traceback.format_exception(error))}")
    box.setModal(False)
    box.show()
    return box
