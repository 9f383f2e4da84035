"""The options beyond the radius and the minimum, in folding sections by how often they are used."""

from collections.abc import Callable

import pyarrow as pa
from PySide6.QtWidgets import QWidget

from geodbscan.data.arrow import is_number, is_text
from geodbscan.read.parse.date_parts import list_time_choices
from geodbscan.settings import Settings
from geodbscan.settings.distances import DISTANCES
from geodbscan.settings.significance import SIGNIFICANCE_OPTIONS

from ..state.document import Document
from .distance_selector import DistanceSelector
from .factories import align_form_labels, create_vbox
from .folding_section import FoldingSection
from .forms import OptionForm
from .null_model_selector import NullModelSelector

_TEST_TITLE = "Significance test"
_DISTANCE_TITLE = "Distance"
# The options of each section. The two with a selector of their own get no form.
SECTION_OPTIONS = {
    "Weight, group and time": ("weight", "group", "time", "time_of_day", "time_eps"),
    "Trends and tracks": ("period", "recent", "backtest", "track", "max_gap"),
    _TEST_TITLE: tuple(name for name in SIGNIFICANCE_OPTIONS if name != "seed"),
    _DISTANCE_TITLE: tuple(DISTANCES),
    "Method and size": (
        "method", "min_cluster_size", "max_diameter", "selection", "merge_within", "outline",
        "outlier_scores",
    ),
    "Advanced": ("metric", "border", "seed", "date_order", "time_digits"),
}  # fmt: skip


class MoreOptions(QWidget):
    """A section opens when one of its options comes into use, and hides while none applies."""

    def __init__(self, document: Document, prompt_for_network: Callable[[], None]) -> None:
        super().__init__()
        self._document = document
        self.null_model_selector = NullModelSelector(document)
        self.distance_selector = DistanceSelector(document, prompt_for_network)
        contents = {_TEST_TITLE: self.null_model_selector, _DISTANCE_TITLE: self.distance_selector}
        self._forms = {
            title: OptionForm(map(Settings.get_option, names))
            for title, names in SECTION_OPTIONS.items()
            if title not in contents
        }
        self.fields = {
            name: field for form in self._forms.values() for name, field in form.fields.items()
        }
        self.sections = {
            title: FoldingSection(title, (contents | self._forms)[title], is_open=index == 0)
            for index, title in enumerate(SECTION_OPTIONS)
        }
        self._used_options: set[str] = set()
        self.setLayout(create_vbox(*self.sections.values()))
        align_form_labels(self)
        for form in self._forms.values():
            form.edited.connect(lambda name, value: document.update_settings(**{name: value}))
        document.settings_changed.connect(self._update_controls)

    def select_null_model(self, null_model: str) -> None:
        self.sections[_TEST_TITLE].button.setChecked(True)
        self.null_model_selector.select_null_model(null_model)

    def _list_columns(self, option_name: str) -> list[str]:
        assert self._document.layer
        names = [
            field.name
            for field in self._document.layer.attributes.schema
            if not pa.types.is_nested(field.type)
            and (option_name != "weight" or is_number(field.type) or is_text(field.type))
        ]
        time = self._document.settings.time
        return list_time_choices(names, time) if option_name == "time" else names

    def _update_controls(self) -> None:
        if self._document.layer is None or self._document.is_dragging:
            return
        settings = self._document.settings
        visible_options = {
            name
            for names in SECTION_OPTIONS.values()
            for name in names
            if settings.is_applicable(name)
        }
        if settings.time_digits is None:  # A dialog prompts for it when it is required.
            visible_options.discard("time_digits")
        if not settings.null_model:
            visible_options.discard("seed")
        for form in self._forms.values():
            form.show_values(vars(settings), self._list_columns, visible_options.__contains__)
            form.disable_choices({"method", "weight"} & {*form.fields}, settings.find_change_error)
        used_options = {option.name for option, _ in settings.iter_non_default()}
        for title, names in SECTION_OPTIONS.items():
            self.sections[title].setVisible(bool(visible_options.intersection(names)))
            if (used_options - self._used_options).intersection(names):
                self.sections[title].button.setChecked(True)
        self._used_options = used_options
