"""The settings panel."""

from collections.abc import Callable

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QFrame, QWidget

from geodbscan.data.columns import SIGNIFICANCE_LEVEL
from geodbscan.data.layer import Layer
from geodbscan.formatting import format_category_counts, format_count, format_percentage
from geodbscan.report import definitions
from geodbscan.report.news import format_change_counts
from geodbscan.results.p_values import get_p_values
from geodbscan.runtime import Progress
from geodbscan.settings.significance import SCAN_NULL_MODELS

from ..qt_text import format_tooltip
from ..state.document import Document
from ..widgets.factories import (
    create_button,
    create_hbox,
    create_label,
    create_vbox,
)
from ..widgets.folding_section import FoldingSection
from ..widgets.forms import PositiveNumberSpinBox
from ..widgets.more_options import MoreOptions
from ..widgets.radius import RadiusControl


class SettingsPanel(QWidget):
    """The input layer's description, the clustering settings and a summary of the result."""

    def __init__(self, document: Document, prompt_for_network: Callable[[], None]) -> None:
        super().__init__()
        self._document = document
        self._layer_name_label = create_label(heading_scale=1.1, wrap=False)
        self.layer_description_label = create_label(muted=True)
        self._layer_name_label.setMinimumWidth(1)
        self.radius_control = RadiusControl(document)
        self.min_samples_spin_box = PositiveNumberSpinBox()
        min_samples_help = "A higher minimum keeps only denser clusters."
        self.min_samples_spin_box.setToolTip(
            format_tooltip(min_samples_help, definitions.CORE_POINT, definitions.SMALL_CLUSTERS)
        )
        self.min_samples_spin_box.setAccessibleName("Minimum")
        self.min_samples_label = create_label("&Min. points", wrap=False)
        self.min_samples_label.setBuddy(self.min_samples_spin_box)
        for field_label in (self.min_samples_label, self.radius_control.title_label):
            field_label.setFixedWidth(self.fontMetrics().horizontalAdvance("Min. weight  "))

        self.cluster_count_label = create_label(heading_scale=1.35)
        self.summary_label = create_label()
        self.cluster_count_label.setToolTip(
            format_tooltip(definitions.CLUSTER, definitions.SMALL_CLUSTERS)
        )
        self.summary_label.setToolTip(
            format_tooltip(definitions.CORE_POINT, definitions.BORDER_POINT, definitions.NOISE)
        )
        self.hint_label = create_label()
        self.remedy_button = create_button("Fix", self._apply_remedy)
        self.alternative_button = create_button("Fix", self._apply_alternative)
        self._hint_frame = QFrame()
        self._hint_frame.setObjectName("hint")
        self._hint_frame.setLayout(
            create_vbox(self.hint_label, self.remedy_button, self.alternative_button, margin=8)
        )

        self.more_options = MoreOptions(document, prompt_for_network)
        more_options_section = FoldingSection("More options", self.more_options)
        self.more_options_button = more_options_section.button
        self.more_options_button.setProperty("heading", False)
        self.significance_test_button = create_button(
            "Test for chance", self._start_significance_test
        )
        self._scan_label = create_label(
            "An adaptive scan tries zones of many sizes and shapes, so it needs no radius."
        )
        self.method_button = create_button("Method", self._toggle_scan)
        self.edge_distance_button = create_button(
            "Measure from edge to edge",
            lambda: self.more_options.distance_selector.select_distance("between"),
            "Lines and polygons now count as dots at their centroids.",
        )
        self.setLayout(
            create_vbox(
                self._layer_name_label,
                self.layer_description_label,
                _create_separator(),
                self.radius_control,
                create_hbox(self.min_samples_label, self.min_samples_spin_box),
                self._scan_label,
                self.method_button,
                self.edge_distance_button,
                _create_separator(),
                self.cluster_count_label,
                self.summary_label,
                self.significance_test_button,
                self._hint_frame,
                _create_separator(),
                more_options_section,
                None,
                margin=10,
            )
        )

        self.min_samples_spin_box.valueChanged.connect(
            lambda value: document.update_settings(min_samples=value)
        )
        document.layer_changed.connect(self._on_layer_changed)
        document.settings_changed.connect(self._update_controls)
        document.result_changed.connect(self._update_result_summary)
        document.tables_changed.connect(self._update_result_summary)
        document.theme_changed.connect(self._update_result_summary)

    def _apply_remedy(self) -> None:
        result = self._document.result
        hint = result.hint if result else None
        if hint:
            if "study_area" in hint.changes:  # The user must select the layer.
                self.more_options_button.setChecked(True)
                self.more_options.select_null_model("study_area")
            else:
                self._document.update_settings(**hint.changes)

    def _apply_alternative(self) -> None:
        result = self._document.result
        if result and result.hint and result.hint.alternative:
            self._document.update_settings(**result.hint.alternative.changes)

    def _toggle_scan(self) -> None:
        is_scan = self._document.settings.method == "scan"
        self._document.update_settings(method="dbscan" if is_scan else "scan")

    def _start_significance_test(self) -> None:
        self._document.start_significance_test()
        self._update_result_summary()

    def _on_layer_changed(self) -> None:
        assert self._document.layer
        layer = self._document.layer
        font_metrics = self._layer_name_label.fontMetrics()
        self._layer_name_label.setText(
            font_metrics.elidedText(layer.name, Qt.TextElideMode.ElideMiddle, 240)
        )
        self._layer_name_label.setToolTip(format_tooltip(*map(str, layer.paths[:20])))
        self._update_layer_description(layer)

    def _update_layer_description(self, layer: Layer) -> None:
        row_count_text = format_count(len(layer), "row")
        if layer.unfiltered_attributes is not None:
            row_count_text = (
                f"{layer.filtered_row_count:,} of {format_count(layer.unfiltered_row_count, 'row')}"
            )
        first_line = " · ".join(filter(None, [row_count_text, layer.sublayer, layer.encoding]))
        self.layer_description_label.setText(f"{first_line}\n{layer.crs_label}")

    def _update_controls(self) -> None:
        settings = self._document.settings
        layer = self._document.layer
        if layer is None:
            return
        self.radius_control.setVisible(settings.is_applicable("eps"))
        is_scan = settings.method == "scan"
        for widget in (self.min_samples_label, self.min_samples_spin_box):
            widget.setVisible(not is_scan)
        self._scan_label.setVisible(is_scan)
        self.method_button.setVisible(settings.null_model in SCAN_NULL_MODELS)
        self.method_button.setText("Use a fixed radius" if is_scan else "Use the adaptive scan")
        can_switch_to_edges = (
            settings.is_applicable("eps")
            and settings.is_straight_line_2d
            and not settings.null_model
        )
        self.edge_distance_button.setVisible(
            can_switch_to_edges and not layer.geometry.has_only_points
        )
        amount = "points" if layer.geometry.has_only_points else "count"
        self.min_samples_label.setText(f"&Min. {'weight' if settings.weight else amount}")
        with QSignalBlocker(self.min_samples_spin_box):
            self.min_samples_spin_box.allow_fractions(bool(settings.weight))
            self.min_samples_spin_box.setValue(
                min(
                    settings.min_samples or self.min_samples_spin_box.value(),
                    self.min_samples_spin_box.maximum(),
                )
            )

    def _update_result_summary(self) -> None:
        map_result = self._document.map_result
        hint = map_result and map_result.result.hint
        self._hint_frame.setVisible(bool(hint))
        self.significance_test_button.hide()
        if map_result is None:
            self.cluster_count_label.setText("No clusters yet")
            self.summary_label.clear()
            return
        result = map_result.result
        self._update_layer_description(result.layer)
        summary = map_result.summary
        point_count = len(map_result.labels)
        top_prefix = (
            "" if map_result.visible_mask.all() else f"Top {map_result.visible_mask.sum():,} of "
        )
        self.cluster_count_label.setText(top_prefix + format_count(summary["clusters"], "cluster"))
        noise_percentage = format_percentage(summary["noise"], point_count).capitalize()
        lines = [f"{noise_percentage} noise: {result.layer.noun.format_count(summary['noise'])}"]
        if result.settings.method == "scan":
            points_text = format_count(point_count, "case" if result.settings.cases else "point")
            lines = [f"With {point_count - summary['noise']:,} of {points_text}"]
        saved_result = map_result.store.saved
        if saved_result and saved_result.metadata.is_part:
            lines = ["Part of a saved result"]
        if core_count := map_result.core_count:
            border_count = point_count - summary["noise"] - core_count
            lines.append(format_category_counts({"core": core_count, "border": border_count}))
        if edits := result.settings.edit:
            lines.append(f"{format_count(len(edits), 'edit')} by hand")
        if distance_description := result.settings.distance.radius_suffix:
            lines.append(f"Measured {distance_description}")
        if summary["controls"]:
            lines.append(format_count(summary["controls"], "control"))
        if previous := result.settings.previous:
            changes_text = "testing…"
            if self._document.tables:
                changes_text = format_change_counts(result, Progress())
            lines.append(f"Since {previous.path.name}: {changes_text}")
        if map_result.nonsignificant_mask is not None:
            significant_count = (get_p_values(map_result.store) <= SIGNIFICANCE_LEVEL).sum()
            lines.append(f"{significant_count:,} with p of {SIGNIFICANCE_LEVEL} or less")
        elif result.settings.simulations:
            is_canceled = (
                self._document.tables is not None and not self._document.significance_runner.is_busy
            )
            self.significance_test_button.setVisible(is_canceled)
            lines.append("Not tested for chance" if is_canceled else "Testing for chance…")
        if skipped_count := summary["skipped"]:
            percentage = format_percentage(skipped_count, summary["rows"])
            lines.insert(
                0, f"{format_count(skipped_count, 'row')} ({percentage}) skipped: see Notices"
            )
        self.summary_label.setText("\n".join(lines))
        if hint:
            self._hint_frame.setStyleSheet(
                f"#hint {{ background: {self._document.theme.warning}; border-radius: 4px; }}"
            )
            self.hint_label.setText(hint.problem)
            self.remedy_button.setText(hint.remedy)
            self.alternative_button.setVisible(bool(hint.alternative))
            self.alternative_button.setText(hint.alternative.remedy if hint.alternative else "")


def _create_separator() -> QFrame:
    separator = QFrame(frameShape=QFrame.Shape.HLine)
    separator.setForegroundRole(separator.palette().ColorRole.Mid)
    separator.setFixedHeight(9)
    return separator
