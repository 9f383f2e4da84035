"""The message bar above the map."""

from collections.abc import Callable

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QFrame

from ..qt_text import escape_menu_text
from ..state.document import Document
from ..widgets.factories import create_button, create_hbox, create_label, create_tool_button

_AUTO_HIDE_MILLISECONDS = 8000


class MessageBar(QFrame):
    """A bar for one non-modal message, with an optional action button."""

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self._action: Callable[[], object] | None = None
        self.text_label = create_label()
        self.action_button = create_button("", self._run_action)
        self.action_button.hide()
        self.text_label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        close_button = create_tool_button("Close the message", self.hide, "✕")
        layout = create_hbox(self.text_label, self.action_button, close_button, margin=6)
        layout.setStretch(0, 1)
        self.setLayout(layout)
        self._hide_timer = QTimer(self, singleShot=True, interval=_AUTO_HIDE_MILLISECONDS)
        self._hide_timer.timeout.connect(self.hide)
        document.error_occurred.connect(self.show_warning)
        self._last_result: object = None
        document.result_changed.connect(self._hide_stale_message)
        self.hide()

    def show_warning(self, text: str) -> None:
        """Show a warning until the user closes it or the result changes."""
        self._show_message(text, self._document.theme.warning, "", None)
        self._hide_timer.stop()

    def show_info(
        self, text: str, action_text: str = "", action: Callable[[], object] | None = None
    ) -> None:
        """Show a message that hides after a timeout, with a button that calls `action`, if any."""
        self._show_message(text, self._document.theme.sea, action_text, action)
        self._hide_timer.start()

    def show_prompt(self, text: str, action_text: str, action: Callable[[], object]) -> None:
        """Show a message with an action button until the user closes it or the result changes."""
        self.show_info(text, action_text, action)
        self._hide_timer.stop()

    def _show_message(
        self, text: str, background: str, action_text: str, action: Callable[[], object] | None
    ) -> None:
        self.setStyleSheet(f"MessageBar {{ background: {background}; }}")
        self.text_label.setText(text)
        self.action_button.setText(escape_menu_text(action_text))
        self.action_button.setVisible(action is not None)
        self._action = action
        self.show()

    def _hide_stale_message(self) -> None:
        """Hide a message about a previous result. Adding p-values keeps the same result."""
        if self._document.result is None or self._document.result is not self._last_result:
            self.hide()
        self._last_result = self._document.result

    def _run_action(self) -> None:
        self.hide()
        if self._action:
            self._action()
