"""The sentences that open a report, and its districts."""

import geopandas as gpd
import numpy as np
import pytest
import shapely

import geodbscan
from geodbscan.errors import SettingError
from tests.factories import (
    SNOW_PATH,
    make_point_frame,
    offsets_to_lonlat,
    raises_with_cli_message,
    read_input,
)
from tests.report.models import build_model


def make_uniform_rows(seed, row_count=1500):
    rng = np.random.default_rng(seed)
    return make_point_frame(
        *offsets_to_lonlat(-87.7, 41.8, *rng.uniform(0, 3000, (2, row_count))),
        is_case=(rng.random(row_count) < 0.3).astype(int),
        day=np.datetime64("2020-01-01") + rng.integers(0, 1461, row_count),
    )


def test_findings_give_shares_of_cluster_table():
    result = geodbscan.cluster(SNOW_PATH, eps=30, min_samples=10, top=2)
    all_sizes = result.without_top().clusters["size"].sort_values(ascending=False)
    first, second = build_model(result, noun="death").findings
    assert first == (
        f"6 clusters hold {all_sizes.sum() / 324:.0%} of the 324 deaths, and the 2 listed here "
        f"{all_sizes[:2].sum() / 324:.0%}."
    )
    assert second.endswith(f"(#1), with {all_sizes.max()} deaths.")


def test_noise_gives_no_finding():
    """Each claim is tested at 5%, so more than 2 of 10 would be far beyond chance."""
    test_texts = []
    trend_texts = []
    for seed in range(10):
        rows = make_uniform_rows(seed)
        tested = geodbscan.cluster(rows, cases="is_case = 1", simulations=99)
        test_texts.append(build_model(tested).findings[0])
        dated = geodbscan.cluster(rows, eps=130, min_samples=12, time="day", period="year")
        trend_texts.append(" ".join(build_model(dated).findings))
    assert sum(not text.startswith("No cluster") for text in test_texts) <= 2
    assert sum("is rising as" in text or "are rising" in text for text in trend_texts) <= 2
    assert all("may be no more than chance" in text for text in trend_texts)


def test_planted_rise_is_named():
    rng = np.random.default_rng(1)
    offsets = rng.normal(0, 20, (2, 900)) + np.repeat([0, 2000, 4000], 300)
    days = rng.integers(0, 1461, 900)
    days[:300] = 1461 * rng.random(300) ** 0.4
    rows = make_point_frame(
        *offsets_to_lonlat(-87.7, 41.8, *offsets), day=np.datetime64("2020-01-01") + days
    )
    result = geodbscan.cluster(rows, eps=100, time="day", period="year")
    rank = result.clusters.set_index("cluster_id")["rank"][result.points["cluster_id"][0]]
    text = build_model(result).findings[-1]
    assert "1 is rising as a share of all points: " in text
    assert text.endswith(f"(#{rank}).")


def test_findings_claim_nothing_of_untested_or_unsaved_clusters(tmp_path):
    result = geodbscan.cluster(make_uniform_rows(0), eps=130, cases="is_case = 1", simulations=19)
    first = build_model(result.merge([0, 1])).findings[0]
    assert first.startswith("1 edited cluster could not be tested.")
    geodbscan.cluster(SNOW_PATH, eps=30, min_samples=10, top=1).write(tmp_path / "top.gpkg")
    first = build_model(geodbscan.load(tmp_path / "top.gpkg")).findings[0]
    assert first == "1 cluster was saved from a larger result."


def test_recent_rise_is_named_where_trend_is_steady():
    rng = np.random.default_rng(2)
    offsets = rng.normal(0, 20, (2, 900)) + np.repeat([0, 2000, 4000], 300)
    days = rng.integers(0, 1461, 900)
    days[:40] = rng.integers(1435, 1461, 40)
    rows = make_point_frame(
        *offsets_to_lonlat(-87.7, 41.8, *offsets), day=np.datetime64("2020-01-01") + days
    )
    result = geodbscan.cluster(rows, eps=100, time="day", period="year", recent="28d")
    assert (
        "1 is rising as a share of all points in the last 28 days: "
        in build_model(result).findings[-1]
    )


def test_each_district_lists_its_own_top_clusters():
    sizes = [30, 25, 20, 9, 8, 7]
    east = np.repeat(np.arange(6) * 1000, sizes)
    districts = np.repeat([10, 10, 10, 2, 2, 2], sizes)
    districts[0] = 2  # A stray row does not move its cluster.
    rows = make_point_frame(*offsets_to_lonlat(-87.7, 41.8, east, 0), ward=districts)
    model = build_model(geodbscan.cluster(rows, eps=50, top=2), pages_by="WARD")
    ranks = {
        section.title: [number for number, _ in section.ranking.numbers_and_names]
        for section in model.districts
    }
    assert ranks == {"Ward 2": ["4", "5"], "Ward 10": ["1", "2"]}


def test_named_lines_say_where_to_go():
    lines = shapely.linestrings([[(24.9, 60), (24.9, 60.01)], [(24.89, 60.005), (24.91, 60.005)]])
    streets = gpd.GeoDataFrame({"name": ["Long St", "Cross St"]}, geometry=lines, crs=4326)
    rows = make_point_frame([24.9] * 9, 60.0048 + 1e-4 * np.arange(9))
    model = build_model(geodbscan.cluster(rows, eps=50), [read_input(streets)])
    assert model.cards[0].facts[0].text == "Long St at Cross St"
    named_result = geodbscan.cluster(rows, eps=50, name_from=streets)
    assert list(named_result.clusters["name"]) == ["Long St at Cross St"]


@pytest.mark.parametrize("name", ["pages_by", "report_column", "card_attribute"])
def test_unknown_column_names_its_option(name):
    with raises_with_cli_message(SettingError, f"^--{name.replace('_', '-')}: .*nowhere"):
        build_model(geodbscan.cluster(SNOW_PATH, eps=30), **{name: "nowhere"})


def test_noun_reaches_appendix():
    result = geodbscan.cluster(SNOW_PATH, method="hdbscan", min_cluster_size=10)
    appendix = build_model(result, noun="death").appendix
    text = str([appendix.notices, appendix.setting_rows])
    assert "Min. deaths" in text
    assert "points" not in text
