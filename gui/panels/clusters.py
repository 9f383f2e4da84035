"""The cluster table panel."""

from functools import partial

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QMenu, QPushButton, QWidget

from geodbscan.data.arrow import decode_column
from geodbscan.data.columns import COLUMNS_BY_NAME, OutputColumn, get_output_column
from geodbscan.results.cluster_table import is_rankable
from geodbscan.results.summaries import list_supported_statistics
from geodbscan.settings import Settings, SummarySpec

from ..map.swatches import get_cluster_color
from ..qt_text import escape_menu_text, format_tooltip
from ..state.document import Document
from ..widgets.factories import (
    create_combo_box,
    create_hbox,
    create_label,
    create_vbox,
    set_combo_items,
)
from ..widgets.forms import create_count_spin_box
from ..widgets.table import TableView


class ClustersPanel(QWidget):
    """The cluster table, whose `controls` the owner places."""

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self.view = TableView(document, "Clusters")
        self.top_spin_box = create_count_spin_box(Settings.get_option("top"), "All")
        self.rank_by_combo = create_combo_box("Rank by")
        self.top_spin_box.setFixedWidth(64)
        self.rank_by_combo.setMinimumContentsLength(8)
        self.columns_menu = QMenu(self)
        self.summaries_menu = QMenu("Add a summary of", self)
        columns_button = QPushButton("Columns")
        columns_button.setToolTip(
            format_tooltip("Choose the table's columns, or add a statistic of an attribute.")
        )
        columns_button.setMenu(self.columns_menu)
        self.controls = QWidget()
        controls_layout = create_hbox(
            create_label("Top", wrap=False),
            self.top_spin_box,
            create_label("by", wrap=False),
            self.rank_by_combo,
            columns_button,
        )
        controls_layout.setContentsMargins(4, 0, 4, 0)
        self.controls.setLayout(controls_layout)
        self.setLayout(create_vbox(self.view))
        self._toggled_names = document.display.toggled_table_columns
        self.columns_menu.aboutToShow.connect(self._populate_columns_menu)
        document.display_changed.connect(self._on_display_changed)
        self.top_spin_box.valueChanged.connect(
            lambda value: document.update_settings(top=value or None)
        )
        self.rank_by_combo.activated.connect(
            lambda: document.update_settings(rank_by=self.rank_by_combo.currentData())
        )
        self.summaries_menu.aboutToShow.connect(self._populate_summaries_menu)
        self.view.rows_selected.connect(lambda rows: document.set_selection(clusters=rows))
        document.tables_changed.connect(self._update_table)
        document.selection_changed.connect(
            lambda: self.view.select_rows(document.selected_clusters)
        )

    def _list_columns(self) -> list[OutputColumn]:
        """List the table's columns, with those that the user requested before the others."""
        map_result = self._document.map_result
        tables = self._document.tables
        if not (map_result and tables):
            return []
        rank_by = self._document.settings.rank_by.lower()

        def get_sort_priority(column: OutputColumn) -> int:
            is_ranking = column.name.lower() == rank_by
            is_requested = bool(column.required_options) or column.name not in COLUMNS_BY_NAME
            is_brief = column.visibility == "brief"
            return [column.visibility == "first", is_ranking, is_brief, is_requested, True].index(
                True
            )

        columns = sorted(
            map(get_output_column, tables.clusters.column_names), key=get_sort_priority
        )
        columns.sort(key=lambda column: (column.unit == "coordinate", column.name == "cluster_id"))
        has_cores = map_result.core_count is not None
        return [
            column._replace(description=f"{column.description} {' '.join(tables.attributions)}")
            if column.name == "name"
            else column
            for column in columns
            if has_cores or column.name != "core_count"
        ]

    def _is_shown(self, column: OutputColumn) -> bool:
        settings = self._document.settings
        default_names = settings.rank_by, "start", "end", None if settings.network else "area_m2"
        is_brief = column.visibility != "detail" and column.unit != "coordinate"
        return (is_brief or column.name in default_names) != (column.name in self._toggled_names)

    def _on_display_changed(self) -> None:
        if self._toggled_names != self._document.display.toggled_table_columns:
            self._update_table()

    def _populate_columns_menu(self) -> None:
        self.columns_menu.clear()
        self.columns_menu.addMenu(self.summaries_menu)
        self.columns_menu.addSeparator()
        if layer := self._document.layer:
            for column in self._list_columns():
                action = self.columns_menu.addAction(
                    escape_menu_text(column.format_title(layer.noun))
                )
                action.setCheckable(True)
                action.setChecked(self._is_shown(column))
                action.setEnabled(column.name != "rank")
                action.triggered.connect(partial(self._toggle_column, column.name))

    def _toggle_column(self, name: str, _: bool = False) -> None:
        self._document.set_display(toggled_table_columns=self._toggled_names ^ {name})

    def _update_table(self) -> None:
        map_result = self._document.map_result
        tables = self._document.tables
        settings = self._document.settings
        self._toggled_names = self._document.display.toggled_table_columns
        if not (map_result and tables):
            self.view.clear_rows()
            return
        columns = self._list_columns()
        shown_columns = [*filter(self._is_shown, columns)]
        table = tables.clusters.select([column.name for column in shown_columns])
        rows = tables.ranked_clusters[map_result.visible_mask[tables.ranked_clusters]]
        self.view.show_table(table, rows, shown_columns, partial(get_cluster_color, self._document))
        rank_choices = {
            column.name: column.format_title(map_result.result.layer.noun)
            for column in columns
            if column.unit not in ("code", "coordinate")
            and is_rankable(column.name, tables.clusters[column.name].type)
        }
        set_combo_items(self.rank_by_combo, rank_choices, settings.rank_by)
        with QSignalBlocker(self.top_spin_box):
            self.top_spin_box.setValue(settings.top or 0)

    def _populate_summaries_menu(self) -> None:
        for submenu in self.summaries_menu.findChildren(QMenu):
            submenu.deleteLater()
        self.summaries_menu.clear()
        if self._document.layer is None:
            return
        sample = self._document.layer.attributes.slice(0, 100)
        for name in sample.column_names:
            if statistics := list_supported_statistics(decode_column(sample[name])):
                submenu = self.summaries_menu.addMenu(escape_menu_text(name))
                for statistic in statistics:
                    summary = SummarySpec(name, statistic)
                    action = submenu.addAction(summary.statistic)
                    action.setCheckable(True)
                    action.setChecked(summary in self._document.settings.summarize)
                    action.triggered.connect(
                        lambda _=False, summary=summary: self._toggle_summary(summary)
                    )

    def _toggle_summary(self, summary: SummarySpec) -> None:
        summaries = self._document.settings.summarize
        if summary in summaries:
            summaries = tuple(other for other in summaries if other != summary)
        else:
            summaries = (*summaries, summary)
        self._document.update_settings(summarize=summaries)
