"""The rule for small counts, and the grid of zones, against their definitions."""

import itertools

import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

import geodbscan
from geodbscan.errors import DataError, SettingError
from geodbscan.results.disclosure.counts import WITHHELD, SuppressionRule
from geodbscan.settings import Settings
from tests.factories import (
    ORIGINS,
    make_blob_offsets,
    make_point_frame,
    offsets_to_lonlat,
    raises_with_cli_message,
)
from tests.report.models import build_context, build_model

RULE = SuppressionRule(5)


@given(st.lists(st.integers(0, 7), min_size=1, max_size=5))
def test_published_series_determines_no_small_count(counts):
    """A reader knows the total, and which counts are small."""
    small_counts = [count for count in counts if 0 < count < 5]
    candidates = itertools.product(range(1, 5), repeat=len(small_counts))
    solutions = [values for values in candidates if sum(values) == sum(small_counts)]
    is_ambiguous = all(len({*values}) > 1 for values in zip(*solutions, strict=True))
    if RULE.can_publish_series(np.array(counts)):
        assert is_ambiguous
    else:
        assert not is_ambiguous or sum(small_counts) < 5


@given(st.integers(1, 12), st.integers(0, 12), st.integers(0, 12))
def test_no_small_count_follows_by_subtraction(recent_count, earlier_count, other_count):
    size = recent_count + earlier_count + other_count
    row = {"size": size, "recent_count": recent_count, "earlier_count": earlier_count}
    values = RULE.protect_row(row, Settings(eps=1, time="t", recent="90d"), None)
    shown = {name: value for name, value in values.items() if not isinstance(value, str)}
    remainder = shown.pop("size", 0) - sum(shown.values())
    assert not any(0 < count < 5 for count in (*shown.values(), remainder))


@pytest.mark.parametrize(
    ("case_count", "control_count", "expected_values"),
    [
        (4, 20, ["fewer than 5", 2.4, WITHHELD]),
        (20, 3, [20, WITHHELD, WITHHELD]),  # The expected count would give the controls.
        (20, 30, [20, 5.0, 4.0]),
    ],
)
def test_ratio_is_withheld_with_its_counts(case_count, control_count, expected_values):
    expected = (case_count + control_count) / 10
    row = {"size": case_count, "observed": case_count, "expected": expected}
    row["ratio"] = case_count / expected
    values = RULE.protect_row(row, Settings(cases="a = 1"), 0.1)
    assert [values[name] for name in ("observed", "expected", "ratio")] == expected_values


@pytest.mark.parametrize("origin", ORIGINS)
def test_zone_holds_enough_locations_and_ignores_their_positions(origin):
    rng = np.random.default_rng(3)
    lon, lat = offsets_to_lonlat(*origin, *make_blob_offsets(rng, 300, 400))
    result = geodbscan.cluster(make_point_frame(lon, lat), eps=120, min_samples=3)
    labels = range(result.store.cluster_count)
    zones = build_context(result, suppress_below=5).publication.get_zones(labels)
    locations = shapely.points(np.unique(np.column_stack([lon, lat]), axis=0))
    assert len(zones) > 5
    for zone in zones:
        assert zone.bounds[2] - zone.bounds[0] < 1 or abs(origin[1]) > 89
        copies = [shapely.affinity.translate(zone, shift) for shift in (-360, 0, 360)]
        assert shapely.intersects(shapely.union_all(copies), locations).sum() >= 5
    # Each vertex lies on a meridian of the fixed grid, whose finest cell is 360° / 2¹⁷.
    columns = shapely.get_coordinates(zones)[:, 0] / 360 * 2**17
    np.testing.assert_allclose(columns, columns.round(), atol=1e-6)


def test_suppression_is_default_only_with_cases_or_population():
    rng = np.random.default_rng(0)
    rows = make_point_frame(*rng.normal(10, 1e-3, (2, 90)), sick=[1, 0, 0] * 30)
    tested_result = geodbscan.cluster(rows, cases="sick = 1", simulations=19)
    assert "fewer than 5" in build_model(tested_result).disclosure_rule
    assert not build_model(tested_result, suppress_below=0).disclosure_rule
    assert not build_model(geodbscan.cluster(rows, eps=50)).disclosure_rule


def make_stacked_rows(sizes, **columns):
    east = np.repeat(np.arange(len(sizes)) * 3000, sizes) + np.arange(sum(sizes)) / 10
    return make_point_frame(*offsets_to_lonlat(179.95, -17, east, 0), **columns)


