"""Tests of the installer scripts, with a stub runtime."""

import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

INSTALLERS = Path(__file__).parents[1] / "installers"
WINE = Path("/usr/lib/wine/wine64")
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Installers are built on Linux")


@pytest.fixture
def payload_directory(tmp_path):
    directory = tmp_path / "payload"
    (directory / "runtime" / "bin").mkdir(parents=True)
    for name in ("geodbscan.svg", "bin/python3", "bin/library.dll", "pythonw.exe"):
        (directory / "runtime" / name).touch()
    return directory


@pytest.fixture
def run_shell(tmp_path, payload_directory):
    with (tmp_path / "install.sh").open("wb") as file:
        file.write((INSTALLERS / "linux.sh").read_bytes())
        with tarfile.open(fileobj=file, mode="w:xz") as archive:
            archive.add(payload_directory / "runtime", "runtime")
    environment = {"HOME": str(tmp_path / "Zoë's home"), "PATH": os.environ["PATH"]}
    return lambda *arguments: subprocess.call(["sh", *arguments], cwd=tmp_path, env=environment)


def test_linux_uninstaller_keeps_another_program_at_its_old_path(tmp_path, run_shell):
    assert run_shell("install.sh", "app") == 0
    (tmp_path / "app").rename(tmp_path / "moved")
    (tmp_path / "app" / "runtime").mkdir(parents=True)
    assert run_shell("moved/uninstall") == 1
    assert (tmp_path / "app" / "runtime").exists()


@pytest.mark.parametrize(("removed_name", "remaining_name"), [("one", "two"), ("two", "one")])
def test_linux_uninstaller_keeps_the_other_menu_entry(
    tmp_path, run_shell, removed_name, remaining_name
):
    for directory in ("one", "two", "two"):
        assert run_shell("install.sh", directory) == 0
    assert run_shell(f"{removed_name}/uninstall") == 0
    (entry,) = tmp_path.rglob("*.desktop")
    assert f"{tmp_path / remaining_name}/runtime/bin/geodbscan-gui" in entry.read_text()
    assert not (tmp_path / removed_name).exists()
    assert "MimeType=application/x-geodbscan-project;" in entry.read_text()
    (mime_file,) = tmp_path.rglob("packages/geodbscan.xml")
    assert '<glob pattern="*.geodbscan"/>' in mime_file.read_text()
    assert run_shell(f"{remaining_name}/uninstall") == 0
    assert not mime_file.exists()


@pytest.fixture
def run_wine(tmp_path, payload_directory, qapp):
    """Build `installer.exe`, and run programs in a new Wine prefix until all have ended."""
    if not (WINE.exists() and shutil.which("makensis")):
        pytest.skip("Wine or NSIS is not installed")
    from PySide6.QtGui import QPixmap

    QPixmap(16, 16).save(str(payload_directory / "runtime" / "geodbscan.ico"))
    definitions = (
        "-DVERSION=1",
        f"-DPAYLOAD_DIRECTORY={payload_directory}",
        f"-DINSTALLER={tmp_path}/installer.exe",
    )
    subprocess.run(["makensis", "-V2", *definitions, INSTALLERS / "windows.nsi"], check=True)
    environment = os.environ | {
        "WINEPREFIX": str(tmp_path / "prefix"),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree=;mshtml=;winemenubuilder.exe=",
    }

    def run_program(*arguments):
        exit_status = subprocess.call([WINE, *arguments], cwd=tmp_path, env=environment)
        subprocess.call([WINE.with_name("wineserver"), "-w"], env=environment)
        return exit_status

    return run_program


def test_windows_installer_recovers_from_a_locked_file_and_keeps_other_shortcuts(
    tmp_path, run_wine
):
    drive = tmp_path / "prefix" / "drive_c"
    assert run_wine("installer.exe", "/S", r"/D=C:\one") == 0
    # The redirection keeps a file of the runtime open during the upgrade.
    locking_script = r"%1 /S /D=C:\one >>C:\one\runtime\bin\library.dll" "\nexit %errorlevel%\n"
    (tmp_path / "locked.cmd").write_text(locking_script)
    assert (
        run_wine("cmd", "/c", "locked.cmd", f"Z:{tmp_path}/installer.exe".replace("/", "\\")) == 2
    )
    assert run_wine("installer.exe", "/S", r"/D=C:\one") == 0
    assert (drive / "one" / "runtime" / "bin" / "library.dll").exists()

    (drive / "blocked" / "geodbscan.cmd").mkdir(parents=True)
    assert run_wine("installer.exe", "/S", r"/D=C:\blocked") == 2

    assert run_wine("installer.exe", "/S", r"/D=C:\two") == 0
    registry_path = tmp_path / "prefix" / "user.reg"
    assert r"two\\runtime\\pythonw.exe\" -m geodbscan_gui \"%1" in registry_path.read_text()
    run_wine(drive / "two" / "Uninstall geodbscan.exe", "/S")
    assert "geodbscan.Project" not in registry_path.read_text()
    shortcut_names = sorted(path.stem for path in drive.rglob("geodbscan*.lnk"))
    assert shortcut_names == ["geodbscan", "geodbscan command line"]
    assert not (drive / "two").exists()
    run_wine(drive / "one" / "Uninstall geodbscan.exe", "/S")
    assert not list(drive.rglob("geodbscan*.lnk"))
