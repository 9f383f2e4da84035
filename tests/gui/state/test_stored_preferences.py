import shutil
from collections.abc import Callable
from pathlib import Path

from tests.factories import SNOW_PATH
from tests.gui.driver import AppDriver


def test_version_1_preferences_are_loaded(start_app: Callable[[], AppDriver], tmp_path):
    shutil.copy(Path(__file__).parents[2] / "stored" / "1" / "geodbscan.ini", tmp_path)
    driver = start_app()
    driver.open_file(SNOW_PATH)
    assert driver.document.theme.is_dark
    assert [dock.isVisible() for dock in driver.workbench.docks] == [True, False, True]
    assert driver.window.preferences.recent_files == [Path("sightings.csv")]
    assert driver.window.preferences.get_string("street_map/attribution") == "Our tiles, 2024"
    assert driver.workbench.canvas.tile_loader.server is None
