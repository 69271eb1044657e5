"""Our page, and speedscope with our file, in headless Chromium."""

import functools
import http.server
import shutil
import subprocess
import threading

import pytest

from support.cli import HOSTILE_NAMES, require, wait_until
from support.eventlog import Recording

SPEEDSCOPE = "speedscope@1.25.0"


@pytest.fixture(scope="module")
def driver():
    require("chromium", "chromedriver")
    pytest.importorskip("selenium")
    from support import browser

    with browser.start() as started:
        yield started


class Page:
    def __init__(self, driver, path):
        from selenium.webdriver import ActionChains, Keys

        self.driver, self.keys = driver, Keys
        self.actions = lambda: ActionChains(driver, duration=0)
        driver.get_log("browser")
        driver.get(path.as_uri())

    def __getitem__(self, name):
        return self.driver.find_element("id", name)

    def press(self, *keys):
        self.actions().send_keys(*(getattr(self.keys, key, key) for key in keys)).perform()
        return self["status"].text

    def point_at(self, name, across, down):
        size = self[name].size
        offset = int(size["width"] * (across - 0.5)), int(down - size["height"] / 2)
        return self.actions().move_to_element_with_offset(self[name], *offset)

    def point_at_box(self, across, depth):
        return self.point_at("graph", across, 19 * depth + 9)

    def colour_of_box(self, across, depth):
        script = """const [canvas, across, y] = arguments;
            return [...canvas.getContext("2d").getImageData(canvas.width * across, y, 1, 1).data]"""
        return self.driver.execute_script(script, self["graph"], across, 19 * depth + 1)[:3]

    def choose(self, picker, text):
        self[picker].find_element("xpath", f"option[contains(., '{text}')]").click()

    def rows(self):
        return self["rows"].text.splitlines()


@pytest.fixture
def open_page(cli, driver, tmp_path):
    def opened(*command):
        cli.output(*command, "-o", tmp_path / "page.html")
        return Page(driver, tmp_path / "page.html")

    yield opened
    assert [entry for entry in driver.get_log("browser") if entry["level"] == "SEVERE"] == []
    assert driver.execute_script("return performance.getEntriesByType('resource')") == []


@pytest.fixture
def page(open_page, service_log):
    return open_page("convert", service_log)


def test_tooltips_give_share_file_and_line(page):
    page.point_at_box(0.3, 2).perform()
    assert page["tooltip"].text.split("\n") == [
        "parse",
        "native · /usr/bin/app",
        "70.00% (70 samples, 700 ms) · self 40.00%",
        *["LINES", "40.00%", "app.c:12", "30.00%", "app.c:14"],
    ]


def test_a_click_zooms_and_escape_returns(page):
    page.point_at_box(0.75, 2).click().perform()
    page.point_at_box(0.05, 3).perform()
    assert page["status"].text.startswith("ksys_write · 10.00%")
    page.press("ESCAPE")
    page.point_at_box(0.06, 3).perform()
    assert page["status"].text.startswith("next_token · 30.00%")


def test_the_keyboard_moves_zooms_and_inverts(page):
    assert page.press("DOWN", "DOWN").startswith("parse")
    assert page.press("RIGHT").startswith("write")
    page.press("ENTER")
    assert page["reset"].is_enabled()
    assert page.press("i", "DOWN").startswith("parse · 40.00%")
    assert page.press("RIGHT", "DOWN").startswith("parse · 30.00%")


def test_kinds_of_frame_differ_in_colour(page):
    native, inlined, kernel = (page.colour_of_box(*at) for at in ((0.5, 2), (0.2, 3), (0.78, 3)))
    assert [colour.index(max(colour)) for colour in (native, inlined, kernel)] == [0, 1, 2]


def test_search_counts_each_sample_once(page):
    page.press("/", "walk|write")
    assert page["matched"].text == "30.00% matched"
    assert len(page.rows()) == 3
    page.press("(")
    assert page["matched"].text == "0.00% matched"


