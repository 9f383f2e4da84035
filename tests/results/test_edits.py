"""Merging, splitting and dropping clusters."""

import itertools
import pickle

import geopandas as gpd
import numpy as np
import pytest
import shapely

import geodbscan
from geodbscan.errors import DataError, SettingError
from geodbscan.results.cuts import compute_side_mask
from geodbscan.settings.edits import ClusterEdit, Cut
from tests import reference
from tests.factories import ORIGINS, SNOW_PATH, make_point_frame, offsets_to_lonlat
from tests.methods.test_combinations import (
    DISTANCES,
    EPS,
    build_options,
    make_dataset,
)
from tests.report.models import build_model

UTM_ORIGIN = np.array([500_000, 5_000_000])


def make_blobs(*centers, point_count=200, seed=0):
    """Make a square blob of 100 m at each of `centers`, in meters, with its index as `blob`."""
    rng = np.random.default_rng(seed)
    blobs = np.repeat(np.arange(len(centers)), point_count)
    positions = np.array(centers)[blobs] + rng.uniform(-50, 50, (len(blobs), 2)) + UTM_ORIGIN
    return make_point_frame(*positions.T, crs=32631, blob=blobs)


def make_box(west, south, east, north):
    return shapely.box(
        *(UTM_ORIGIN + np.array([west, south])), *(UTM_ORIGIN + np.array([east, north]))
    )


def list_blob_ids(result):
    return result.points.groupby("blob")["cluster_id"].agg(lambda ids: sorted({*ids})).tolist()


def halve_cluster(result, cluster_id):
    """Split a cluster by a meridian of its CRS through its median member."""
    points = result.points
    centers = points.geometry[points["cluster_id"] == cluster_id].centroid
    x, y = centers.x.median() + 0.01, centers.y.median()
    return result.split(cluster_id, shapely.LineString([(x, y), (x, y + 1)]))


@pytest.fixture(scope="module")
def three_blobs():
    return geodbscan.cluster(make_blobs((0, 0), (300, 0), (0, 50_000)), eps=30)


def test_edits_keep_other_ids_and_colors(three_blobs):
    merged = three_blobs.merge([0, 1])
    assert list_blob_ids(merged) == [[0], [0], [2]]
    clusters = merged.clusters.set_index("cluster_id")
    assert clusters["is_edited"].to_dict() == {0: True, 2: False}
    assert clusters["size"].to_dict() == {0: 400, 2: 200}
    assert clusters["color_id"][2] == three_blobs.clusters.set_index("cluster_id")["color_id"][2]
    dropped = merged.drop([0])
    assert list_blob_ids(dropped) == [[-1], [-1], [2]]
    assert (dropped.points["point_type"][:400] == "noise").all()
    assert list_blob_ids(three_blobs) == [[0], [1], [2]]
    assert "is_edited" not in three_blobs.clusters


def test_merged_outline_is_union_of_distant_parts(three_blobs):
    before = three_blobs.clusters.set_index("cluster_id")
    merged = three_blobs.merge([0, 2]).clusters.set_index("cluster_id")
    assert merged["area_m2"][0] == pytest.approx(before["area_m2"][[0, 2]].sum())
    assert merged.geometry[0].equals(before.geometry[[0, 2]].union_all())


def test_polygon_split_equals_containment_in_any_crs(three_blobs):
    polygon = make_box(-60, -60, 10, 60).difference(make_box(-30, -20, -10, 20))
    points = three_blobs.points
    for shape in (polygon, gpd.GeoSeries([polygon], crs=32631).to_crs(4326)):
        split = three_blobs.split(0, shape)
        expected = np.where(points.within(polygon), 9, points["cluster_id"])
        assert reference.is_same_partition(split.points["cluster_id"].to_numpy(), expected)
        assert split.clusters.set_index("cluster_id")["is_edited"].to_dict() == {
            0: True, 1: False, 2: False, 3: True,
        }  # fmt: skip


