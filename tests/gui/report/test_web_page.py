"""The web page, in headless Chromium."""

import hashlib
import shutil
from importlib.resources import files

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import geodbscan
from tests.factories import EARTHQUAKES_PATH, make_point_frame, offsets_to_lonlat
from tests.report.models import extract_page_texts

MARKUP = '</script><img src="missing.png" onerror="window.injected=1"><!--'
PHONE = {"viewport": {"width": 390, "height": 844}, "is_mobile": True, "has_touch": True}
DESKTOP = {"viewport": {"width": 1366, "height": 768}}


@pytest.fixture
def open_page():
    """Open a file offline. The test fails on any request but that one, and on any script error."""
    executable = shutil.which("chromium") or pytest.skip("Chromium is not installed")
    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable)

        def open_page(path, device):
            def record_request(request):
                if request.url != path.as_uri() and not request.url.startswith("data:"):
                    faults.append(request.url)

            page = browser.new_context(offline=True, **device).new_page()
            page.on("request", record_request)
            page.on("pageerror", faults.append)
            page.on("console", lambda message: faults.append(message.text))
            page.goto(path.as_uri())
            return page

        yield open_page
        browser.close()
    assert faults == []


@pytest.fixture(scope="module")
def earthquakes(qapp, tmp_path_factory):
    result = geodbscan.cluster(EARTHQUAKES_PATH, eps="20km", time="time", period="day")
    path = tmp_path_factory.mktemp("web") / "a.html"
    result.write_report(path, noun="quake", pages_by="net")
    return result.centers.sort_values("rank"), path


def list_cells(page, column):
    return page.locator(f"tbody td:nth-child({column})").all_inner_texts()


def test_leaflet_equals_its_makers_release():
    """The hashes are those of dist/ in the npm package leaflet@1.9.3."""
    directory = files("xstatic.pkg.leaflet") / "data"
    assert [
        hashlib.sha256((directory / name).read_bytes()).hexdigest()
        for name in ("leaflet.js", "leaflet.css")
    ] == [
        "5819285cec137b229c94e1ee5ad73e8b6b84345a4367d60f75fe477fe0fb7b03",
        "90b693d86392a4779c861b28cf307e7e59c3fb35328c4d8b95f58f814d38c722",
    ]


def test_touch_links_table_map_and_card(open_page, earthquakes):
    clusters, path = earthquakes
    page = open_page(path, PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert "point" not in page.inner_text("body").lower()
    scale_text = page.inner_text(".leaflet-control-scale")
    page.locator("tbody tr").nth(1).locator("td").nth(1).tap()
    second = clusters.iloc[1]
    assert page.inner_text(".leaflet-popup b") == f"#2 {second['name']}"
    assert page.inner_text(".leaflet-control-scale") != scale_text
    link = page.get_attribute(".leaflet-popup a[href^=geo]", "href")
    position = [*map(float, link.removeprefix("geo:").split(","))]
    assert position == pytest.approx([second.geometry.y, second.geometry.x], abs=1e-5)
    page.get_by_text("Details").tap()
    assert page.inner_text("article:target h2") == f"#2 · {second['name']}"


def test_keyboard_sorts_selects_and_zooms_and_page_prints(open_page, earthquakes, tmp_path):
    clusters, path = earthquakes
    page = open_page(path, DESKTOP)
    heading = page.get_by_role("button", name="Quakes")
    for sizes in (clusters["size"], clusters["size"][::-1]):
        heading.press("Enter")
        assert list_cells(page, 3) == [f"{size:,}" for size in sizes[:20]]
    page.locator("tbody button").first.press("Enter")
    assert page.locator(".leaflet-popup").is_visible()
    scale_text = page.inner_text(".leaflet-control-scale")
    page.locator("#map").press("Shift+Minus")
    page.locator(".leaflet-control-scale", has_not_text=scale_text).wait_for()
    page.select_option("#district", label="hv")
    assert 0 < len(list_cells(page, 1)) < 5
    page.pdf(path=tmp_path / "a.pdf")
    text = " ".join(extract_page_texts(tmp_path / "a.pdf"))
    assert "#20 · " in text
    assert "Show above" not in text


def test_user_text_stays_text_and_no_row_is_embedded(open_page, qapp, tmp_path):
    people = [f"Zq{number}" for number in range(40)]
    rows = make_point_frame([5, 5.1] * 20, [50] * 40, kind=[MARKUP, "b"] * 20, person=people)
    result = geodbscan.cluster(rows, eps=9, name_at=[f"5,50={MARKUP}"])
    path = tmp_path / "a.html"
    result.write_report(path, title=MARKUP, note=MARKUP, noun="<b>", pages_by="kind")
    page = open_page(path, DESKTOP)
    page.locator("tbody tr").first.click()
    assert page.title() == page.inner_text("h1") == page.inner_text(".note") == MARKUP
    assert page.inner_text(".leaflet-popup b") == f"#1 {MARKUP}"
    assert page.locator("img[onerror]").count() == 0
    assert "Zq1" not in page.inner_text("body") + page.text_content("#data")
    assert "Redistribution and use" in page.text_content(".license")


def test_ten_thousand_clusters_are_paged(open_page, qapp, tmp_path):
    east, north = np.repeat(500 * np.indices((100, 100)).reshape(2, -1), 3, axis=1)
    rows = make_point_frame(*offsets_to_lonlat(10, 50, east + np.tile([0, 9, 20], 10_000), north))
    geodbscan.cluster(rows, eps=30, min_samples=3).write_report(tmp_path / "a.html")
    page = open_page(tmp_path / "a.html", PHONE)
    assert page.inner_text("#page-range") == "1 to 20 of 10,000"
    assert page.evaluate("document.querySelectorAll('*').length") < 5000
    page.get_by_role("button", name="Rank").tap()
    page.locator("tbody button").first.tap()
    assert page.inner_text(".leaflet-popup b").startswith("#10000 ")
