import csv
import json
import re
import shutil
from html import escape
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from helpers import free_port, record
from made_reviews import bad, good, says, shop

from dtsa_coref.reporting import page as page_module
from dtsa_coref.reporting import roll_up, to_html

MARKUP = "<b>great</b> & warm </script><img src=x onerror=alert(1)>"


def data_of(page):
    return json.loads(re.search(r'application/json">(.*?)</script>', page)[1])


def test_the_page_is_bounded_and_its_counts_exact():
    rows = [
        says(bad(f"part{n % 900}"), good(None, "é<" * 400), meta={"shop": f"{n:0900}"})
        for n in range(4000)
    ]
    page = to_html(roll_up(rows, group_by="shop"))
    data = data_of(page)
    assert 9e6 < len(page.encode()) < 10e6 and 0 < len(data["quoted"]) < 4000
    assert data["topics"][0][3] == [4000, 0, 4000] and data["groupings"][0]["omitted"]


def test_complaints_are_quoted_before_the_rest(monkeypatch):
    monkeypatch.setattr(page_module, "DATA_BYTES", 250_000)
    rows = [says(good("view"))] * 5000 + [says(bad("bed"))] * 1200
    quoted = [review[1] for review in data_of(to_html(roll_up(rows)))["quoted"]]
    assert quoted.count("The bed was bad.") == 1200 and 1000 <= len(quoted) - 1200 < 5000


def test_a_full_page_keeps_its_groups_and_drops_their_rare_themes(monkeypatch):
    monkeypatch.setattr(page_module, "GROUP_BYTES", 10_000)
    rows = [says(bad("bed"), bad(f"part{n}"), meta={"shop": n % 50}) for n in range(1000)]
    data = data_of(to_html(roll_up(rows, group_by="shop")))
    [shops] = data["groupings"]
    assert (len(shops["groups"]), shops["least"]) == (50, 2)
    # The topic, the theme, the thing and its node, each with all 20 of the group's reviews.
    assert shops["groups"][0][3][2][1::2] == [20] * 4


def chance(thing, product, month):
    is_high = (thing == "zipper" and product == 1) or (thing == "hood" and month >= 21)
    return 0.4 if is_high else 0.03


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    coat = {"Product": "<S>", "Rating": 2, "Date": "2025-06-01"}
    rows = [
        *shop(0, 1000, chance, {"lining": 2}),
        says(good(None, "😍😍<br/>Wow"), good("cuff", MARKUP), good("belt"), id="=1+1", meta=coat),
        *[says(bad("item:coat", "Runs small", "size"), meta=coat)] * 3,
        says(bad("zipper>zipper pull", "runs small and sticks", "size"), meta=coat),
        record("", error="Line 9 is bad."),
    ]
    path = tmp_path_factory.mktemp("page") / "r.html"
    path.write_text(to_html(roll_up(rows, group_by="product"), "<i>Coats"), "utf-8")
    return path.as_uri()


def find_program(*names):
    program = next(filter(None, map(shutil.which, names)), None)
    return program or pytest.skip(f"needs {names[0]} on PATH")


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    program = find_program("chromium", "google-chrome")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program)
        yield browser
        browser.close()


@pytest.fixture
def page(browser, address):
    page, errors, requests = browser.new_page(), [], set()
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: requests.add(request.url.split("#")[0]))
    page.goto(address)
    yield page
    page.close()
    assert errors == [] and requests == {address}


def expect(locator):
    from playwright.sync_api import expect

    return expect(locator)


def test_the_headlines_lead_to_the_findings(page):
    assert page.inner_text("h1") == "<i>Coats"
    assert "1,005 reviews" in page.inner_text("#overview")
    assert "1 more were not analysed" in page.inner_text("#overview")
    for card, thing, words in [
        ("Costs most", "quality", "95% interval"),
        ("Rising", "quality", "since 2025-10"),
        ("Hot spot", "zipper", "reviews with Product 1"),
    ]:
        page.locator(".card", has_text=card).click()
        expect(page.locator("#detail .title")).to_contain_text(thing)
        expect(page.locator("#detail")).to_contain_text(words)
    page.get_by_role("link", name="Stars lost", exact=True).click()
    expect(page.locator("#detail .title")).to_contain_text("lining")
    page.get_by_role("link", name="Trends").click()
    expect(page.locator("#view .slot")).to_have_count(24)


def test_quotes_are_marked_text_and_work_by_keyboard(page):
    page.get_by_role("link", name="Praise").press("Enter")
    page.locator("#view .row", has_text="cuff").press("Enter")
    expect(page.locator("#detail mark")).to_have_text(MARKUP)
    assert page.inner_text("#detail .thing") == "cuff"
    assert page.inner_text("blockquote p") == f"The cuff was {MARKUP}."
    assert "Review =1+1 · ★ 2 · Product <S>" in page.inner_text("blockquote")
    page.get_by_role("button", name="Whole review").press("Enter")
    assert page.inner_text("blockquote p").startswith("😍😍\nWow. The cuff")
    page.keyboard.press("Escape")
    expect(page.locator(".row:focus")).to_contain_text("cuff")
    page.get_by_role("link", name="Tree").click()
    page.get_by_label("Parts of zipper").press("Space")
    expect(page.locator("#tree")).to_contain_text("zipper pull")