def test_assign_follows_split():
    frame = make_blobs((0, 0), point_count=2000)
    split = geodbscan.cluster(frame, eps=30).split(0, make_box(-60, -60, 3, 60))
    assert split.assign(frame)["cluster_id"].equals(split.points["cluster_id"])
    first, second = split.clusters.geometry
    assert first.intersection(second).area == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("seed", range(20))
def test_line_sides_match_crossing_parity(seed):
    rng = np.random.default_rng(seed)
    vertices = rng.uniform(-1, 1, (rng.integers(2, 6), 2))
    points = rng.uniform(-2, 2, (200, 2))
    side_mask = compute_side_mask(Cut("line", (tuple(map(tuple, vertices)),)), *points.T, False)
    extended = vertices.copy()
    extended[[0, -1]] += 1e4 * (vertices[[0, -1]] - vertices[[1, -2]])
    segments = shapely.linestrings([*itertools.pairwise(extended)])
    paths = shapely.linestrings([(points[0], point) for point in points[1:]])
    crossing_counts = shapely.intersects(paths[:, None], segments).sum(axis=1)
    np.testing.assert_array_equal(side_mask[1:] != side_mask[0], crossing_counts % 2 == 1)


@pytest.mark.parametrize("origin", ORIGINS)
def test_split_works_at_poles_and_antimeridian(origin):
    east, north = np.random.default_rng(0).uniform(-100, 100, (2, 400))
    frame = make_point_frame(*offsets_to_lonlat(*origin, east, north))
    local_crs = f"+proj=aeqd +lon_0={origin[0]} +lat_0={origin[1]} +datum=WGS84"
    polygon = gpd.GeoSeries([shapely.box(-40, -130, 130, 130)], crs=local_crs)
    labels = geodbscan.cluster(frame, eps=40).split(0, polygon).points["cluster_id"].to_numpy()
    is_inside = frame.to_crs(local_crs).within(polygon[0]).to_numpy()
    assert reference.is_same_partition(labels, is_inside.astype(int))


def test_edits_survive_other_radius_and_new_data(three_blobs):
    edits = three_blobs.merge([0, 1]).drop([2]).summary()["settings"]["edit"]
    next_week = make_blobs((0, 50_000), (0, 0), (300, 0), (900, 0), seed=1)
    result = geodbscan.cluster(next_week, eps=40, edit=edits)
    assert list_blob_ids(result) == [[-1], [1], [1], [3]]
    assert not result.notices


def test_lapsed_edits_are_named_and_change_nothing(three_blobs):
    frame = make_blobs((0, 0), (300, 0), (150, 0))
    merge = three_blobs.merge([0, 1]).settings.edit
    drop = three_blobs.drop([0]).settings.edit
    far_drop = three_blobs.drop([2]).settings.edit
    result = geodbscan.cluster(frame, eps=80, edit=[*merge, *drop, *far_drop])
    assert list_blob_ids(result) == [[0], [0], [0]]
    assert not result.clusters["is_edited"].any()
    assert result.notices == [
        "Edit 1 (merge) does not apply: they are one cluster already.",
        "Edit 2 (drop) does not apply: the cluster there now lies mostly elsewhere.",
        "Edit 3 (drop) does not apply: no cluster lies there.",
    ]
    assert "edited" not in build_model(result).method


def test_repeated_edit_is_applied_again(three_blobs):
    result = three_blobs.merge([0, 1]).split(0, make_box(200, -60, 400, 60)).merge([0, 3])
    assert result.settings.edit[0] == result.settings.edit[2]
    assert list_blob_ids(result) == [[0], [0], [2]]
    assert "edited by hand: 2 merges, 1 split." in build_model(result).method


