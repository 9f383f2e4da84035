"""The sentences that describe a cluster's significance and its change."""

import math
from collections.abc import Mapping
from typing import Any

from ..data.columns import SIGNIFICANCE_LEVEL
from ..formatting import Noun, format_count
from ..results.disclosure.counts import WITHHELD
from ..settings import Settings
from ..settings.units import round_to_significant_digits
from .news import NEAR_THRESHOLD
from .value_format import format_amount, format_statistic

# The columns whose values the sentences hold.
VERDICT_COLUMNS = (
    "observed", "expected", "recurrence_days", "recent_count", "earlier_count", "recent_class",
    "change", "size_change", "added_count", "is_edited",
)  # fmt: skip

_RECENT_PHRASES = {
    "rising": "a real rise against all points",
    "falling": "a real fall against all points",
    "steady": "within chance",
}
_NOT_TESTED = "unmatched"
_CHANGE_PHRASES = {
    "new": "New since the earlier result",
    NEAR_THRESHOLD: "Lies near the threshold, and was no cluster before",
    _NOT_TESTED: "Matches no cluster of the earlier result",
    "continued": "Continues an earlier cluster",
    "merged": "Joins several earlier clusters",
    "split": "Split from an earlier cluster",
}


def format_verdict(row: Mapping[str, Any], settings: Settings, noun: Noun) -> str:
    """Format the sentences for a `row` of the cluster table, whose figures may be suppressed."""
    sentences = []
    if row.get("is_edited"):
        sentences.append(f"Edited by hand{', and so not tested' if settings.simulations else ''}.")
    if settings.null_model:
        excess = describe_excess(row, settings, noun)
        is_plain_count = not settings.weight and row["observed"] == row["size"]
        # A bare count would contradict the size.
        if excess and is_plain_count:
            sentences.append(f"{excess[0].upper()}{excess[1:]}.")
        elif excess:
            sentences.append(f"Its zone holds {excess}.")
        sentences.append(_describe_p_value(row["p_value"], settings.simulations or 0))
    if recurrence_days := row.get("recurrence_days"):
        interval = format_count(round(recurrence_days), "day")
        sentences.append(f"Daily runs would give one such signal in {interval} by chance.")
    if settings.recent:
        sentences.append(_describe_recent_counts(row, settings, noun))
    if settings.previous:
        sentences.append(_describe_change(row, noun))
    return " ".join(filter(None, sentences))


def describe_excess(row: Mapping[str, Any], settings: Settings, noun: Noun) -> str:
    """Describe the observed count beside the expected one, as a phrase."""
    observed = row["observed"]
    expected = row["expected"]
    is_weight = bool(settings.weight and not settings.population)
    if observed == WITHHELD:
        return ""
    if is_weight:
        observed_text = f"a total “{settings.weight}” of {format_statistic(observed)}"
    else:
        observed_text = format_amount(observed, noun)
    if expected == WITHHELD:
        return observed_text
    if expected >= 10:
        expected_text = f"{expected:,.0f}"
    else:
        expected_text = f"{round(expected, 1) or round_to_significant_digits(expected, 1):g}"
    verb = "was" if expected_text == "1" or is_weight else "were"
    return f"{observed_text} where {expected_text} {verb} expected"


def _describe_p_value(p_value: float | None, replicate_count: int) -> str:
    if p_value is None:
        return ""
    map_count = 100 if p_value >= 0.01 else 10 ** math.ceil(-math.log10(p_value) - 1e-9)
    is_lowest_possible = p_value * (replicate_count + 1) < 1.5
    frequency = f"{'at most ' if is_lowest_possible else ''}{round(p_value * map_count)}"
    return f"Chance gives a cluster this strong in {frequency} of {map_count:,} maps."


def _describe_recent_counts(row: Mapping[str, Any], settings: Settings, noun: Noun) -> str:
    duration = settings.recent
    if duration is None or row.get("recent_count") in (None, WITHHELD):
        return ""
    sentence = (
        f"{format_statistic(row['recent_count']).capitalize()} in the last {duration.long_label}"
    )
    if row["earlier_count"] not in (None, WITHHELD):
        sentence += (
            f", and {format_statistic(row['earlier_count'])} in the {duration.long_label} before"
        )
    if recent_class := row.get("recent_class" if settings.period else "trend_class"):
        sentence += f": {noun.replace_points(_RECENT_PHRASES.get(recent_class, recent_class))}"
    return f"{sentence}."


def format_change(row: Mapping[str, Any]) -> str:
    """Format a cluster's `change`, which is new only if it passes the test."""
    if row["change"] != "new":
        return str(row["change"])
    if (p_value := row.get("change_p_value")) is None:
        return _NOT_TESTED
    return "new" if p_value <= SIGNIFICANCE_LEVEL else NEAR_THRESHOLD


def _describe_change(row: Mapping[str, Any], noun: Noun) -> str:
    sentence = _CHANGE_PHRASES[format_change(row)]
    if (added_count := row.get("added_count")) not in (None, WITHHELD):
        sentence += f", with {format_amount(added_count, noun) if added_count else 'none'} added"
    return f"{sentence}."
