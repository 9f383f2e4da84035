"""The outliers panel."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QStackedWidget, QWidget

from geodbscan.project.display import COLOR_BY_OUTLIER_SCORE

from ..state.document import Document
from ..widgets.factories import create_button, create_hbox, create_label, create_vbox
from ..widgets.table import TableView


class OutliersPanel(QStackedWidget):
    """A table of the noise points by descending outlier score, or a button to compute scores."""

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self.view = TableView(document, "Outliers")
        self.score_button = create_button(
            "Score the outliers", lambda: document.update_settings(outlier_scores=True)
        )
        description_label = create_label(
            "Noise points are the anomalies. A score of 5 means that a point would need 5 times "
            "the radius to be a core point.",
            muted=True,
        )
        description_label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        placeholder_page = QWidget()
        table_page = QWidget()
        placeholder_page.setLayout(
            create_vbox(
                None, description_label, create_hbox(None, self.score_button, None), None, margin=8
            )
        )
        self.color_by_score_button = create_button(
            "Color the map by score", lambda: document.set_display(color_by=COLOR_BY_OUTLIER_SCORE)
        )
        header = create_hbox(
            create_label("The noise, most isolated first", wrap=False),
            None,
            self.color_by_score_button,
        )
        table_page.setLayout(create_vbox(header, self.view, margin=4))
        self.addWidget(placeholder_page)
        self.addWidget(table_page)
        self.view.rows_selected.connect(lambda rows: document.set_selection(rows=rows))
        document.tables_changed.connect(self._update_table)
        document.selection_changed.connect(lambda: self.view.select_rows(document.selected_rows))

    def _update_table(self) -> None:
        tables = self._document.tables
        self.setCurrentIndex(int(self._document.settings.outlier_scores))
        if tables and tables.outlier_rows is not None:
            rank_column = tables.rank_columns["cluster_id"]
            nearest_rank_column = tables.rank_columns["nearest_cluster_id"]
            table = tables.reorder_attribute_columns(
                "outlier_score", "k_distance_m", nearest_rank_column, "nearest_cluster_m"
            )
            table = table.drop_columns([rank_column, "cluster_id", "cluster_size", "point_type"])
            self.view.show_table(table, tables.outlier_rows, tables.list_attribute_columns(), None)
        else:
            self.view.clear_rows()
