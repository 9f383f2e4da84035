"""The details panel."""

import html
import re
from functools import partial

from PySide6.QtCore import Qt, QUrl, Signal
from PySide6.QtWidgets import QFrame, QLineEdit, QTextBrowser, QWidget

from geodbscan.formatting import format_count
from geodbscan.report.cluster_profile import build_cluster_profile
from geodbscan.report.profile import Profile

from ..qt_text import format_tooltip
from ..state.document import Document
from ..state.jobs import describe_row
from ..state.tasks import TaskRunner
from ..widgets.charts import BarChart
from ..widgets.factories import (
    create_hbox,
    create_label,
    create_tool_button,
    create_vbox,
    install_input_filter,
)
from ..widgets.painted_charts import PaintedChart, paint_week_grid

_SELECTION_HELP = "Click a cluster on the map or in the table. Use Identify for a single point."
_EMPTY_PROFILE = Profile("Nothing selected", _SELECTION_HELP, [], [])


class DetailsPanel(QWidget):
    """The statistics, attributes and charts of the selected cluster or point."""

    profile_changed = Signal()  # The panel shows a different cluster or point.

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self.runner = TaskRunner(self)
        self.profile = _EMPTY_PROFILE
        self.title_label = create_label(heading_scale=1.2)
        self._subtitle_label = create_label(muted=True)
        self._text_browser = QTextBrowser(openLinks=False)
        self._text_browser.setTabChangesFocus(True)
        self._text_browser.setAccessibleName("Details")
        self._text_browser.setFrameShape(QFrame.Shape.NoFrame)
        self._text_browser.viewport().setAutoFillBackground(False)
        self._text_browser.document().setDocumentMargin(0)
        self._text_browser.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAsNeeded)
        self._period_label = create_label(muted=True)
        self._period_chart = BarChart("Counts by period")
        self.busy_hours_label = create_label(muted=True)
        self._week_chart = PaintedChart("Counts by weekday and hour", 84)
        self.name_edit = QLineEdit(placeholderText="Type a name", maxLength=200)
        self.name_edit.setAccessibleName("Name of the cluster")
        self.name_edit.setToolTip(
            format_tooltip("Type a name of your own. Empty it to get the first one back.")
        )
        self.name_edit.editingFinished.connect(self._rename_cluster)
        install_input_filter(self.name_edit)
        self.significance_label = create_label()
        self.stack_position_label = create_label(wrap=False)
        self._stack_navigator = QWidget()
        self.stack_buttons = [
            create_tool_button(
                "Previous row at this spot", partial(self._select_stacked_row, -1), "◀"
            ),
            create_tool_button("Next row at this spot", partial(self._select_stacked_row, 1), "▶"),
        ]
        self._stack_navigator.setLayout(
            create_hbox(*self.stack_buttons, self.stack_position_label, None)
        )
        self.setLayout(
            create_vbox(
                self.title_label,
                self.name_edit,
                self._stack_navigator,
                self._subtitle_label,
                self.significance_label,
                self._period_label,
                self._period_chart,
                self.busy_hours_label,
                self._week_chart,
                self._text_browser,
                margin=10,
            )
        )
        document.selection_changed.connect(self._update_profile)
        document.tables_changed.connect(self._update_profile)
        self._toggled_columns = document.display.toggled_columns
        self._text_browser.anchorClicked.connect(self._on_link_clicked)
        document.display_changed.connect(self._on_display_changed)
        document.theme_changed.connect(lambda: self._show_profile(self.profile))
        self._show_profile(_EMPTY_PROFILE)

    def _update_profile(self) -> None:
        document = self._document
        map_result = document.map_result
        tables = document.tables
        clusters = document.selected_clusters
        rows = document.selected_rows
        self.runner.cancel()
        if not (map_result and tables and len(clusters) + len(rows)):
            if self.profile is not _EMPTY_PROFILE:
                self._show_profile(_EMPTY_PROFILE)
        elif len(rows) > 1:
            title = format_count(len(rows), "row")
            self._show_profile(Profile(title, "Select one to see its attributes.", [], []))
        elif len(rows):
            build_profile = partial(describe_row, map_result, tables, int(rows[0]))
            self.runner.submit(build_profile, self._show_profile, document.show_error)
        elif len(clusters) > 1:
            point_count = int(map_result.store.members.sizes[list(clusters)].sum())
            title = format_count(len(clusters), "cluster")
            self._show_profile(
                Profile(title, map_result.result.layer.noun.format_count(point_count), [], [])
            )
        else:
            build_profile = partial(
                build_cluster_profile,
                map_result.result,
                tables,
                int(clusters[0]),
                document.display.toggled_columns,
            )
            self.runner.submit(build_profile, self._show_profile, document.show_error)

    def _rename_cluster(self) -> None:
        if self.name_edit.isModified() and len(self._document.selected_clusters) == 1:
            self.name_edit.setModified(False)
            self._document.rename_cluster(
                int(self._document.selected_clusters[0]), self.name_edit.text()
            )

    def _select_stacked_row(self, offset: int) -> None:
        """Select the row `offset` positions from the selected one in its stack, wrapping around."""
        stack = self.profile.stack_rows
        rows = self._document.selected_rows
        if len(rows) and rows[0] in stack:
            self._document.set_selection(rows=[stack[(stack.index(rows[0]) + offset) % len(stack)]])

    def _on_link_clicked(self, link: QUrl) -> None:
        """Toggle a numeric column between categorical and continuous display."""
        self._document.toggle_categorical(list(self.profile.toggle_labels)[int(link.fragment())])

    def _on_display_changed(self) -> None:
        if self._toggled_columns != self._document.display.toggled_columns:
            self._toggled_columns = self._document.display.toggled_columns
            self._update_profile()

    def _show_profile(self, profile: Profile) -> None:
        is_new_selection = profile.title != self.profile.title or not profile.toggle_labels
        theme = self._document.theme
        self.profile = profile
        self.title_label.setText(profile.title)
        self.name_edit.setVisible(profile.name is not None)
        self.name_edit.setText(profile.name or "")
        self.name_edit.setCursorPosition(0)
        self._stack_navigator.setVisible(len(profile.stack_rows) > 1)
        rows = self._document.selected_rows
        if len(rows) and rows[0] in profile.stack_rows:
            position = profile.stack_rows.index(rows[0]) + 1
            self.stack_position_label.setText(
                f"{position:,} of {len(profile.stack_rows):,} at this spot"
            )
        self.significance_label.setText(profile.verdict)
        self.significance_label.setVisible(bool(profile.verdict))
        self._subtitle_label.setText(profile.subtitle)
        link_style = f"color: {theme.accent}; text-decoration: none"
        links = {
            name: f"<br><small><a href='#{index}' style='{link_style}'>{text}</a></small>"
            for index, (name, text) in enumerate(profile.toggle_labels.items())
        }
        html_rows = []
        for heading, facts in (("", profile.statistics), ("Attributes", profile.attributes)):
            if heading and facts:
                html_rows.append(
                    f"<tr><td colspan=2 style='padding-top: 8px'><b>{heading}</b></td></tr>"
                )
            html_rows += [
                f"<tr><td width='42%' style='color: {theme.muted_text}'>{_to_html(fact.title)}</td>"
                f"<td>{_to_html(fact.text)}"
                f"{links.get(fact.column, '') if heading else ''}</td></tr>"
                for fact in facts
            ]
        self._text_browser.setHtml(
            f"<table width='100%' cellpadding=2>{''.join(html_rows)}</table>"
        )
        self._show_charts(profile)
        if profile is not _EMPTY_PROFILE and is_new_selection:
            self.profile_changed.emit()

    def _show_charts(self, profile: Profile) -> None:
        theme = self._document.theme
        for widget in (self._period_label, self._period_chart):
            widget.setVisible(bool(profile.charts))
        for chart in profile.charts:
            self._period_label.setText(chart.title)
            self._period_chart.show_bars(chart.names, chart.counts, theme)
        grid = profile.week_grid
        self.busy_hours_label.setVisible(bool(grid))
        self.busy_hours_label.setText((grid and grid.sentence) or "By weekday and hour")
        self._week_chart.show_chart(
            grid and partial(paint_week_grid, grid.counts, theme.accent, theme)
        )


def _to_html(text: str) -> str:
    """Escape `text`, and insert zero-width spaces so that long names wrap after _, : and /."""
    return html.escape(re.sub(r"([_:/])(?=\D)", "\\1\u200b", text)).replace("\n", "<br>")
