"""Spin boxes and a form generated from option declarations."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from PySide6.QtCore import QLocale, QSignalBlocker, Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDoubleSpinBox,
    QLineEdit,
    QSizePolicy,
    QSpinBox,
    QWidget,
)

from geodbscan.settings.options import Option

from ..qt_text import format_tooltip
from .factories import (
    create_combo_box,
    create_form_layout,
    disable_combo_items,
    install_input_filter,
    set_combo_items,
)


def create_count_spin_box(option: Option, zero_text: str = "") -> QSpinBox:
    """Create a spin box for an integer option.

    With `zero_text`, the minimum is 0 instead of 1. That value is displayed as `zero_text` and
    represents an unset option.
    """
    spin_box = QSpinBox(
        minimum=0 if zero_text else 1, maximum=int(min(option.max_value, 2**31 - 1))
    )
    spin_box.setSpecialValueText(zero_text)
    spin_box.setKeyboardTracking(False)
    spin_box.setGroupSeparatorShown(True)
    spin_box.setAccessibleName(option.label)
    spin_box.setToolTip(format_tooltip(option.help))
    spin_box.setMinimumWidth(64)
    install_input_filter(spin_box)
    return spin_box


class PositiveNumberSpinBox(QDoubleSpinBox):
    """A spin box for a positive count or weight, displayed without trailing zeros."""

    def __init__(self) -> None:
        super().__init__(maximum=2**53 - 1)
        self.setKeyboardTracking(False)
        self.setMinimumWidth(64)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.allow_fractions(False)
        install_input_filter(self)

    def allow_fractions(self, allowed: bool) -> None:
        """Accept any positive number if `allowed`, and otherwise only positive integers."""
        self.setDecimals(15 if allowed else 0)
        self.setMinimum(1e-15 if allowed else 1)

    def textFromValue(self, value: float) -> str:
        text = self.locale().toString(
            value, "f", QLocale.FloatingPointPrecisionOption.FloatingPointShortest
        )
        return str(text)

    def stepBy(self, steps: int) -> None:
        is_fraction = self.value() < 1 or not self.value().is_integer()
        self.setSingleStep(10 ** (math.floor(math.log10(self.value())) - 1) if is_fraction else 1)
        if self.value() + steps * self.singleStep() > 0:
            super().stepBy(steps)


def _find_choice_error(find_error: Callable[..., str | None], name: str, choice: str) -> str | None:
    return find_error(**{name: choice or None})


class OptionForm(QWidget):
    """A form with one field per option."""

    edited = Signal(str, object)  # The option's name and its new value.

    def __init__(self, options: Iterable[Option]) -> None:
        super().__init__()
        self.fields: dict[str, QWidget] = {}
        self._options = {option.name: option for option in options}
        self._form_layout = create_form_layout(self)
        for option in self._options.values():
            field = self._create_field(option)
            self.fields[option.name] = field
            field.setAccessibleName(option.label)
            field.setToolTip(format_tooltip(option.help))
            if option.value_type == "switch":
                self._form_layout.addRow(field)
            else:
                self._form_layout.addRow(option.label, field)
                self._form_layout.labelForField(field).setToolTip(field.toolTip())

    def add_row(self, label: str, field: QWidget) -> None:
        """Add a field that the caller manages."""
        self._form_layout.addRow(label, field)

    def show_values(
        self,
        values: Mapping[str, Any],
        list_columns: Callable[[str], Sequence[str]],
        is_visible: Callable[[str], bool],
    ) -> None:
        """Display `values`, keyed by option name, without emitting `edited`.

        Both callbacks take an option name. `list_columns` returns the choices of a column option,
        and `is_visible` returns whether to show the option's row.
        """
        for name, field in self.fields.items():
            option = self._options[name]
            value = values[name]
            self._form_layout.setRowVisible(field, is_visible(name))
            with QSignalBlocker(field):
                if isinstance(field, QComboBox):
                    empty_choice = {} if option.default else {"": option.placeholder}
                    choices = option.choice_titles or {
                        column: column for column in list_columns(name)
                    }
                    set_combo_items(field, empty_choice | choices, value or "")
                elif isinstance(field, QSpinBox):
                    field.setValue(min(value or 0, field.maximum()))
                elif isinstance(field, QCheckBox):
                    field.setChecked(value)
                elif isinstance(field, QLineEdit) and not field.isModified():
                    text = f"{value:.15g}" if isinstance(value, float) else str(value)
                    field.setText("" if value is None else text)

    def disable_choices(self, names: Iterable[str], find_error: Callable[..., str | None]) -> None:
        """Disable each choice of the options `names` that `find_error(name=choice)` rejects."""
        for name in names:
            field = self.fields[name]
            assert isinstance(field, QComboBox)
            disable_combo_items(field, partial(_find_choice_error, find_error, name))

    def _create_field(self, option: Option) -> QWidget:
        def emit_value(value: object) -> None:
            self.edited.emit(option.name, value)

        if option.value_type in ("choice", "column"):
            combo = create_combo_box(option.label)
            combo.activated.connect(lambda: emit_value(combo.currentData() or None))
            return combo
        if option.value_type == "count":
            spin_box = create_count_spin_box(option, "None" if option.min_value else "0")
            spin_box.valueChanged.connect(
                lambda value: emit_value((value or None) if option.min_value else value)
            )
            return spin_box
        if option.value_type == "switch":
            check_box = QCheckBox(option.label)
            check_box.toggled.connect(emit_value)
            return check_box
        line_edit = QLineEdit(placeholderText=option.placeholder)

        def commit_text() -> None:
            if line_edit.isModified():
                line_edit.setModified(False)
                emit_value(line_edit.text().strip() or None)

        install_input_filter(line_edit)
        line_edit.editingFinished.connect(commit_text)
        return line_edit
