"""The report in Chromium. A console error, a dialog or a network request fails the test."""

import json
import os
import shutil
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

import pipeline
from pipeline.figures.browser_charts import render_standalone_page
from pipeline.figures.chart_spec import FigureSpec
from tests.report.scenarios import MARKUP_MODEL, SECRET, SPECIAL_NAMES, WIDE_CONFIG_COUNT

DESKTOP = {"width": 1200, "height": 500}
PHONE = {"width": 375, "height": 667}
MISSING_BROWSER = "needs Chromium; on Debian, run `sudo apt-get install chromium`"

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser_page():
    if not (executable_path := shutil.which("chromium")):
        (pytest.fail if os.environ.get("REQUIRE_BROWSER") else pytest.skip)(MISSING_BROWSER)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable_path)
        yield browser.new_page(viewport=DESKTOP, has_touch=True, offline=True)
        browser.close()


@pytest.fixture(scope="module")
def unexpected_events(browser_page):
    events = []

    def record_request(request):
        if not request.is_navigation_request() or not request.url.startswith("file:"):
            events.append(request.url)

    for name in ("console", "pageerror", "dialog"):
        browser_page.on(name, lambda event: events.append(event))
    browser_page.on("request", record_request)
    return events


@pytest.fixture(scope="module")
def report_url(browser_page, report, tmp_path_factory):
    """The URL of a copy of the page, without the files beside it."""
    path = tmp_path_factory.mktemp("attachment") / "index.html"
    return shutil.copy(report.directory / "index.html", path).as_uri()


@pytest.fixture
def page(browser_page, unexpected_events):
    unexpected_events.clear()
    yield browser_page
    assert unexpected_events == []


@pytest.fixture
def open_report(page, report_url):
    """Return a function that opens the report. A change of the fragment does not reload it."""

    def open_with_state(viewport=DESKTOP, **state):
        page.set_viewport_size(viewport)
        page.goto(f"{report_url}#{urlencode(state, doseq=True)}")
        page.wait_for_selector("body[data-ready]")

    return open_with_state


def wait_for_plot(container):
    """Scroll to the first plot in `container`, and return it once it is drawn."""
    plot = container.locator(".plot").first
    plot.evaluate("plot => plot.scrollIntoView({block: 'center'})")
    expect(plot.locator(".trace, .hm").first).to_be_attached()
    return plot


def get_point_position(plot, index):
    box = plot.locator(".point").nth(index).bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def locate_cells(page, table, column_number):
    return page.locator(f"#{table}-table tbody td:nth-child({column_number})")


def test_filters_apply_to_findings_tables_and_charts_and_are_in_the_url(page, open_report):
    open_report(model="curves")
    expect(page.locator(".model:visible h3")).to_have_text(["curves"])
    expect(page.locator("#sweep")).to_be_hidden()
    page.locator("#filters summary", has_text="Config").press("Enter")
    page.get_by_label("Search Config").fill("tp")
    for config in ("tp1", "tp4"):
        page.get_by_label(config, exact=True).press("Space")
    assert page.url.endswith("#model=curves&config=tp1&config=tp4")
    expect(page.locator(".model tbody tr:visible th")).to_have_text(["tp4", "tp1"])
    expect(locate_cells(page, "results", 1)).to_have_text(["tp1", "tp1", "tp4", "tp4"])
    expect(page.locator("#files-table tbody a")).to_have_text(["tp1.json", "tp4.json"])
    expect(page.locator("#load .legend button")).to_contain_text(["tp1", "tp4"])
    expect(page.locator("#load .legend button")).to_have_count(2)
    page.keyboard.press("Escape")
    page.go_back()
    expect(locate_cells(page, "results", 1)).to_have_text(["tp1", "tp1"])

    open_report(**{"label.tp": "2"})
    expect(locate_cells(page, "results", 1)).to_have_text(["tp2", "tp2"])
    page.locator("nav").get_by_text("Sources").click()
    assert page.url.endswith("#label.tp=2")


def test_table_sorts_searches_and_pages_through_all_rows(page, open_report):
    open_report(model="wide")
    table = page.locator("#results-table")
    expect(locate_cells(page, "results", 1)).to_have_count(40)
    table.get_by_text("Show more rows").click()
    expect(locate_cells(page, "results", 1)).to_have_count(2 * WIDE_CONFIG_COUNT)
    table.locator("input").fill("K61X")
    for expected in (["161", "1,288"], ["1,288", "161"]):
        table.locator("th", has_text="Output tokens").click()
        expect(locate_cells(page, "results", 5)).to_have_text(expected)
    table.locator("input").fill("")


