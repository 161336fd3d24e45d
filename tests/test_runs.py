"""What keeps an output whole, and how every command fails."""

import argparse
import errno
import io
import json
import os
import shutil
import subprocess
import sys
import types
from pathlib import Path

import pytest
from helpers import BOOTS, boots, read_lines, record, write_lines

from dtsa_coref import checkpoints
from dtsa_coref.cli import build_parser, main
from dtsa_coref.formats.files import claiming, replacing
from dtsa_coref.prediction.job import Ranks
from dtsa_coref.prediction.journal import Journal

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes, pipes and limits")


@pytest.fixture
def predict(cli, tiny_model, tmp_path, monkeypatch):
    """Runs `predict` on five reviews, in chunks of two."""
    monkeypatch.setattr("dtsa_coref.records_dtsa_coref.CHUNK_REVIEWS", 2)
    source = write_lines(tmp_path / "in.jsonl", [{"text": f"Great soup {n}"} for n in range(5)])

    def run(name, *flags, status=0):
        output = tmp_path / name
        return cli("predict", source, "--model", tiny_model, "-o", output, *flags, status=status)

    return run


@pytest.fixture
def midway(monkeypatch):
    """Calls a function once, after a run's first chunk is written."""

    def arrange(action):
        append = Journal.append

        def append_and_act(journal, *chunk):
            monkeypatch.setattr(Journal, "append", append)
            append(journal, *chunk)
            action()

        monkeypatch.setattr(Journal, "append", append_and_act)

    return arrange


def interrupt():
    raise KeyboardInterrupt


@pytest.mark.parametrize("flags", [[], ["--resume"], ["--overwrite"]])
def test_a_second_run_to_one_output_is_refused(flags, predict, midway, tmp_path):
    said = []
    midway(lambda: said.append(predict("out.jsonl", *flags, status=2).err))
    predict("out.jsonl")
    assert "out.jsonl is being written by another run" in said[0] and "--resume" not in said[0]
    assert [row["id"] for row in read_lines(tmp_path / "out.jsonl")] == list("12345")
    assert sorted(os.listdir(tmp_path)) == ["in.jsonl", "out.jsonl"]  # noqa: PTH208


def test_other_commands_claim_their_output_too(cli, tmp_path):
    records = write_lines(tmp_path / "in.jsonl", [boots()])
    with claiming(tmp_path / "a.html"):
        assert "another run" in cli("report", records, "-o", tmp_path / "a.html", status=2).err


def test_an_output_that_was_edited_is_neither_resumed_nor_finished(predict, midway, tmp_path):
    output = tmp_path / "out.jsonl"

    def edit():
        output.write_bytes(output.read_bytes().replace(b"Great", b"Awful"))

    midway(interrupt)
    predict("out.jsonl", status=130)
    edit()
    edited = output.read_bytes()
    assert "the output changed" in predict("out.jsonl", "--resume", status=2).err
    assert output.read_bytes() == edited
    midway(edit)
    assert "changed during the run" in predict("out.jsonl", "--overwrite", status=2).err


def test_an_unfinished_output_is_not_taken_for_a_whole_one(cli, predict, midway, tmp_path):
    midway(interrupt)
    predict("out.jsonl", status=130)
    output, gold = tmp_path / "out.jsonl", write_lines(tmp_path / "gold.jsonl", [boots()] * 2)
    for command in (["report"], ["evaluate"], ["evaluate", gold, "--predictions"], ["predict"]):
        assert "out.jsonl is from a run that has not" in cli(*command, output, status=2).err
    predict("out.jsonl", "--resume")
    cli("report", output)


def test_about_is_answered_and_is_part_of_the_run(predict, midway, tmp_path):
    midway(interrupt)
    flags = ["--about", "soup", "--about", "wifi"]
    predict("out.jsonl", *flags, status=130)
    assert "the options changed" in predict("out.jsonl", "--resume", status=2).err
    predict("out.jsonl", *flags, "--resume")
    for row in read_lines(tmp_path / "out.jsonl"):
        assert [answer["name"] for answer in row["about"]] == ["soup", "wifi"]


def test_a_job_that_loses_rows_fails(predict, monkeypatch, tmp_path):
    monkeypatch.setenv("WORLD_SIZE", "2")
    alone = types.SimpleNamespace(num_processes=1, device="mps")
    monkeypatch.setattr("accelerate.PartialState", lambda **_: alone)
    assert "no way to share the work on mps" in predict("out.jsonl", status=2).err
    monkeypatch.setattr(Ranks, "connect", lambda _: None)
    monkeypatch.setattr(Ranks, "gather", lambda _, value: [value])
    assert "has 5 rows, but 3 were written" in predict("out.jsonl", status=2).err
    assert (tmp_path / "out.jsonl.resume").exists()


@posix
@pytest.mark.parametrize("name", ["out.jsonl", "out.csv"])
def test_a_private_output_stays_private(name, predict, midway, tmp_path):
    (tmp_path / name).touch(0o600)
    modes = set()
    midway(lambda: modes.update(p.stat().st_mode for p in tmp_path.glob("out*[lv]")))
    predict(name, "--overwrite")
    assert modes == {(tmp_path / name).stat().st_mode} == {0o100600}


def test_scratch_folders_inherit_their_rights(tmp_path, monkeypatch):
    """On Windows, Python gives a folder that is made with the mode 0o700 an owner-only list."""
    modes, mkdir = [], os.mkdir
    monkeypatch.setattr(os, "mkdir", lambda path, mode: (modes.append(mode), mkdir(path, mode)))
    with replacing(tmp_path / "a") as scratch:
        scratch.touch()
    assert set(modes) == {0o777}


