"""The notices panel."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QPlainTextEdit

from ..state.document import Document


class NoticesPanel(QPlainTextEdit):
    """A list of the notices about skipped rows, renamed columns and assumptions."""

    count_changed = Signal(int)  # The number of notices, after each update.

    def __init__(self, document: Document) -> None:
        super().__init__(readOnly=True, tabChangesFocus=True)
        self.setAccessibleName("Notices")
        self.setPlaceholderText("Nothing was skipped, renamed or assumed.")
        self._document = document
        document.result_changed.connect(self._update_notices)

    def _update_notices(self) -> None:
        map_result = self._document.map_result
        notices = [*self._document.notices, *(map_result.summary["notices"] if map_result else [])]
        self.setPlainText("\n".join(f"• {notice}" for notice in notices))
        self.count_changed.emit(len(notices))
