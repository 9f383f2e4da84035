"""A heading that shows or hides its content."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QToolButton, QWidget

from .factories import create_vbox


class FoldingSection(QWidget):
    def __init__(self, title: str, *content: QWidget, is_open: bool = False) -> None:
        super().__init__()
        self.button = QToolButton(autoRaise=True)
        self.button.setText(title)
        self.button.setCheckable(True)
        self.button.setChecked(is_open)
        self.button.setProperty("heading", True)
        self.button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self._content = QWidget()
        self._content.setLayout(create_vbox(*content))
        layout = create_vbox(self.button, self._content)
        layout.setSpacing(4)
        self.setLayout(layout)
        self.button.toggled.connect(self._show_content)
        self._show_content(is_open)

    def _show_content(self, is_open: bool) -> None:
        self.button.setArrowType(Qt.ArrowType.DownArrow if is_open else Qt.ArrowType.RightArrow)
        self._content.setVisible(is_open)
