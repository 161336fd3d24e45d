import csv
import json
import subprocess
import sys

import openpyxl
import pytest
from helpers import BOOTS, launcher, lesson, python, read_lines, record, write_lines

from dtsa_coref.formats.outputs import write_records
from dtsa_coref.formats.records import read_records
from dtsa_coref.prediction.journal import Journal


@pytest.fixture
def reviews(tmp_path):
    """Three chunks' worth, with one bad row."""
    texts = [row["text"][:60] for row in lesson()]
    rows = [{"text": None if n == 5 else texts[n % 5], "n": n} for n in range(2200)]
    return write_lines(tmp_path / "reviews.jsonl", rows)


def test_one_review_prints_a_tree_a_record_or_html(cli, tiny_model):
    command = ["predict", "--model", tiny_model, "--text", BOOTS]
    root, child = cli(*command).out.splitlines()
    assert root.startswith("boots  positive") and root.endswith("(boots, They)")
    assert child.startswith("└── zipper  negative")
    assert json.loads(cli(*command, "--json").out)["targets"][1]["path"] == ["boots", "zipper"]
    assert ">zipper</mark>" in cli(*command, "--html").out


@pytest.mark.parametrize("arguments", [["--help"], ["predict", "--dtype", "x"], ["train"]])
def test_help_and_usage_errors_import_no_heavy_library(arguments, tmp_path):
    done = python("-X", "importtime", "-m", "dtsa_coref", *arguments, cwd=tmp_path, status=None)
    assert "usage: dtsa-coref" in done.stdout + done.stderr
    assert not [line for line in done.stderr.splitlines() if line.endswith((" torch", " numpy"))]


def test_a_wrong_model_or_device_is_explained(cli, encoders):
    command = ["predict", "--text", BOOTS]
    assert "no config.json" in cli(*command, "--model", "smal", status=2).err
    assert "--encoder" in cli(*command, "--model", encoders["bert"], status=2).err
    assert "--device abacus" in cli(*command, "--device", "abacus", status=2).err


def test_a_bad_row_keeps_its_place_and_sets_the_exit_status(cli, reviews, tiny_model, tmp_path):
    printed = cli("predict", reviews, "-o", tmp_path / "out.jsonl", "--model", tiny_model, status=1)
    rows = read_records(tmp_path / "out.jsonl")
    assert [row["meta"]["n"] for row in rows] == list(range(2200))
    assert rows[5]["error"].startswith("Line 6 ") and rows[5]["targets"] == []
    assert "1 of 2,200 rows" in printed.err
    assert sorted(file.name for file in tmp_path.iterdir()) == ["out.jsonl", "reviews.jsonl"]


def test_nothing_is_overwritten_unasked_and_the_input_never(cli, reviews, tmp_path):
    (tmp_path / "link.jsonl").symlink_to(reviews)
    (tmp_path / "old.csv").write_text("mine")
    assert (
        "also the input"
        in cli("predict", reviews, "-o", tmp_path / "link.jsonl", "--overwrite", status=2).err
    )
    for flags in ([], ["--resume"]):
        assert (
            "--overwrite"
            in cli("predict", reviews, "-o", tmp_path / "old.csv", *flags, status=2).err
        )
    assert (tmp_path / "old.csv").read_text() == "mine"


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv"])
def test_resuming_gives_the_same_result(name, cli, reviews, tiny_model, tmp_path, monkeypatch):
    command = ["predict", reviews, "--model", tiny_model, "-o"]
    cli(*command, tmp_path / f"whole-{name}", status=1)
    append = Journal.append

    def interrupt(journal, lines, *counts):
        if journal.state["chunks"] == 1:
            with journal.lines.open("ab") as file:
                file.write(lines[:999])
            raise KeyboardInterrupt
        append(journal, lines, *counts)

    with monkeypatch.context() as patch:
        patch.setattr(Journal, "append", interrupt)
        cli(*command, tmp_path / name, status=130)
    assert "--resume" in cli(*command, tmp_path / name, status=2).err
    other_model = cli("predict", reviews, "-o", tmp_path / name, "--resume", status=2)
    assert "the model changed" in other_model.err
    command[1] = write_lines(tmp_path / "other.jsonl", [*read_lines(reviews), {"text": "More"}])
    assert "the input changed" in cli(*command, tmp_path / name, "--resume", status=2).err
    command[1] = reviews
    cli(*command, tmp_path / name, "--resume", status=1)
    assert (tmp_path / name).read_bytes() == (tmp_path / f"whole-{name}").read_bytes()


