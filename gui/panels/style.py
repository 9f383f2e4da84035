"""The style panel."""

import math

import pyarrow as pa
from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QCheckBox, QFormLayout, QSlider, QWidget

from geodbscan.data.arrow import decode_column, is_number
from geodbscan.data.columns import get_output_column
from geodbscan.project.display import (
    COLOR_BY_CLUSTER,
    COLOR_BY_DENSITY,
    COLOR_BY_POINT_TYPE,
    OUTPUT_COLUMN_PREFIX,
)
from geodbscan.read.parse.numbers import has_numeric_values
from geodbscan.report.categories import has_numeric_categories

from ..qt_text import format_tooltip
from ..state.document import Document
from ..widgets.factories import create_combo_box, set_combo_items


class StylePanel(QWidget):
    """Controls for the color and size of the points, and for the visibility of map elements."""

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self.color_by_combo = create_combo_box("Color by")
        self.size_by_combo = create_combo_box("Size by")
        self.point_size_slider = QSlider(Qt.Orientation.Horizontal)
        self.point_size_slider.setRange(-10, 14)
        self.point_size_slider.setAccessibleName("Point size")
        self._form_layout = QFormLayout(self)
        self._form_layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        self._form_layout.addRow("Color by", self.color_by_combo)
        self.categories_check_box = QCheckBox("As categories")
        self.categories_check_box.setToolTip(
            format_tooltip(
                "For numbers that are codes, such as districts: a color for each, and no ramp."
            )
        )
        self.categories_check_box.clicked.connect(
            lambda: document.toggle_categorical(document.display.color_by)
        )
        self._form_layout.addRow("", self.categories_check_box)
        self._form_layout.addRow("Size by", self.size_by_combo)
        self._form_layout.addRow("Point size", self.point_size_slider)
        self.visibility_check_boxes = {
            name: QCheckBox(name.capitalize())
            for name in ("noise", "controls", "moves", "outlines", "labels", "towns", "legend")
        }
        for index, (name, check_box) in enumerate(self.visibility_check_boxes.items()):
            check_box.toggled.connect(
                lambda is_checked, name=name: document.set_display(**{f"show_{name}": is_checked})
            )
            self._form_layout.addRow("" if index else "Show", check_box)
        self.color_by_combo.activated.connect(
            lambda: document.set_display(color_by=self.color_by_combo.currentData())
        )
        self.size_by_combo.activated.connect(
            lambda: document.set_display(size_by=self.size_by_combo.currentData())
        )
        self.point_size_slider.valueChanged.connect(
            lambda position: document.set_display(point_size=2 ** (position / 10))
        )
        document.result_changed.connect(self._update_controls)
        document.display_changed.connect(self._update_controls)

    def _update_controls(self) -> None:
        document = self._document
        if document.layer is None or document.is_dragging:
            return
        for name, check_box in self.visibility_check_boxes.items():
            with QSignalBlocker(check_box):
                check_box.setChecked(getattr(document.display, f"show_{name}"))
        with QSignalBlocker(self.point_size_slider):
            self.point_size_slider.setValue(round(10 * math.log2(document.display.point_size)))
        self._form_layout.setRowVisible(
            self.visibility_check_boxes["controls"], bool(document.settings.cases)
        )
        self._form_layout.setRowVisible(
            self.visibility_check_boxes["moves"], bool(document.settings.track_column)
        )
        attributes = document.layer.attributes
        score_names = document.map_result.score_columns if document.map_result else []
        statistic_names = document.map_result.statistic_columns if document.map_result else []
        fields = [field for field in attributes.schema if not pa.types.is_nested(field.type)]
        color_modes = {
            COLOR_BY_CLUSTER: "Cluster",
            COLOR_BY_POINT_TYPE: "Point type",
            COLOR_BY_DENSITY: "Heat",
        }
        color_modes |= {
            OUTPUT_COLUMN_PREFIX + name: f"Cluster: {get_output_column(name).title}"
            for name in statistic_names
        }
        output_columns = {
            OUTPUT_COLUMN_PREFIX + name: get_output_column(name).title for name in score_names
        }
        input_columns = {
            field.name: field.name for field in fields if not pa.types.is_null(field.type)
        }
        color_by = document.display.color_by
        set_combo_items(self.color_by_combo, color_modes | output_columns | input_columns, color_by)
        values = decode_column(attributes[color_by]) if color_by in input_columns else pa.nulls(0)
        is_numeric_color_column = has_numeric_values(values)
        self._form_layout.setRowVisible(self.categories_check_box, is_numeric_color_column)
        if is_numeric_color_column:
            self.categories_check_box.setChecked(
                has_numeric_categories(
                    color_by, values, document.settings, document.display.toggled_columns
                )
            )
        numeric_columns = {field.name: field.name for field in fields if is_number(field.type)}
        size_choices = {"": "None"} | output_columns | numeric_columns
        set_combo_items(self.size_by_combo, size_choices, document.display.size_by)
