import re
import shlex
import shutil

import pytest
from typer.testing import CliRunner

from geodbscan.cli.commands import app
from geodbscan.data.columns import CLUSTER_COLUMNS, POINT_COLUMNS
from geodbscan.settings import ReadOptions, Settings
from tests.documentation import PAGES, REPOSITORY_ROOT, read_code_blocks, read_page
from tests.factories import EARTHQUAKES_PATH

# The recipes require external data and are covered by test_recipes.py.
PAGES_WITH_EXAMPLES = [
    page
    for page in PAGES
    if page != "docs/recipes.md"
    and (read_code_blocks(page, "sh") or read_code_blocks(page, "python"))
]


@pytest.mark.parametrize("page", PAGES_WITH_EXAMPLES)
def test_documentation_examples_run(qapp, page, tmp_path, monkeypatch):
    shutil.copytree(
        EARTHQUAKES_PATH.parent, tmp_path, dirs_exist_ok=True, copy_function=shutil.copyfile
    )
    shutil.copytree(
        EARTHQUAKES_PATH.parent, tmp_path / "resources" / "samples", copy_function=shutil.copyfile
    )
    shutil.copy(EARTHQUAKES_PATH, tmp_path / "quakes.geojson")
    monkeypatch.chdir(tmp_path)
    for command in "".join(read_code_blocks(page, "sh")).splitlines():
        program, *arguments = shlex.split(command)
        invocation = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert (program.rpartition("/")[2], invocation.exit_code) == ("geodbscan", 0), (
            invocation.stderr
        )
    for code in read_code_blocks(page, "python"):
        exec(code, {})


def test_relative_link_targets_exist():
    links = [
        (page, target)
        for page in PAGES
        for target in re.findall(r"\]\((?!http)([^)#]+)", read_page(page))
    ]
    assert len(links) > 20
    assert [
        link for link in links if not (REPOSITORY_ROOT / link[0]).parent.joinpath(link[1]).exists()
    ] == []


def test_every_option_is_documented():
    flags = {option.flag for option in (*Settings.list_options(), *ReadOptions.list_options())}
    assert flags <= set(re.findall(r"`(--[a-z-]+)`", read_page("docs/command-line.md")))


def test_every_output_column_is_documented():
    column_names = {column.name for column in (*POINT_COLUMNS, *CLUSTER_COLUMNS)}
    assert column_names <= set(re.findall(r"`(\w+)`", read_page("docs/output.md")))
