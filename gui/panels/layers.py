"""The layers panel."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pyarrow as pa
from PySide6.QtCore import QSignalBlocker, QSize, Qt
from PySide6.QtGui import QColor, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import (
    QAbstractItemView,
    QColorDialog,
    QListWidget,
    QListWidgetItem,
    QWidget,
)

from geodbscan.data.layer import Layer
from geodbscan.formatting import format_count

from ..qt_text import format_tooltip
from ..state.document import Document
from ..state.overlays import Overlay
from ..theme import create_icon, derive_font
from ..widgets.factories import (
    create_button,
    create_combo_box,
    create_form_layout,
    create_hbox,
    create_label,
    create_tool_button,
    create_vbox,
    get_dropped_paths,
    set_combo_items,
)

_CLUSTERS_INDEX = -1  # The overlay index of the list item that represents the clusters.
_OVERLAY_INDEX_ROLE = Qt.ItemDataRole.UserRole


class LayersPanel(QWidget):
    """An editor for the order and style of the overlays, and for naming clusters from one."""

    def __init__(self, document: Document, prompt_to_add_layers: Callable[[], None]) -> None:
        super().__init__(acceptDrops=True)
        self._document = document
        self.layer_list = QListWidget()
        self.layer_list.setDragDropMode(QAbstractItemView.DragDropMode.InternalMove)
        self.layer_list.setAccessibleName("Layers, top first")
        self.layer_list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.layer_list.setSpacing(2)
        self.layer_list.setIconSize(QSize(12, 12))
        self.buttons = {  # Keyed by icon name.
            "plus": create_tool_button("Add a layer", prompt_to_add_layers),
            "arrow-up": create_tool_button("Move up", partial(self._move_current_item, -1)),
            "arrow-down": create_tool_button("Move down", partial(self._move_current_item, 1)),
            "minus": create_tool_button("Remove", self._remove_current_overlay),
        }
        self.color_button = create_button("Choose…", self._prompt_for_color)
        self.label_by_combo = create_combo_box("Label by")
        self.name_column_combo = create_combo_box("Name clusters by")
        self.name_column_combo.setToolTip(
            format_tooltip(
                "Name each cluster for the polygon that holds most of it, or for the nearest "
                "line or point."
            )
        )
        self._style_form = QWidget()
        self._placeholder_label = create_label(
            "Add streets, districts or any other file, or drop it here.", muted=True
        )
        form_layout = create_form_layout(self._style_form)
        form_layout.addRow("Color", self.color_button)
        form_layout.addRow("Labels", self.label_by_combo)
        form_layout.addRow("Cluster names", self.name_column_combo)
        self.reset_names_button = create_button(
            "Name clusters for places", lambda: document.update_settings(name_from=None)
        )
        self.setLayout(
            create_vbox(
                create_hbox(*self.buttons.values(), None),
                self.layer_list,
                self._placeholder_label,
                self._style_form,
                self.reset_names_button,
                None,
                margin=8,
            )
        )

        self.layer_list.itemChanged.connect(self._commit_list, Qt.ConnectionType.QueuedConnection)
        self.layer_list.model().rowsMoved.connect(
            self._commit_list, Qt.ConnectionType.QueuedConnection
        )
        self.layer_list.currentRowChanged.connect(self._update_style_form)
        self.label_by_combo.activated.connect(
            lambda: self._update_current_overlay(label_by=self.label_by_combo.currentData())
        )
        self.name_column_combo.activated.connect(self._on_name_column_selected)
        document.overlays_changed.connect(self._rebuild_list)
        document.layer_added.connect(self._select_layer)
        document.result_changed.connect(self._update_style_form)
        document.theme_changed.connect(self._rebuild_list)
        self._rebuild_list()

    @property
    def _current_overlay(self) -> Overlay | None:
        item = self.layer_list.currentItem()
        overlay_index = item.data(_OVERLAY_INDEX_ROLE) if item else _CLUSTERS_INDEX
        return None if overlay_index == _CLUSTERS_INDEX else self._document.overlays[overlay_index]

    def _rebuild_list(self) -> None:
        overlays = self._document.overlays
        current_row = self.layer_list.currentRow()
        previous_item_count = self.layer_list.count()
        draw_order = list(range(len(overlays)))
        draw_order.insert(
            sum(not overlay.is_above_clusters for overlay in overlays), _CLUSTERS_INDEX
        )
        with QSignalBlocker(self.layer_list):
            self.layer_list.clear()
            for overlay_index in reversed(draw_order):
                item = QListWidgetItem("Clusters", self.layer_list)
                item.setData(_OVERLAY_INDEX_ROLE, overlay_index)
                if overlay_index == _CLUSTERS_INDEX:
                    item.setFont(derive_font(self.font(), bold=True))
                    continue
                overlay = overlays[overlay_index]
                item.setText(overlay.title)
                item.setToolTip(
                    format_tooltip(str(overlay.reference), format_count(len(overlay.layer), "row"))
                )
                item.setData(Qt.ItemDataRole.DecorationRole, QColor(overlay.color))
                item.setCheckState(
                    Qt.CheckState.Checked if overlay.is_visible else Qt.CheckState.Unchecked
                )
            if len(draw_order) != previous_item_count:  # Select the topmost overlay.
                current_row = int(draw_order[-1] == _CLUSTERS_INDEX and len(draw_order) > 1)
            self.layer_list.setCurrentRow(current_row)
        for icon_name, icon_button in self.buttons.items():
            icon_button.setIcon(create_icon(icon_name, self._document.theme))
        self._placeholder_label.setVisible(not overlays)
        self._update_style_form()

    def _select_layer(self, layer: Layer) -> None:
        overlays = self._document.overlays
        for item in map(self.layer_list.item, range(self.layer_list.count())):
            overlay_index = item.data(_OVERLAY_INDEX_ROLE)
            if overlay_index != _CLUSTERS_INDEX and overlays[overlay_index].layer is layer:
                self.layer_list.setCurrentItem(item)

    def _update_style_form(self) -> None:
        current_overlay = self._current_overlay
        settings = self._document.settings
        name_source = settings.name_from
        references = [overlay.reference for overlay in self._document.overlays]
        self.reset_names_button.setVisible(
            name_source is not None and name_source not in references
        )
        self._style_form.setVisible(current_overlay is not None)
        self.buttons["minus"].setEnabled(current_overlay is not None)
        if current_overlay:
            column_choices = {"": "None"} | {
                field.name: field.name
                for field in current_overlay.layer.attributes.schema
                if not pa.types.is_nested(field.type)
            }
            set_combo_items(self.label_by_combo, column_choices, current_overlay.label_by)
            is_name_source = name_source == current_overlay.reference
            set_combo_items(
                self.name_column_combo,
                column_choices,
                (is_name_source and settings.name_column) or "",
            )

    def _commit_list(self) -> None:
        """Write the order and check states of the list items to the document's overlays."""
        overlays = []
        is_above_clusters = False
        for item in map(self.layer_list.item, reversed(range(self.layer_list.count()))):
            overlay_index = item.data(_OVERLAY_INDEX_ROLE)
            if overlay_index == _CLUSTERS_INDEX:
                is_above_clusters = True
            else:
                is_visible = item.checkState() == Qt.CheckState.Checked
                overlay: Overlay = self._document.overlays[overlay_index]
                overlays.append(
                    overlay._replace(is_visible=is_visible, is_above_clusters=is_above_clusters)
                )
        self._document.set_overlays(overlays)

    def _move_current_item(self, offset: int) -> None:
        source_row = self.layer_list.currentRow()
        target_row = source_row + offset
        if 0 <= target_row < self.layer_list.count():
            with QSignalBlocker(self.layer_list):
                self.layer_list.insertItem(target_row, self.layer_list.takeItem(source_row))
                self.layer_list.setCurrentRow(target_row)
            self._commit_list()

    def _remove_current_overlay(self) -> None:
        current_overlay = self._current_overlay
        self._document.set_overlays(
            [overlay for overlay in self._document.overlays if overlay is not current_overlay]
        )
        if current_overlay and self._document.settings.name_from == current_overlay.reference:
            self._document.update_settings(name_from=None)

    def _update_current_overlay(self, **changes: Any) -> None:
        current_overlay = self._current_overlay
        self._document.set_overlays(
            [
                overlay._replace(**changes) if overlay is current_overlay else overlay
                for overlay in self._document.overlays
            ]
        )

    def _on_name_column_selected(self) -> None:
        overlay = self._current_overlay
        column_name = self.name_column_combo.currentData()
        if overlay and column_name:
            self._document.update_settings(name_from=overlay.reference, name_column=column_name)
        elif overlay and self._document.settings.name_from == overlay.reference:
            self._document.update_settings(name_from=None)

    def _prompt_for_color(self) -> None:
        if overlay := self._current_overlay:
            dialog = QColorDialog(QColor(overlay.color), self)
            dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            dialog.colorSelected.connect(
                lambda color: self._update_current_overlay(color=color.name())
            )
            dialog.open()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if get_dropped_paths(event):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        self._document.add_layers(get_dropped_paths(event))
