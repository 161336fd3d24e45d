import csv
import random
import shutil

import pytest
from helpers import record, write_lines

from dtsa_coref.reporting import render, roll_up, to_html

MARKUP = "😍😍 The hood is <b>great</b> & warm </script><img src=x onerror=alert(1)>"


def review(*entities, **fields):
    return record(" ".join(entity[0] for entity in entities), *entities, **fields)


def counts(summary):
    return {" > ".join(node.path): dict(node.counts) for node in summary.root.walk()}


def test_copies_count_as_reviews():
    summary = roll_up([record("The soup was cold.", ("soup", "negative", None))] * 5)
    assert (summary.root.name, summary.root.counts) == ("soup", {"negative": 5})


def test_the_items_names_case_and_plurals_merge():
    rows = [
        review(("Hotel", "positive", None), ("location", "positive", 0), ("Rooms", "negative", 0)),
        review(("place", "negative", None), ("Location", "mixed", 0), ("glass", "mixed", 0)),
        review(("it", None, None), ("room", "positive", 0), ("rooms", "negative", 0)),
        review(("hotel", None, None), ("glasses", "mixed", 0)),
        review(("location", "positive", None)),
    ]
    summary = roll_up(rows)
    assert summary.item_names == ["hotel", "place"]
    assert counts(summary) == {
        "": {"positive": 1, "negative": 1},
        "location": {"positive": 2, "mixed": 1},
        "rooms": {"negative": 1, "mixed": 1},
        "glass": {"mixed": 2},
    }


def test_synonyms_merge_names_and_correct_the_item():
    rows = [
        review(("inn", None, None), ("Wi-Fi", "negative", 0)),
        review(("inn", None, None), ("internet", "negative", 0), ("Hilton", "positive", None)),
    ]
    summary = roll_up(rows, synonyms={"wifi": ["wi-fi", "internet"], "not item": ["Hilton"]})
    assert counts(summary) == {"": {}, "wifi": {"negative": 2}, "hilton": {"positive": 1}}


def test_two_of_two_does_not_beat_180_of_200():
    verdicts = [("lift", "negative")] * 2 + [("bed", "negative")] * 180 + [("bed", "positive")] * 20
    summary = roll_up(review(("inn", None, None), (name, label, 0)) for name, label in verdicts)
    assert [node.name for node in summary.top("negative")] == ["bed", "lift"]


def test_groups_in_the_terminal_and_in_csv(cli, tmp_path):
    days = ["2026-01-05", "2026-01-20", "2026-02-01"]
    rows = [
        review(("=inn", None, None), ("[red]\x1bbed", "negative", 0), meta={"Day": d}) for d in days
    ]
    command = [
        "report",
        write_lines(tmp_path / "r.jsonl", [*rows, record("", error="Line 4 is bad.")]),
    ]
    printed = cli(*command, "--group-by", "day", "--period", "month").out
    assert (
        "3 reviews (1 more" in printed
        and "[red] bed  3 negative" in printed
        and "2026-02" in printed
    )
    cli(*command, "--group-by", "day", "--period", "month", "-o", tmp_path / "r.csv")
    table = list(csv.reader((tmp_path / "r.csv").read_text("utf-8-sig").splitlines()))
    assert table[2] == ["'=inn > [red]\x1bbed", "2026-01", "2", "0", "0", "2"]
    assert "Columns: Day" in cli(*command, "--group-by", "month", status=2).err


def test_one_review_renders_as_text():
    html = render(record(MARKUP, ("hood", "positive", None)))._repr_html_()
    assert "😍😍 The <mark" in html and ">hood</mark> is &lt;b&gt;great" in html
    assert "<img" not in html and "</script>" not in html


def test_the_page_is_bounded_and_its_counts_exact():
    rng = random.Random(0)
    rows = [
        record(
            f"inn part{rng.randrange(900)} " + "é<" * 300,
            ("inn", "positive", None),
            ("part", "negative", 0),
        )
        for _ in range(6000)
    ]
    for row in rows:
        row["entities"][1]["name"] = row["text"].split()[1]
    page = to_html(roll_up(rows))
    assert 5e6 < len(page.encode()) < 10e6 and '["inn",-1,[6000,0,0,' in page


@pytest.fixture
def page(tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium on PATH")
    rows = [
        record(
            "This coat: " + MARKUP,
            ("coat", None, None),
            ("hood", "positive", 0),
            meta={"size": "<S>"},
        ),
        *[
            review(
                ("coat", "mixed", None),
                ("zip", "negative", 0),
                ("pull", "negative", 1),
                meta={"size": "M"},
            )
        ]
        * 3,
    ]
    (tmp_path / "r.html").write_text(to_html(roll_up(rows, group_by="size"), "<i>Coats"), "utf-8")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium)
        page, events = browser.new_page(), []
        page.on("request", lambda request: events.append(request.url))
        page.on("pageerror", events.append)
        page.goto((tmp_path / "r.html").as_uri())
        yield page
        assert events == [page.url]
        browser.close()


def test_the_page_works_by_keyboard_and_shows_reviews_as_text(page):
    assert page.inner_text("h1") == "<i>Coats"
    page.locator("#praise .row").press("Enter")
    assert page.inner_text("#detail mark") == "hood"
    assert page.inner_text("blockquote p:last-child") == "This coat: " + MARKUP
    page.keyboard.press("Escape")
    assert "hood" in page.inner_text(":focus")
    page.get_by_label("Parts of zip").press("Space")
    assert "pull" in page.inner_text("#tree")
    page.fill("#search", "PULL")
    assert page.locator("#tree .name").all_inner_texts() == ["zip › pull"]
    page.select_option("#group", label="<S> (1)")
    assert page.inner_text("#complaints") == "None found."


def test_the_page_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    for control in ("#complaints .row", ".back"):
        page.locator(control).first.click()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.is_visible("#tree")
