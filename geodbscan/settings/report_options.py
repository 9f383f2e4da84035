"""The options of a report. None of them changes the result."""

import contextlib
import math
from dataclasses import dataclass

from ..errors import SettingError
from ..formatting import Noun
from .basemaps import BasemapSource, parse_basemap
from .clustering import Settings
from .options import OptionSet, declare_option

DEFAULT_SUPPRESSION_THRESHOLD = 5

_MAX_NOUN_LENGTH = 40


def parse_noun(raw_value: object) -> Noun:
    """Parse SINGULAR[,PLURAL], or a pair of them.

    >>> [parse_noun(text).plural for text in ("assault", "crash", "injury", "goose, geese")]
    ['assaults', 'crashes', 'injuries', 'geese']
    """
    parts = raw_value if isinstance(raw_value, tuple | list) else str(raw_value).split(",")
    words = [" ".join(str(part).split()) for part in parts]
    if len(words) not in (1, 2) or not all(0 < len(word) <= _MAX_NOUN_LENGTH for word in words):
        raise SettingError(
            f"write SINGULAR or SINGULAR,PLURAL, such as fix,fixes, not {raw_value!r}."
        )
    singular = words[0]
    if len(words) == 2:
        return Noun(*words)
    if singular.endswith("y") and singular[-2:-1] not in "aeiou":
        return Noun(singular, f"{singular[:-1]}ies")
    return Noun(
        singular, singular + ("es" if singular.endswith(("s", "x", "z", "ch", "sh")) else "s")
    )


def parse_extent(raw_value: object) -> str:
    """Parse "data", "clusters" or WEST,SOUTH,EAST,NORTH."""
    text = ",".join(map(str, raw_value)) if isinstance(raw_value, tuple | list) else str(raw_value)
    if text.lower() in ("data", "clusters"):
        return text.lower()
    with contextlib.suppress(ValueError):
        west, south, east, north = bounds = [*map(float, text.split(","))]
        if math.isfinite(sum(bounds)) and south < north and west != east:
            return ",".join(map(repr, bounds))
    raise SettingError(f"write data, clusters or WEST,SOUTH,EAST,NORTH, not {raw_value!r}.")


@dataclass(frozen=True)
class ReportOptions(OptionSet):
    title: str | None = declare_option(
        "text", "Title", "The title of the report.", metavar="TEXT", placeholder="Automatic"
    )
    note: str | None = declare_option(
        "text",
        "Note",
        "A note or credit for its last page.",
        metavar="TEXT",
        placeholder="Such as a credit for the data",
    )
    paper: str | None = declare_option(
        "choice",
        "Paper",
        "The paper size of a PDF. By default, that of the user's country.",
        choices={"a4": "A4", "letter": "Letter"},
        placeholder="Automatic",
    )
    noun: Noun | None = declare_option(
        "text",
        "Rows are",
        "What the report calls the points, such as assault,assaults.",
        metavar="SINGULAR[,PLURAL]",
        item_parser=parse_noun,
        placeholder="such as assault",
    )
    suppress_below: int | None = declare_option(
        "count",
        "Suppress below",
        "Show no single row, and no count from 1 to N-1. It is 5 for a report with cases or a "
        "population, and 0 turns it off. If given, it also governs the table and a KMZ.",
        min_value=0,
        max_value=1_000_000,
    )
    pages_by: str | None = declare_option(
        "column", "Pages by", "Give each value of this column its own map and its own top clusters."
    )
    basemap: BasemapSource | None = declare_option(
        "text",
        "Basemap",
        "Draw the maps on an .osm.pbf extract, a raster .mbtiles or the tiles of an XYZ address.",
        metavar="SOURCE",
        item_parser=parse_basemap,
    )
    extent: str = declare_option(
        "text",
        "Map extent",
        "What the first map shows: all data, the listed clusters, or WEST,SOUTH,EAST,NORTH.",
        "data",
        metavar="data|clusters|W,S,E,N",
        item_parser=parse_extent,
    )
    report_column: tuple[str, ...] = declare_option(
        "list",
        "Table columns",
        "A column of the cluster table to list after rank and name, in place of the usual ones. "
        "Repeatable.",
        (),
        metavar="COLUMN",
    )
    card_attribute: tuple[str, ...] = declare_option(
        "list",
        "Card attributes",
        "A column of the input to describe on each card, or '' for none. Repeatable.",
        (),
        metavar="COLUMN",
    )

    def get_suppression_threshold(self, settings: Settings) -> int:
        """Get `suppress_below` for the report of a result with `settings`. 0 is no suppression."""
        if self.suppress_below is not None:
            return self.suppress_below
        return DEFAULT_SUPPRESSION_THRESHOLD if settings.cases or settings.population else 0
