"""Factories and helpers for common widgets and layouts."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QDropEvent, QKeyEvent, QKeySequence, QPalette, QStandardItemModel
from PySide6.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QFormLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QPushButton,
    QScrollArea,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from geodbscan.formatting import format_message
from geodbscan.settings.labels import format_as_label

from ..qt_text import format_tooltip
from ..theme import derive_font

_StandardKey = QKeySequence.StandardKey


def create_label(
    text: str = "", *, muted: bool = False, heading_scale: float = 0, wrap: bool = True
) -> QLabel:
    """Create a plain-text label, so that markup in user data is not interpreted.

    A nonzero `heading_scale` makes the font bold and multiplies its size.
    """
    widget = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    if muted:
        widget.setForegroundRole(QPalette.ColorRole.PlaceholderText)
    if heading_scale:
        widget.setFont(derive_font(widget.font(), heading_scale, bold=True))
    return widget


def create_button(text: str, on_click: Callable[[], object], tooltip_text: str = "") -> QPushButton:
    """Create a push button that calls `on_click` without arguments."""
    widget = QPushButton(text)
    widget.setToolTip(format_tooltip(tooltip_text) if tooltip_text else "")
    widget.clicked.connect(lambda: on_click())
    return widget


def create_tool_button(
    accessible_name: str, on_click: Callable[[], object] | None = None, text: str = ""
) -> QToolButton:
    """Create a small, flat button for an icon or symbol, with `accessible_name` as its tooltip."""
    widget = QToolButton(autoRaise=True)
    widget.setText(text)
    widget.setAccessibleName(accessible_name)
    widget.setToolTip(format_tooltip(accessible_name))
    if on_click:
        widget.clicked.connect(lambda: on_click())
    return widget


def create_form_layout(parent: QWidget) -> QFormLayout:
    """Create a form layout without margins and install it on `parent`."""
    layout = QFormLayout(parent)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    return layout


def create_combo_box(accessible_name: str) -> QComboBox:
    """Create a combo box whose width does not depend on the length of its items."""
    widget = QComboBox(minimumContentsLength=6)
    widget.setAccessibleName(accessible_name)
    widget.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    install_input_filter(widget)
    return widget


def set_combo_items(combo: QComboBox, texts_by_value: dict[str, str], current_value: str) -> None:
    """Set the items of `combo` and select `current_value`, or the first item if it is absent.

    The items are rebuilt only if their values differ from the existing ones.
    """
    values = list(texts_by_value)
    if [combo.itemData(index) for index in range(combo.count())] != values:
        combo.clear()
        for value, text in texts_by_value.items():
            combo.addItem(text, value)
    for index, text in enumerate(texts_by_value.values()):
        combo.setItemText(index, text)
    combo.setCurrentIndex(values.index(current_value) if current_value in texts_by_value else 0)


def disable_combo_items(combo: QComboBox, find_error: Callable[[str], str | None]) -> None:
    """Disable each item for whose value `find_error` has a message, which is its tooltip."""
    model = combo.model()
    assert isinstance(model, QStandardItemModel)
    for index in range(combo.count()):
        message = find_error(combo.itemData(index))
        item = model.item(index)
        item.setEnabled(not message)
        item.setToolTip(format_tooltip(format_message(message, format_as_label)) if message else "")


class _InputEventFilter(QObject):
    """The event filter of `install_input_filter`."""

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Wheel and not watched.property("focus"):
            event.ignore()
            return True
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.ShortcutOverride:
            is_undo_or_redo = event.matches(_StandardKey.Undo) or event.matches(_StandardKey.Redo)
            return is_undo_or_redo and not watched.property("modified")
        return False


def install_input_filter(control: QWidget) -> None:
    """Install an event filter that keeps `control` from consuming input meant for the window.

    Wheel events propagate unless the control has focus. The Undo and Redo shortcuts go to the
    window unless the control has uncommitted text.
    """
    control.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
    control.installEventFilter(_InputEventFilter(control))


def _populate_layout(
    layout: QBoxLayout, items: tuple[QWidget | QLayout | None, ...], margin: int
) -> None:
    layout.setContentsMargins(margin, margin, margin, margin)
    for item in items:
        if isinstance(item, QWidget):
            layout.addWidget(item)
        elif item is None:
            layout.addStretch(1)
        else:
            layout.addLayout(item)


def create_hbox(*items: QWidget | QLayout | None, margin: int = 0) -> QHBoxLayout:
    """Create a horizontal layout of `items`. A None item adds a stretch."""
    layout = QHBoxLayout()
    _populate_layout(layout, items, margin)
    return layout


def create_vbox(*items: QWidget | QLayout | None, margin: int = 0) -> QVBoxLayout:
    """Create a vertical layout of `items`. A None item adds a stretch."""
    layout = QVBoxLayout()
    _populate_layout(layout, items, margin)
    return layout


class _AutoWidthScrollArea(QScrollArea):
    """A scroll area whose minimum width grows to fit its content, for any system font."""

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.LayoutRequest:
            content = self.widget()
            if content is watched:
                content_width = content.minimumSizeHint().width()
                scroll_bar_width = self.verticalScrollBar().sizeHint().width()
                self.setMinimumWidth(max(content_width + scroll_bar_width, self.minimumWidth()))
        return super().eventFilter(watched, event)


def create_scroll_area(content: QWidget, fit_width: bool = False) -> QScrollArea:
    """Create a frameless, vertical scroll area. With `fit_width`, it widens to fit `content`."""
    area_class = _AutoWidthScrollArea if fit_width else QScrollArea
    scroll_area = area_class(widgetResizable=True)
    scroll_area.setFrameShape(QFrame.Shape.NoFrame)
    scroll_area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    scroll_area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    scroll_area.setWidget(content)
    return scroll_area


def get_dropped_paths(event: QDropEvent) -> list[Path]:
    """Return the local file paths of a drag or drop event."""
    return [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]


def align_form_labels(parent: QWidget) -> None:
    """Give the labels of all form layouts in `parent` the same width, so that the fields align."""
    form_labels = []
    for form_layout in parent.findChildren(QFormLayout):
        for row_index in range(form_layout.rowCount()):
            item = form_layout.itemAt(row_index, QFormLayout.ItemRole.LabelRole)
            form_label = item.widget() if item else None
            if form_label:
                form_labels.append(form_label)
    max_width = max(form_label.sizeHint().width() for form_label in form_labels)
    for form_label in form_labels:
        form_label.setMinimumWidth(max_width)
