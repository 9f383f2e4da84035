"""The selector for the distance type."""

from collections.abc import Callable

from PySide6.QtWidgets import QWidget

from geodbscan.data.arrow import decode_column
from geodbscan.data.layer import Layer
from geodbscan.read.parse.numbers import has_numeric_values
from geodbscan.settings import Settings
from geodbscan.settings.distances import (
    VerticalColumn,
    build_distance_changes,
    list_distance_options,
)
from geodbscan.settings.units import METERS_PER_UNIT

from ..qt_text import format_tooltip
from ..state.document import Document
from .factories import (
    create_combo_box,
    create_form_layout,
    create_vbox,
    disable_combo_items,
    set_combo_items,
)
from .forms import OptionForm

_DISTANCE_TITLES = {
    "": "In a straight line",
    "between": "From edge to edge",
    "network": "Along a network",
    "depth": "With depth",
    "height": "With height",
}
# By option: any valid value, to find out whether the other settings allow that distance.
_EXAMPLE_VALUES = {"between": "edges", "network": "lines.gpkg", "depth": "Z:m", "height": "Z:m"}
_BROWSE_SENTINEL = "*"  # The value of the item that opens a file dialog. It is never a path.


class DistanceSelector(QWidget):
    """A combo box of distance types, with the fields that the selected one requires."""

    def __init__(self, document: Document, prompt_for_network: Callable[[], None]) -> None:
        super().__init__()
        self._document = document
        self._prompt_for_network = prompt_for_network
        self._pending_distance = ""  # Selected, but its fields may still be empty.
        self.distance_combo = create_combo_box("Measure")
        self.network_combo = create_combo_box("Network")
        self.distance_combo.setToolTip(
            format_tooltip(
                "What makes two rows neighbors, where a straight line between dots is wrong."
            )
        )
        self.network_combo.setToolTip(format_tooltip(Settings.get_option("network").help))
        self.vertical_column_combo = create_combo_box("Column of depths or heights")
        self.vertical_unit_combo = create_combo_box("Its unit")
        self.form = OptionForm(map(Settings.get_option, ("max_snap", "join_crossings")))
        form_widget = QWidget()
        self._form_layout = create_form_layout(form_widget)
        self._form_layout.addRow("Measure", self.distance_combo)
        self._form_layout.addRow("Network", self.network_combo)
        self._form_layout.addRow("Column", self.vertical_column_combo)
        self._form_layout.addRow("Unit", self.vertical_unit_combo)
        self.setLayout(create_vbox(form_widget, self.form))
        self.distance_combo.activated.connect(
            lambda: self.select_distance(self.distance_combo.currentData())
        )
        self.network_combo.activated.connect(self._on_network_selected)
        self.vertical_column_combo.activated.connect(self._on_vertical_field_changed)
        self.vertical_unit_combo.activated.connect(self._on_vertical_field_changed)
        self.form.edited.connect(lambda name, value: document.update_settings(**{name: value}))
        document.layer_changed.connect(self._clear_pending_distance)
        document.settings_changed.connect(self._update_controls)
        document.overlays_changed.connect(self._update_controls)

    def select_distance(self, distance_option: str) -> None:
        """Select a distance type by its option name, or straight-line distance if it is empty.

        The selection takes effect immediately if it requires no further input.
        """
        self._pending_distance = distance_option
        networks = list(self._get_network_titles())
        if [distance_option] != list_distance_options(vars(self._document.settings)):
            default_values = {
                "between": "edges",
                "network": networks[0] if len(networks) == 1 else None,
            }
            self._set_distance(distance_option, default_values.get(distance_option))
        self._update_controls()

    def _set_distance(self, distance_option: str, value: object) -> None:
        self._document.update_settings(**build_distance_changes(distance_option, value))

    def _clear_pending_distance(self) -> None:
        self._pending_distance = ""

    def _get_network_titles(self) -> dict[str, str]:
        """Return the titles of the overlays that may contain lines, by layer reference."""
        titles = {}
        for overlay in self._document.overlays:
            geometry_type = overlay.layer.geometry.geometry_type
            if "Line" in geometry_type or geometry_type == "Unknown":
                titles[str(overlay.reference)] = overlay.title
        return titles

    def _update_controls(self) -> None:
        settings = self._document.settings
        layer = self._document.layer
        if layer is None or self._document.is_dragging:
            return
        active_options = list_distance_options(vars(settings))
        if active_options:
            distance_option = active_options[0]
        else:
            distance_option = "" if self._pending_distance == "between" else self._pending_distance
        supports_edges = distance_option == "between" or not layer.geometry.has_only_points
        distance_titles = {
            name: title
            for name, title in _DISTANCE_TITLES.items()
            if name != "between" or supports_edges
        }
        set_combo_items(self.distance_combo, distance_titles, distance_option)
        disable_combo_items(
            self.distance_combo,
            lambda name: settings.find_change_error(
                **build_distance_changes(name, _EXAMPLE_VALUES.get(name))
            ),
        )

        network_titles = self._get_network_titles()
        network = settings.network
        if network:
            network_titles.setdefault(str(network), network.file_name)
        set_combo_items(
            self.network_combo,
            {"": "None", **network_titles, _BROWSE_SENTINEL: "Choose a file…"},
            str(network or ""),
        )
        is_vertical = distance_option in ("depth", "height")
        if is_vertical:
            self._update_vertical_fields(layer, settings.depth or settings.height)
        self._form_layout.setRowVisible(self.network_combo, distance_option == "network")
        self._form_layout.setRowVisible(self.vertical_column_combo, is_vertical)
        self._form_layout.setRowVisible(self.vertical_unit_combo, is_vertical)
        self.form.show_values(vars(settings), lambda _: (), settings.is_applicable)

    def _update_vertical_fields(self, layer: Layer, vertical: VerticalColumn | None) -> None:
        table = layer.attributes
        metric = self._document.projected and self._document.projected.prepared.metric
        column_names = [
            name for name in table.column_names if has_numeric_values(decode_column(table[name]))
        ]
        if vertical:
            column_names.append(vertical.column)
        has_z = " Z" in layer.geometry.geometry_type or "3D" in layer.geometry.geometry_type
        column_titles = {"": "None"} | ({"Z": "Z of the geometry"} if has_z else {})
        column_titles |= {name: name for name in column_names if name not in column_titles}
        current_column = vertical.column if vertical else self.vertical_column_combo.currentData()
        set_combo_items(self.vertical_column_combo, column_titles, current_column)
        # There is no default unit: earthquake feeds use kilometers where GeoJSON specifies meters.
        units = METERS_PER_UNIT if metric and metric.meters_per_unit else ["units"]
        # A unit that stayed selected without a setting would appear to be in effect.
        current_unit = (vertical.unit or "units") if vertical else ""
        set_combo_items(
            self.vertical_unit_combo,
            {"": "Choose one"} | {unit: unit for unit in units},
            current_unit,
        )

    def _on_network_selected(self) -> None:
        self._pending_distance = "network"
        reference = self.network_combo.currentData()
        if reference == _BROWSE_SENTINEL:
            self._prompt_for_network()
        else:
            self._set_distance("network", reference)
        self._update_controls()

    def _on_vertical_field_changed(self) -> None:
        self._pending_distance = self.distance_combo.currentData()
        column_name = self.vertical_column_combo.currentData()
        unit = self.vertical_unit_combo.currentData()
        if column_name and unit:
            self._set_distance(self._pending_distance, f"{column_name}:{unit}")
        elif list_distance_options(vars(self._document.settings)):
            self._set_distance("", None)
