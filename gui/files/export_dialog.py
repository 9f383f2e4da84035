"""The export dialog: which rows to save, and in which format."""

from collections.abc import Callable
from typing import Literal

from PySide6.QtWidgets import QButtonGroup, QCheckBox, QDialogButtonBox, QRadioButton, QWidget

from geodbscan.formatting import format_count
from geodbscan.settings.report_options import DEFAULT_SUPPRESSION_THRESHOLD
from geodbscan.write.registry import OUTPUT_FORMATS, TABLE_FORMATS

from ..state.document import Document
from ..widgets.dialogs import ValidatingDialog
from ..widgets.factories import create_combo_box, create_form_layout, create_vbox, set_combo_items

type ExportSubset = Literal["all", "visible", "selected", "noise", "table"]


class ExportDialog(ValidatingDialog):
    """`on_accept` takes the subset, the suffix of the format, and `suppress_below`."""

    def __init__(
        self,
        parent: QWidget,
        document: Document,
        on_accept: Callable[[ExportSubset, str, int], object],
    ) -> None:
        map_result = document.map_result
        assert map_result
        visible_count = int(map_result.visible_mask.sum())
        selected_count = len(document.selected_clusters)
        is_limited = visible_count < map_result.store.cluster_count
        noise_count = map_result.summary["noise"]
        choices: dict[ExportSubset, tuple[str, object]] = {
            "all": (
                f"All {format_count(len(map_result.result.layer), 'row')}, with every cluster",
                True,
            ),
            "visible": (
                f"Only the top {visible_count:,}" if is_limited else "Only the top",
                is_limited,
            ),
            "selected": (
                f"Only the {format_count(selected_count, 'selected cluster')}"
                if selected_count
                else "Only the selected clusters",
                selected_count,
            ),
            "noise": (f"Only the noise: {format_count(noise_count, 'row')}", noise_count),
            "table": (f"The cluster table alone: {format_count(visible_count, 'row')}", True),
        }
        form_widget = QWidget()
        button_group = QButtonGroup(form_widget)
        subset_buttons = {}
        for name, (text, is_available) in choices.items():
            button = subset_buttons[name] = QRadioButton(text)
            button.setEnabled(bool(is_available))
            button.setChecked(name == "all")
            button_group.addButton(button)
        format_combo = create_combo_box("Format")
        form_layout = create_form_layout(form_widget)
        form_layout.setVerticalSpacing(12)
        form_layout.addRow("Save", create_vbox(*subset_buttons.values()))
        form_layout.addRow("Format", format_combo)
        requested_threshold = document.report_options.suppress_below
        threshold = requested_threshold or DEFAULT_SUPPRESSION_THRESHOLD
        suppression_switch = QCheckBox(f"To publish: hide rows, and counts below {threshold:,}")
        suppression_switch.setChecked(bool(requested_threshold))
        form_layout.addRow("", suppression_switch)

        def submit_choices() -> None:
            is_suppressed = self._can_suppress() and suppression_switch.isChecked()
            on_accept(self._get_subset(), format_combo.currentData(), threshold * is_suppressed)

        super().__init__(
            parent,
            "Export",
            submit_choices,
            form_widget,
        )
        self.subset_buttons = subset_buttons
        self.format_combo = format_combo
        self.suppression_switch = suppression_switch
        format_combo.currentIndexChanged.connect(self._update_suppression)
        self.button_box.button(QDialogButtonBox.StandardButton.Ok).setText("Save…")
        button_group.buttonToggled.connect(self._update_formats)
        self._update_formats()

    def _get_subset(self) -> ExportSubset:
        return next(name for name, button in self.subset_buttons.items() if button.isChecked())

    def _update_formats(self) -> None:
        titles = list_format_titles(self._get_subset())
        choices = {suffix: f"{title} ({suffix})" for suffix, title in titles.items()}
        set_combo_items(self.format_combo, choices, self.format_combo.currentData())
        self._update_suppression()

    def _can_suppress(self) -> bool:
        subset = self._get_subset()
        return subset == "table" or (
            subset != "noise" and self.format_combo.currentData() == ".kmz"
        )

    def _update_suppression(self) -> None:
        self.suppression_switch.setVisible(self._can_suppress())


def list_format_titles(subset: ExportSubset) -> dict[str, str]:
    """List the title of each format that `subset` can be saved in, by suffix."""
    if subset == "table":
        return TABLE_FORMATS
    return {suffix: output_format.title for suffix, output_format in OUTPUT_FORMATS.items()}
