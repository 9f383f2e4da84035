import http.server
import sys
import threading
from collections.abc import Callable

import pytest
from PySide6.QtCore import QBuffer, QEvent
from PySide6.QtGui import QColor, QFont, QFontDatabase, QImage
from PySide6.QtWidgets import QApplication

from tests.gui.driver import AppDriver


@pytest.fixture
def start_app(qtbot, tmp_path):
    """A function that starts the app, with its preferences in `tmp_path`."""
    drivers: list[AppDriver] = []

    def create_driver() -> AppDriver:
        drivers.append(AppDriver(qtbot, tmp_path))
        return drivers[-1]

    yield create_driver
    for driver in drivers:
        driver.window.quit_without_saving()
        driver.wait_until_idle()
        driver.window.deleteLater()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    qtbot.waitUntil(
        lambda: not any(thread.name == "task-runner" for thread in threading.enumerate())
    )


@pytest.fixture
def driver(start_app: Callable[[], AppDriver]) -> AppDriver:
    return start_app()


@pytest.fixture(scope="session", autouse=True)
def _set_default_font(qapp):
    """Set a text font on Windows, where offscreen Qt would default to the icon font."""
    if sys.platform == "win32":
        families = QFontDatabase.families()
        qapp.setFont(
            QFont(next(name for name in ("Segoe UI", "DejaVu Sans") if name in families), 9)
        )


@pytest.fixture
def tile_server(qapp):
    """A tile server on loopback, whose tiles are bright red."""
    image = QImage(256, 256, QImage.Format.Format_RGB32)
    png = QBuffer()
    image.fill(QColor("red"))
    image.save(png, "PNG")
    body = bytes(png.data().data())

    class TileRequestHandler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            tile_server.requests.append((self.path, self.headers["User-Agent"]))
            self.send_response(tile_server.status)
            self.send_header("Cache-Control", tile_server.cache_control)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), TileRequestHandler) as tile_server:
        tile_server.requests = []
        tile_server.status = 200
        tile_server.cache_control = "max-age=3600"
        tile_server.url_template = (
            f"http://127.0.0.1:{tile_server.server_port}/{{z}}/{{x}}/{{y}}.png"
        )
        threading.Thread(target=tile_server.serve_forever, args=[0.01]).start()
        yield tile_server
        tile_server.shutdown()
