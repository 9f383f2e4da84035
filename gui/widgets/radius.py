"""The radius control."""

import math

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QLineEdit, QSlider, QWidget

from geodbscan.errors import SettingError
from geodbscan.settings import Length, Settings
from geodbscan.settings.units import METERS_PER_UNIT, format_exact_number

from ..qt_text import format_tooltip
from ..state.document import Document
from .factories import (
    create_button,
    create_combo_box,
    create_hbox,
    create_label,
    create_vbox,
    install_input_filter,
    set_combo_items,
)

_STEPS_PER_DECADE = 100
_HALF_RANGE_DECADES = 1.5  # The slider's extent on each side of the radius it was centered on.


class RadiusControl(QWidget):
    """A value field, a unit selector, a logarithmic slider and suggestion buttons for `eps`."""

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self._has_slider_range = False
        self.value_edit = QLineEdit()
        self.unit_combo = create_combo_box("Unit of the radius")
        self.value_edit.setAccessibleName("Radius")
        self.value_edit.setAlignment(Qt.AlignmentFlag.AlignRight)
        self.unit_combo.setMinimumContentsLength(3)
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setSingleStep(2)
        self.slider.setPageStep(15)
        self.slider.setAccessibleName("Radius slider")
        install_input_filter(self.slider)
        install_input_filter(self.value_edit)
        self.regions_button = create_button(
            "Regions",
            lambda: document.suggest_parameters("regions"),
            "Suggest a radius that shows broad regions. It is a starting point.",
        )
        self.hot_spots_button = create_button(
            "Hot spots",
            lambda: document.suggest_parameters("hotspots"),
            "Suggest a radius that picks out only the densest places.",
        )
        self.title_label = create_label("&Radius", wrap=False)
        self.title_label.setBuddy(self.value_edit)
        self.setToolTip(
            format_tooltip(Settings.get_option("eps").help.removesuffix(" Suggested if left out."))
        )
        button_row = create_hbox(
            create_label("Suggest", muted=True, wrap=False),
            self.regions_button,
            self.hot_spots_button,
        )
        self.setLayout(
            create_vbox(
                create_hbox(self.title_label, self.value_edit, self.unit_combo),
                self.slider,
                button_row,
            )
        )

        self.value_edit.editingFinished.connect(self._on_value_edited)
        self.unit_combo.activated.connect(self._on_unit_selected)
        self.slider.valueChanged.connect(self._on_slider_changed)
        self.slider.sliderPressed.connect(lambda: document.set_dragging(True))
        self.slider.sliderReleased.connect(lambda: document.set_dragging(False))
        document.layer_changed.connect(self._invalidate_slider_range)
        document.settings_changed.connect(self._update_controls)

    def _invalidate_slider_range(self) -> None:
        self._has_slider_range = False

    def _update_controls(self) -> None:
        projected = self._document.projected
        eps = self._document.settings.eps
        if projected is None:
            return
        metric = projected.prepared.metric
        unit_titles = {} if metric.unit else {"": "units"}
        if metric.meters_per_unit:
            unit_titles |= {unit: unit for unit in METERS_PER_UNIT}
        set_combo_items(self.unit_combo, unit_titles, eps.unit if eps else "")
        self.value_edit.setText(format_exact_number(eps.value) if eps else "")
        self.slider.setEnabled(eps is not None)
        if eps is None or not eps.value or self.slider.isSliderDown():
            return
        position = round(math.log10(metric.to_units_unchecked(eps)) * _STEPS_PER_DECADE)
        half_range = round(_HALF_RANGE_DECADES * _STEPS_PER_DECADE)
        with QSignalBlocker(self.slider):
            is_in_range = self.slider.minimum() < position < self.slider.maximum()
            if not (self._has_slider_range and is_in_range):
                self.slider.setRange(position - half_range, position + half_range)
                self._has_slider_range = True
            self.slider.setValue(position)

    def _on_value_edited(self) -> None:
        if self.value_edit.isModified():
            self.value_edit.setModified(False)
            try:
                radius = Length.parse(self.value_edit.text())
            except SettingError as error:
                self._document.show_error(error)
                self._update_controls()
            else:
                self._document.update_settings(
                    eps=Length(radius.value, radius.unit or self.unit_combo.currentData())
                )

    def _on_unit_selected(self) -> None:
        """Change the unit without converting the value, as QGIS's distance fields do."""
        if eps := self._document.settings.eps:
            self._document.update_settings(eps=Length(eps.value, self.unit_combo.currentData()))

    def _on_slider_changed(self, position: int) -> None:
        self._document.set_radius(10 ** (position / _STEPS_PER_DECADE))
