"""The output of a run as it grows, with a note beside it from which the run can resume."""

import hashlib
import json
import os
import shutil
from collections import Counter
from pathlib import Path
from typing import Any

from ..formats.files import check_output, naming_faults, note_of, replacing
from ..formats.outputs import output_format, write_records


class Journal:
    """JSON Lines, appended a chunk at a time. Other formats are converted from it at the end."""

    def __init__(self, output: Path, source: str, resume: bool, overwrite: bool) -> None:
        self.output = output
        is_jsonl = output_format(output) == "jsonl"
        self.lines = output if is_jsonl else output.with_name(f"{output.name}.partial")
        self.note = note_of(output)
        self.state: dict[str, Any] = {"run": None, "chunks": 0, "bytes": 0, "counts": {}}
        self.digest = hashlib.sha256()
        is_unfinished = self.note.is_file()
        if is_unfinished and not (resume or overwrite):
            raise FileExistsError(
                f"{output} is from a run that did not finish. Continue it with --resume, "
                "or start again with --overwrite."
            )
        if resume and source == "-":
            raise ValueError("--resume needs a file: standard input cannot be checked for changes.")
        advice = " (its run has finished, so there is nothing to resume)" if resume else ""
        check_output(output, [source], overwrite or is_unfinished, advice)
        check_output(self.lines, [source], overwrite or is_unfinished)
        if resume and is_unfinished:
            try:
                saved = json.loads(self.note.read_bytes())
                self.state = {key: saved[key] for key in (*self.state, "digest")}
            except (ValueError, KeyError, TypeError):
                raise ValueError(
                    f"{self.note} is damaged, or from another version. Start again with "
                    "--overwrite in place of --resume."
                ) from None

    def start(self, run: dict[str, Any]) -> None:
        """Begin the run that `run` describes, or continue it if nothing about it has changed."""
        if earlier := self.state["run"]:
            changed = [key for key in run if earlier.get(key) != run[key]]
            self.digest = _digest(self.lines, self.state["bytes"])
            if self.digest.hexdigest() != self.state["digest"]:
                changed.append("output")
            if changed:
                raise ValueError(
                    f"Cannot resume {self.output}: the {' and the '.join(changed)} changed since "
                    "it was begun. Start again with --overwrite in place of --resume."
                )
        self.state["run"] = run
        self._save_note()
        with self.lines.open("ab") as file:
            if self.output.is_file() and self.lines != self.output:
                shutil.copymode(self.output, self.lines)
            file.truncate(self.state["bytes"])

    def append(self, lines: bytes, counts: Counter[str]) -> None:
        with naming_faults(self.output), self.lines.open("ab") as file:
            file.write(lines)
            file.flush()
            os.fsync(file.fileno())
        self.digest.update(lines)
        self.state["chunks"] += 1
        self.state["bytes"] += len(lines)
        self.state["counts"] = Counter(self.state["counts"]) + counts
        self._save_note()

    def finish(self) -> None:
        if _digest(self.lines, self.state["bytes"] + 1).digest() != self.digest.digest():
            raise ValueError(
                f"{self.lines} was changed during the run. Start again with --overwrite."
            )
        if self.lines != self.output:
            write_records(self._read, self.output)
        self.note.unlink()
        if self.lines != self.output:
            self.lines.unlink()

    def _read(self) -> Any:
        with self.lines.open("rb") as file:
            yield from map(json.loads, file)

    def _save_note(self) -> None:
        with replacing(self.note) as scratch:
            scratch.write_text(json.dumps({**self.state, "digest": self.digest.hexdigest()}))


def _digest(path: Path, length: int) -> Any:
    """The SHA-256 of a file's first bytes."""
    digest = hashlib.sha256()
    if path.is_file():
        with path.open("rb") as file:
            while block := file.read(min(1 << 20, length - file.tell())):
                digest.update(block)
    return digest
