"""Tests of the rendered output of the map layers."""

import geopandas as gpd
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor

from geodbscan.project.display import COLOR_BY_DENSITY
from geodbscan.runtime import Progress
from geodbscan_gui.map.layers.symbols import get_symbol_layout
from geodbscan_gui.map.vector import ShapeStyle, draw_shapes
from geodbscan_gui.map.viewport import Viewport
from geodbscan_gui.state.projections import MapProjection
from geodbscan_gui.state.shapes import ShapeArray
from tests.factories import EARTHQUAKES_PATH, SNOW_PATH, make_point_frame, offsets_to_lonlat
from tests.gui.driver import AppDriver

VIEWPORT = Viewport(0, 0, 1, 40, 30)


def render_opacities(geometry, pen):
    pixels = np.zeros((30, 40), np.uint32)
    shapes = np.array([geometry], object)
    draw_shapes(
        ShapeArray.from_geometries(shapes, None, MapProjection()),
        None,
        [pen],
        VIEWPORT,
        pixels,
        Progress(),
    )
    return (pixels >> 24) / 255


@given(seed=st.integers(0, 10**6), spread=st.sampled_from([12, 40, 1e7]))
def test_fill_opacity_matches_pixel_coverage(seed, spread):
    rng = np.random.default_rng(seed)
    shell = shapely.MultiPoint(rng.normal(0, spread, (4, 2))).convex_hull
    shape = shell - shapely.box(*rng.uniform(-15, -2, 2), *rng.uniform(2, 15, 2))
    rows, columns = np.mgrid[:30, :40]
    pixel_boxes = shapely.box(columns - 20, 14 - rows, columns - 19, 15 - rows)
    errors = np.abs(
        render_opacities(shape, ShapeStyle(None, fill_color="#000000"))
        - shapely.area(pixel_boxes & shape)
    )
    assert errors.mean() < 0.01  # Edges shorter than a pixel are skipped.


@given(angle=st.floats(0, 6.3), length=st.sampled_from([12, 1e9]), width=st.sampled_from([1, 2.5]))
def test_line_total_opacity_equals_length_times_width(angle, length, width):
    endpoint = length * np.array([np.cos(angle), np.sin(angle)])
    line = shapely.LineString([-endpoint, endpoint])
    expected = (line.buffer(width / 2, cap_style="flat") & shapely.box(-20, -15, 20, 15)).area
    assert render_opacities(line, ShapeStyle("#000000", width)).sum() == pytest.approx(
        expected, rel=0.03
    )


def wait_for_frame(driver: AppDriver):
    driver.wait_until_idle()
    return driver.workbench.canvas.frame


def get_legend_texts(driver: AppDriver):
    return [entry.text for entry in wait_for_frame(driver).foreground.legend]


def write_and_open_layer(driver: AppDriver, layer, **settings):
    layer.to_file(driver.directory / "layer.gpkg")
    driver.open_file(driver.directory / "layer.gpkg", **settings)


def test_basemap_resolves_coastline_at_morecambe_bay(driver: AppDriver):
    write_and_open_layer(driver, make_point_frame([-3.1, -2.7], [54.0, 54.2]))
    rendered_frame = wait_for_frame(driver)
    theme = driver.document.theme
    for lon_lat, color in (((-2.855, 54.068), theme.land), ((-2.98, 54.07), theme.sea)):
        x, y = rendered_frame.view.to_screen(
            *driver.document.projected.projection.project_points(*lon_lat)
        )
        assert rendered_frame.background.image.pixelColor(int(x), int(y)).name() == color
    assert "GeoNames" in rendered_frame.foreground.attributions


def test_labels_overlap_neither_their_clusters_nor_each_other(driver: AppDriver):
    driver.open_file(EARTHQUAKES_PATH, eps="100km")
    driver.workbench.canvas.zoom_view(3, driver.get_screen_position(0))
    rendered_frame = wait_for_frame(driver)
    boxes = shapely.box(*np.array(rendered_frame.foreground.occupied_rects).T)
    assert len(boxes) > 5
    assert shapely.area(shapely.union_all(boxes)) == pytest.approx(
        shapely.area(boxes).sum(), rel=0.05
    )
    driver.open_file(SNOW_PATH, eps="30m", min_samples=10)
    driver.document.set_overlays([])
    rendered_frame = wait_for_frame(driver)
    points = driver.document.projected
    x, y = rendered_frame.view.to_screen(points.x, points.y)
    for cluster_id, box in zip(
        driver.document.tables.ranked_clusters,
        rendered_frame.foreground.occupied_rects[:6],
        strict=True,
    ):
        members = driver.document.map_result.store.members.get_points(cluster_id)
        assert not shapely.intersects_xy(shapely.box(*box), x[members], y[members]).any()


