import http.server
import os
import shutil
import threading
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.neighbors.checks")
os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
if os.name == "nt":  # Offscreen, Qt does not look for Windows's fonts.
    os.environ.setdefault("QT_QPA_FONTDIR", str(Path(os.environ["WINDIR"], "Fonts")))

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The directory of external test files, which cannot be redistributed."""
    directory = os.environ.get("GEODBSCAN_TEST_DATA")
    if not directory:
        pytest.skip("GEODBSCAN_TEST_DATA is not set")
    return Path(directory).absolute()


@pytest.fixture(scope="session")
def qgis_command_prefix():
    """The command prefix that runs a program in the QGIS environment."""
    cache_directory = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    prefix = Path(os.environ.get("QGIS_ENV", cache_directory / "geodbscan-qgis"))
    if not ((prefix / "bin" / "qgis_process").exists() and shutil.which("micromamba")):
        pytest.skip("QGIS is not installed: run tests/tools/with-qgis qgis_process --version")
    return [str(Path(__file__).parent / "tools" / "with-qgis")]


@pytest.fixture
def run_command(tmp_path, monkeypatch):
    """Run the command line in this process, with `tmp_path` as the current directory."""
    from typer.testing import CliRunner

    from geodbscan.cli.commands import app

    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(
        app, [*map(str, arguments)], catch_exceptions=False
    )


@pytest.fixture
def recording_server():
    """A server on loopback at `url`, which answers nothing and lists its `requests`."""

    class RecordingHandler(http.server.BaseHTTPRequestHandler):
        def parse_request(self):
            server.requests.append(self.raw_requestline)

    with http.server.HTTPServer(("127.0.0.1", 0), RecordingHandler) as server:
        server.requests = []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()
