"""The content of a report, for the PDF and the web page alike. A renderer adds maps and layout."""

from typing import NamedTuple

import numpy as np

from geodbscan_resources import GEONAMES_CREDIT

from ..data.arrays import Int64Array
from ..data.backtest import Backtest
from ..data.columns import SIGNIFICANCE_LEVEL
from ..formatting import Noun, format_count
from . import news, prose
from .cards import ClusterCard, build_cards, select_attributes
from .context import ReportContext
from .districts import District, find_districts
from .findings import describe_earlier_result, list_findings
from .geography import ReportGeography, build_geography
from .ranking import RankingTable, build_ranking, list_column_titles, list_columns

_DEFAULT_LISTED_COUNT = 20  # Of clusters, unless the settings name a `top`.
_DEFAULT_DISTRICT_COUNT = 10
_MAX_LISTED_COUNT = 100


class ReportSection(NamedTuple):
    """A map with its ranked table: of all the data, or of one district."""

    title: str
    summary: str
    ranking: RankingTable
    note: str
    points: Int64Array | None  # Those that a district's map frames, if it may.


class ReportChoices(NamedTuple):
    """What the table could list, and what the table and the cards do list."""

    column_titles: dict[str, str]
    columns: list[str]
    attributes: list[str]


class ReportModel(NamedTuple):
    """Plain text throughout, which a renderer must escape."""

    title: str
    scope: str
    findings: list[str]
    noun: Noun
    overview: ReportSection
    districts: list[ReportSection]
    full_ranking: RankingTable  # Of the overview, or of more clusters if they were asked for.
    chance_labels: set[int]  # The clusters in any table that are not significant.
    geography: ReportGeography
    backtest: Backtest | None
    backtest_note: str
    cards: list[ClusterCard]  # Of the overview's clusters.
    disclosure_rule: str
    method: str
    appendix: prose.Appendix | None
    note: str
    credits: list[str]
    choices: ReportChoices


def build_report_model(context: ReportContext, max_table_rows: int = 0) -> ReportModel:
    """Build the report. Its `full_ranking` has up to `max_table_rows` of the kept clusters."""
    settings = context.settings
    selected_labels = context.selected_labels.tolist()
    listed_labels = selected_labels[: min(settings.top or _DEFAULT_LISTED_COUNT, _MAX_LISTED_COUNT)]
    overview = _build_overview(context, listed_labels)
    districts = [_build_district(context, district) for district in find_districts(context)]
    district_labels = {label for section in districts for label in section.ranking.labels}
    all_labels = list(
        dict.fromkeys([*listed_labels, *selected_labels[:max_table_rows], *district_labels])
    )
    rows = dict(zip(all_labels, context.get_rows(all_labels), strict=True))
    all_labels.sort(key=lambda label: rows[label]["rank"])
    # Its curve has a step for each cluster, and so their counts.
    backtest = None if context.publication else context.tables.backtest
    backtest_note = ""
    if backtest:
        backtest_note = news.describe_backtest(
            backtest, settings, context.is_georeferenced, len(listed_labels), context.row_noun
        )
    source = context.result.build_metadata([], context.progress).source
    title = f"Clusters in {source}" if source else "Clusters"
    scope = prose.describe_scope(context)
    if context.options.noun:
        title = f"Clusters of {context.noun.plural}"
    if source and (context.options.noun or context.options.title):
        scope = f"{scope} · {source}"
    attributes = select_attributes(context)
    return ReportModel(
        title=context.options.title or title,
        scope=scope,
        findings=list_findings(context, listed_labels),
        noun=context.row_noun,
        overview=overview,
        districts=districts,
        full_ranking=build_ranking(context, all_labels) if max_table_rows else overview.ranking,
        chance_labels={
            label for label in all_labels if (rows[label].get("p_value") or 0) > SIGNIFICANCE_LEVEL
        },
        geography=build_geography(context, all_labels),
        backtest=backtest,
        backtest_note=backtest_note,
        cards=build_cards(context, listed_labels, attributes),
        disclosure_rule=prose.describe_disclosure_rule(context),
        method=prose.describe_method(context),
        appendix=prose.build_appendix(context),
        note=context.options.note or "",
        credits=[
            *context.store.input.distance.credits,
            *[GEONAMES_CREDIT] * context.is_georeferenced,
        ],
        choices=ReportChoices(list_column_titles(context), list_columns(context), [*attributes]),
    )


def _build_overview(context: ReportContext, labels: list[int]) -> ReportSection:
    note = ""
    if context.settings.previous:
        earlier_result = describe_earlier_result(context)
        note = news.describe_changes(
            context.result, earlier_result, not context.publication, context.progress
        )
    selected_count = len(context.selected_labels)
    summary = (
        f"The first {len(labels)} of {selected_count:,} clusters."
        if selected_count > len(labels)
        else ""
    )
    return ReportSection("", summary, build_ranking(context, labels), note, None)


def _build_district(context: ReportContext, district: District) -> ReportSection:
    labels = district.labels[
        : min(context.settings.top or _DEFAULT_DISTRICT_COUNT, _MAX_LISTED_COUNT)
    ]
    summary = format_count(len(district.labels), "cluster")
    if len(labels) < len(district.labels):
        summary = f"The top {len(labels)} of its {summary}"
    if not context.publication:
        listed_count = np.count_nonzero(np.isin(context.store.labels[district.points], labels))
        summary += (
            f", with {listed_count:,} of its {context.row_noun.format_count(len(district.points))}"
        )
    summary += ". Ranks are among all clusters."
    ranking = build_ranking(context, labels.tolist(), is_district=True)
    return ReportSection(
        district.title, summary, ranking, "", None if context.publication else district.points
    )