def test_stack_is_drawn_larger_and_identify_cycles_through_its_rows(driver: AppDriver):
    lon = [10] * 130 + [10.001, 10.002]
    write_and_open_layer(
        driver, make_point_frame(lon, [50] * 132, n=range(132)), eps="500m", min_samples=2
    )
    driver.document.set_display(show_outlines=False, show_labels=False)
    image = wait_for_frame(driver).foreground.image
    stack_position, single_position = (
        driver.get_screen_position(point).toPoint() for point in (0, 130)
    )
    assert [
        image.pixelColor(position.x(), position.y() + 9).alpha()
        for position in (stack_position, single_position)
    ] == [255, 0]
    assert "100 or more at one spot" in get_legend_texts(driver)
    driver.trigger_action("Identify")
    for row in (0, 1):
        driver.click_canvas(driver.get_screen_position(0))
        assert list(driver.document.selected_rows) == [row]
    for _ in range(2):
        driver.workbench.details_panel.stack_buttons[0].click()
        driver.wait_until_idle()
    assert driver.workbench.details_panel.stack_position_label.text() == "130 of 130 at this spot"


def test_dense_region_is_shaded_darker_and_sets_heat_map_peak(driver: AppDriver):
    rng = np.random.default_rng(0)
    east, north = np.append(
        rng.uniform(-1000, 1000, (2, 40_000)), rng.normal(0, 20, (2, 5000)), axis=1
    )
    east[[0, 1]] = (0, 600)
    north[[0, 1]] = 0
    write_and_open_layer(
        driver, make_point_frame(*offsets_to_lonlat(10, 50, east, north)), eps="60m", min_samples=5
    )
    assert (
        QColor(driver.get_point_color(0)).lightness()
        < 0.6 * QColor(driver.get_point_color(1)).lightness()
    )
    driver.document.set_display(color_by=COLOR_BY_DENSITY)
    title, peak, *_ = get_legend_texts(driver)
    # The background is 10,000 points per km². The blur spreads 5,000 more over about 50 m.
    assert title == "Points per km²"
    assert 150_000 < float(peak.replace(",", "")) < 2_000_000


def test_cluster_symbols_scale_with_count_and_trend_uses_diverging_ramp(driver: AppDriver):
    years = [
        *np.repeat(range(2010, 2015), [5, 10, 20, 40, 80]),
        *np.repeat(range(2010, 2015), [16, 8, 4, 2, 1]),
    ]
    write_and_open_layer(
        driver,
        make_point_frame([10] * 155 + [12] * 31, [50] * 186, year=years),
        eps="50m",
        time="year",
        period="year",
    )
    symbols = get_symbol_layout(driver.document.map_result, wait_for_frame(driver).view, Progress())
    assert symbols.extent_radii[0] / symbols.extent_radii[1] == pytest.approx(5**0.5, rel=0.15)
    driver.workbench.show_side_panel(driver.workbench.style_panel)
    driver.select_option(driver.workbench.style_panel.color_by_combo, "Cluster: Trend")
    rising_color, falling_color = (QColor(driver.get_point_color(point)) for point in (0, 155))
    assert rising_color.red() > rising_color.blue()
    assert falling_color.red() < falling_color.blue()
    assert get_legend_texts(driver)[:4] == ["Trend (%)", "100", "50", "0"]


def test_polygons_are_filled_and_selected_by_interior_click(driver: AppDriver):
    boxes = shapely.box([10, 10.011], 50, [10.01, 10.021], 50.006)
    write_and_open_layer(
        driver, gpd.GeoDataFrame(geometry=boxes, crs=4326), eps="2km", min_samples=2
    )
    rendered_frame = wait_for_frame(driver)
    corner = QPointF(
        *rendered_frame.view.to_screen(
            *driver.document.projected.projection.project_points(10.02, 50.001)
        )
    )
    assert rendered_frame.foreground.image.pixelColor(corner.toPoint()).alpha() > 180
    driver.click_canvas(corner, Qt.KeyboardModifier.NoModifier)
    assert list(driver.document.selected_clusters) == [0]
