"""The sentences on what changed since a previous result, and on a backtest."""

from ..data.backtest import Backtest, BacktestStep
from ..formatting import POINT_NOUN, Noun, format_category_counts, format_count
from ..result import Result
from ..results.change_counts import count_changes, count_significant_changes
from ..results.change_significance import get_gone_clusters, mark_significant_changes
from ..runtime import Progress
from ..settings import Settings
from ..settings.units import round_to_significant_digits

NEAR_THRESHOLD = "near the threshold"

_MAX_LISTED_GONE = 10
_AREA_BASES = {
    "study_area": "the study area",
    "within": "the area filtered to",
    "convex_hull": "the convex hull of the earlier points",
}


def format_change_counts(result: Result, progress: Progress) -> str:
    """Format the counts of changes. Only those that pass the test are called new or gone."""
    counts = count_changes(result.cluster_table, result.settings.top, progress)
    unmatched_count = counts.pop("new") + counts.pop("gone")
    significant_counts = count_significant_changes(
        result.cluster_table, result.settings.top, progress
    )
    if significant_counts is None:
        return format_category_counts(counts | {"unmatched and not tested": unmatched_count})
    weak_count = unmatched_count - sum(significant_counts.values())
    return format_category_counts(significant_counts | counts | {NEAR_THRESHOLD: weak_count})


def describe_changes(
    result: Result, earlier_result: str, names_gone_clusters: bool, progress: Progress
) -> str:
    """Describe what changed since the previous result, which `earlier_result` refers to."""
    text = f"Since {earlier_result}: {format_change_counts(result, progress)}."
    gone_clusters = get_gone_clusters(result.store, progress)
    if gone_clusters is None or not names_gone_clusters:
        return text
    table = gone_clusters.statistics.filter(mark_significant_changes(gone_clusters.statistics))
    rows = table.sort_by("rank")[:_MAX_LISTED_GONE].to_pylist()
    titles = [" ".join(filter(None, (row.get("name"), f"(was #{row['rank']:,})"))) for row in rows]
    if unlisted_count := len(table) - len(rows):
        titles.append(f"and {unlisted_count:,} more")
    return f"{text} Gone: {', '.join(titles)}." if titles else text


def find_backtest_step(backtest: Backtest, max_count: int | None) -> BacktestStep:
    """Find the totals of the best `max_count` clusters, or of all."""
    return [step for step in backtest.steps if step.cluster_count <= (max_count or float("inf"))][
        -1
    ]


def describe_backtest(
    backtest: Backtest,
    settings: Settings,
    is_in_meters: bool,
    max_count: int | None = None,
    noun: Noun = POINT_NOUN,
) -> str:
    """Describe what the best `max_count` clusters, or all, caught beside a grid."""
    assert settings.backtest
    step = find_backtest_step(backtest, max_count)
    if not step.cluster_count:
        return "There is no hot spot to backtest."
    subject = "This hot spot covers"
    if step.cluster_count > 1:
        subject = f"These {format_count(step.cluster_count, 'hot spot')} cover"
    area_text = format_zone_area(step.area_km2, is_in_meters)
    if backtest.basis_area_km2:
        area_share = _format_share(step.area_km2 / backtest.basis_area_km2)
        area_text += f" ({area_share} of {noun.replace_points(_AREA_BASES[backtest.area_basis])})"
    return (
        f"{subject} {area_text} and held {_format_share(step.hits / backtest.test_rows)} of the "
        f"{noun.format_count(backtest.test_rows)} of the next {settings.backtest.long_label}. "
        f"{_compare_with_grid(step)}"
    )


def format_zone_area(area_km2: float, is_in_meters: bool) -> str:
    area = area_km2 if is_in_meters else area_km2 * 1e6
    number = f"{area:,.1f}" if 1 <= area < 100 else f"{round_to_significant_digits(area, 3):,.10g}"
    return f"{number} {'km²' if is_in_meters else 'square units'}"


def _format_share(share: float) -> str:
    return f"{share:.1%}" if share >= 0.001 or not share else "under 0.1%"


def _compare_with_grid(step: BacktestStep) -> str:
    grid_hits = round(step.grid_hits)
    if grid_hits == step.hits:
        return f"A plain grid of the same area did as well, with {grid_hits:,}."
    verdict = "better" if grid_hits > step.hits else "worse"
    return f"A plain grid of the same area did {verdict}: {grid_hits:,} against {step.hits:,}."
