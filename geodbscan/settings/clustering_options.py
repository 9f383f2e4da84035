"""The declaration of each clustering and reporting option, in the order of the forms."""

from dataclasses import dataclass
from functools import partial

from .distances import VerticalColumn
from .edits import ClusterEdit
from .layers import LayerReference
from .methods import METHODS
from .options import OptionSet, declare_option
from .summary import STATISTICS, SummarySpec
from .time_filters import HOUR_RANGE_PARSER, WEEKDAY_RANGE_PARSER, parse_date_or_datetime
from .units import Duration, Length
from .user_defined_names import UserDefinedName

DATE_ORDERS = {"dmy": "Day first", "mdy": "Month first", "ymd": "Year first"}


# Declares an option that controls how the time column is parsed or filtered.
_declare_time_option = partial(declare_option, required_options=("time",), affects_points=True)
_declare_vertical_option = partial(
    declare_option,
    "text",
    metavar="COLUMN:UNIT",
    item_parser=VerticalColumn.parse,
    placeholder="such as Z:m",
    affects_points=True,
)


@dataclass(frozen=True)
class ClusteringOptions(OptionSet):
    """The fields of `Settings`, which adds the rules among them."""

    eps: Length | None = declare_option(
        "distance",
        "Radius",
        "How close two points must be to count as neighbors, such as 250m or 1.5km. A larger "
        "radius gives fewer, bigger clusters and less noise. Suggested if left out.",
        placeholder="such as 250m; empty to suggest",
    )
    min_samples: float | None = declare_option(
        "amount",
        "Min. points",
        "The minimum number of points within the radius of a core point, itself included; with a "
        "weight, their minimum total weight. 5 if a radius is given, and otherwise suggested.",
    )
    scale: str = declare_option(
        "choice",
        "Suggest for",
        "What a suggested radius should show: broad regions or tight hot spots.",
        "regions",
        choices=("regions", "hotspots"),
    )
    method: str = declare_option(
        "choice",
        "Method",
        "dbscan uses one radius everywhere. hdbscan needs none, and finds clusters of different "
        "densities. scan tries zones of many sizes and shapes against a null model, and is the "
        "default with one unless a radius or a minimum is given.",
        "dbscan",
        choices={name: entry.title for name, entry in METHODS.items()},
    )
    min_cluster_size: int | None = declare_option(
        "count", "Min. cluster size", "Clusters with fewer points than this become noise."
    )
    max_diameter: Length | None = declare_option(
        "distance",
        "Max. width",
        "A cluster that is wider than this is clustered again at a stricter density, until its "
        "parts fit.",
        placeholder="such as 400m",
    )
    selection: str = declare_option(
        "choice",
        "Selection",
        "eom (excess of mass) selects the most stable clusters. leaf selects the leaves of the "
        "hierarchy, which splits a giant cluster.",
        "eom",
        choices={"eom": "Most lasting", "leaf": "Smallest (leaves)"},
    )
    merge_within: Length | None = declare_option(
        "distance",
        "Merge within",
        "Merge clusters that split only below this distance, such as 200m.",
        placeholder="such as 200m",
    )
    weight: str | None = declare_option(
        "column",
        "Weight",
        "A column of counts or amounts. A point is core when its neighbors' weights add up to "
        "the minimum.",
        affects_points=True,
    )
    group: str | None = declare_option(
        "column",
        "Group",
        "Only points with the same value in this column can be neighbors.",
        affects_points=True,
    )
    time: str | None = declare_option(
        "column",
        "Time",
        "A column of dates or times, or the columns YEAR,MONTH,DAY. Without a time gap, it only "
        "adds time statistics.",
        affects_points=True,
    )
    time_of_day: str | None = _declare_time_option(
        "column",
        "Time of day",
        "A column of clock times, such as 14:05, 2:05 PM or 1405, to join to the dates.",
    )
    time_eps: Duration | None = _declare_time_option(
        "duration",
        "Time gap",
        "Neighbors must also be this close in time, such as 2h or 7d.",
        placeholder="such as 2h or 7d",
    )
    date_order: str | None = _declare_time_option(
        "choice",
        "Date order",
        "The field order of a date such as 01/02/24, if every row is ambiguous.",
        choices=DATE_ORDERS,
        placeholder="Automatic",
    )
    time_digits: str | None = _declare_time_option(
        "choice",
        "Digits are",
        "The format of times that are plain numbers, if it is ambiguous.",
        choices=(*DATE_ORDERS, "ordinal", "years", "spreadsheet", "epoch"),
        placeholder="Automatic",
    )
    time_zone: str | None = _declare_time_option(
        "text",
        "Time zone",
        "Convert times to this zone, such as Europe/Amsterdam, for dates and hours. Times without "
        "an offset count as UTC.",
        metavar="ZONE",
        placeholder="As written",
    )
    since: str | None = _declare_time_option(
        "text",
        "From",
        "Keep only the rows from this date or time on.",
        metavar="DATE",
        item_parser=parse_date_or_datetime,
    )
    until: str | None = _declare_time_option(
        "text",
        "Until",
        "Keep only the rows up to the end of this date, or before this time.",
        metavar="DATE",
        item_parser=parse_date_or_datetime,
    )
    hours: str | None = _declare_time_option(
        "text",
        "Hours",
        "Keep only these hours. 22-3 is from 22:00 to 03:59.",
        item_parser=HOUR_RANGE_PARSER.parse,
        metavar="HOURS",
    )
    weekdays: str | None = _declare_time_option(
        "text",
        "Weekdays",
        "Keep only these days, such as mon-fri.",
        item_parser=WEEKDAY_RANGE_PARSER.parse,
        metavar="DAYS",
    )
    last: Duration | None = _declare_time_option(
        "duration",
        "Only the last",
        "Keep only the rows of a window of this length that ends with the data, such as 90d.",
        placeholder="such as 90d",
    )
    backtest: Duration | None = _declare_time_option(
        "duration",
        "Backtest",
        "Hold out the data's last stretch of this length, such as 365d, and count how many of its "
        "rows the clusters of the earlier ones catch.",
        placeholder="such as 365d",
    )
    period: str | None = declare_option(
        "choice",
        "Count by",
        "Count each cluster's points by period, and report its trend.",
        choices=("year", "month", "week", "day"),
        required_options=("time",),
    )
    recent: Duration | None = declare_option(
        "duration",
        "Recent",
        "Count each cluster's points in the last time window of this length, such as 28d, and in "
        "the preceding one.",
        placeholder="such as 28d",
        required_options=("time",),
    )
    track: str | None = _declare_time_option(
        "column",
        "Track",
        "The column that names each animal or vehicle, for visits and moves. Unlike a group, it "
        "lets tracks share a cluster. By default the group.",
    )
    max_gap: Duration | None = declare_option(
        "duration",
        "Visit gap",
        "A longer interval between two fixes of a track ends a visit. By default, 3 times the "
        "90th percentile of the track's sampling intervals.",
        placeholder="Automatic",
        required_options=("time",),
    )
    metric: str = declare_option(
        "choice",
        "Metric",
        "haversine is the great-circle distance, anywhere on Earth. planar is the Euclidean "
        "distance in the layer's own coordinates.",
        "haversine",
        choices=("haversine", "planar"),
        affects_points=True,
    )
    between: str = declare_option(
        "choice",
        "Measure between",
        "How lines and polygons are measured. With edges, a radius of 0 joins those that touch.",
        "centroids",
        choices=("centroids", "edges"),
        affects_points=True,
    )
    network: LayerReference | None = declare_option(
        "layer",
        "Network",
        "Use shortest-path distance along the lines of this layer, or the roads of an .osm.pbf.",
        affects_points=True,
    )
    max_snap: Length | None = declare_option(
        "distance",
        "Max. snap",
        "Points farther than this from every line are skipped. 50m if left out.",
        placeholder="50m",
        required_options=("network",),
        affects_points=True,
    )
    join_crossings: bool = declare_option(
        "switch",
        "Join crossings",
        "Connect lines that cross without a shared vertex. Otherwise such a crossing is a bridge.",
        False,
        required_options=("network",),
        affects_points=True,
    )
    depth: VerticalColumn | None = _declare_vertical_option(
        "Depth",
        "Measure in three dimensions, with depths below the surface, such as depth:km. Z is the "
        "geometry's Z coordinate.",
    )
    height: VerticalColumn | None = _declare_vertical_option(
        "Height", "Measure in three dimensions, with heights above the surface, such as Z:m."
    )
    border: str = declare_option(
        "choice",
        "Border points",
        "The cluster of a border point: the lowest-numbered one within the radius as in "
        "scikit-learn, that of the nearest core point, or none (noise).",
        "first",
        choices=("first", "nearest", "noise"),
    )
    outline: str = declare_option(
        "choice",
        "Outline",
        "The outline of a cluster: its concave hull or its convex hull.",
        "concave",
        choices=("concave", "convex"),
    )
    outlier_scores: bool = declare_option(
        "switch",
        "Outlier scores",
        "Score each point as k-distance / radius, and find the cluster nearest to each noise "
        "point.",
        False,
    )
    summarize: tuple[SummarySpec, ...] = declare_option(
        "list",
        "Summaries",
        f"Add a statistic of a column for each cluster: {', '.join(STATISTICS)}. Repeatable.",
        (),
        metavar="COLUMN:STATISTIC",
        item_parser=SummarySpec.parse,
    )
    cases: str | None = declare_option(
        "text",
        "Cases",
        "Cluster the rows that match this SQL condition, and compare them with the other rows as "
        "controls.",
        metavar="EXPRESSION",
        placeholder="such as kind = 'robbery'",
        affects_points=True,
    )
    population: str | None = declare_option(
        "column",
        "Population",
        "Test against the population at risk in this column: of the input, whose weight is then "
        "the case count, or of the population layer.",
        affects_points=True,
    )
    population_layer: LayerReference | None = declare_option(
        "layer",
        "Places",
        "Census units with populations, as polygons or points. Each point is assigned to a unit, "
        "and the units are clustered by their centroids.",
        required_options=("population",),
        affects_points=True,
    )
    study_area: LayerReference | None = declare_option(
        "layer",
        "Study area",
        "Test against complete spatial randomness within these polygons.",
        affects_points=True,
    )
    min_ratio: float | None = declare_option(
        "number",
        "Min. ratio",
        "A point is core only if observed / expected in its neighborhood is at least this.",
        metavar="R",
        placeholder="such as 2",
        max_value=1_000_000,
    )
    simulations: int | None = declare_option(
        "count",
        "Simulations",
        "The number of Monte Carlo replicates for the p-values: 999 by default, and 0 for none. "
        "With a time gap, it requests a space-time permutation test, and with a network, a test "
        "against an even spread by length.",
        min_value=0,
        max_value=999_999,
    )
    independent_rows: bool = declare_option(
        "switch",
        "Independent rows",
        "Resample single rows. By default, rows at one location move together, since they may be "
        "one incident or one household.",
        False,
        affects_points=True,
    )
    prospective: bool = declare_option(
        "switch",
        "Ongoing only",
        "Test for an outbreak now: keep only the clusters that reach the data's last day, and "
        "allow for the day of the week.",
        False,
        required_options=("time_eps",),
        affects_points=True,
    )
    seed: int = declare_option(
        "count", "Seed", "The random seed of the simulations.", 0, min_value=0
    )
    max_p: float | None = declare_option(
        "number",
        "Highest p",
        "Keep only the clusters with a p-value up to this.",
        metavar="P",
        placeholder="such as 0.05",
        min_value=0,
        max_value=1,
    )
    previous: LayerReference | None = declare_option(
        "result",
        "Earlier result",
        "A GeoPackage from geodbscan. Each cluster is marked as new, continued, merged or split, "
        "and inherits a user-defined name and a color.",
    )
    name_from: LayerReference | None = declare_option(
        "layer",
        "Names from",
        "Name each cluster for the polygon of this layer that contains most of it, or for the "
        "nearest line or point. By default, names come from reverse geocoding.",
    )
    name_column: str | None = declare_option(
        "column",
        "Name column",
        "The column of that layer with the names, unless it is called name.",
        required_options=("name_from",),
        layer_option="name_from",
    )
    name_at: tuple[UserDefinedName, ...] = declare_option(
        "list",
        "Typed names",
        "Give a name of your own to the cluster at a position. Repeatable.",
        (),
        metavar="LON,LAT=NAME",
        item_parser=UserDefinedName.parse,
    )
    edit: tuple[ClusterEdit, ...] = declare_option(
        "list",
        "Edits",
        "Merge, split or drop the clusters at some positions, such as 'merge 4.3,52.1 4.4,52.1'. "
        "Repeatable, and applied in order.",
        (),
        metavar="EDIT",
        item_parser=ClusterEdit.parse,
        is_sequence=True,
    )
    rank_by: str = declare_option(
        "text",
        "Rank by",
        "The column of the cluster table whose largest value gets rank 1. By default size, or "
        "weight_sum with a weight, or llr with a significance test.",
        metavar="COLUMN",
    )
    top: int | None = declare_option("count", "Top", "Keep only this many clusters, by rank.")
