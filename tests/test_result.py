import csv
import inspect
import pickle
import sys
import warnings
from dataclasses import replace

import pyogrio
import pytest

import geodbscan
from geodbscan.results.geometry import get_outlines
from geodbscan.settings import ReadOptions, Settings
from tests.factories import EARTHQUAKES_PATH, RINGS_PATH, SNOW_PATH, make_point_frame


def test_only_rejects_clusters_missing_from_result():
    full_result = geodbscan.cluster(SNOW_PATH, eps=30, min_samples=10)
    last_ranked_id = full_result.clusters["rank"].idxmax()
    top_result = geodbscan.cluster(SNOW_PATH, eps=30, min_samples=10, top=2)
    with pytest.raises(geodbscan.SettingError, match="not among the top 2"):
        top_result.only([last_ranked_id])
    assert set(top_result.without_top().only([last_ranked_id]).points.cluster_id) == {
        last_ranked_id
    }
    with pytest.raises(geodbscan.SettingError, match="not in this selection"):
        full_result.only([0]).only([1])
    assert list(full_result.only([0, 1]).only([1]).clusters.cluster_id) == [1]


def test_renamed_columns_add_notices():
    layer = make_point_frame([1] * 5, [1] * 5, weight=[2] * 5, n=[1] * 5, source_row=list("abcde"))
    result = geodbscan.cluster(layer, eps=1, weight="n", summarize="weight:sum")
    assert (result.clusters.weight_sum[0], result.clusters.weight_sum_1[0]) == (5, 10)
    assert result.notices == [
        "The summary weight:sum is named 'weight_sum_1', as 'weight_sum' is taken."
    ]
    assert list(result.only([0]).points.source_row_1) == list("abcde")
    assert any("'source_row_1'" in notice for notice in result.only([0]).notices)


@pytest.mark.parametrize(
    ("top", "expected_text"), [(1, None), (2, "2 clusters"), (3, "1 cluster "), (4, None)]
)
def test_top_cutoff_within_tie_adds_notice(top, expected_text):
    lon = [1] * 9 + [2] * 6 + [3] * 6 + [4] * 6 + [5] * 5
    notices = geodbscan.cluster(make_point_frame(lon, [1] * len(lon)), eps=1, top=top).notices
    assert [expected_text in notice for notice in notices] == ([True] if expected_text else [])


@pytest.mark.parametrize("options", [{"eps": 30, "outlier_scores": True}, {"method": "hdbscan"}])
def test_result_pickle_round_trip(options, tmp_path):
    result = geodbscan.cluster(SNOW_PATH, top=2, summarize="Count:sum", **options)
    restored = pickle.loads(pickle.dumps(result))
    assert restored.summary() == result.summary()
    assert restored.points.equals(result.points)
    assert restored.without_top().clusters.equals(result.without_top().clusters)
    restored.write(tmp_path / "copy.gpkg")


def test_replacing_labels_invalidates_cached_outlines():
    store = geodbscan.cluster(SNOW_PATH, eps=30, min_samples=10).store
    assert len(get_outlines(store).areas) == 6
    clustering = store.clustering._replace(labels=store.labels.clip(max=0))
    merged = replace(store, output=store.output._replace(clustering=clustering))
    assert len(get_outlines(merged).areas) == 1


def test_cluster_signature_lists_every_option():
    parameters = inspect.signature(geodbscan.cluster).parameters.values()
    keywords = {
        parameter.name: parameter.default
        for parameter in parameters
        if parameter.kind == parameter.KEYWORD_ONLY
    }
    options = (*Settings.list_options(), *ReadOptions.list_options())
    assert keywords == dict.fromkeys(["settings", *(option.name for option in options)])


def test_read_and_write_preserve_global_state(tmp_path):
    def get_global_state():
        pam_enabled = pyogrio.get_gdal_config_option("GDAL_PAM_ENABLED")
        journal_mode = pyogrio.get_gdal_config_option("OGR_SQLITE_JOURNAL")
        return (
            list(warnings.filters),
            pam_enabled,
            journal_mode,
            csv.field_size_limit(),
            list(sys.meta_path),
        )

    geodbscan.cluster(SNOW_PATH, eps=30).write(
        tmp_path / "a.gpkg"
    )  # Triggers the lazy imports first.
    geodbscan.cluster([tmp_path / "a.gpkg", EARTHQUAKES_PATH], eps=30)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        pyogrio.set_gdal_config_options({"GDAL_PAM_ENABLED": None})
        initial_state = get_global_state()
        geodbscan.cluster(tmp_path / "a.gpkg", eps=30).write(tmp_path / "b.gpkg")
        geodbscan.cluster(RINGS_PATH, metric="planar").write(tmp_path / "c.gpkg")
        assert get_global_state() == initial_state


def test_summary_includes_significant_count_and_changes(tmp_path):
    points = make_point_frame([5] * 20 + [6] * 20, [50] * 40, is_case=[True] * 20 + [False] * 20)
    geodbscan.cluster(points, eps=30).write(tmp_path / "a.gpkg")
    summary = geodbscan.cluster(
        points, eps=30, cases="is_case", independent_rows=True, previous=tmp_path / "a.gpkg"
    ).summary()
    assert summary["significant"] == 1
    assert summary["changes"] == {"continued": 1, "new": 0, "merged": 0, "split": 0, "gone": 1}


def test_report_of_saved_result_without_rows_is_refused(tmp_path):
    geodbscan.cluster(make_point_frame([5, 6], [50, 50]), eps=1, top=1).write(tmp_path / "a.gpkg")
    with pytest.raises(geodbscan.DataError, match="no rows for a map"):
        geodbscan.load(tmp_path / "a.gpkg").write_report(tmp_path / "a.pdf")
