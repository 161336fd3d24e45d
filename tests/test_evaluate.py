import json
import re

from helpers import boots, opinion_lesson, python, write_lines


def test_a_reference_that_was_not_analysed_is_left_out(cli, tmp_path):
    failed = {**boots(), "entities": [], "error": "Line 2 is not valid JSON."}
    references = write_lines(tmp_path / "references.jsonl", [boots(), failed])
    predictions = write_lines(tmp_path / "predictions.jsonl", [boots(), boots()])
    printed = cli("evaluate", references, "--predictions", predictions, "--json")
    overall = json.loads(printed.out)["overall"]
    assert (overall["reviews"], overall["strict_precision"]) == (1, 1)
    assert "Left out 1 " in printed.err


def test_scoring_a_file_needs_no_model(tmp_path):
    file = write_lines(tmp_path / "gold.jsonl", opinion_lesson())
    command = ["-X", "importtime", "-m", "dtsa_coref", "evaluate", file, "--predictions", file]
    done = python(*command, cwd=tmp_path)
    assert "100.0" in done.stdout and not re.search(r"\| +torch$", done.stderr, re.MULTILINE)
