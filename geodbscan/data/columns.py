"""Declarations of the columns that geodbscan adds, in output order."""

from collections.abc import Collection
from typing import Literal, NamedTuple

from ..formatting import Noun
from ..settings import Settings

SIGNIFICANCE_LEVEL = 0.05  # A cluster with a higher p-value is not significant, and is drawn faint.
POINT_TYPES = ("noise", "border", "core", "member", "skipped", "control")


class OutputColumn(NamedTuple):
    """The name, display text and preconditions of one output column."""

    name: str
    title: str
    description: str
    unit: Literal[
        "", "code", "length", "area", "density", "change", "gain", "coordinate", "percent", "share"
    ] = ""
    required_options: tuple[str, ...] = ()  # All must be set for the column to exist.
    is_optional: bool = False  # Whether it exists only if the method or the input supplies it.
    # The table in an exported image has the "first" and "brief" columns.
    visibility: Literal["first", "brief", "detail", "never"] = "detail"
    is_in_every_version: bool = True  # Otherwise an older file may lack it.

    @property
    def heading(self) -> str:
        """The title, with the unit that the column has for a georeferenced layer."""
        units = {"length": "m", "area": "m²", "density": "per km²", "change": "%", "percent": "%"}
        return f"{self.title} ({units[self.unit]})" if self.unit in units else self.title

    def format_title(self, noun: Noun) -> str:
        """Format the title, with `noun` for the points."""
        return noun.replace_points(self.title) if self.name in COLUMNS_BY_NAME else self.title

    def is_in_output(self, settings: Settings, supplied_columns: Collection[str] = ()) -> bool:
        """Check whether the output has this column under `settings`."""
        is_requested = all(getattr(settings, option) for option in self.required_options)
        return is_requested and (not self.is_optional or self.name in supplied_columns)


# Required options.
_SCORE_OPTIONS = ("outlier_scores",)
_TRACK_OPTIONS = ("track_column",)
_TREND_OPTIONS = ("has_trend",)
_TEST_OPTIONS = ("null_model",)
_RECENT_OPTIONS = ("recent",)
_CHANGE_OPTIONS = ("previous",)

_ID_COLUMN = OutputColumn(
    "cluster_id", "Cluster id", "Zero-based, as in scikit-learn. -1 is noise.", "code"
)
_COLOR_COLUMN = OutputColumn(
    "color_id",
    "Color",
    "A palette index. Neighboring clusters get different ones.",
    "code",
    visibility="never",
)

