"""A report's sentences on its scope and method, and its appendix, as plain text."""

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..formatting import Noun, format_column_title, format_count, format_percentage
from ..preprocessing.prepared import PreparedPoints
from ..result import Result
from ..results.disclosure.conditions import names_rare_value
from ..results.periods import find_date_range
from ..settings import ReadOptions, Settings, code_generation
from ..settings.labels import format_as_label
from .context import ReportContext
from .value_format import format_amount

_NULL_MODEL_PHRASES = {
    "cases": "the share of cases among all rows",
    "population": "the population",
    "study_area": "an even spread over the study area",
    "network": "an even spread along the network",
    "times": "the same places at other times",
}


def describe_scope(context: ReportContext) -> str:
    """Describe the dates, counts and filters of the result."""
    result = context.result
    store = context.store
    settings = context.settings
    read_options = result.read_options
    selected_count = len(context.selected_labels)
    clusters_text = format_count(store.cluster_count, "cluster")
    if selected_count < store.cluster_count:
        clusters_text = f"{'Top ' if settings.top else ''}{selected_count:,} of {clusters_text}"
    if context.is_total_shown:
        clusters_text += (
            f" in {format_amount(context.protect_count(len(store.labels)), context.row_noun)}"
        )
    cases = _format_condition(context, settings.cases)
    parts = [
        describe_dates(store.prepared, bool(context.publication)),
        clusters_text,
        *_describe_excluded_rows(context),
        "edited by hand" if _count_applied_edits(result) else "",
        "part of a larger result" if result.layer.is_partial_result else "",
        cases and f"cases: {cases}",
        read_options.where and (_format_condition(context, read_options.where) or "filtered"),
        f"inside {read_options.within.path.stem}" if read_options.within else "",
        settings.hours and f"hours {settings.hours}",
        settings.weekdays,
    ]
    return " · ".join(filter(None, parts))


def _format_condition(context: ReportContext, expression: str | None) -> str:
    """Return an SQL condition, or "" if disclosure control finds a rare value in it."""
    layer = context.result.layer
    if expression and (publication := context.publication):
        table = (
            layer.attributes if layer.unfiltered_attributes is None else layer.unfiltered_attributes
        )
        if context.store.saved or names_rare_value(expression, table, publication.rule):
            return ""
    return expression or ""


def _describe_excluded_rows(context: ReportContext) -> list[str]:
    """Describe the rows that are no points: the controls, and those that were skipped."""
    summary = context.result.summarize_clustering()
    parts = []
    if control_count := summary["controls"]:
        parts.append(
            format_amount(context.protect_count(control_count), Noun("control", "controls"))
        )
    if skipped_count := summary["skipped"]:
        count = context.protect_count(skipped_count)
        share = f" ({format_percentage(skipped_count, summary['rows'])})" * (count == skipped_count)
        parts.append(f"{format_amount(count, Noun('row', 'rows'))}{share} skipped")
    return parts


def describe_dates(prepared: PreparedPoints, is_by_month: bool) -> str:
    if not (prepared.times and np.isfinite(prepared.times.wall_clock).any()):
        return ""
    date_range = prepared.get_cached(find_date_range)
    times = np.array([date_range.start, date_range.end - 1]).astype("M8[ms]")
    return " to ".join(dict.fromkeys(map(str, times.astype("M8[M]" if is_by_month else "M8[D]"))))


def describe_disclosure_rule(context: ReportContext) -> str:
    if not context.publication:
        return ""
    rule = context.publication.rule
    sentences = [
        "To protect privacy, no single point is shown. A cluster is drawn as the cells of a fixed "
        f"grid, its zone holding at least {format_count(rule.threshold, 'location')}.",
        rule.threshold > 1
        and f"Counts from 1 to {rule.threshold - 1:,} read “{rule.small_text}”, and figures from "
        "which they could be worked out are withheld.",
        "Times are no finer than a month.",
    ]
    return context.noun.replace_points(" ".join(text for text in sentences if text))


def describe_method(context: ReportContext) -> str:
    result = context.result
    settings = result.settings
    sentences = [
        settings.null_model
        and f"Expected counts come from {_NULL_MODEL_PHRASES[settings.null_model]}.",
        settings.min_ratio and f"A neighborhood must hold {settings.min_ratio:g} times those.",
        settings.simulations
        and f"p is how often {settings.simulations:,} simulated maps with no real cluster gave one "
        "as strong anywhere. It says nothing of a cause.",
        settings.simulations and _describe_sampling_unit(settings),
        settings.prospective
        and "Only clusters that reach the data's last day count, and each day of the week is "
        "compared with itself.",
        settings.max_diameter
        and "A cluster over "
        f"{result.store.prepared.metric.format_length(settings.max_diameter)} wide is split.",
        _describe_edits(result),
        settings.has_trend
        and "An arrow means that a cluster's share of all points rises or falls by more than "
        "chance, at a false discovery rate of 5%. Steady means that no such change is shown.",
        settings.previous
        and "A cluster continues an earlier one if half of the dense part of either lies at the "
        "other. It is new or gone only if its points changed by more than chance, and otherwise "
        "lies near the threshold.",
        settings.backtest
        and "The backtest counts the later points within the radius of a cluster's dense part. The "
        "grid takes the squares, twice the radius wide, that had the most points.",
    ]
    first_sentences = [
        _describe_algorithm(result, context.row_noun),
        _describe_distance(settings),
        settings.group and f"Each “{format_column_title(settings.group)}” is clustered by itself.",
    ]
    texts = (context.row_noun.replace_points(str(sentence)) for sentence in sentences if sentence)
    return " ".join([*filter(None, first_sentences), *texts])


