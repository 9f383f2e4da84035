"""The list of manual corrections."""

import numpy as np
import pyarrow as pa
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from geodbscan.formatting import format_count
from geodbscan.settings.edits import ClusterEdit

from ..state.document import Document
from ..widgets.factories import create_button, create_hbox, create_vbox
from ..widgets.table import TableView


class EditsPanel(QWidget):
    """Each edit in order, with its cluster and whether it still applies."""

    counts_changed = Signal(int, int)  # Of all edits, and of those that do not apply.

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self._points: list[int | None] = []  # By edit: the point at its first anchor.
        self.view = TableView(document, "Edits")
        self.remove_button = create_button(
            "Remove", self._remove_selected_edits, "Take back the selected edits."
        )
        self.setLayout(create_hbox(self.view, create_vbox(self.remove_button, None, margin=4)))
        self.view.rows_selected.connect(self._select_anchors)
        document.tables_changed.connect(self._update_table)

    def _update_table(self) -> None:
        map_result = self._document.map_result
        tables = self._document.tables
        edits = map_result.result.settings.edit if map_result else ()
        outcome = map_result.store.edits if map_result else None
        obstacles = outcome.obstacles if outcome else [None] * len(edits)
        self._points = outcome.anchor_points if outcome else [None] * len(edits)
        self.counts_changed.emit(len(edits), len(edits) - obstacles.count(None))
        self.remove_button.setEnabled(False)
        self.view.select_rows(())
        if not (map_result and tables and edits):
            self.view.clear_rows()
            return
        positions = []
        for edit, point in zip(edits, self._points, strict=True):
            label = -1 if point is None else int(map_result.labels[point])
            coordinates = f"{edit.anchors[0].x:.7g}, {edit.anchors[0].y:.7g}"
            positions.append(tables.format_cluster_title(label) if label >= 0 else coordinates)
        applied_text = "Applies" if outcome else "As saved"
        columns = {
            "Step": range(1, len(edits) + 1),
            "Edit": [*map(_describe_edit, edits)],
            "At": positions,
            "Status": [
                f"No longer applies: {text}" if text else applied_text for text in obstacles
            ],
        }
        self.view.show_table(pa.table(columns), None, (), None)

    def _select_anchors(self) -> None:
        """Mark the position of each selected edit on the map."""
        indices = self.view.get_selected_rows()
        self.remove_button.setEnabled(bool(len(indices)))
        if map_result := self._document.map_result:
            points = [point for index in indices if (point := self._points[index]) is not None]
            rows = map_result.store.prepared.to_layer_rows(np.array(points, np.int64))
            self._document.set_selection(rows=rows.tolist())

    def _remove_selected_edits(self) -> None:
        removed_indices = set(self.view.get_selected_rows().tolist())
        edits = enumerate(self._document.settings.edit)
        self._document.update_settings(
            edit=tuple(edit for index, edit in edits if index not in removed_indices)
        )


def _describe_edit(edit: ClusterEdit) -> str:
    if edit.cut:
        return f"Split along a {edit.cut.shape}"
    return f"{edit.operation.capitalize()} {format_count(len(edit.anchors), 'cluster')}"
