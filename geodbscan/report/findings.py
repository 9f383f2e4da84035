"""The sentences that open a report: what was found, what is news, and how the backtest did."""

from collections.abc import Sequence

import numpy as np

from ..data.arrow import to_float64, to_numpy
from ..data.columns import SIGNIFICANCE_LEVEL, get_output_column
from ..formatting import format_count, format_percentage
from ..results.change_counts import count_significant_changes
from ..results.disclosure.counts import WITHHELD
from ..results.p_values import get_p_values
from . import news
from .context import ClusterRow, ReportContext
from .prose import describe_dates
from .ranking import format_cell, format_heading
from .value_format import format_amount, format_statistic
from .verdict import describe_excess, format_change

_MAX_NAMED_COUNT = 2


def list_findings(context: ReportContext, listed_labels: Sequence[int]) -> list[str]:
    """List two or three sentences. Each holds only what a test supports, or a plain count."""
    if not context.store.cluster_count:
        return [f"No cluster was found among {_describe_total(context)}."]
    first, leader = (_describe_test if context.settings.simulations else _describe_clusters)(
        context, listed_labels
    )
    later_sentences = [
        _describe_news(context, listed_labels),
        _describe_backtest(context, len(listed_labels)),
    ]
    later_sentences = [*filter(None, later_sentences)]
    hint = context.result.hint
    if hint and "study_area" in hint.changes:
        leader = (
            f"The {context.noun.plural} are spread about as evenly as random ones, so these "
            "clusters may be no more than chance."
        )
        return [first, leader, *later_sentences[:1]]
    return [first, *([leader] if leader and len(later_sentences) < 2 else []), *later_sentences]


def _conjugate_be(count: int) -> str:
    return "is" if count == 1 else "are"


def _refer_to(row: ClusterRow) -> str:
    return f"{row['name']} (#{row['rank']:,})" if row["name"] else f"#{row['rank']:,}"


def _describe_total(context: ReportContext) -> str:
    settings = context.settings
    if settings.weight and not context.counts_by_weight:
        return f"the total “{settings.weight}”"
    if not context.is_total_shown or context.result.layer.is_partial_result:
        return f"the {context.noun.plural}"
    total = context.store.prepared.points.total_weight
    return f"the {format_amount(round(total) if total > 100 else total, context.noun)}"


def _format_share(context: ReportContext, labels: Sequence[int]) -> str:
    """Format the share of all points in the clusters `labels`, or "" if it may not be published."""
    column = context.result.cluster_table.get_column(context.settings.size_column, context.progress)
    amounts = to_float64(column)[list(labels)]
    prefix = ""
    if context.result.layer.is_partial_result:  # Its total is that of the saved clusters.
        return ""
    if publication := context.publication:
        is_shown = np.array([*map(publication.is_amount_shown, labels)])
        if not (is_shown.any() and publication.is_total_safe):
            return ""
        prefix = "" if is_shown.all() else "at least "
        amounts = amounts[is_shown]
    percentage = format_percentage(amounts.sum(), context.store.prepared.points.total_weight or 1)
    return percentage if "under" in percentage or "over" in percentage else prefix + percentage


def _describe_clusters(context: ReportContext, listed_labels: Sequence[int]) -> tuple[str, str]:
    cluster_count = context.store.cluster_count
    subject = format_count(cluster_count, "cluster")
    first = f"{subject} {'was' if cluster_count == 1 else 'were'} "
    first += "saved from a larger result" if context.result.layer.is_partial_result else "found"
    if share := _format_share(context, range(cluster_count)):
        verb = "holds" if cluster_count == 1 else "hold"
        first = f"{subject} {verb} {share} of {_describe_total(context)}"
        if 0 < len(listed_labels) < cluster_count and (
            top_share := _format_share(context, listed_labels)
        ):
            first += f", and the {len(listed_labels):,} listed here {top_share}"
    if not listed_labels:
        return f"{first}.", ""
    (row,) = context.get_rows(listed_labels[:1])
    rank_by = context.settings.rank_by
    if rank_by == "size":
        amount = format_amount(row["size"], context.row_noun)
        return f"{first}.", f"The largest is {_refer_to(row)}, with {amount}."
    column = get_output_column(rank_by)
    is_readable = rank_by != "llr" and row.get(rank_by) not in (None, WITHHELD)
    value = format_cell(context, column, row) if is_readable else ""
    heading = format_heading(context, column)
    if rank_by == "recent_count" and value and (window := context.settings.recent):
        amount = format_amount(row[rank_by], context.row_noun)
        return (
            f"{first}.",
            f"{_refer_to(row)} had the most in the last {window.long_label}: {amount}.",
        )
    return (
        f"{first}.",
        f"By {heading.lower()}, {_refer_to(row)} comes first{value and f', with {value}'}.",
    )


