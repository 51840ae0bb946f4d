"""The SVG, the HTML page and speedscope, used in Chromium as a person would use them."""

import base64
import re

import pytest

from harness import program, pyebpf
from harness.formats import HOSTILE, HOSTILE_RAW, SHOP, Browser, convert, distinct_stacks, node_tools, saved

DEEP = ";".join(f"f{depth} (a.py:1)" for depth in range(10_000)) + " 3\n"


@pytest.fixture(scope="module")
def browser():
    with Browser() as opened:
        yield opened


def svg_widths(browser):
    pairs = browser.each(
        "#frames g", "[it.firstChild.textContent, it.children[1].getBoundingClientRect().width]"
    )
    return {title.rpartition(" (")[0]: width for title, width in pairs if width}


def svg_search(browser, text):
    browser("evaluate", f"window.prompt = () => {text!r}")
    browser("keyboard.press", "/")
    return browser.each("#search")[0]


def test_svg_zooms_searches_and_explains(browser, tmp_path):
    browser.open(saved(tmp_path, SHOP, "flamegraph"))
    whole = svg_widths(browser)
    browser("click", '#frames g[data-ticks="120"]')
    zoomed = svg_widths(browser)
    assert zoomed["<module> (shop.py:30)"] == pytest.approx(whole["all"])
    assert zoomed["checkout (shop.py:12)"] == pytest.approx(whole["all"] * 100 / 120, abs=1)
    assert "pack (shop.py:21)" not in zoomed
    browser("click", "#reset")
    assert svg_widths(browser) == whole
    browser("hover", '#frames g[data-ticks="20"]')
    assert re.match(r"0.2 s .* \(20 samples, 5.00%\)", browser.each("#details")[0])
    assert svg_search(browser, "walk|deflate") == "Matched: 57.5%"
    assert svg_search(browser, "[gc]") == "Matched: 5.0%"
    assert svg_search(browser, "pack (") == "Matched: 37.5%"


def test_svg_reads_without_scripts(browser, tmp_path):
    browser("setJavaScriptEnabled", False)
    try:
        browser.open(saved(tmp_path, SHOP, "flamegraph"))
        assert "deflate (libz.so.1)" in browser.each("#frames text")
        overhangs = browser.each(
            "#frames text", "it.getBBox().width + 3 - it.previousSibling.getBBox().width"
        )
        assert max(overhangs) <= 0
    finally:
        browser("setJavaScriptEnabled", True)


def rows(browser):
    return browser.each("#rows tr", "[2, 0, 1].map(at => it.cells[at].firstChild?.textContent ?? '')")


def flame_row(browser, depth):
    return browser("evaluate", f"flame.rows[{depth}].map(({{box}}) => [box.frame.name, box.ticks])")


def click_flame(browser, share, depth):
    (area,) = browser.each("#canvas", "it.getBoundingClientRect().toJSON()")
    browser("mouse.click", area["x"] + share * area["width"], area["y"] + 16 + 20 * depth)


def test_page_sorts_searches_zooms_and_inverts(browser, tmp_path):
    browser.open(saved(tmp_path, SHOP, "html"))
    assert rows(browser)[:3] == [
        ["deflate", "1.50 s", "1.50 s"],
        ["checkout", "1.00 s", "1.20 s"],
        ["walk", "800 ms", "800 ms"],
    ]
    browser("click", "th[data-sort=total]")
    assert rows(browser)[0] == ["<module>", "", "2.00 s"]
    browser("click", "th[data-sort=name]")
    assert [name for name, _, _ in rows(browser)] == sorted(name for name, _, _ in rows(browser))

    click_flame(browser, 0.1, 2)
    assert flame_row(browser, 2) == [["checkout", 120]]
    assert browser.each("#source h2") == ["checkoutshop.py"]
    browser("keyboard.press", "Escape")
    assert len(flame_row(browser, 2)) == 4

    browser("click", "#invert")
    assert flame_row(browser, 1) == [
        ["deflate", 150],
        ["checkout", 100],
        ["walk", 80],
        ["tcp_sendmsg", 50],
        ["[gc]", 20],
    ]
    browser("type", "#search", "walk|gc")
    assert browser.each("#matched") == ["25.0% matched"]
    assert len(rows(browser)) == 2


def test_page_filters_by_process_and_thread(browser, tmp_path):
    browser.open(saved(tmp_path, SHOP, "html"))
    browser("select", "#process", "7")
    assert flame_row(browser, 0) == [["all", 350]]
    assert len(browser.each("#thread option")) == 3
    browser("select", "#thread", "7/8")
    assert {name for name, _, _ in rows(browser)} == {"run", "pack", "deflate"}


