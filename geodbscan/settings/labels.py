"""Formatting of options by their labels in the forms of the app and the QGIS plugin."""

from ..formatting import has_explicit_value
from .clustering import Settings
from .reading import ReadOptions
from .report_options import ReportOptions

_OPTION_LABELS = {
    option.name: option.label
    for option in (
        *Settings.list_options(),
        *ReadOptions.list_options(),
        *ReportOptions.list_options(),
    )
}


def format_as_label(option_name: str, value: str) -> str:
    """Format an option as its quoted form label, followed by `value` if there is one."""
    label = _OPTION_LABELS.get(option_name, option_name.capitalize())
    return f"“{label}: {value}”" if has_explicit_value(value) else f"“{label}”"
