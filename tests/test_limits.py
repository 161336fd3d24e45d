"""Past a limit, `predict` refuses under a cap on its memory and its processor time."""

import gzip
import json
import subprocess
import sys
import zipfile

import openpyxl
import pytest

from dtsa_coref.formats.reviews import ReviewSource

resource = pytest.importorskip("resource")
MEGABYTE = b"Fine soup " * 100_000


def refusal(path):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (1_500_000_000,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    command = [sys.executable, "-m", "dtsa_coref", "predict", path.name]
    done = subprocess.run(command, cwd=path.parent, capture_output=True, text=True, preexec_fn=cap)
    assert done.returncode == 2 and done.stderr.startswith(f"dtsa-coref predict: {path.name} ")
    assert len(done.stderr.splitlines()) == 1
    return done.stderr


def test_a_line_of_500_megabytes(tmp_path):
    path = tmp_path / "long"
    with path.open("wb") as file:
        file.write(b'{"text": "')
        file.writelines([MEGABYTE] * 500)
    for kind, limit in (("csv", "10,000,000"), ("jsonl", "10,000,000"), ("json", "250,000,000")):
        path = path.rename(tmp_path / f"long.{kind}")
        assert limit in refusal(path)
    path.unlink()


def test_a_gzip_file_that_unpacks_to_gigabytes(tmp_path):
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(b"Fine soup\n" * 100_000) * 4000)
    assert "100 times" in refusal(tmp_path / "a.txt.gz")


@pytest.mark.parametrize("name", ["a.zip", "a.xlsx"])
def test_an_archive_that_unpacks_to_hundreds_of_times_its_size(name, tmp_path):
    with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", MEGABYTE * 40)
    assert "100 times" in refusal(tmp_path / name)


def test_a_workbook_has_limits_of_its_own(tmp_path, monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["A9"] = "text", "Fine"
    book.save(tmp_path / "a.xlsx")
    for limit, message in (("MAX_SHEET_ROWS", "over 8 rows"), ("MAX_WORKBOOK", "over 8 bytes")):
        monkeypatch.setattr(f"dtsa_coref.formats.limits.{limit}", 8)
        with pytest.raises(ValueError, match=message):
            list(ReviewSource(str(tmp_path / "a.xlsx")))


def test_a_million_columns(tmp_path):
    (tmp_path / "a.csv").write_text("text" + ",a" * 1_000_000 + "\nFine\n")
    assert "16,384 cells" in refusal(tmp_path / "a.csv")


def test_json_nested_200_000_deep(tmp_path):
    (tmp_path / "a.json").write_text("[" * 200_000 + "]" * 200_000)
    assert "100 levels" in refusal(tmp_path / "a.json")


def test_a_deep_line_spoils_only_itself(tmp_path):
    lines = [f'{{"text": "a", "k": {"[" * n + "]" * n}}}' for n in (99, 100, 200_000)]
    (tmp_path / "a.jsonl").write_text("\n".join(lines))
    fine, *bad = ReviewSource(str(tmp_path / "a.jsonl"))
    assert fine["meta"]["k"] == json.loads(lines[0])["k"]
    assert [(r["meta"]["raw"], "100 levels" in r["error"]) for r in bad] == [
        (line, True) for line in lines[1:]
    ]