def read_published_table(result, tmp_path):
    result.write_table(tmp_path / "a.csv", suppress_below=5)
    return pd.read_csv(tmp_path / "a.csv", dtype=str)


def test_weight_or_mean_of_few_rows_is_withheld(tmp_path):
    rows = make_stacked_rows([1, 20], salary=[81234] + [900] * 20, tip=[None] * 20 + [73219])
    result = geodbscan.cluster(rows, eps=50, weight="salary", summarize="tip:mean")
    table = read_published_table(result, tmp_path)
    assert list(table["weight_sum"]) == [WITHHELD, "18000"]
    assert list(table["tip_mean"]) == [WITHHELD] * 2
    assert "81,234" not in str(build_model(result, suppress_below=5).findings)
    assert "%" not in build_model(result, suppress_below=5).findings[0]


def test_order_of_small_clusters_ignores_their_sizes(tmp_path):
    result = geodbscan.cluster(make_stacked_rows([2, 4, 9, 3, 4]), eps=50, min_samples=2)
    table = read_published_table(result, tmp_path)
    assert list(table["cluster_id"]) == ["2", "0", "1", "3", "4"]
    assert build_model(result, suppress_below=5).overview.ranking.labels == [2, 0, 1, 3, 4]
    assert (table["longitude"].astype(float).abs().between(179.5, 180)).all()


def test_no_day_is_published():
    days = ["2022-01-02"] * 12 + ["2022-02-01"] * 12
    rows = make_stacked_rows([24], t=days, day=["25/12/2023"] * 24, score=np.arange(24) + 0.5)
    result = geodbscan.cluster(rows, eps=50, time="t", period="week", where="score <> 70.50")
    (card,) = build_model(result, suppress_below=5, card_attribute="day").cards
    assert "25/12" not in str(card.facts)
    assert (card.chart[1], card.chart[2].tolist()) == (["2022-01", "2022-02"], [12, 12])
    with raises_with_cli_message(SettingError, "--pages-by: 'day' holds days"):
        build_model(result, suppress_below=5, pages_by="day")
    filtered_result = geodbscan.cluster(rows, eps=50, where="score <> 7.50")
    assert build_model(filtered_result, suppress_below=5).scope.endswith("filtered")


def test_too_few_locations_are_refused():
    result = geodbscan.cluster(make_point_frame([5] * 9, [50] * 9), eps=9)
    with raises_with_cli_message(DataError, "1 distinct location, too few"):
        build_model(result, suppress_below=5)


def test_each_context_cell_holds_enough_locations():
    lon, lat = offsets_to_lonlat(-2.6, 53.6, *make_blob_offsets(np.random.default_rng(1), 900, 900))
    result = geodbscan.cluster(make_point_frame(lon, lat), eps=120)
    rings = build_model(result, suppress_below=5).geography.context_cells.rings
    cells = shapely.polygons(np.column_stack([rings.x, rings.y]).reshape(-1, 5, 2))
    locations = shapely.points(np.unique(np.column_stack([lon, lat]), axis=0))
    counts = shapely.contains(cells[:, None], locations).sum(axis=1)
    assert counts.min() >= 5
    assert counts.sum() >= 0.8 * len(locations)


def test_chart_is_left_out_beside_recent_count():
    rows = make_stacked_rows([24], t=["2022-01-02"] * 12 + ["2022-03-01"] * 12)
    options = {"eps": 50, "time": "t", "period": "month"}
    results = geodbscan.cluster(rows, **options), geodbscan.cluster(rows, **options, recent="28d")
    charts = [build_model(result, suppress_below=5).cards[0].chart for result in results]
    assert [chart is None for chart in charts] == [False, True]


def test_day_as_group_is_withheld(tmp_path):
    rows = make_stacked_rows([12, 9], day=["25/12/2023"] * 12 + ["other"] * 9)
    table = read_published_table(geodbscan.cluster(rows, eps=50, group="day"), tmp_path)
    assert list(table["group"]) == [WITHHELD, "other"]
    assert "25/12" not in table.to_csv()


def test_threshold_of_one_names_no_range_of_counts():
    rule = build_model(
        geodbscan.cluster(make_stacked_rows([9]), eps=50), suppress_below=1
    ).disclosure_rule
    assert "at least 1 location." in rule
    assert "Counts" not in rule