def test_page_looks_past_thread_states(browser, tmp_path):
    browser.open(saved(tmp_path, "nap (a.py:2);[blocked] 300\nwork (a.py:5) 100", "html"))
    assert rows(browser) == [
        ["nap", "3.00 s", "3.00 s"],
        ["work", "1.00 s", "1.00 s"],
        ["[blocked]", "", "3.00 s"],
    ]


def test_page_shades_recorded_source(browser, python, tmp_path):
    pyebpf("record", "-r", 500, "-o", tmp_path / "run.html", "--", python, program("phases.py"))
    browser.open(tmp_path / "run.html")
    lines = browser.each(
        "#source tr", "[Number(it.style.getPropertyValue('--share')), it.lastChild.textContent]"
    )
    assert max(lines)[1].strip() == "sum(range(1000))"
    assert lines[0][1] == "def compute():"


@pytest.mark.parametrize("format", ["flamegraph", "html"])
def test_follows_the_colour_scheme(browser, tmp_path, format):
    def brightness(scheme):
        browser.open(saved(tmp_path, SHOP, format), scheme=scheme)
        (colour,) = browser.each("svg, body", "getComputedStyle(it).backgroundColor")
        return sum(map(int, re.findall(r"\d+", colour))) / 3

    assert brightness("dark") < 50
    assert brightness("light") > 200


def test_hostile_names_stay_text(browser, tmp_path):
    browser.open(saved(tmp_path, HOSTILE_RAW, "html", "--title", "</title>" + HOSTILE[0][0]))
    assert {name for name, _, _ in rows(browser)} == {spelled for _, spelled in HOSTILE}
    for at in range(10):
        click_flame(browser, at / 10 + 0.02, 1)
        browser("keyboard.press", "Escape")
    assert browser.each("h1") == ["</title>" + HOSTILE[0][0]]
    assert browser.each("img, svg") == []
    browser.open(saved(tmp_path, HOSTILE_RAW, "flamegraph"))
    assert {f"{spelled} ({spelled}.py:1)" for _, spelled in HOSTILE} <= set(svg_widths(browser))


def test_empty_and_deep_profiles(browser, tmp_path):
    browser.open(saved(tmp_path, "", "flamegraph"))
    assert browser.each("#details") == ["No samples were taken."]
    browser.open(saved(tmp_path, "", "html"))
    assert rows(browser) == []
    browser.open(saved(tmp_path, DEEP, "flamegraph"))
    assert svg_search(browser, "f9999") == "Matched: 100.0%"
    browser.open(saved(tmp_path, DEEP, "html"))
    assert flame_row(browser, 10_000) == [["f9999", 3]]
    browser("click", "#invert")
    assert flame_row(browser, 10_000) == [["f0", 3]]


def test_100000_stacks(browser, tmp_path):
    raw = "".join(distinct_stacks(100_000))
    matched = f"{sum('module_5.py' in line for line in raw.splitlines()) / 1000:.1f}%"
    browser.open(saved(tmp_path, raw, "html"))
    assert flame_row(browser, 1) == [["main", 100_000]]
    click_flame(browser, 0.55, 3)
    assert [ticks for _, ticks in flame_row(browser, 4)] == [1000] * 10
    browser("click", "#invert")
    browser("type", "#search", "module_5.py")
    assert browser.each("#matched") == [f"{matched} matched"]
    assert len(browser.each("body *", "0")) < 3000
    browser.open(saved(tmp_path, raw, "flamegraph"))
    assert svg_search(browser, "^function_11 ") == "Matched: 10.0%"


@pytest.mark.parametrize("format", ["speedscope", "chrometrace"])
def test_speedscope_shows_the_totals(browser, tmp_path, format):
    data = base64.b64encode(convert(SHOP, format, "--nolineno")).decode()
    loader = tmp_path / "loader.js"
    loader.write_text(f"speedscope.loadFileFromBase64('profile.json', '{data}')")
    browser.open(
        node_tools() / "node_modules/speedscope/dist/release/index.html", f"#localProfilePath={loader}"
    )
    browser("waitForFunction", "document.body.innerText.includes('MainThread')")
    browser("keyboard.press", "3")
    browser("waitForFunction", "document.body.innerText.includes('checkout')")
    table = browser.each("tr", "[...it.cells].map(cell => cell.innerText.trim().split(' ')[0])")
    times = {name: (total, own) for total, own, name in table}
    assert times["checkout"] == ("1.20s", "1.00s")
    assert times["walk"] == ("800.00ms", "800.00ms")
