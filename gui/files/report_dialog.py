"""The report dialog: its options beside a preview."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QImage, QPixmap
from PySide6.QtWidgets import QDialogButtonBox, QLabel, QScrollArea, QWidget

from geodbscan.errors import GeodbscanError, format_user_error
from geodbscan.report.model import ReportChoices
from geodbscan.runtime import Progress
from geodbscan.settings.labels import format_as_label
from geodbscan.settings.report_options import ReportOptions

from ..map.render_context import Scene
from ..report.briefing import ReportLayout
from ..state.tasks import TaskRunner
from ..widgets.dialogs import ValidatingDialog
from ..widgets.factories import (
    create_combo_box,
    create_hbox,
    create_label,
    create_vbox,
    set_combo_items,
)
from .report_form import ReportForm

_PREVIEW_WIDTH = 700
_FORM_WIDTH = 300
_FORMAT_TITLES = {".pdf": "PDF", ".html": "Web page, for phones too", ".png": "Picture of page 1"}


class ReportDialog(ValidatingDialog):
    """`form` with a live preview of the printed pages. `on_accept` takes options and a suffix.

    `build_scene` is called on a worker thread. `runner` must outlive the dialog.
    """

    def __init__(
        self,
        parent: QWidget,
        runner: TaskRunner,
        build_scene: Callable[[Progress], Scene],
        form: ReportForm,
        on_accept: Callable[[ReportOptions, str], object],
    ) -> None:
        def submit_options() -> None:
            form.setFocus()  # Commits the field that is being edited.
            on_accept(form.get_options(), format_combo.currentData())

        format_combo = create_combo_box("Format")
        set_combo_items(format_combo, _FORMAT_TITLES, ".pdf")
        form.option_form.add_row("Format", format_combo)
        form.setFixedWidth(_FORM_WIDTH)
        preview_area = QScrollArea(widgetResizable=True)
        preview_area.setAccessibleName("Preview")
        super().__init__(parent, "Report", submit_options, create_hbox(form, preview_area))
        self.form = form
        self.format_combo = format_combo
        self.preview_area = preview_area
        self._runner = runner
        self._build_scene = build_scene
        self.button_box.button(QDialogButtonBox.StandardButton.Ok).setText("Save…")
        self.resize(_FORM_WIDTH + _PREVIEW_WIDTH + 80, round(0.92 * parent.height()))
        self.move(parent.geometry().center() - self.rect().center())
        form.edited.connect(self._update_preview)
        self.finished.connect(runner.cancel)
        self._show_text("Laying out the pages…")
        self._update_preview()

    def _update_preview(self) -> None:
        try:
            options = self.form.get_options()
        except GeodbscanError as error:
            self._runner.cancel()
            self._show_error(error)
            return
        render = partial(_render_pages, self._build_scene, options, self.devicePixelRatioF())
        self._runner.submit(render, self._show_pages, self._show_error)

    def _show_error(self, error: Exception) -> None:
        if not isinstance(error, GeodbscanError):
            raise error
        self._show_text(format_user_error(error, format_as_label))

    def _show_text(self, text: str) -> None:
        label = create_label(text, muted=True)
        label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.preview_area.setWidget(label)

    def _show_pages(self, preview: tuple[list[QImage], ReportChoices]) -> None:
        images, choices = preview
        self.form.show_choices(choices)
        page_labels = []
        container = QWidget()
        scroll_position = self.preview_area.verticalScrollBar().value()
        for image in images:
            image.setDevicePixelRatio(self.devicePixelRatioF())
            page_label = QLabel(alignment=Qt.AlignmentFlag.AlignHCenter)
            page_label.setPixmap(QPixmap.fromImage(image))
            page_labels.append(page_label)
        container.setLayout(create_vbox(*page_labels, None, margin=8))
        self.preview_area.setWidget(container)
        self.preview_area.verticalScrollBar().setValue(scroll_position)


def _render_pages(
    build_scene: Callable[[Progress], Scene],
    options: ReportOptions,
    pixel_ratio: float,
    progress: Progress,
) -> tuple[list[QImage], ReportChoices]:
    layout = ReportLayout(build_scene(progress), options, progress)
    width = round(_PREVIEW_WIDTH * pixel_ratio)
    images = []
    for index in range(len(layout.pages)):
        progress.raise_if_cancelled()
        image = layout.pages.render_page(index, 1.5 * pixel_ratio)
        images.append(image.scaledToWidth(width, Qt.TransformationMode.SmoothTransformation))
    return images, layout.model.choices
