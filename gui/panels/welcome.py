"""The welcome page, shown until a file is opened."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QPushButton, QWidget

from geodbscan_resources import ICON_PATH, SAMPLES, Sample

from ..widgets.factories import create_button, create_hbox, create_label, create_vbox


class WelcomePage(QWidget):
    """A page with a button to open a file, and one button per bundled sample."""

    def __init__(
        self, open_sample: Callable[[Sample], None], prompt_to_open: Callable[[], None]
    ) -> None:
        super().__init__()
        logo = create_label()
        logo.setPixmap(QIcon(str(ICON_PATH)).pixmap(72, 72))
        header_labels = [
            logo,
            create_label("Find clusters and anomalies, in real meters", heading_scale=1.6),
            create_label(
                "Drop a file here: GeoJSON, a shapefile, a GeoPackage, a table with coordinates, "
                "and more.",
                muted=True,
            ),
        ]
        samples_label = create_label("Or try a sample", muted=True)
        for widget in (*header_labels, samples_label):
            widget.setAlignment(Qt.AlignmentFlag.AlignCenter)
        open_button = create_button("Open a file…", prompt_to_open)
        open_button.setMinimumSize(160, 34)
        open_button.setDefault(True)
        self.sample_buttons = {
            name: self._create_sample_button(sample, partial(open_sample, sample))
            for name, sample in SAMPLES.items()
        }
        open_row = create_hbox(None, open_button, None, margin=14)
        samples_row = create_hbox(None, *self.sample_buttons.values(), None)
        layout = create_vbox(
            None, *header_labels, open_row, samples_label, samples_row, None, margin=20
        )
        layout.setSpacing(10)
        self.setLayout(layout)

    def _create_sample_button(self, sample: Sample, on_click: Callable[[], None]) -> QPushButton:
        sample_button = create_button("", on_click)
        sample_button.setAccessibleName(sample.title)
        sample_button.setLayout(
            create_vbox(
                create_label(sample.title, heading_scale=1),
                create_label(sample.description, muted=True),
                None,
                margin=12,
            )
        )
        sample_button.setFixedSize(220, 84)
        return sample_button
