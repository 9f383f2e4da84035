"""The selector for the null model that clusters are tested against."""

from PySide6.QtWidgets import QWidget

from geodbscan.data.arrow import decode_column
from geodbscan.read.parse.numbers import has_numeric_values
from geodbscan.settings import Settings
from geodbscan.settings.significance import DEFAULT_SIMULATIONS, NULL_MODEL_OPTIONS

from ..qt_text import format_tooltip
from ..state.document import Document
from ..state.overlays import Overlay
from .case_selector import CaseSelector
from .factories import (
    create_combo_box,
    create_form_layout,
    create_label,
    create_vbox,
    disable_combo_items,
    set_combo_items,
)
from .forms import OptionForm

_NULL_MODEL_TITLES = {
    "": "Nothing",
    "cases": "Other rows",
    "population": "A population",
    "study_area": "An even spread",
    "network": "An even spread by length",
    "times": "Other times",
}
_NULL_MODEL_DESCRIPTIONS = {
    "cases": "The cases are clustered, and the other rows are their controls.",
    "population": "From a layer of places, or from this one with a weight that counts the cases.",
    "study_area": "Over the polygons of a layer that you have added.",
    "network": "Every meter of the network is taken to be equally likely.",
    "times": "The same places, with their times shuffled.",
}
_TUNING_OPTIONS = ("prospective", "min_ratio", "simulations", "max_p", "independent_rows")
# By null model: any valid options that ask for it, to find out whether the others allow it.
_EXAMPLE_VALUES: dict[str, dict[str, object]] = {
    "cases": {"cases": "true"},
    "population": {"population": "people", "weight": "cases"},
    "study_area": {"study_area": "area.gpkg"},
    "network": {"simulations": DEFAULT_SIMULATIONS},
    "times": {"simulations": DEFAULT_SIMULATIONS},
}
_REQUIREMENTS = {
    "network": "This needs distances along a network, and no time gap.",
    "times": "This needs a time gap.",
}
_NO_TEST = dict.fromkeys((*NULL_MODEL_OPTIONS, "simulations", "prospective"))


class NullModelSelector(QWidget):
    """A combo box of null models, with the fields that the selected one requires."""

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self._pending_null_model = ""  # Selected, but its fields may still be empty.
        self.null_model_combo = create_combo_box("Test against")
        self.description_label = create_label(muted=True)
        self.null_model_combo.setToolTip(
            format_tooltip(
                "Ask whether there are more points than expected, and whether that could be chance."
            )
        )
        self.layer_combo = create_combo_box("Layer to test against")
        self.population_combo = create_combo_box("Population")
        self.form = OptionForm(map(Settings.get_option, ("cases", *_TUNING_OPTIONS)))
        form_widget = QWidget()
        self._form_layout = create_form_layout(form_widget)
        self._form_layout.addRow("Test against", self.null_model_combo)
        self._form_layout.addRow(self.description_label)
        self._form_layout.addRow("Layer", self.layer_combo)
        self._form_layout.addRow("Population", self.population_combo)
        self.case_selector = CaseSelector(document)
        self.setLayout(create_vbox(form_widget, self.case_selector, self.form))
        self.null_model_combo.activated.connect(
            lambda: self.select_null_model(self.null_model_combo.currentData())
        )
        self.layer_combo.activated.connect(self._on_layer_selected)
        self.population_combo.activated.connect(self._on_population_selected)
        self.form.edited.connect(lambda name, value: document.update_settings(**{name: value}))
        document.layer_changed.connect(self._clear_pending_null_model)
        document.settings_changed.connect(self._update_controls)
        document.overlays_changed.connect(self._update_controls)

    def select_null_model(self, null_model: str) -> None:
        """Select `null_model`, or none if it is empty, and reset the previous one's options."""
        self._pending_null_model = null_model
        if null_model != self._document.settings.null_model:
            simulations = DEFAULT_SIMULATIONS if null_model in _REQUIREMENTS else None
            self._document.update_settings(**_NO_TEST | {"simulations": simulations})
        self._update_controls()

    def _find_error(self, null_model: str) -> str | None:
        """Find why the other settings do not allow `null_model`, if they do not."""
        settings = self._document.settings
        changes = _NO_TEST | _EXAMPLE_VALUES.get(null_model, {})
        if message := settings.find_change_error(**changes):
            return message
        is_selectable = settings.with_changes(**changes).null_model == null_model
        return None if is_selectable else _REQUIREMENTS.get(null_model)

    def _clear_pending_null_model(self) -> None:
        self._pending_null_model = ""

    def _get_overlays_by_reference(self) -> dict[str, Overlay]:
        return {str(overlay.reference): overlay for overlay in self._document.overlays}

    def _update_controls(self) -> None:
        settings = self._document.settings
        layer = self._document.layer
        if layer is None or self._document.is_dragging:
            return
        self.setVisible(settings.is_applicable("cases"))
        pending_model = self._pending_null_model
        is_pending = pending_model in NULL_MODEL_OPTIONS and not self._find_error(pending_model)
        null_model = settings.null_model or (pending_model if is_pending else "")
        set_combo_items(self.null_model_combo, _NULL_MODEL_TITLES, null_model)
        disable_combo_items(self.null_model_combo, self._find_error)
        self.case_selector.setVisible(null_model == "cases")
        self.description_label.setText(_NULL_MODEL_DESCRIPTIONS.get(null_model, ""))

        overlays = self._get_overlays_by_reference()
        layer_titles = {reference: overlay.title for reference, overlay in overlays.items()}
        current_reference = self.layer_combo.currentData() or ""
        if null_model == "study_area" or settings.population:
            configured_layer = settings.study_area or settings.population_layer
            current_reference = str(configured_layer or "")
            if configured_layer:
                layer_titles.setdefault(current_reference, configured_layer.file_name)
        default_title = "This one" if null_model == "population" else "None"
        set_combo_items(self.layer_combo, {"": default_title} | layer_titles, current_reference)
        if selected_overlay := overlays.get(self.layer_combo.currentData()):
            layer = selected_overlay.layer
        numeric_columns = [
            name
            for name in layer.attributes.column_names
            if null_model == "population"
            and has_numeric_values(decode_column(layer.attributes[name]))
        ]
        population_columns = [*numeric_columns, *filter(None, [settings.population])]
        set_combo_items(
            self.population_combo,
            {"": "None"} | {name: name for name in population_columns},
            settings.population or "",
        )

        self._form_layout.setRowVisible(self.description_label, bool(null_model))
        self._form_layout.setRowVisible(
            self.layer_combo, null_model in ("population", "study_area")
        )
        self._form_layout.setRowVisible(self.population_combo, null_model == "population")

        def is_tuning_visible(name: str) -> bool:
            return bool(settings.null_model) and settings.is_applicable(name)

        self.form.show_values(
            vars(settings),
            lambda _: (),
            lambda name: null_model == name if name == "cases" else is_tuning_visible(name),
        )

    def _on_layer_selected(self) -> None:
        self._pending_null_model = self.null_model_combo.currentData()
        reference = self.layer_combo.currentData()
        if self._pending_null_model == "study_area":
            self._document.update_settings(study_area=reference or None)
        else:
            self._document.update_settings(population=None)
            self.layer_combo.setCurrentIndex(self.layer_combo.findData(reference))
        self._update_controls()

    def _on_population_selected(self) -> None:
        column_name = self.population_combo.currentData()
        reference = self.layer_combo.currentData()
        self._document.update_settings(
            population=column_name or None, population_layer=reference or None
        )
