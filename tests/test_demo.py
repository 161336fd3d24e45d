import shutil
from importlib.metadata import metadata

import pytest
from helpers import BOOTS, FIXTURES, python
from huggingface_hub import SpaceCard
from packaging.specifiers import SpecifierSet
from transformers import pipeline

from dtsa_coref.prediction.languages import analyse_reviews
from dtsa_coref.publishing.staging import stage_demo
from dtsa_coref.reporting import render

gradio_client = pytest.importorskip("gradio_client")

from dtsa_coref.publishing.demo import launch  # noqa: E402

MODEL = str(FIXTURES / "format_2" / "checkpoint")
AS_A_SPACE = """
import pathlib, runpy, sys, gradio, gradio_client
launch = gradio.Blocks.launch
def visit(demo, **options):
    _, url, _ = launch(demo, prevent_thread_lock=True, quiet=True, **options)
    client = gradio_client.Client(url, analytics_enabled=False)
    print(client.predict(gradio_client.handle_file(sys.argv[1]), "", api_name="/report"))
gradio.Blocks.launch = visit
runpy.run_path("app.py", run_name="__main__")
for name, module in list(sys.modules.items()):
    if name.startswith("dtsa_coref"):
        assert pathlib.Path(module.__file__).resolve().is_relative_to(pathlib.Path.cwd()), name
"""


@pytest.fixture(scope="module")
def url():
    demo = launch(MODEL, prevent_thread_lock=True, quiet=True)
    yield demo.local_url
    demo.close()


@pytest.fixture(scope="module")
def client(url):
    return gradio_client.Client(url, analytics_enabled=False, verbose=False)


@pytest.fixture
def reviews(tmp_path):
    file = tmp_path / "boots.csv"
    file.write_text("stars;review\n" + f"3;{BOOTS}\n" * 3)
    return file


def test_a_review_is_shown_as_render_shows_it(url, client):
    def shown(text):
        return client.predict(text, api_name="/analyze")

    assert url.startswith("http://127.0.0.1:")
    [record] = analyse_reviews(pipeline("target-sentiment", model=MODEL), [{"text": BOOTS}])
    assert shown(BOOTS) == render(record).html
    assert "sticks</q>" in shown(BOOTS) and "function" in shown(BOOTS)
    assert "Nothing is judged" in shown("We arrived on Monday.")
    assert "Not analysed" in shown("La habitación estaba sucia y el anfitrión fue muy grosero.")
    assert "paste a review" in shown(" ") and "100,001 characters" in shown("a" * 100_001)
    assert "<img" not in shown("<img src=x> was great")


@pytest.mark.parametrize(
    ("content", "column", "words"),
    [
        ("review\n" + "Good soup\n" * 501, "", "up to 500 reviews"),
        ("review\n" + f"{'a' * 90_000}\n" * 4, "", "300,000 characters"),
        ("review\n", "", "no reviews"),
        ("<b>,stars\nGood soup,4\n", "body", "&lt;b&gt;"),
    ],
    ids=["many", "long", "empty", "column"],
)
def test_a_file_that_cannot_be_reported_gets_a_sentence(client, tmp_path, content, column, words):
    (tmp_path / "mine.csv").write_text(content)
    file = gradio_client.handle_file(tmp_path / "mine.csv")
    shown = client.predict(file, column, api_name="/report")
    assert words in shown and "<iframe" not in shown
    assert "/mine.csv" not in shown and "--text-column" not in shown


def test_on_a_phone_a_review_and_a_file_are_analysed(url, reviews):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium on PATH")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 360, "height": 740})
        page.route(lambda address: not address.startswith(url), lambda route: route.abort())
        page.goto(url)
        assert "They" in page.locator("#review li", has_text="boots").first.inner_text()
        page.get_by_role("textbox", name="Review", exact=True).fill(
            "Great soup today ${1 + 1} {{x}}"
        )
        page.get_by_role("button", name="Analyse").click()
        page.locator("#review", has_text="Great soup today ${1 + 1} {{x}}").wait_for()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360

        page.get_by_role("tab", name="A file").click()
        page.locator("input[type=file]").set_input_files(reviews)
        report = page.frame_locator("#report iframe")
        report.locator("a[href*='open=']").first.click()
        report.get_by_text("Back to the list").wait_for()
        assert "zipper sticks" in report.locator("body").inner_text()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        browser.close()


def test_the_space_runs_from_its_own_files(reviews, tmp_path):
    space = tmp_path / "space"
    space.mkdir()
    stage_demo(space, MODEL)
    data, package = SpaceCard.load(space / "README.md").data, metadata("dtsa-coref")
    assert data.python_version in SpecifierSet(package["Requires-Python"])
    assert data.sdk_version in SpecifierSet(">=6")
    needed = (space / "requirements.txt").read_text()
    assert "transformers" in needed and "spacy" not in needed
    assert not [f for f in space.rglob("*") if f.suffix in (".jsonl", ".safetensors", ".pyc")]
    assert "zipper" in python("-c", AS_A_SPACE, reviews, cwd=space).stdout
