"""The scripts that run the paper's systems."""

import runpy
import sys

import pytest
from helpers import ROOT, lesson, write_lines
from transformers import AutoTokenizer, BartConfig, BartForConditionalGeneration

from dtsa_coref import derive_targets
from dtsa_coref.formats.splits import load_split


@pytest.mark.parametrize("template", ["seq2seq", "extraction", "paraphrase"])
def test_each_template_reads_back_what_it_spells(template):
    script = runpy.run_path(str(ROOT / "examples" / "generative_baselines.py"))
    for row in load_split("hotel", "validation"):
        entities = script["read"](script["spell"](row["entities"], template), row["text"], template)
        found, expected = (
            {(" > ".join(t["path"]).lower(), t["sentiment"]) for t in targets}
            for targets in (derive_targets(entities), row["targets"])
        )
        assert found == expected


@pytest.mark.parametrize("more", [[], ["--bart-last-epoch"]])
def test_the_tables_are_made_and_finished_runs_skipped(
    more, encoders, tmp_path, monkeypatch, capsys
):
    (tmp_path / "corpus" / "a").mkdir(parents=True)
    for split in ("train", "validation", "test"):
        write_lines(tmp_path / "corpus" / "a" / f"{split}.jsonl", lesson()[2:])
    layers = {
        f"{side}_{key}": 1
        for side in ("encoder", "decoder")
        for key in ("layers", "attention_heads")
    }
    BartForConditionalGeneration(BartConfig(vocab_size=400, d_model=8, **layers)).save_pretrained(
        tmp_path / "bart"
    )
    AutoTokenizer.from_pretrained(encoders["roberta"]).save_pretrained(tmp_path / "bart")
    flags = ["--output-dir", tmp_path / "runs", "--domains", "a", "--seeds", 1, "--epochs", 1]
    flags += ["--encoder", encoders["bert"], "--bart", tmp_path / "bart", *more]
    flags += ["--systems", "entity", "dual_path", "seq2struct", "bart-extraction"]
    for flag in ("--corpus", "--llm", "--other-clusters"):
        flags += [flag, tmp_path / "corpus"]
    monkeypatch.setattr(sys, "argv", ["paper_tables.py", *map(str, flags)])

    printed = []
    for _ in range(2):
        runpy.run_path(str(ROOT / "benchmarks" / "paper_tables.py"), run_name="__main__")
        printed.append(capsys.readouterr().out)
    assert printed[0].endswith(printed[1]) and printed[1].startswith("\n### Table 1")
    assert printed[1].count("###") == 7 and "| five-shot LLM | 100.0 | 100.0 |" in printed[1]