def _describe_test(context: ReportContext, listed_labels: Sequence[int]) -> tuple[str, str]:
    store = context.store
    p_values = get_p_values(store, context.progress)
    significant_labels = np.flatnonzero(p_values <= SIGNIFICANCE_LEVEL).tolist()
    if not np.isfinite(p_values).any():
        return _describe_clusters(context, listed_labels)
    ranks = context.result.cluster_table.get_ranks(context.progress)
    (row,) = context.get_rows([int(np.lexsort((ranks, p_values))[0])])
    p_text = f"p = {format_statistic(float(f'{row["p_value"]:.2g}'))}"
    if not significant_labels:
        if untested_count := int(np.isnan(p_values).sum()):
            subject = f"{format_count(untested_count, 'edited cluster')} could not be tested"
            return f"{subject}. Of the others, none is stronger than chance would give.", ""
        first = f"No cluster among {_describe_total(context)} is stronger than chance would give."
        return first, f"The strongest candidate is {_refer_to(row)}, with {p_text}."
    is_single = len(significant_labels) == 1
    subject = format_count(len(significant_labels), "cluster")
    predicate = f"{_conjugate_be(len(significant_labels))} stronger than chance would give"
    if share := _format_share(context, significant_labels):
        first = f"{subject} {predicate}, with {share} of {_describe_total(context)}."
    else:
        first = f"{subject} among {_describe_total(context)} {predicate}."
    excess = describe_excess(row, context.settings, context.noun)
    details = f"{excess} ({p_text})" if excess else p_text
    return first, f"{'It' if is_single else 'The strongest'} is {_refer_to(row)}, with {details}."


def _name_clusters(context: ReportContext, labels: Sequence[int]) -> str:
    names = " and ".join(map(_refer_to, context.get_rows(labels[:_MAX_NAMED_COUNT])))
    return f"{', led by' if len(labels) > _MAX_NAMED_COUNT else ':'} {names}"


def _describe_news(context: ReportContext, listed_labels: Sequence[int]) -> str:
    """Describe the tested changes since the earlier result, and the tested trends."""
    clauses = [_describe_changes(context), _describe_trends(context, listed_labels)]
    text = "; ".join(filter(None, clauses))
    return text and f"{text[0].upper()}{text[1:]}."


def _describe_changes(context: ReportContext) -> str:
    result = context.result
    if not context.settings.previous:
        return ""
    since = f"since {describe_earlier_result(context)}"
    counts = count_significant_changes(result.cluster_table, context.settings.top, context.progress)
    if counts is None:
        return f"the changes {since} could not be tested"
    if not any(counts.values()):
        return f"{since}, no cluster is new or gone by more than chance"
    changes = context.tables.clusters.select(["change", "change_p_value"]).to_pylist()
    new_labels = [
        label
        for label in context.selected_labels.tolist()
        if format_change(changes[label]) == "new"
    ]
    parts = []
    if gone_count := counts["gone"]:
        parts.append(f"{format_count(gone_count, 'cluster')} {_conjugate_be(gone_count)} gone")
    if new_count := len(new_labels):
        subject = f"{format_count(new_count, 'cluster')} {_conjugate_be(new_count)}"
        parts.append(f"{subject} new{_name_clusters(context, new_labels)}")
    return f"{since}, {' and '.join(parts)}" if parts else ""


def describe_earlier_result(context: ReportContext) -> str:
    """Refer to the earlier result by the dates of its rows, if it has any."""
    previous = context.store.previous
    dates = describe_dates(previous.prepared, bool(context.publication)) if previous else ""
    return f"the result for {dates}" if dates else "the earlier result"


def _describe_trends(context: ReportContext, listed_labels: Sequence[int]) -> str:
    """Describe the recent changes if any passes its test, and otherwise the trends."""
    table = context.tables.clusters
    window = context.settings.recent
    periods = {"trend_class": ""}
    if window:
        periods = {"recent_class": f" in the last {window.long_label}"} | periods
    tested_counts = []
    for name, period in periods.items():
        if name not in table.column_names:
            continue
        classes = to_numpy(table[name].fill_null(""))[list(listed_labels)]
        tested_counts.append(np.count_nonzero(classes != ""))
        rising, falling = (
            np.compress(classes == direction, listed_labels).tolist()
            for direction in ("rising", "falling")
        )
        clauses = [
            f"{len(labels):,} {_conjugate_be(len(labels))} {direction}"
            for direction, labels in (("falling", falling), ("rising", rising))
            if labels
        ]
        if clauses:
            names = _name_clusters(context, rising) if rising else ""
            share = f"as a share of all {context.noun.plural}{period}"
            return f"of the {len(listed_labels):,} listed, {' and '.join(clauses)} {share}{names}"
    if not (tested_count := max(tested_counts, default=0)):
        return ""
    subject = "listed" if tested_count == len(listed_labels) else "with enough to test"
    return f"of the {tested_count:,} {subject}, none is rising or falling by more than chance"


def _describe_backtest(context: ReportContext, listed_count: int) -> str:
    backtest = context.tables.backtest
    window = context.settings.backtest
    if not (backtest and window and listed_count):
        return ""
    step = news.find_backtest_step(backtest, listed_count)
    if publication := context.publication:
        counts = step.hits, backtest.test_rows - step.hits, round(step.grid_hits)
        if any(map(publication.rule.is_small, counts)):
            return "The backtest's counts are too small to publish."
    return (
        f"In a backtest, the top {step.cluster_count:,} held {step.hits:,} of the "
        f"{context.row_noun.format_count(backtest.test_rows)} of the next {window.long_label}, "
        f"where a plain grid of the same area held {round(step.grid_hits):,}."
    )