def test_output_starts_before_the_input_ends(tiny_model, tmp_path):
    command = [sys.executable, "-m", "dtsa_coref", "predict", "-", "--model", tiny_model]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=tmp_path
    ) as run:
        run.stdin.write(b"Great soup today\n" * 1100)
        run.stdin.flush()
        assert json.loads(run.stdout.readline())["targets"][0]["path"] == ["soup"]
        run.stdin.close()
        assert len(run.stdout.readlines()) == 1099


DYING_RANK = """
import os, sys
from dtsa_coref import TargetSentimentPipeline
from dtsa_coref.cli import main
call = TargetSentimentPipeline.__call__
def call_or_die(self, reviews):
    if reviews[0]["meta"]["n"] > 3000:
        os._exit(9)
    return call(self, reviews)
TargetSentimentPipeline.__call__ = call_or_die
sys.exit(main())
"""


def test_two_processes_fail_cleanly_and_resume_to_one_processs_output(cli, tiny_model, tmp_path):
    rows = [{"text": lesson()[3]["text"][: 20 + n % 37], "n": n} for n in range(4500)]
    command = ["predict", write_lines(tmp_path / "in.jsonl", rows), "--model", tiny_model, "-o"]
    cli(*command, tmp_path / "one.jsonl")
    (tmp_path / "dying.py").write_text(DYING_RANK)
    assert python(
        *launcher(), "dying.py", *command, "two.jsonl", cwd=tmp_path, status=None
    ).returncode
    assert len(read_lines(tmp_path / "two.jsonl")) == 2048

    # The rest is done as two machines, each with one process.
    node = [sys.executable, *map(str, launcher("multi_node")), "--machine_rank"]
    resume = ["-m", "dtsa_coref", *command, "two.jsonl", "--resume"]
    nodes = [subprocess.Popen([*node, rank, *resume], cwd=tmp_path) for rank in "01"]
    assert [process.wait(300) for process in nodes] == [0, 0]
    assert (tmp_path / "two.jsonl").read_bytes() == (tmp_path / "one.jsonl").read_bytes()


def awkward_records():
    meta = {"path": "=1+1", "stars": -2, "tags": ["a"], "mixed": "007"}
    return [
        record("=SUM(A1) ok. The hood is great.", ("hood", "positive", None), id="007", meta=meta),
        record("Nothing 😍", id="2", meta={**meta, "mixed": 7}),
    ]


def test_parquet_holds_whole_records(tmp_path):
    write_records(awkward_records, tmp_path / "out.parquet")
    for ours, theirs in zip(read_records(tmp_path / "out.parquet"), awkward_records(), strict=True):
        assert (ours["text"], ours["meta"]) == (theirs["text"], theirs["meta"])
        assert [e["mentions"] for e in ours["entities"]] == [
            e["mentions"] for e in theirs["entities"]
        ]


def test_tables_have_a_row_a_target_and_no_formula(tmp_path):
    for name in ("out.csv", "out.xlsx"):
        write_records(awkward_records, tmp_path / name)
    first, second = csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines())
    assert (first["id"], first["path"], first["sentence"]) == ("007", "hood", "The hood is great.")
    assert (first["text"][:5], first["meta.path"], first["stars"]) == ("'=SUM", "'=1+1", "-2")
    assert (second["text"], second["path"]) == ("Nothing 😍", "")
    cells = list(openpyxl.load_workbook(tmp_path / "out.xlsx").active.rows)[1]
    assert (cells[0].value, cells[5].value[:5], cells[5].data_type) == ("007", "=SUM(", "s")


def test_evaluate_scores_a_file_of_predictions_by_domain(cli, tmp_path):
    gold = [{**row, "domain": "ab"[n % 2]} for n, row in enumerate(lesson())]
    predicted = [{**row, "entities": []} if row["domain"] == "b" else row for row in gold]
    command = ["evaluate", write_lines(tmp_path / "gold.jsonl", gold), "--predictions"]
    out = cli(
        *command,
        write_lines(tmp_path / "p.jsonl", predicted),
        "--errors",
        "--worst",
        1,
        "-o",
        tmp_path / "r.json",
    ).out
    scores = json.loads((tmp_path / "r.json").read_text())["by_domain"]
    assert (scores["a"]["strict_f1"], scores["b"]["strict_f1"]) == (1, 0)
    assert "66.7" in out and "boots > zipper: negative (mention missed)" in out
    assert (
        "another text" in cli(*command, write_lines(tmp_path / "p.jsonl", gold[::-1]), status=2).err
    )
