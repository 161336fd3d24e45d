"""Runs the `python` and `bash` blocks of the manual, and checks its links."""

import re
import shlex
import shutil

import pytest
from helpers import ROOT

PAGES = [
    ROOT / "README.md",
    ROOT / "CONTRIBUTING.md",
    *sorted((ROOT / "metrics").glob("*/README.md")),
    *sorted((ROOT / "docs").glob("*.md")),
]


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def runnable(page):
    return [(kind, code) for kind, code in blocks(page) if kind in ("python", "bash")]


@pytest.mark.parametrize(
    "page", list(filter(runnable, PAGES)), ids=lambda page: str(page.relative_to(ROOT))
)
def test_the_code_runs(page, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "examples" / "reviews.csv", tmp_path)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    names = {}
    for kind, code in runnable(page):
        if kind == "python":
            exec(code, names)
            continue
        for line in code.splitlines():
            program, *arguments = shlex.split(line, comments=True)
            assert program == "dtsa-coref"
            cli(*arguments)


def test_the_readme_shows_the_models_own_output(cli):
    [session] = [code for kind, code in blocks(ROOT / "README.md") if kind == "console"]
    command, *shown = session.splitlines()
    printed = cli(*shlex.split(command)[2:]).out.splitlines()
    ours, theirs = (re.split(r"(\d\.\d+)", "\n".join(lines)) for lines in (printed, shown))
    assert ours[::2] == theirs[::2]
    # Scores may differ a little from one processor to another.
    assert list(map(float, ours[1::2])) == pytest.approx(list(map(float, theirs[1::2])), abs=0.025)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text("utf-8")):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
