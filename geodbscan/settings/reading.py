"""The options for reading input files."""

from dataclasses import dataclass

from ..errors import SettingError
from ..formatting import mention_option
from .layers import LayerReference
from .options import OptionSet, declare_option

ALL_LAYERS = "*"


@dataclass(frozen=True)
class ReadOptions(OptionSet):
    """The options that select, decode and filter the rows of an input."""

    layer: str | None = declare_option(
        "text",
        "Layer",
        "The layer, sheet or file to read, where there are several. '*' takes them all.",
        metavar="NAME",
        placeholder="Automatic",
    )
    crs: str | None = declare_option(
        "text",
        "CRS",
        "The coordinate system, such as EPSG:4326, where the file has none or a wrong one.",
        metavar="CRS",
        placeholder="Automatic",
    )
    x: str | None = declare_option(
        "column", "X column", "The column of longitudes or eastings.", placeholder="Automatic"
    )
    y: str | None = declare_option(
        "column", "Y column", "The column of latitudes or northings.", placeholder="Automatic"
    )
    swap_xy: bool = declare_option(
        "switch", "Swap X and Y", "The file has latitude where longitude belongs.", False
    )
    encoding: str | None = declare_option(
        "text",
        "Encoding",
        "The text encoding, such as cp1252 or gbk, in place of the declared or detected one.",
        metavar="NAME",
        placeholder="Automatic",
    )
    decimal: str | None = declare_option(
        "choice",
        "Decimal mark",
        "The decimal separator of a text table, if its coordinates and delimiter do not determine "
        "it.",
        choices=("point", "comma"),
        placeholder="Automatic",
    )
    where: str | None = declare_option(
        "text",
        "Filter",
        "Keep only the rows that match an SQL condition, such as: mag >= 4 AND type = 'quake'.",
        metavar="EXPRESSION",
        placeholder="such as mag >= 4",
    )
    within: LayerReference | None = declare_option(
        "layer", "Inside", "Keep only the rows that lie in the polygons of this layer."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.x is None) != (self.y is None):
            raise SettingError(f"Give {mention_option('x')} and {mention_option('y')} together.")
