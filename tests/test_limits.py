"""Past a limit, a command refuses under a cap on its memory and its processor time."""

import gzip
import json
import subprocess
import sys
import zipfile

import openpyxl
import pyarrow as pa
import pytest
from helpers import opinion_lesson, record, write_lines
from pyarrow import parquet

from dtsa_coref.formats.reviews import ReviewSource

resource = pytest.importorskip("resource")
MEGABYTE = b"Fine soup " * 100_000


def capped(*arguments, cwd):
    """The one line that a command fails with."""

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (1_500_000_000,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    command = [sys.executable, "-m", "dtsa_coref", *arguments]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, preexec_fn=cap)
    assert done.returncode == 2 and len(done.stderr.splitlines()) == 1, done.stderr
    return done.stderr


def refusal(path):
    said = capped("predict", path.name, cwd=path.parent)
    assert said.startswith(f"dtsa-coref predict: {path.name} ")
    return said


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


@pytest.mark.parametrize(
    ("megabytes", "rows", "message"), [(40, 1, "100 times"), (2, 10_000, "1,000,000 bytes")]
)
def test_a_parquet_file_that_unpacks_to_gigabytes(megabytes, rows, message, tmp_path):
    texts = pa.DictionaryArray.from_arrays([0] * rows, [MEGABYTE.decode() * megabytes])
    options = {"compression": "zstd", "store_schema": False, "dictionary_pagesize_limit": 1 << 30}
    parquet.write_table(pa.table({"text": texts}), tmp_path / "a.parquet", **options)
    assert message in refusal(tmp_path / "a.parquet")


@pytest.mark.parametrize("kind", ["entities", "opinions"])
def test_a_record_too_large_to_score(kind, tmp_path):
    row = opinion_lesson()[0]
    chain = [{**row["entities"][1], "parent": index} for index in range(50_000)]
    row[kind] += chain if kind == "entities" else row["opinions"] * 2000
    file = write_lines(tmp_path / "huge.jsonl", [record("Fine"), row])
    said = capped("evaluate", file, "--predictions", file, "--min-score", "0.1", cwd=tmp_path)
    assert "Cannot score record 2" in said and kind in said
