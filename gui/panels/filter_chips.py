"""The bar above the map that shows each filter in force."""

from collections.abc import Callable, Iterator
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QWidget

from geodbscan.settings.conditions import split_conjunction

from ..qt_text import escape_menu_text, format_tooltip
from ..state.document import Document
from ..widgets.factories import create_hbox, create_tool_button

_MAX_TEXT_WIDTH = 260
_MIN_TEXT_WIDTH = 30

type _Filter = tuple[str, Callable[[], object]]  # Its text, and the function that removes it.


class FilterChip(QFrame):
    def __init__(self, text: str, edit: Callable[[], object], remove: Callable[[], object]) -> None:
        super().__init__()
        self.text = text
        elided_text = self.fontMetrics().elidedText(
            " ".join(text.split()), Qt.TextElideMode.ElideRight, _MAX_TEXT_WIDTH
        )
        text_button = create_tool_button(text, edit, escape_menu_text(elided_text))
        text_button.setToolTip(format_tooltip(text[:1000]))
        text_button.setMinimumWidth(_MIN_TEXT_WIDTH)
        self.remove_button = create_tool_button(f"Remove the filter {text[:200]}", remove, "✕")
        layout = create_hbox(text_button, self.remove_button)
        layout.setSpacing(0)
        self.setLayout(layout)


class FilterChips(QWidget):
    """A chip for each filter, which opens the editor or removes the filter. Hidden without any."""

    def __init__(self, document: Document, edit_filter: Callable[[], object]) -> None:
        super().__init__()
        self._document = document
        self._edit_filter = edit_filter
        self.chips: list[FilterChip] = []
        self._layout = create_hbox(None, margin=3)
        self.setLayout(self._layout)
        document.settings_changed.connect(self._update_chips)
        self.hide()

    def _list_filters(self) -> Iterator[_Filter]:
        document = self._document
        if document.layer is None:
            return
        terms = split_conjunction(document.filter_expression or "")
        for index, term in enumerate(filter(None, terms)):
            remainder = " AND ".join(terms[:index] + terms[index + 1 :])
            yield term, partial(document.reload_layer, where=remainder or None)
        if within := document.layer.options.within:
            yield f"Inside {within.path.stem}", partial(document.reload_layer, within=None)
        settings = document.settings
        texts = {
            "since": f"From {settings.since}",
            "until": f"Until {settings.until}",
            "hours": f"Hours {settings.hours}",
            "weekdays": f"Weekdays {settings.weekdays}",
            "last": settings.last and f"The last {settings.last.long_label}",
            "backtest": settings.backtest and f"Backtest holds out {settings.backtest.long_label}",
            "top": f"Top {settings.top}",
            "max_p": f"p of {settings.max_p} or less",
        }
        for name, text in texts.items():
            if getattr(settings, name) is not None:
                yield str(text), partial(document.update_settings, **{name: None})

    def _update_chips(self) -> None:
        if self._document.is_dragging and not self.chips:  # The map must not move under a drag.
            return
        filters = list(self._list_filters())
        if [text for text, _ in filters] == [chip.text for chip in self.chips]:
            return
        for chip in self.chips:
            chip.hide()
            chip.deleteLater()
        self.chips = [FilterChip(text, self._edit_filter, remove) for text, remove in filters]
        for index, chip in enumerate(self.chips):
            self._layout.insertWidget(index, chip)
        self.setVisible(bool(self.chips))
