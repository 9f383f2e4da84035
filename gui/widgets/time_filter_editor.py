"""The editor for the time filter: date range, hours, weekdays and time zone."""

import itertools
import zoneinfo

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QGridLayout, QLineEdit, QSizePolicy, QWidget

from geodbscan.settings import Settings
from geodbscan.settings.time_filters import (
    HOUR_RANGE_PARSER,
    WEEKDAY_RANGE_PARSER,
    CyclicRangeParser,
)

from ..qt_text import format_tooltip
from .factories import (
    create_combo_box,
    create_form_layout,
    create_hbox,
    create_label,
    create_tool_button,
    set_combo_items,
)


class _CycleToggleGrid(QWidget):
    """A grid with one toggle button per hour or weekday. With none checked, all are included."""

    def __init__(self, cycle: CyclicRangeParser, name_prefix: str, column_count: int) -> None:
        super().__init__()
        self._cycle = cycle
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(2)
        self.buttons = [
            create_tool_button(f"{name_prefix} {name}", text=name.capitalize())
            for name in cycle.names
        ]
        for index, toggle in enumerate(self.buttons):
            toggle.setCheckable(True)
            toggle.setProperty("chip", True)
            toggle.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
            grid.addWidget(toggle, *divmod(index, column_count))
            grid.setColumnStretch(index % column_count, 1)

    def show_value(self, value: str | None) -> None:
        checked_indices = self._cycle.parse_indices(value) if value else []
        for index, toggle in enumerate(self.buttons):
            toggle.setChecked(index in checked_indices)

    def get_value(self) -> str | None:
        checked_mask = (toggle.isChecked() for toggle in self.buttons)
        return self._cycle.parse(list(itertools.compress(self._cycle.names, checked_mask)))


class TimeFilterEditor(QWidget):
    """A form for the time filter. Its other rows are hidden until a time column is selected."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.column_combo = create_combo_box("Time column")
        self.time_zone_combo = create_combo_box("Time zone")
        self.time_zone_combo.setToolTip(format_tooltip(Settings.get_option("time_zone").help))
        self.since_edit = QLineEdit(placeholderText="such as 2024-01-31")
        self.until_edit = QLineEdit(placeholderText="such as 2024-01-31")
        self.last_edit = QLineEdit(placeholderText=Settings.get_option("last").placeholder)
        self.last_edit.setAccessibleName("Only the last")
        self.last_edit.setToolTip(format_tooltip(Settings.get_option("last").help))
        self.since_edit.setAccessibleName("From")
        self.until_edit.setAccessibleName("Until")
        self.hour_toggles = _CycleToggleGrid(HOUR_RANGE_PARSER, "Hour", 12)
        self.weekday_toggles = _CycleToggleGrid(WEEKDAY_RANGE_PARSER, "Weekday", 7)
        self._form_layout = create_form_layout(self)
        self._form_layout.addRow("Column", self.column_combo)
        self._form_layout.addRow(
            "Dates", create_hbox(self.since_edit, create_label("to", wrap=False), self.until_edit)
        )
        self._form_layout.addRow("Only the last", self.last_edit)
        self._form_layout.addRow("Hours", self.hour_toggles)
        self._form_layout.addRow("Weekdays", self.weekday_toggles)
        self._form_layout.addRow("Time zone", self.time_zone_combo)
        self.column_combo.currentIndexChanged.connect(self._update_row_visibility)
        for combo in (self.column_combo, self.time_zone_combo):
            combo.currentIndexChanged.connect(self.changed)
        for line_edit in (self.since_edit, self.until_edit, self.last_edit):
            line_edit.textChanged.connect(self.changed)
        for toggle in (*self.hour_toggles.buttons, *self.weekday_toggles.buttons):
            toggle.toggled.connect(self.changed)

    def clear_filters(self) -> None:
        for line_edit in (self.since_edit, self.until_edit, self.last_edit):
            line_edit.clear()
        for toggle_grid in (self.hour_toggles, self.weekday_toggles):
            toggle_grid.show_value(None)

    def _update_row_visibility(self) -> None:
        for row_index in range(1, self._form_layout.rowCount()):
            self._form_layout.setRowVisible(row_index, bool(self.column_combo.currentData()))

    def show_values(self, settings: Settings, column_names: list[str]) -> None:
        """Display the time filter of `settings`, with `column_names` as the time column choices."""
        zones = sorted(
            {*zoneinfo.available_timezones(), settings.time_zone or "UTC"}
            - {"localtime", "Factory"}
        )
        set_combo_items(
            self.column_combo,
            {"": "None"} | {name: name for name in column_names},
            settings.time or "",
        )
        set_combo_items(
            self.time_zone_combo,
            {"": "As written"} | {zone: zone for zone in zones},
            settings.time_zone or "",
        )
        self.since_edit.setText(settings.since or "")
        self.until_edit.setText(settings.until or "")
        self.last_edit.setText(str(settings.last or ""))
        self.hour_toggles.show_value(settings.hours)
        self.weekday_toggles.show_value(settings.weekdays)
        self._update_row_visibility()

    def get_values(self) -> dict[str, str | None]:
        """Return the entered values by option name, with None for empty fields."""
        raw_values = {
            "time": self.column_combo.currentData(),
            "time_zone": self.time_zone_combo.currentData(),
            "since": self.since_edit.text().strip(),
            "until": self.until_edit.text().strip(),
            "last": self.last_edit.text().strip(),
            "hours": self.hour_toggles.get_value(),
            "weekdays": self.weekday_toggles.get_value(),
        }
        return {name: value or None for name, value in raw_values.items()}
