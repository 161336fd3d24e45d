import csv
import datetime
import gzip
import io
import json
import random
import zipfile

import openpyxl
import pyarrow as pa
import pytest
from pyarrow import parquet

from dtsa_coref.formats.reviews import ReviewSource

HEADER = ["id", "review", "stars"]
ROWS = [
    ["007", 'The café’s "soup"; cold,\nand late', "1"],
    ["8", "NA", "3"],
    ["9", "=SUM(1) | £5", "5"],
]
CLEAN = [{"id": id, "text": text, "meta": {"stars": stars}} for id, text, stars in ROWS]
OBJECTS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
LINES = "".join(json.dumps(row) + "\n" for row in OBJECTS)


def delimited(rows=None, **dialect):
    file = io.StringIO()
    csv.writer(file, **dialect).writerows([HEADER, *ROWS] if rows is None else rows)
    return file.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(name, content, **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(ReviewSource(str(tmp_path / name), **options))

    return read


def workbook(*sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
        for cell in (cell for row in sheet.iter_rows() for cell in row if cell.data_type == "f"):
            cell.data_type = "s"
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def zipped(**members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(f"{name}.csv", content)
    return file.getvalue()


def as_parquet():
    file = io.BytesIO()
    parquet.write_table(pa.Table.from_pylist(OBJECTS), file)
    return file.getvalue()


FORMS = {
    "plain.csv": delimited(),
    "semicolons.CSV": delimited(delimiter=";"),
    "tabs.tsv": delimited(delimiter="\t", lineterminator="\n"),
    "old-mac.csv": delimited(lineterminator="\r", quoting=csv.QUOTE_ALL),
    "sep.csv": "sep=;\r\n" + delimited(delimiter=";"),
    "bom.csv": delimited().encode("utf-8-sig"),
    "windows.csv": delimited().encode("cp1252"),
    "unicode.tsv": delimited(delimiter="\t").encode("utf-16"),
    "title.csv": "Reviews,,\nExported,2026-03-01\n\n" + delimited(),
    "gaps.csv": delimited([[], HEADER, ROWS[0], ["", "", ""], [" "], HEADER, *ROWS[1:], []]),
    "case.csv": delimited([["ID", " Review ", "stars"], *ROWS]),
    "trailing.csv": delimited([[*row, ""] for row in (HEADER, *ROWS)]),
    "packed.csv.gz": gzip.compress(delimited().encode()),
    "packed.zip": zipped(reviews=delimited()),
    "lines.jsonl": "\ufeff" + LINES.replace("\n", "\r\n\r\n"),
    "lines.json": LINES,
    "list.json": json.dumps(OBJECTS, indent=2).encode("utf-16"),
    "list.jsonl": json.dumps(OBJECTS),
    "wrapped.json": json.dumps({"count": 3, "reviews": OBJECTS}, indent=1),
    "book.xlsx": workbook([["Notes"]], [["Reviews"], [], HEADER, *ROWS]),
    "table.parquet": as_parquet(),
}


@pytest.mark.parametrize("name", FORMS)
def test_each_form_reads_like_the_clean_file(name, read):
    assert read(name, FORMS[name]) == CLEAN


def test_any_texts_survive_any_dialect(read):
    rng = random.Random(0)
    for _ in range(200):
        texts = [
            "a" + "".join(rng.choices("ab ,;\t|\"\n\r'é😍", k=rng.randint(0, 20))) for _ in range(6)
        ]
        rows = [["n", "text"], *enumerate(texts)] if rng.random() < 0.7 else [["text"], *zip(texts)]
        content = delimited(rows, delimiter=rng.choice(",;\t|"))
        found = read("any.csv", content.encode(rng.choice(["utf-8", "utf-16"])))
        assert [review["text"] for review in found] == texts, content


def test_one_review_a_line(read):
    found = read("lines.txt", 'Good, "really"\r\n\r\n{bad}\n')
    assert found == [{"id": "1", "text": 'Good, "really"'}, {"id": "2", "text": "{bad}"}]


def test_bad_lines_keep_their_place_and_their_content(read):
    lines = ['{"text": "a"}', '{"text": null, "k": 1}', '{"text": "b', "", "[1]", '{"TEXT": "c"}']
    found = read("bad.jsonl", "\n".join([*lines, json.dumps({"text": "x" * 100_001})]))
    assert [r.get("error", "")[:7] for r in found] == [
        "",
        "Line 2 ",
        "Line 3 ",
        "Line 5 ",
        "",
        "Line 7 ",
    ]
    assert [r.get("meta") for r in found[1:3]] == [{"k": 1}, {"raw": '{"text": "b'}]
    assert len(found[-1]["meta"]["text"]) == 100_001


def test_a_stray_byte_in_json_lines_spoils_only_its_line(read):
    found = read("b.jsonl", '{"text": "café"}\n'.encode() + b'{"text": "caf\xe9"}\n')
    assert found[0] == {"id": "1", "text": "café"} and "--encoding" in found[1]["error"]


def test_a_stray_quotation_mark_or_comma_spoils_one_row_at_most(read):
    found = read(
        "q.csv", 'id,text\n1,"Great" soup\n2,"open, and never closed\n3,fine\n4,a,b\n5,"ok"\n'
    )
    assert [review["text"] for review in found] == ['"Great" soup', "", "fine", "a", "ok"]
    assert [r.get("error", "")[:6] for r in found] == ["", "Line 3", "", "Line 5", ""]


def test_users_columns_never_collide_with_ours(read):
    [review] = read("c.csv", "body,text,error,entities,meta\nGood,t,e,n,m\n", text_column="body")
    meta = {"text": "t", "error": "e", "entities": "n", "meta": "m"}
    assert review == {"id": "1", "text": "Good", "meta": meta}


def test_a_sheets_values_keep_their_types(read):
    [review] = read(
        "t.xlsx", workbook([["id", "text", "day"], [7.0, 5, datetime.date(2026, 3, 1)]])
    )
    assert review == {"id": "7", "text": "5", "meta": {"day": datetime.date(2026, 3, 1)}}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "a.csv",
            "id;kind;opinion\n1;review;x\n2;review;y\n",
            "columns are: id, kind, opinion.*--text-column",
        ),
        ("a.csv", "review,comments\na,b\n", "more than one column"),
        ("a.jsonl", '{"opinion": "x"}\n', "columns are: opinion"),
        ("a.json", '[\n\n{"text": }]', "line 3"),
        ("a.xlsx", workbook([HEADER], [HEADER]), "--sheet"),
        ("a.xlsx", "id,text", "damaged"),
        ("a.zip", zipped(a="", b=""), "a.csv, b.csv"),
        ("a.csv.gz", gzip.compress(delimited().encode())[:-9], "damaged"),
        ("a.parquet", "id,text", "not a Parquet file"),
        ("a.pdf", "%PDF", "--format"),
    ],
    ids=range(10),
)
def test_what_is_ambiguous_or_broken_is_named(name, content, message, read):
    with pytest.raises(ValueError, match=message):
        read(name, content)


def test_a_hub_dataset():
    reviews = list(ReviewSource("hf:dtsa_coref:other", split="validation"))
    assert len(reviews) == 40 and set(reviews[0]) == {"id", "text", "domain"}


@pytest.mark.parametrize("name", ["reviews.txt", "reviews.csv"])
def test_utf8_may_follow_a_long_plain_start(name, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("dtsa_coref.formats.rows._SAMPLE_BYTES", 64)
    (tmp_path / name).write_text("text\n" + "Fine soup\n" * 20 + "Nice café\n", encoding="utf-8")
    assert list(ReviewSource(str(tmp_path / name)))[-1]["text"] == "Nice café"
    assert "--encoding" not in caplog.text
