"""The light and dark color themes."""

from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QFont, QIcon, QPalette
from PySide6.QtWidgets import QApplication


class Theme(NamedTuple):
    """The colors of the widgets and the map, each as #rrggbb."""

    is_dark: bool
    window: str
    base: str
    alternate_base: str
    text: str
    muted_text: str
    border: str
    accent: str
    warning: str
    sea: str
    land: str
    coast: str
    noise: str
    case_point: str  # A case in no cluster.
    control_point: str


LIGHT_THEME = Theme(
    is_dark=False,
    window="#f1f2f4",
    base="#ffffff",
    alternate_base="#f7f8fa",
    text="#23262b",
    muted_text="#636a75",
    border="#d0d4da",
    accent="#0072b2",
    warning="#fff3d1",
    sea="#dde7ee",
    land="#fafaf7",
    coast="#c4cad0",
    noise="#9da2aa",
    case_point="#4a505a",
    control_point="#e2d3ae",
)
DARK_THEME = Theme(
    is_dark=True,
    window="#2a2d32",
    base="#1e2024",
    alternate_base="#24272b",
    text="#e6e8eb",
    muted_text="#9ba2ad",
    border="#464b53",
    accent="#3d9bd6",
    warning="#4d4120",
    sea="#10161d",
    land="#272a2e",
    coast="#474d56",
    noise="#747a84",
    case_point="#c3c8d0",
    control_point="#4a4430",
)

_Role = QPalette.ColorRole


def apply_theme(name: str) -> Theme:
    """Set the application palette and return its theme. `name` is "light", "dark" or "system"."""
    is_system_dark = QApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
    theme = DARK_THEME if name == "dark" or (name != "light" and is_system_dark) else LIGHT_THEME
    palette = QPalette(QColor(theme.window), QColor(theme.window))
    for roles, color in (
        ((_Role.Base, _Role.ToolTipBase), theme.base),
        ((_Role.AlternateBase,), theme.alternate_base),
        ((_Role.WindowText, _Role.Text, _Role.ButtonText, _Role.ToolTipText), theme.text),
        ((_Role.PlaceholderText,), theme.muted_text),
        ((_Role.Highlight, _Role.Accent, _Role.Link), theme.accent),
        ((_Role.HighlightedText,), "#ffffff"),
        ((_Role.Mid,), theme.border),
        ((_Role.Light, _Role.Midlight), theme.border if theme.is_dark else theme.base),
    ):
        for role in roles:
            palette.setColor(role, QColor(color))
    for role in (_Role.WindowText, _Role.Text, _Role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, role, QColor(theme.muted_text))
    QApplication.setPalette(palette)
    return theme


def build_style_sheet(theme: Theme) -> str:
    """Build the style sheet for widgets that have too little contrast with the palette alone."""
    return f"""
        QTableView::item {{ padding: 0 4px; }}
        QHeaderView::section {{
            padding: 2px 7px; background: {theme.window}; border: none;
            border-right: 1px solid {theme.border}; border-bottom: 1px solid {theme.border};
        }}
        QToolBar QToolButton {{ border: 1px solid transparent; border-radius: 4px; padding: 3px; }}
        QToolBar QToolButton:hover {{ border-color: {theme.border}; }}
        QToolBar QToolButton:checked:enabled {{
            background: #30{theme.accent[1:]}; border-color: {theme.accent};
        }}
        QToolButton[chip="true"] {{
            border: 1px solid {theme.border}; border-radius: 3px; padding: 2px 0;
            background: {theme.base};
        }}
        QToolButton[chip="true"]:focus {{ border-color: {theme.text}; }}
        QToolButton[chip="true"]:checked {{ background: {theme.accent}; color: #ffffff; }}
        QToolButton[heading="true"] {{
            border: 1px solid transparent; border-radius: 3px; font-weight: bold;
        }}
        QToolButton[heading="true"]:hover, QToolButton[heading="true"]:focus {{
            border-color: {theme.border};
        }}
        FilterChip {{
            border: 1px solid {theme.accent}; border-radius: 10px;
            background: #20{theme.accent[1:]};
        }}
        FilterChip QToolButton {{ border: 1px solid transparent; border-radius: 9px; }}
        FilterChip QToolButton:hover, FilterChip QToolButton:focus {{
            border-color: {theme.accent};
        }}
        QListView::indicator:unchecked, QCheckBox::indicator:unchecked {{
            border: 1px solid {theme.muted_text}; background: {theme.base};
        }}
    """


def create_icon(name: str, theme: Theme) -> QIcon:
    """Create the Material Design icon `name` in the colors of `theme`."""
    import qtawesome  # It takes 0.2 s, and a report has no icon.

    themed_icon: QIcon = qtawesome.icon(
        f"mdi6.{name}", color=theme.text, color_disabled=theme.border
    )
    return themed_icon


def derive_font(font: QFont, scale: float = 1.0, bold: bool = False) -> QFont:
    """Copy `font`, multiplying its point size by `scale` and setting its weight."""
    derived_font = QFont(font)
    derived_font.setBold(bold)
    derived_font.setPointSizeF(font.pointSizeF() * scale)
    return derived_font