def test_chart_shows_exact_values_zooms_and_switches_axes(page, open_report):
    open_report(model="curves", config="tp1")
    chart = page.locator("#load-chart")
    plot = wait_for_plot(chart)
    page.mouse.move(*get_point_position(plot, 0))
    expect(plot.locator(".hovertext")).to_contain_text("Output tokens/s: 90.125")

    plot.press("ArrowRight")
    expect(chart.locator("output").first).to_contain_text("Concurrency: 8; Output tokens/s: 721;")
    read_span = "plot => plot.layout.xaxis.range[1] - plot.layout.xaxis.range[0]"
    initial_span = plot.evaluate(read_span)
    plot.press("+")
    assert plot.evaluate(read_span) == pytest.approx(initial_span / 2)
    plot.press("Enter")
    expect(page.locator("dialog h2")).to_have_text("tp1")
    page.keyboard.press("Escape")
    page.wait_for_url(lambda url: "runs=" not in url)

    # Two loads at one value of the label are separate series, never a mean.
    open_report(model="curves")
    chart.locator("[name=x]").select_option("label.tp")
    chart.locator("[name=y]").select_option("ttft_p99_s")
    chart.locator("[name=series]").select_option("none")
    assert "load-chart.y=ttft_p99_s" in page.url
    traces = wait_for_plot(chart).evaluate("plot => plot.data.map(({x, y}) => [x, y])")
    assert traces == [[[1, 2, 4], [10, 10, 10]], [[1, 2, 4], [80, 80, 80]]]


def test_run_view_has_files_distribution_and_timeline_with_peaks(page, open_report):
    open_report()
    page.locator("#pressure-table tbody a").click()
    dialog = page.locator("dialog")
    for expected in (
        "KV used (%) peaks at 97, at 61.7 s: instance 2.",
        "Queue length peaks at 9, at 33.3 s: instance 1.",
        "Latency (s) peaks at 7.5, at 62 s",
        "GPU power (W) peaks at 650, at 45 s: GPU 0.",
        "replay_metrics.jsonl",
        "mb5_kv_snapshot_pid2.jsonl",
        "Quantiles of the successful requests",
    ):
        expect(dialog).to_contain_text(expected)
    kv_plot = wait_for_plot(dialog.locator(".stacked .panel").nth(2))
    first_instance, second_instance = kv_plot.evaluate("plot => plot.data.map(({y}) => y)")
    assert (max(first_instance), max(second_instance)) == (20, 97)
    assert len(second_instance) < 500
    dialog.get_by_text("Close").click()
    page.wait_for_url(lambda url: "runs=" not in url)


def test_findings_and_warnings_link_to_their_runs(page, open_report):
    open_report()
    assert page.evaluate("""async () => {
        const { runsByLink } = new RunIndex(await charts.readPayload("page-data"));
        return [...document.querySelectorAll("#findings a[href^='#runs=']")].every(
            (link) => runsByLink.has(new URLSearchParams(link.hash.slice(1)).get("runs")));
    }""")
    dialog = page.locator("dialog")
    for link, expected in (
        (page.locator("#findings p", has_text="stepped,").locator("a"), "2026-03-09/stepped/"),
        (page.locator(".warnings li", has_text="Likely twin").locator("b a"), "likely twin: "),
    ):
        link.click()
        expect(dialog).to_contain_text(expected)
        page.keyboard.press("Escape")
        page.wait_for_url(lambda url: "runs=" not in url)
    open_report(config="spiky")
    expect(page.locator("#trends .legend")).to_contain_text("suspect")


def test_names_stay_text_and_a_tap_shows_values_at_phone_width(page, open_report):
    open_report(PHONE, model=MARKUP_MODEL)
    chart = page.locator("#load-chart")
    expect(chart.locator(".legend button")).to_have_count(len(SPECIAL_NAMES))
    assert {text[1:] for text in chart.locator(".legend button").all_text_contents()} == {
        *SPECIAL_NAMES
    }
    for name in SPECIAL_NAMES[:2]:
        open_report(PHONE, model=MARKUP_MODEL, config=name)
        expect(chart.locator(".legend button")).to_have_count(1)
        plot = wait_for_plot(chart)
        page.touchscreen.tap(*get_point_position(plot, 1))
        expect(chart.locator("output").first).to_contain_text(f"{name}; Concurrency: 8")
        plot.press("ArrowLeft")
        expect(plot.locator(".hovertext")).to_contain_text(name)
    page.locator("#filters summary", has_text="Model").tap()
    expect(page.get_by_label(MARKUP_MODEL, exact=True)).to_be_checked()
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_page_data_has_no_secret_or_digest_of_one(page, open_report, report):
    open_report()
    content = report.read_html() + json.dumps(
        page.evaluate("Promise.all(['page-data', 'run-details'].map(charts.readPayload))")
    )
    with pipeline.connect(report.store) as connection:
        parts = connection.read_parquet(f"{report.store}/_current/_partial_runs/*.parquet")
        [(digest,)] = parts.aggregate("max(redacted_digest)").fetchall()
    assert "label.api_key" in content
    assert SECRET not in content
    assert digest not in content


def test_standalone_page_draws_heatmap_in_numeric_order(page, tmp_path):
    columns = {"tp": ["16", "2", "2"], "config": ["a", "a", "b"], "ttft_s": [0.25, 0.5, None]}
    spec = FigureSpec("tp", ("ttft_s",), ("config",), kind="heatmap", title=SPECIAL_NAMES[0])
    (path := tmp_path / "figure.html").write_text(render_standalone_page(spec, columns))
    page.goto(path.as_uri())
    expect(page.locator("h1")).to_have_text(SPECIAL_NAMES[0])
    plot = wait_for_plot(page)
    expect(plot.locator(".xtick text")).to_have_text(["2", "16"])
    plot.press("ArrowRight")
    expect(page.locator("output")).to_contain_text("a; TP: 16; TTFT (ms): 250")