def test_pickers_and_the_time_strip_narrow_everything(page):
    page.choose("process", "app [10]")
    assert "80 samples" in page["status"].text
    page.choose("thread", "writer")
    assert page.rows()[0] == "100.00% 100.00% ksys_write [kernel]"
    page.choose("process", "All")
    page.point_at("strip", 0.905, 20).click_and_hold().perform()
    page.point_at("strip", 0.995, 20).release().perform()
    assert page.rows() == ["100.00% 100.00% walk db"]
    assert "10 samples" in page["status"].text


def test_the_table_sorts_and_explains_a_row(page):
    assert page.rows()[0] == "40.00% 70.00% parse app"
    page["columns"].find_element("xpath", "th[2]/button").click()
    assert page.rows()[0] == "0.00% 80.00% main app"
    page["rows"].find_element("xpath", "tr[2]").click()
    assert "CALLED FROM\n70.00%\nmain\nCALLS\n30.00%\nnext_token" in page["details"].text
    assert page["matched"].text == "70.00% matched"


def test_dark_and_light(page):
    body = page.driver.find_element("tag name", "body")
    before = body.value_of_css_property("background-color")
    page.press("d")
    assert body.value_of_css_property("background-color") != before


def test_a_very_deep_stack_can_be_scrolled_to_its_end(open_page, tmp_path):
    log = Recording().add(["f"] * 3000 + ["bottom"], 2).add("g")
    page = open_page("convert", log.save(tmp_path / "deep.eventlog"))
    page.driver.execute_script("arguments[0].scrollTop = 1e9", page["scroller"])
    last_row = page["graph"].size["height"] - 9

    def is_at_bottom():
        page.point_at("graph", 0.3, last_row).perform()
        return page["status"].text.startswith("bottom")

    wait_until(is_at_bottom, lambda: page["status"].text)


def test_hostile_names_stay_text(open_page, hostile_log):
    page = open_page("convert", hostile_log)
    page.point_at_box(0.05, 2).click().perform()
    assert page.driver.execute_script("return [window.hacked, document.images.length]") == [None, 0]
    assert HOSTILE_NAMES[0] in page["rows"].text
    assert page.driver.title.startswith(HOSTILE_NAMES[0])


def test_a_comparison_is_red_and_blue_and_shows_what_went(open_page, tmp_path):
    old = Recording().add("main;slower", 10).add("main;faster", 20).add("main;gone", 10)
    new = Recording().add("main;slower", 30).add("main;faster", 10)
    page = open_page("diff", old.save(tmp_path / "old"), new.save(tmp_path / "new"))
    slower, faster = page.colour_of_box(0.5, 2), page.colour_of_box(0.95, 2)
    assert slower[0] > slower[2] + 40
    assert faster[2] > faster[0] + 40
    assert page.rows()[0].startswith("+50.00 +50.00 75.00% 75.00% slower")
    assert "25.00% → 0.00%" in page.press("w", "DOWN", "DOWN", "RIGHT", "RIGHT")


def test_speedscope_loads_our_file(cli, driver, service_log, build_directory, tmp_path):
    require("npm")
    prefix = build_directory / SPEEDSCOPE
    release = prefix / "node_modules/speedscope/dist/release"
    if not release.exists():
        install = ["npm", "install", "--silent", "--ignore-scripts", "--prefix", prefix, SPEEDSCOPE]
        subprocess.run(install, check=True)
    site = shutil.copytree(release, tmp_path / "site")
    cli.output("convert", service_log, "-o", site / "our.speedscope.json")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=site)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        driver.get(f"{address}/#profileURL={address}/our.speedscope.json&view=sandwich")

        def text():
            return " ".join(driver.find_element("tag name", "body").text.split())

        try:
            wait_until(lambda: "next_token" in text(), text)
        finally:
            server.shutdown()
    assert "app [10] / reader [10] (1/3)" in text()
    assert "700.00ms (100%) 400.00ms (57%) parse" in text()