def test_impossible_edit_is_refused(three_blobs):
    grouped = geodbscan.cluster(make_blobs((0, 0), (0, 0)), eps=30, group="blob")
    for call, message in (
        (lambda: three_blobs.merge([1]), "two or more"),
        (lambda: three_blobs.merge([0, 7]), "no cluster 7"),
        (lambda: three_blobs.drop([-1]), "no cluster -1"),
        (lambda: three_blobs.split(0, make_box(200, 0, 300, 9)), "on one side"),
        (lambda: three_blobs.split(0, shapely.Point(0, 0)), "not a Point"),
        (lambda: three_blobs.split(0, shapely.Polygon()), "empty"),
        (lambda: three_blobs.only([0, 1]).merge([0, 1]), "whole result"),
        (lambda: grouped.merge([0, 1]), "different groups"),
    ):
        with pytest.raises(SettingError, match=message):
            call()
    assert list_blob_ids(grouped.drop([1])) == [[0], [-1]]


@pytest.mark.parametrize(
    "text",
    ["", "merge 1,2", "drop", "drop 1,nan", "drop 1,2 within -1", "split 1,2", "cut 1,2",
     "split 1,2 line 1,2 1,2", "split 1,2 polygon 1,2 3,4", "split 1,2 1,2 3,4"],
)  # fmt: skip
def test_malformed_edit_is_refused(text):
    with pytest.raises(SettingError, match="write 'merge"):
        ClusterEdit.parse(text)


def test_edited_result_is_saved_loaded_and_edited_further(tmp_path):
    result = geodbscan.cluster(SNOW_PATH, eps=30, min_samples=10, top=None).merge([0, 1]).drop([2])
    result.write(tmp_path / "a.gpkg")
    loaded = geodbscan.load(tmp_path / "a.gpkg")
    assert loaded.clusters["is_edited"].tolist() == result.clusters["is_edited"].tolist()
    expected_ids = result.drop([3]).points["cluster_id"]
    assert loaded.drop([3]).points["cluster_id"].equals(expected_ids)
    assert pickle.loads(pickle.dumps(result)).drop([3]).points["cluster_id"].equals(expected_ids)
    rerun = geodbscan.cluster(SNOW_PATH, settings=tmp_path / "a.gpkg")
    assert rerun.points["cluster_id"].equals(result.points["cluster_id"])
    result.only([0, 3]).write(tmp_path / "part.gpkg")
    with pytest.raises(DataError, match="cluster its source again"):
        geodbscan.load(tmp_path / "part.gpkg").drop([3])


def test_dropping_every_cluster_leaves_valid_result(three_blobs, tmp_path):
    result = three_blobs.merge([0, 1]).drop([0, 2])
    result.write(tmp_path / "a.gpkg")
    assert geodbscan.load(tmp_path / "a.gpkg").summary()["noise"] == 600


def test_edited_zone_is_scored_by_brute_force_and_has_no_p_value():
    dataset = make_dataset("straight")
    frame = dataset.frame
    result = geodbscan.cluster(frame, **dataset.options, **build_options("dbscan", "cases"))
    edited = halve_cluster(result.merge([0, 1]), 2)
    clusters = edited.clusters.set_index("cluster_id")
    points = edited.points
    for cluster_id, row in clusters.iterrows():
        is_core = (points["cluster_id"] == cluster_id) & (points["point_type"] == "core")
        is_in_zone = (dataset.distances[is_core.fillna(False)] <= EPS).any(axis=0)
        assert row["observed"] == frame["is_case"][is_in_zone].sum()
        assert row["expected"] == pytest.approx(frame["is_case"].mean() * is_in_zone.sum())
    assert clusters["is_edited"].sum() == 3
    assert clusters["p_value"].isna().equals(clusters["is_edited"])


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize(
    ("method", "null_model"),
    [("hdbscan", "none"), ("scan", "cases"), ("dbscan", "population"), ("dbscan", "times")],
)
def test_every_combination_is_edited_exported_and_compared(distance, method, null_model, tmp_path):
    dataset = make_dataset(distance)
    options = dataset.options | build_options(method, null_model)
    result = geodbscan.cluster(dataset.frame, **options)
    result.write(tmp_path / "unedited.gpkg")
    split = halve_cluster(result, 0)
    edited = split.merge([1, split.clusters["cluster_id"].max()])
    clusters = edited.clusters
    assert clusters["is_edited"].sum() == 2
    assert clusters["size"].sum() == result.clusters["size"].sum()
    assert clusters.is_valid.all()
    outlines = clusters.set_index("cluster_id").geometry
    members = edited.points.query("cluster_id >= 0")
    assert shapely.covers(outlines[members["cluster_id"]].values, members.geometry.values).all()
    if method == "scan":
        assert clusters["observed"].tolist() == clusters["size"].tolist()
        assert clusters["expected"].sum() == pytest.approx(result.clusters["expected"].sum())
    options |= {"edit": edited.settings.edit, "previous": tmp_path / "unedited.gpkg"}
    compared = geodbscan.cluster(dataset.frame, **options)
    compared.write(tmp_path / "edited.gpkg")
    assert compared.summary()["changes"].get("new", 0) == 0
    loaded = geodbscan.load(tmp_path / "edited.gpkg")
    assert loaded.points["cluster_id"].equals(edited.points["cluster_id"])