def _count_applied_edits(result: Result) -> dict[str, int]:
    """Count the edits by operation. A loaded result does not know which of them lapsed."""
    edits = result.settings.edit
    obstacles = result.store.edits.obstacles if result.store.edits else [None] * len(edits)
    return Counter(
        edit.operation for edit, obstacle in zip(edits, obstacles, strict=True) if not obstacle
    )


def _describe_edits(result: Result) -> str:
    counts = _count_applied_edits(result)
    if not counts:
        return ""
    nouns = {"merge": "merge", "split": "split", "drop": "dropped cluster"}
    counts_text = ", ".join(format_count(count, nouns[name]) for name, count in counts.items())
    consequence = " An edited cluster has no p." if result.settings.simulations else ""
    return f"The clusters were then edited by hand: {counts_text}.{consequence}"


def _describe_sampling_unit(settings: Settings) -> str:
    if settings.population and not settings.population_layer:
        return "It assumes that cases are independent."
    if settings.independent_rows:
        return "It assumes that rows are independent."
    unit = "place and time" if settings.time_eps else "place"
    return f"Rows at one {unit} may be one incident, and so count for less in p than separate ones."


def _describe_algorithm(result: Result, noun: Noun) -> str:
    settings = result.settings
    if settings.method == "scan":
        return (
            "A cluster is a zone with more cases than expected: the strongest among disks, strips "
            "and rings of all sizes, joined where they touch (an adaptive scan). Its relative risk "
            "is likely too high, since the zone was chosen for being high."
        )
    if not settings.eps:
        return (
            f"A cluster is a group of at least {settings.min_cluster_size:,} {noun.plural} that "
            "is denser than its surroundings (HDBSCAN)."
        )
    unit = f"in “{settings.weight}”" if settings.weight else noun.plural
    radius = result.store.prepared.metric.format_length(settings.eps)
    time_gap = f" and {settings.time_eps.label}" if settings.time_eps else ""
    return (
        f"A cluster grows from {noun.plural} that have at least {settings.min_samples:,} "
        f"{unit} within {radius}{time_gap}, themselves included, and takes in all that they reach "
        "(DBSCAN)."
    )


def _describe_distance(settings: Settings) -> str:
    is_planar = settings.metric == "planar"
    surface = "on the layer's own grid" if is_planar else "on the ground"
    if settings.network:
        return f"Distances are the shortest ways along {settings.network.path.name}, {surface}."
    if vertical := settings.depth or settings.height:
        return f"Distances are straight lines in three dimensions, with “{vertical.column}”."
    if settings.between == "edges":
        return f"Distances are from edge to edge, {surface}."
    if is_planar:
        return f"Distances are straight lines {surface}."
    return "Distances are along the ground."


class Appendix(NamedTuple):
    """What an analyst needs to repeat the result."""

    notices: list[str]
    setting_rows: list[tuple[str, str]]  # Labels and values.
    command: str


def build_appendix(context: ReportContext) -> Appendix | None:
    """Build the appendix, with file names for paths. Under disclosure control there is none."""
    if context.publication:
        return None
    result = context.result
    metadata = result.build_metadata([], context.progress)
    settings = Settings.from_mapping(metadata.settings)
    read_options = ReadOptions.from_mapping(metadata.reading)
    setting_rows = [
        (
            context.row_noun.replace_points(option.label),
            "; ".join(map(str, value)) if isinstance(value, tuple) else str(value),
        )
        for option, value in (*read_options.iter_non_default(), *settings.iter_non_default())
        if option.name not in ("edit", "name_at")  # The command has their coordinates.
    ]
    names = [metadata.source] if result.store.saved else [path.name for path in result.layer.paths]
    paths = [Path(name) for name in names if name and not name.endswith(" more")] or [Path("INPUT")]
    notices = result.summarize_clustering(format_as_label)["notices"]
    return Appendix(
        # An example in a notice is the value of a single row.
        [
            context.row_noun.replace_points(re.sub(r"(?s), such as .*", ".", notice))
            for notice in notices
        ],
        setting_rows,
        code_generation.generate_command(paths, read_options, settings, width=96),
    )