@posix
def test_what_a_kill_leaves_goes_with_the_next_write(tmp_path):
    (tmp_path / ".writing-my-notes").mkdir()
    if not (child := os.fork()):
        with replacing(tmp_path / "killed"):
            os.kill(os.getpid(), 9)
    os.waitpid(child, 0)
    assert len(list(tmp_path.iterdir())) == 3
    with replacing(tmp_path / "slow") as slow:
        slow.write_text("Still being written")
        with replacing(tmp_path / "quick") as quick:
            quick.touch()
    assert sorted(p.name for p in tmp_path.iterdir()) == [".writing-my-notes", "quick", "slow"]


def test_a_full_disk_is_named_and_the_run_resumes(predict, monkeypatch, tmp_path):
    def full(_):
        raise OSError(errno.ENOSPC, "full")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        assert f"Cannot write {tmp_path / 'out.jsonl'}: No" in predict("out.jsonl", status=2).err
    predict("out.jsonl", "--resume")
    assert len(read_lines(tmp_path / "out.jsonl")) == 5


@posix
@pytest.mark.parametrize("name", ["out.xlsx", "out.parquet", "out.csv"])
def test_a_file_that_cannot_grow_is_named(name, tmp_path):
    import resource

    write_lines(tmp_path / "in.jsonl", [boots(id=str(n)) for n in range(50)])
    done = subprocess.run(
        [sys.executable, "-B", "-m", "dtsa_coref", "convert", "in.jsonl", "-o", name],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)),
    )
    assert done.returncode == 2
    assert done.stderr == f"dtsa-coref convert: Cannot write {name}: File too large.\n"
    assert [path.name for path in tmp_path.iterdir()] == ["in.jsonl"]


@posix
def test_a_closed_pipe_is_a_failure(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    records = write_lines(tmp_path / "in.jsonl", [boots()])
    command = [sys.executable, "-m", "dtsa_coref", "report", records]
    done = subprocess.run(command, cwd=tmp_path, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert done.returncode == 2
    assert done.stderr.endswith("output was closed before everything was written.\n")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("model.safetensors", None, "model.safetensors is cut short"),
        ("model.safetensors", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("tokenizer.json", None, "Cannot load the model in"),
        ("config.json", None, "config.json"),
    ],
)
def test_a_damaged_checkpoint_is_named(name, content, message, cli, tiny_model, tmp_path):
    file = Path(shutil.copytree(tiny_model, tmp_path / "model"), name)
    file.write_bytes(content or file.read_bytes()[:-99])
    said = cli("predict", "--text", BOOTS, "--model", file.parent, status=2).err
    assert message in said.splitlines()[-1] and str(file.parent) in said.splitlines()[-1]


def test_an_unforeseen_fault_is_still_a_failure(cli, monkeypatch):
    monkeypatch.setattr("dtsa_coref.cli.export.run", lambda _: 1 / 0)
    assert "ZeroDivisionError" in cli("export", status=2).err


def test_escape_codes_in_a_columns_name_do_not_reach_the_terminal(cli, tmp_path):
    (tmp_path / "a.csv").write_text("id,\x1b[2Jnotes\n" + "1,Fine soup\n" * 20)
    said = cli("predict", tmp_path / "a.csv", status=2).err
    assert "\\x1b[2Jnotes" in said and "\x1b" not in said


def test_redirected_output_takes_emoji_under_a_code_page(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
    records = write_lines(tmp_path / "in.jsonl", [record("Bad 🍕", ("🍕", "negative", None))])
    assert main(["report", records]) == 0
    assert b"\\U0001f355" in sys.stdout.buffer.getvalue()


def test_no_flag_of_any_command_keeps_only_its_last_value(capsys):
    [commands] = build_parser()._subparsers._group_actions
    actions = [action for parser in commands.choices.values() for action in parser._actions]
    assert len(actions) > 80
    assert not [action for action in actions if type(action) is argparse._StoreAction]
    for command in (
        ["predict", "a.csv", "-o", "a.jsonl", "--output", "b.jsonl"],
        ["predict", "--text", "Good", "--text", "Bad"],
        ["train", "--output-dir", "run", "--max-steps", "1", "--max_steps=2"],
    ):
        with pytest.raises(SystemExit, match="2"):
            main(command)
        assert "given" in capsys.readouterr().err.splitlines()[-1]
    args = build_parser().parse_args(["predict", "a", "--text-column", "b", "--text-column", "c"])
    assert args.text_column == ["b", "c"]


def test_a_new_merge_takes_the_place_of_the_old(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(checkpoints, "FOLDER", tmp_path / "checkpoints")
    merged = types.SimpleNamespace(save_pretrained=Path.mkdir)
    stand_in = types.SimpleNamespace(merge_adapter=lambda _: merged)
    monkeypatch.setitem(sys.modules, "dtsa_coref.checkpoints.adapter", stand_in)

    def merge(run):
        (folder := tmp_path / run / "adapter").mkdir(parents=True, exist_ok=True)
        for name in ("config.json", "encoder.json"):
            (folder / name).write_text("{}")
        return Path(checkpoints.resolve_model(str(folder)))

    old, other = merge("one"), merge("other")
    (tmp_path / "edited_dtsa_coref.py").write_text("pass")
    new = merge("one")
    assert new != old and {p for p in old.parent.iterdir() if p.is_dir()} == {new, other}


def test_the_flags_for_columns_reach_the_reader(cli, tiny_model, tmp_path):
    (tmp_path / "a.csv").write_text("a,b,c,d\nTitle,Body,Pool,Lift\n")
    flags = ["--text-column=a", "--text-column=b", "--liked-column=c", "--disliked-column=d"]
    printed = cli("predict", tmp_path / "a.csv", "--model", tiny_model, *flags).out
    assert json.loads(printed)["text"] == "Title\nBody\nLiked: Pool\nDisliked: Lift"