def test_qgis_style_keeps_edited_color_and_hides_centers_among_shapes(tmp_path):
    def read_style(result, layer):
        result.write(tmp_path / "a.gpkg", overwrite=True)
        styles = gpd.read_file(tmp_path / "a.gpkg", layer="layer_styles")
        return styles.set_index("f_table_name")["styleQML"][layer]

    for distance, has_dots in (("straight", True), ("edges", False)):
        dataset = make_dataset(distance)
        options = dataset.options | build_options("dbscan", "cases")
        style = read_style(geodbscan.cluster(dataset.frame, **options).merge([1, 2]), "centers")
        assert "cluster_id NOT IN (-1, 1)" in style
        assert ('"2.6"' in style) == has_dots


def test_no_point_is_assigned_across_a_cut(tmp_path):
    frame = make_blobs((0, 0), (300, 0), point_count=1000)
    squares = frame[::10].set_geometry(frame[::10].buffer(15, cap_style="square"))
    for rows, options in ((frame, {"eps": 30}), (squares, {"eps": 0, "between": "edges"})):
        split = geodbscan.cluster(rows, **options).split(0, make_box(-90, -90, 3, 90))
        for result in (split, split.drop([0])):
            result.write(tmp_path / "a.gpkg", overwrite=True)
            for source in (result, geodbscan.load(tmp_path / "a.gpkg")):
                assert (
                    source.assign(rows)["cluster_id"].tolist()
                    == result.points["cluster_id"].tolist()
                )


def test_dropped_half_is_the_same_half_in_new_data():
    def make_cloud(seed):
        positions = np.random.default_rng(seed).normal(UTM_ORIGIN, 30, (300, 2))
        return make_point_frame(*positions.T, crs=32631)

    for seed in range(12):
        split = geodbscan.cluster(make_cloud(seed), eps=30).split(0, make_box(-900, -900, 0, 900))
        points = split.points.query("cluster_id >= 0")
        western_id = points["cluster_id"][points.geometry.x.idxmin()]
        edits = split.drop([western_id]).settings.edit
        points = geodbscan.cluster(make_cloud(seed + 100), eps=30, edit=edits).points
        assert points.query("cluster_id >= 0").geometry.x.min() > UTM_ORIGIN[0]


def test_census_unit_stays_whole_in_a_split():
    frame = make_blobs((0, 0), (100, 0), (200, 0), (300, 0))
    boxes = [make_box(x - 50, -50, x + 50, 50) for x in (0, 100, 200, 300, 5000)]
    units = gpd.GeoDataFrame({"people": [100] * 5}, geometry=boxes, crs=32631)
    options = {"population_layer": units, "population": "people", "simulations": 0}
    result = geodbscan.cluster(frame, eps=110, **options).split(0, make_box(-90, -90, 120, 90))
    assert reference.is_same_partition(result.store.labels, frame["blob"].to_numpy() // 2)
    assert result.assign(frame)["cluster_id"].equals(result.points["cluster_id"])
