from collections.abc import Callable

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QApplication, QLineEdit

from geodbscan.runtime import Progress
from geodbscan.settings.basemaps import TileServer
from geodbscan_gui.map import tiles
from geodbscan_gui.map.layers.outlines import get_outline_shapes
from geodbscan_gui.map.raster import DotStyle, draw_points
from geodbscan_gui.map.renderer import MapRenderer
from geodbscan_gui.map.viewport import Viewport
from geodbscan_gui.state.projections import (
    MapProjection,
    MercatorProjection,
    PolarProjection,
    choose_map_projection,
)
from tests import reference
from tests.factories import (
    EARTHQUAKES_PATH,
    SNOW_PATH,
    make_blob_offsets,
    make_point_frame,
    offsets_to_lonlat,
)
from tests.gui.driver import LEFT_BUTTON, AppDriver

RED = 0xFFFF0000
BLUE = 0xFF0000FF


def rasterize_points(x, y, style_indices, radius, size=4):
    pixels = np.zeros((size, size), np.uint32)
    dots = [DotStyle(radius, color, color) for color in ("#ff0000", "#0000ff")]
    viewport = Viewport(size / 2, size / 2, 1, size, size)
    draw_points(
        np.array(x, float),
        np.array(y, float),
        np.array(style_indices, np.uint16),
        dots,
        viewport,
        pixels,
        Progress(),
    )
    return pixels


def test_points_map_to_pixels_and_higher_style_index_wins():
    pixels = rasterize_points(
        [0.5, 3.5, 3.5, 2.5, -9, np.nan], [3.5, 0.5, 0.5, 2.5, 1, 1], [1, 2, 1, 0, 1, 1], 0.5
    )
    assert pixels.tolist() == [[RED, 0, 0, 0], [0] * 4, [0] * 4, [0, 0, 0, BLUE]]


def test_dots_extend_across_image_edge_and_thread_bands():
    assert rasterize_points([-0.5], [2.5], [1], 1.5)[1].tolist() == [RED, 0, 0, 0]
    pixels = rasterize_points([100.5] * 200, np.arange(200) + 0.5, [1] * 200, 3.5, size=200)
    assert (pixels[:, 98:103] >= 0xFFFD0000).all()
    assert not pixels[:, :96].any()


@pytest.mark.parametrize(
    "projection",
    [MercatorProjection(), MercatorProjection(10), PolarProjection(1), PolarProjection(-1)],
)
@pytest.mark.parametrize(("lon", "lat"), [(179.9, 70), (-120, -60), (3, 0)])
def test_radius_circle_has_constant_ground_distance(projection, lon, lat):
    x, y = map(float, projection.project_points(lon, lat))
    assert projection.unproject_point(x, y) == pytest.approx((lon, lat), abs=1e-9)
    ring = projection.build_circle(x, y, 50_000)
    lons, lats = np.array(
        [projection.unproject_point(*vertex) for vertex in zip(*ring, strict=True)]
    ).T
    np.testing.assert_allclose(
        reference.compute_distance_matrix([lon], [lat], "haversine", lons, lats), 50_000
    )
    assert np.ptp(ring[0]) < 4e6


@pytest.mark.parametrize(
    ("center", "projection_type"),
    [
        ((180, -17), MercatorProjection),
        ((0, 51), MercatorProjection),
        ((0, 90), PolarProjection),
        ((40, -85), PolarProjection),
        ((25, 66), MercatorProjection),
    ],
)
def test_projection_keeps_data_contiguous(driver: AppDriver, tmp_path, center, projection_type):
    make_point_frame(
        *offsets_to_lonlat(*center, *make_blob_offsets(np.random.default_rng(0), 300, 30_000))
    ).to_file(tmp_path / "a.gpkg")
    driver.open_file(tmp_path / "a.gpkg")
    projected = driver.document.projected
    assert type(projected.projection) is projection_type
    assert np.ptp(projected.x) < 3e6
    assert np.ptp(get_outline_shapes(driver.document.map_result, Progress()).x) < 3e6


def test_global_data_is_centered_on_prime_meridian():
    assert choose_map_projection(np.arange(-180.0, 180), np.zeros(360)) == MercatorProjection()


def test_planar_data_uses_plain_projection(driver: AppDriver):
    driver.trigger_action("Two rings")
    assert driver.document.projected.projection == MapProjection()
    assert driver.workbench.settings_panel.radius_control.unit_combo.currentText() == "units"


def test_basemap_renders_land_and_sea_at_device_pixel_ratio(driver: AppDriver):
    driver.open_file(EARTHQUAKES_PATH)
    view = driver.workbench.canvas.view._replace(pixel_ratio=2)
    rendered_frame = MapRenderer().render_frame(
        driver.workbench.canvas.build_scene(), view, Progress()
    )
    assert (
        rendered_frame.foreground.image.size()
        == rendered_frame.background.image.size()
        == 2 * driver.workbench.canvas.size()
    )
    for lon_lat, color in (
        ((134, -24), driver.document.theme.land),
        ((-140, -10), driver.document.theme.sea),
    ):
        x, y = view.to_screen(*driver.document.projected.projection.project_points(*lon_lat))
        assert rendered_frame.background.image.pixelColor(int(2 * x), int(2 * y)).name() == color


