"""The attribute table panel."""

import numpy as np
from PySide6.QtWidgets import QWidget

from geodbscan.formatting import format_count

from ..map.swatches import get_cluster_color
from ..state.document import Document
from ..widgets.factories import create_button, create_hbox, create_label, create_vbox
from ..widgets.table import TableView


class AttributesPanel(QWidget):
    """A table of all rows of the layer, or of the rows in the selected clusters."""

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self.view = TableView(document, "Attributes")
        self._listed_clusters: list[int] = []  # Empty while all rows are listed.
        self.row_count_label = create_label(wrap=False)
        self._header = QWidget()
        self.show_all_button = create_button(
            "Show all rows", lambda: document.set_selection(rows=document.selected_rows)
        )
        self._header.setLayout(
            create_hbox(self.row_count_label, None, self.show_all_button, margin=4)
        )
        self._header.hide()
        layout = create_vbox(self._header, self.view)
        self.setLayout(layout)
        layout.setSpacing(0)
        self.view.rows_selected.connect(
            lambda rows: document.set_selection(self._listed_clusters, rows)
        )
        document.tables_changed.connect(self._update_table)
        document.selection_changed.connect(self._on_selection_changed)

    def _on_selection_changed(self) -> None:
        if list(self._document.selected_clusters) != self._listed_clusters:
            self._update_table()
        self.view.select_rows(self._document.selected_rows)

    def _update_table(self) -> None:
        map_result = self._document.map_result
        tables = self._document.tables
        clusters = list(self._document.selected_clusters)
        self._listed_clusters = clusters
        self._header.setVisible(bool(tables and clusters))
        if not (map_result and tables):
            self.view.clear_rows()
            return
        rows = None
        if clusters:
            points = np.concatenate([*map(map_result.store.members.get_points, clusters)])
            rows = map_result.store.prepared.to_layer_rows(points).astype(np.int64)
            selection_title = (
                tables.format_cluster_title(clusters[0])
                if len(clusters) == 1
                else format_count(len(clusters), "cluster")
            )
            self.row_count_label.setText(
                f"{format_count(len(rows), 'row')} in {selection_title[:80]}"
            )
        table = tables.reorder_attribute_columns(tables.rank_columns["cluster_id"], "point_type")

        def get_swatch(row: int) -> str | None:
            points = map_result.projected.to_point_indices(np.array([row]))
            label = int(map_result.labels[points[0]]) if len(points) else -1
            return get_cluster_color(self._document, label)

        self.view.show_table(table, rows, tables.list_attribute_columns(), get_swatch)
