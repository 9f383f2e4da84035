"""The form of the report options."""

from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QCheckBox, QListWidget, QListWidgetItem, QWidget

from geodbscan.formatting import format_column_title
from geodbscan.report.model import ReportChoices
from geodbscan.settings import Settings
from geodbscan.settings.report_options import DEFAULT_SUPPRESSION_THRESHOLD, ReportOptions

from ..qt_text import format_tooltip
from ..report.pages import get_default_paper_size
from ..widgets.factories import (
    create_combo_box,
    create_hbox,
    create_label,
    create_vbox,
    set_combo_items,
)
from ..widgets.forms import OptionForm, create_count_spin_box

_FORM_OPTIONS = ("title", "noun", "note", "paper", "pages_by")
_LIST_OPTIONS = ("report_column", "card_attribute")


class ReportForm(QWidget):
    """`view_extent` is the map's present view, as a value of the option `extent`."""

    edited = Signal()

    def __init__(
        self,
        options: ReportOptions,
        settings: Settings,
        column_names: Sequence[str],
        view_extent: str,
    ) -> None:
        super().__init__()
        self._options = options
        self._changes: dict[str, Any] = {}
        self.option_form = OptionForm(map(ReportOptions.get_option, _FORM_OPTIONS))
        values = vars(options) | {"paper": options.paper or get_default_paper_size()}
        self.option_form.show_values(values, lambda _: column_names, lambda _: True)
        self.option_form.edited.connect(self._change_option)

        self.extent_combo = create_combo_box("Map extent")
        extent_titles = {"data": "All data", "clusters": "The listed clusters"}
        extent_titles.setdefault(options.extent, "The view chosen earlier")
        extent_titles[view_extent] = "The present view"
        set_combo_items(self.extent_combo, extent_titles, options.extent)
        self.extent_combo.activated.connect(
            lambda: self._change_option("extent", self.extent_combo.currentData())
        )
        self.option_form.add_row("Map extent", self.extent_combo)

        threshold = options.get_suppression_threshold(settings)
        option = ReportOptions.get_option("suppress_below")
        self.suppression_switch = QCheckBox("Hide rows, and counts below")
        self.suppression_switch.setToolTip(format_tooltip(option.help))
        self.suppression_switch.setChecked(bool(threshold))
        self.threshold_spin_box = create_count_spin_box(option)
        self.threshold_spin_box.setValue(threshold or DEFAULT_SUPPRESSION_THRESHOLD)
        self.threshold_spin_box.setEnabled(bool(threshold))
        self.suppression_switch.toggled.connect(self._change_suppression)
        self.threshold_spin_box.valueChanged.connect(self._change_suppression)

        self.lists = {name: self._create_check_list(name) for name in _LIST_OPTIONS}
        layout = create_vbox(
            self.option_form, create_hbox(self.suppression_switch, self.threshold_spin_box)
        )
        for check_list in self.lists.values():
            layout.addWidget(create_label(check_list.accessibleName()))
            layout.addWidget(check_list, 1)
        self.setLayout(layout)
        self._attribute_titles = {name: format_column_title(name) for name in column_names}

    def get_options(self) -> ReportOptions:
        """Get the edited options. An invalid value raises a `SettingError`."""
        return ReportOptions.from_mapping(vars(self._options) | self._changes)

    def show_choices(self, choices: ReportChoices) -> None:
        """Check what the report shows, in each list that the user has not edited."""
        for option_name, titles, checked_names in (
            ("report_column", choices.column_titles, choices.columns),
            ("card_attribute", self._attribute_titles, choices.attributes),
        ):
            if option_name in self._changes:
                continue
            check_list = self.lists[option_name]
            with QSignalBlocker(check_list):
                check_list.clear()
                for name in sorted(titles, key=lambda name: name not in checked_names):
                    item = QListWidgetItem(titles[name], check_list)
                    item.setData(Qt.ItemDataRole.UserRole, name)
                    item.setCheckState(Qt.CheckState(2 * (name in checked_names)))

    def _create_check_list(self, name: str) -> QListWidget:
        check_list = QListWidget()
        check_list.setAccessibleName(ReportOptions.get_option(name).label)

        def change_names() -> None:
            items = map(check_list.item, range(check_list.count()))
            names = [
                item.data(Qt.ItemDataRole.UserRole)
                for item in items
                if item.checkState() == Qt.CheckState.Checked
            ]
            self._change_option(name, names or [""])  # An empty list would mean the defaults.

        check_list.itemChanged.connect(change_names)
        return check_list

    def _change_suppression(self) -> None:
        is_on = self.suppression_switch.isChecked()
        self.threshold_spin_box.setEnabled(is_on)
        self._change_option("suppress_below", self.threshold_spin_box.value() if is_on else 0)

    def _change_option(self, name: str, value: object) -> None:
        self._changes[name] = value
        self.edited.emit()