def test_wheel_zooms_at_cursor_and_drag_translates_cached_frame(driver: AppDriver):
    driver.open_file(SNOW_PATH, eps="30m", min_samples=10)
    driver.document.set_display(show_labels=False)
    canvas = driver.workbench.canvas
    core_index = int(driver.document.map_result.store.clustering.is_core.argmax())
    position = driver.get_screen_position(core_index)
    scale = canvas.view.scale
    wheel_event = QWheelEvent(
        position,
        position,
        QPoint(),
        QPoint(0, 480),
        Qt.MouseButton.NoButton,
        Qt.KeyboardModifier.NoModifier,
        Qt.ScrollPhase.NoScrollPhase,
        False,
    )
    QApplication.sendEvent(canvas, wheel_event)
    driver.wait_until_idle()
    assert canvas.view.scale < scale / 4
    assert (driver.get_screen_position(core_index) - position).manhattanLength() < 1e-3
    color = driver.get_point_color(core_index)
    old_frame = canvas.frame

    driver.qtbot.mousePress(canvas, LEFT_BUTTON, pos=QPoint(100, 100))
    canvas.runner.submit = lambda *_, **__: None  # Suppress rendering of new frames.
    driver.qtbot.mouseMove(canvas, QPoint(160, 130))
    assert (
        driver.get_screen_position(core_index) - position - QPointF(60, 30)
    ).manhattanLength() < 1e-3
    assert (driver.get_point_color(core_index), canvas.frame) == (color, old_frame)
    driver.qtbot.mouseRelease(canvas, LEFT_BUTTON, pos=QPoint(160, 130))


def test_measure_tool_returns_ground_distance(driver: AppDriver):
    driver.open_file(SNOW_PATH)
    driver.trigger_action("Measure")
    positions = driver.document.projected.prepared.positions
    endpoint_indices = [positions.y.argmin(), positions.y.argmax()]
    for point_index in endpoint_indices:
        driver.click_canvas(driver.get_screen_position(point_index))
    expected = reference.compute_distance_matrix(
        positions.x[endpoint_indices], positions.y[endpoint_indices], "haversine"
    )[0, 1]
    assert driver.workbench.canvas.tools["measure"].compute_path_length() == pytest.approx(
        expected, rel=0.01
    )


def configure_tile_server(driver: AppDriver, tile_server):
    driver.trigger_action("Street map address")
    driver.get_dialog().findChild(QLineEdit).setText(tile_server.url_template)
    driver.get_dialog().accept()


def wait_for_corner_color(driver: AppDriver):
    """Wait until all visible tiles are loaded, and return the color of the top right corner."""
    canvas = driver.workbench.canvas
    driver.qtbot.waitUntil(lambda: not canvas.tile_loader.is_loading, timeout=30_000)
    return canvas.grab().toImage().pixelColor(canvas.width() - 5, 5)


@pytest.mark.parametrize(("cache_control", "fetch_count"), [("max-age=3600", 1), ("no-store", 2)])
def test_tiles_are_opt_in_desaturated_cached_and_send_user_agent(
    start_app: Callable[[], AppDriver], tile_server, cache_control, fetch_count
):
    tile_server.cache_control = cache_control
    driver = start_app()
    driver.open_file(SNOW_PATH)
    configure_tile_server(driver, tile_server)
    color_without_tiles = wait_for_corner_color(driver)
    assert tile_server.requests == []
    driver.trigger_action("Street map")
    corner_color = wait_for_corner_color(driver)
    assert corner_color != color_without_tiles
    assert corner_color.saturation() < 15
    expected_paths = {
        f"/{z}/{x}/{y}.png" for z, x, y in tiles.list_visible_tiles(driver.workbench.canvas.view)
    }
    assert {path for path, _ in tile_server.requests} == expected_paths
    assert "/16/32743/21790.png" in expected_paths  # Soho.
    assert all(user_agent.startswith("geodbscan/") for _, user_agent in tile_server.requests)

    view = driver.workbench.canvas.view
    driver.window.close()
    restarted_driver = start_app()
    restarted_driver.open_file(SNOW_PATH)
    assert wait_for_corner_color(restarted_driver) == corner_color
    assert set(tiles.list_visible_tiles(restarted_driver.workbench.canvas.view)) == set(
        tiles.list_visible_tiles(view)
    )
    assert len(tile_server.requests) == fetch_count * len(expected_paths)


def test_tile_server_error_falls_back_without_message(driver: AppDriver, tile_server):
    tile_server.status = 503
    driver.open_file(EARTHQUAKES_PATH)
    configure_tile_server(driver, tile_server)
    color_without_tiles = wait_for_corner_color(driver)
    driver.trigger_action("Street map")
    assert (wait_for_corner_color(driver), driver.message_text) == (color_without_tiles, "")
    request_count = len(tile_server.requests)
    driver.trigger_action("Zoom to all")
    wait_for_corner_color(driver)
    assert len(tile_server.requests) == request_count > 0


def test_tile_url_validation_and_attribution():
    assert "OpenStreetMap contributors" in TileServer.from_url_template("").attribution
    assert (
        TileServer.from_url_template("http://127.0.0.1/{z}/{x}/{y}").attribution
        == "Tiles from 127.0.0.1"
    )
    for url in ("file:///{z}/{x}/{y}", "http://127.0.0.1/tiles", "http://[/{z}{x}{y}"):
        with pytest.raises(ValueError, match="starts with https"):
            TileServer.from_url_template(url)