POINT_COLUMNS = (
    _ID_COLUMN,
    OutputColumn("cluster_size", "Cluster size", "The number of points in the cluster."),
    OutputColumn(
        "point_type", "Point type", "Core, border, member, noise, control or skipped.", "code"
    ),
    _COLOR_COLUMN,
    OutputColumn(
        "snap_m", "From the network", "The distance to the nearest line.", "length", ("network",)
    ),
    OutputColumn(
        "probability",
        "Probability",
        "The HDBSCAN membership strength, from 0 to 1.",
        is_optional=True,
    ),
    OutputColumn(
        "k_distance_m",
        "Core at radius",
        "The k-distance: the smallest radius at which the point is core.",
        "length",
        _SCORE_OPTIONS,
    ),
    OutputColumn("outlier_score", "Outlier score", "k-distance / radius.", "", _SCORE_OPTIONS),
    OutputColumn(
        "nearest_cluster_id",
        "Nearest cluster",
        "For noise: the cluster of the nearest clustered point.",
        "code",
        _SCORE_OPTIONS,
    ),
    OutputColumn(
        "nearest_cluster_m",
        "Distance to it",
        "For noise: the distance to the nearest clustered point.",
        "length",
        _SCORE_OPTIONS,
    ),
    OutputColumn(
        "source_row",
        "Input row",
        "The zero-based row index in the input.",
        "code",
        is_optional=True,
    ),
    OutputColumn(
        "row_share",
        "Share of its row",
        "The row's fraction of its MultiPoint feature.",
        is_optional=True,
    ),
    OutputColumn(
        "cluster_name", "Cluster name", "The name of the point's cluster.", is_optional=True
    ),
)
CLUSTER_COLUMNS = (
    _ID_COLUMN,
    OutputColumn(
        "rank", "Rank", "1 has the largest value in the ranking column.", visibility="first"
    ),
    OutputColumn(
        "name",
        "Name",
        "From reverse geocoding, a layer or the user.",
        "code",
        visibility="first",
        is_in_every_version=False,
    ),
    OutputColumn("size", "Points", "The number of members.", visibility="first"),
    OutputColumn(
        "cumulative_pct",
        "Share so far",
        "The share of all points, or of their weight, down to this rank.",
        "percent",
        (),
        visibility="brief",
        is_in_every_version=False,
    ),
    OutputColumn(
        "is_edited",
        "Edited",
        "Whether it was merged or split by hand.",
        "code",
        ("edit",),
        visibility="brief",
    ),
    OutputColumn("core_count", "Core points", "The number of members that are core points."),
    OutputColumn("distinct_locations", "Locations", "The number of distinct positions."),
    OutputColumn("area_m2", "Area", "The ground area of the outline.", "area"),
    OutputColumn(
        "radius_m", "Radius", "The maximum distance from the center to a member.", "length"
    ),
    OutputColumn(
        "length_m",
        "Length",
        "The length of the network paths between adjacent members.",
        "length",
        ("network",),
        visibility="brief",
    ),
    OutputColumn(
        "depth_min_m", "Shallowest", "The minimum depth.", "length", ("depth",), visibility="brief"
    ),
    OutputColumn(
        "depth_max_m", "Deepest", "The maximum depth.", "length", ("depth",), visibility="brief"
    ),
    OutputColumn(
        "height_min_m", "Lowest", "The minimum height.", "length", ("height",), visibility="brief"
    ),
    OutputColumn(
        "height_max_m", "Highest", "The maximum height.", "length", ("height",), visibility="brief"
    ),
    OutputColumn("density_km2", "Density", "Points / max(outline area, π * eps²).", "density"),
    OutputColumn(
        "density_km",
        "Per km",
        "Points, or their weight, / max(length, eps) in km.",
        "",
        ("network",),
        visibility="brief",
        is_in_every_version=False,
    ),
    _COLOR_COLUMN,
    OutputColumn(
        "observed",
        "Observed",
        "The number of cases in the zone.",
        "",
        _TEST_OPTIONS,
        visibility="brief",
    ),
    OutputColumn(
        "expected",
        "Expected",
        "The expected number of cases under the null model.",
        "",
        _TEST_OPTIONS,
        visibility="brief",
    ),
    OutputColumn("ratio", "Ratio", "observed / expected.", "", _TEST_OPTIONS),
    OutputColumn(
        "relative_risk",
        "Relative risk",
        "observed / expected in the zone, over the same outside it.",
        "",
        _TEST_OPTIONS,
        visibility="brief",
        is_in_every_version=False,
    ),
    OutputColumn("llr", "Strength", "Kulldorff's log-likelihood ratio.", "", _TEST_OPTIONS),
    OutputColumn(
        "p_value",
        "p",
        "The Monte Carlo p-value of the log-likelihood ratio.",
        "",
        _TEST_OPTIONS,
        visibility="brief",
    ),
    OutputColumn(
        "recurrence_days",
        "Recurrence (days)",
        "1 / p: the days of daily runs in which chance gives one such signal.",
        "",
        ("prospective",),
        visibility="brief",
    ),
    OutputColumn(
        "weight_sum",
        "Weight",
        "The sum of the members' weights.",
        "",
        ("weight",),
        visibility="brief",
    ),
    OutputColumn(
        "group",
        "Group",
        "The members' value in the group column.",
        "code",
        ("group",),
        visibility="brief",
    ),
    OutputColumn("start", "First", "The earliest time.", "", ("time",)),
    OutputColumn("end", "Last", "The latest time.", "", ("time",)),
    OutputColumn("distinct_days", "Days", "The number of distinct dates.", "", ("time",)),
    OutputColumn(
        "visits",
        "Visits",
        "The number of runs of consecutive fixes in the cluster.",
        "",
        _TRACK_OPTIONS,
        visibility="brief",
    ),
    OutputColumn(
        "dwell_hours",
        "Hours stayed",
        "The total dwell time of all visits.",
        "",
        _TRACK_OPTIONS,
        visibility="brief",
    ),
    OutputColumn(
        "track_count",
        "Tracks",
        "The number of distinct tracks that visit.",
        "",
        _TRACK_OPTIONS,
        is_in_every_version=False,
    ),
    OutputColumn(
        "night_share",
        "At night",
        "The share of the dwell time in which the sun is down.",
        "share",
        _TRACK_OPTIONS,
        visibility="brief",
        is_in_every_version=False,
    ),
    OutputColumn(
        "trend", "Slope", "The least-squares slope, in points per period.", "", ("period",)
    ),
    OutputColumn(
        "trend_pct",
        "Trend",
        "The change per period, by Poisson regression.",
        "change",
        ("period",),
    ),
    OutputColumn(
        "relative_trend_pct",
        "Relative trend",
        "The change of its share of all points, per period or between the recent windows.",
        "change",
        _TREND_OPTIONS,
        is_in_every_version=False,
    ),
    OutputColumn(
        "trend_p_value",
        "Trend p",
        "The p-value of that change, allowing for overdispersion.",
        "",
        _TREND_OPTIONS,
        is_in_every_version=False,
    ),
    OutputColumn(
        "trend_class",
        "Direction",
        "Rising, falling or steady, at a false discovery rate of 5%.",
        "code",
        _TREND_OPTIONS,
        visibility="brief",
        is_in_every_version=False,
    ),
    OutputColumn(
        "recent_count",
        "Recent",
        "The number of points in the last time window.",
        "",
        _RECENT_OPTIONS,
        visibility="brief",
    ),
    OutputColumn(
        "earlier_count",
        "Before",
        "The number of points in the preceding time window.",
        "",
        _RECENT_OPTIONS,
        visibility="brief",
    ),
    OutputColumn(
        "recent_class",
        "Recent direction",
        "Rising, falling or steady between the two recent windows.",
        "code",
        ("period", "recent"),
        is_in_every_version=False,
    ),
    OutputColumn(
        "backtest_count",
        "Caught later",
        "The held-out rows that it catches.",
        "",
        ("backtest",),
        visibility="brief",
    ),
    OutputColumn(
        "previous_id",
        "Previous id",
        "The id of the largest matching previous cluster.",
        "code",
        _CHANGE_OPTIONS,
    ),
    OutputColumn(
        "change",
        "Change",
        "New, continued, merged or split.",
        "code",
        _CHANGE_OPTIONS,
        visibility="brief",
    ),
    OutputColumn(
        "size_change",
        "Gain",
        "Size minus the total size of the matching previous clusters.",
        "gain",
        _CHANGE_OPTIONS,
    ),
    OutputColumn(
        "added_count",
        "Added",
        "The members that the previous result did not hold.",
        "",
        _CHANGE_OPTIONS,
        visibility="brief",
        is_in_every_version=False,
    ),
    OutputColumn(
        "change_p_value",
        "Change p",
        "The p-value of the change in its rows, allowing for the search.",
        "",
        _CHANGE_OPTIONS,
        is_in_every_version=False,
    ),
)
NEAREST_KEY_COLUMN = OutputColumn(
    "nearest_fid",
    "Nearest point",
    "The primary key in points of the member nearest to the center.",
    "code",
    visibility="never",
)
_CENTER_COLUMNS = (
    OutputColumn(name, name.capitalize(), "Of the center.", "coordinate", visibility="brief")
    for name in ("latitude", "longitude", "x", "y")
)
_TRACK_LAYER_COLUMNS = (
    OutputColumn("track", "Track", "The value in the track column.", "code"),
    OutputColumn("fix_count", "Fixes", "The number of rows of the visit."),
    OutputColumn("from_cluster_id", "From cluster id", "The cluster that is left.", "code"),
    OutputColumn("to_cluster_id", "To cluster id", "The next cluster that is visited.", "code"),
    OutputColumn("move_count", "Moves", "The number of such moves."),
    OutputColumn("median_hours", "Median hours", "From the last fix there to the first here."),
)
COLUMNS_BY_NAME = {
    column.name: column
    for column in (
        *POINT_COLUMNS,
        *CLUSTER_COLUMNS,
        NEAREST_KEY_COLUMN,
        *_CENTER_COLUMNS,
        *_TRACK_LAYER_COLUMNS,
    )
}
_STATISTIC_TITLES = {
    "sum": "Total", "mean": "Mean", "median": "Median", "min": "Lowest", "max": "Highest",
    "mode": "Commonest", "distinct": "Kinds of",
}  # fmt: skip


def get_output_column(name: str) -> OutputColumn:
    """Get the declaration of the output column `name`. An undeclared name denotes a summary."""
    input_column, _, statistic = name.rpartition("_")
    title = (
        f"{_STATISTIC_TITLES[statistic]} {input_column.replace('_', ' ')}"
        if statistic in _STATISTIC_TITLES
        else name
    )
    return COLUMNS_BY_NAME.get(name) or OutputColumn(name, title, "A summary.", visibility="brief")