def test_every_quote_is_reached_and_downloaded(page):
    count = sum("zipper" in row["text"] for row in shop(0, 1000, chance))
    page.locator("#view .row", has_text="zipper quality").click()
    expect(page.locator("#detail .title")).to_contain_text("zipper")
    page.locator("#detail .more").click()
    expect(page.locator("blockquote")).to_have_count(count)

    def download(name):
        with page.expect_download() as started:
            page.get_by_label(f"Download as CSV: {name}").click()
        return list(csv.DictReader(started.value.path().read_text("utf-8-sig").splitlines()))

    assert len(download("Quotes")) == count
    [row] = [row for row in download("Complaints by theme") if row["thing"] == "zipper"]
    assert (row["reviews"], row["out of"]) == (str(count), "1005")
    page.fill("#search", "belt")
    expect(page.locator("#detail .title")).to_have_text("belt")
    assert download("Quotes")[0]["id"] == "'=1+1"


def test_search_finds_plurals_phrases_and_topics(page):
    for query, first in [("Zippers", "zipper"), ("runs small", "“runs small”"), ("size", "size")]:
        page.fill("#search", query)
        expect(page.locator("#view h2")).to_have_text([f"Search: {query}"])
        assert page.locator("#view .name b").first.inner_text() == first
    page.fill("#search", "bad hoods")
    expect(page.locator("#view .remark")).to_have_text(["negative, of hood: quality"])
    page.fill("#search", "run small")
    expect(page.locator("#view .name")).to_have_text(["“runs small”", "“runs small and sticks”"])
    expect(page.locator("blockquote")).to_have_count(3)


def test_the_view_lives_in_the_address(page, address):
    def shows(group, reviews, title):
        expect(page.locator("#overview")).to_contain_text(reviews)
        expect(page.locator("#group")).to_have_value(group)
        expect(page.locator("#detail .title")).to_contain_text(title)

    page.select_option("#group", label="<S> (5)")
    page.locator("#view .row", has_text="zipper pull").click()
    shows("Product=<S>", "5 reviews with Product <S>", "zipper pull")
    sent = page.url
    page.reload()
    shows("Product=<S>", "5 reviews with Product <S>", "zipper pull")
    page.evaluate("history.go(-2)")
    shows("", "1,005 reviews", "quality")
    page.goto("about:blank")
    page.goto(sent)
    shows("Product=<S>", "5 reviews with Product <S>", "zipper pull")
    page.goto(f"{address}#view=x&group=y&open=z&label=w")
    shows("", "1,005 reviews", "quality")


def test_the_page_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    for tab in page.locator("#tabs a").all():
        tab.click()
        expect(tab).to_have_attribute("aria-current", "true")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.get_by_role("link", name="Complaints", exact=True).click()
    last = page.locator("#view .row", has_text="zipper pull")
    last.click()
    expect(page.locator("#detail .title")).to_be_in_viewport()
    assert page.evaluate("scrollY") == 0 and not page.is_visible("#lists")
    page.locator(".back").click()
    expect(last).to_be_in_viewport()


def test_the_page_works_inside_a_frame(page, address):
    inner = escape(Path(unquote(urlsplit(address).path)).read_text("utf-8"))
    outer = f'<iframe sandbox="allow-scripts" width=1200 height=700 srcdoc="{inner}"></iframe>'
    page.goto("about:blank")
    page.set_content(outer)
    frame = page.frame_locator("iframe")
    frame.get_by_role("link", name="Praise").click()
    expect(frame.locator("#view h2").first).to_have_text("Praise by topic")
    frame.locator("#search").fill("hoods")
    expect(frame.locator("#detail .title")).to_have_text("hood")


def test_the_main_ways_work_in_firefox(address, tmp_path):
    """Playwright drives only its own build of Firefox, so this test uses Mozilla's driver."""
    driver = pytest.importorskip("marionette_driver")
    firefox = driver.marionette.Marionette(
        bin=find_program("firefox-esr", "firefox"),
        port=free_port(),
        headless=True,
        workspace=str(tmp_path),
        gecko_log=str(tmp_path / "firefox.log"),
        prefs={"browser.download.folderList": 2, "browser.download.dir": str(tmp_path)},
    )
    wait = driver.Wait(firefox, 30, ignored_exceptions=driver.errors.StaleElementException)

    def find(selector):
        return firefox.find_element("css selector", selector)

    def shows(selector, words):
        wait.until(lambda _: words in find(selector).text, message=f"{words!r} in {selector}")

    try:
        firefox.start_session()
        firefox.navigate(address)
        shows("#overview", "1,005 reviews")
        find("option[value='Product=<S>']").click()
        shows("#overview", "5 reviews with Product <S>")
        firefox.refresh()
        shows("#overview", "5 reviews with Product <S>")
        firefox.go_back()
        shows("#overview", "1,005 reviews")
        assert find("#group").get_property("value") == ""
        firefox.find_element("link text", "Trends").click()
        shows("#view", "since 2025-10")
        assert find("#view svg").rect["height"] > 100
        find("#search").send_keys("cuffs")
        shows("#detail", MARKUP)
        find("blockquote button").click()
        shows("blockquote", "😍😍\nWow.")
        find("#detail section .csv").click()
        saved = tmp_path / "quotes.csv"
        wait.until(lambda _: saved.exists() and "'=1+1" in saved.read_text("utf-8"))
    finally:
        firefox.cleanup()
