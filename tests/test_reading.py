import csv
import datetime
import gzip
import io
import json
import random
import re
import zipfile

import openpyxl
import pyarrow as pa
import pytest
import xlsxwriter
from helpers import FIXTURES, boots, write_lines
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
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
    "excel.txt": delimited(delimiter="\t").encode("utf-16"),
    "counted.csv": "Reviews,3\n" + delimited(),
    "grouped.csv": "Who,,Verdict\n" + delimited(),
    "set-apart.csv": "Shop,Alder,March\n\n" + delimited(),
    "spaced.csv": delimited([["id", " review", " stars"], *ROWS]),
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
        ("a.parquet", "id,text", "a.parquet is damaged"),
        ("a.pdf", "%PDF", "--format"),
        ("a.csv.gz", gzip.compress(LINES.encode())[:10] + b"\xff" * 40, "a.csv.gz is damaged"),
        ("a.xlsx", zipped(a=""), "a.xlsx is damaged"),
        ("a.csv", "kind,opinion\nreview,x\n", r"row 1 \(kind, opinion\) or in row 2"),
        ("a.csv", "Remarks\nGood\ntext\nBad\n", r"row 1 \(Remarks\) or in row 3"),
        ("a.csv", "Feedback\nid,Remarks\n1,Good\n2,Bad\n", "columns are: id, Remarks"),
        ("a.txt", "id\tRemarks\n1\tGood\n", "columns are: id, Remarks"),
        ("a.csv", "id,text\n1,房间很干净\n".encode("gbk"), "--encoding GB18030"),
        ("a.csv", "id,text\n1,Номер чистый\n".encode("cp1251"), "--encoding Windows-1251"),
        ("a.jsonl", '{"message": "ok"}\n' * 150 + '{"text": "a"}', '"text" from line 151 on'),
    ],
    ids=range(19),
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


BED, SHOWER = "The bed was great.", "The shower leaked."
FIVE = [BED, "The street is noisy.", SHOWER, "Kind staff.", "Slow lift."]


def misread(name, *columns, **options):
    return list(ReviewSource(str(FIXTURES / "misread" / name), list(columns), **options))


def outcome(reviews):
    """Each review's text or, for a bad row, the place that its error names."""
    return [tuple(r["error"].split()[:2]) if "error" in r else r["text"] for r in reviews]


@pytest.mark.parametrize(
    ("arguments", "right"),
    [
        (["data_cell_taken_as_header.csv"], FIVE),
        (["data_cell_taken_as_header.xlsx"], FIVE),
        (
            ["single_column_row_taken_as_header.csv"],
            [
                "The bed was great",
                "The street is noisy",
                "Easy to call, text, and browse",
                "The lift is slow",
                "Nice view",
            ],
        ),
        (
            ["utf8_with_one_bad_byte.csv"],
            ["The bed wasn’t clean", "The café wasn’t open", ("Line", "4")],
        ),
        (["qualtrics_extra_headers.csv", "Q2"], [BED, SHOWER]),
        (["surveymonkey_second_header.csv"], ["The soup was cold.", "Kind waiter."]),
        (["inner_quote_splits_review.csv"], [("Line", "2"), "Fine"]),
        (["short_row_shifts_text.csv"], ["The zipper sticks.", ("Line", "3")]),
        (
            ["stray_quote_swallows_rows.tsv"],
            ['"Best TV ever', "The remote is flimsy.", 'Too small at 32"', "Sound is clear."],
        ),
        (["uncached_formula_reads_empty.xlsx"], [("Row", "2"), "Fine"]),
        (["text_key_absent_from_first_row.jsonl"], [("Line", "1"), SHOWER]),
        (
            ["excel_unicode_text_ignores_columns.txt", "review"],
            ["The zipper sticks.", "The shade cracked."],
        ),
        (["duplicate_text_columns.csv", "text"], ["a"]),
        (["duplicate_text_columns.csv", "text (3)"], ["b"]),
        (["api_wrapper_with_message.json"], [BED, SHOWER]),
        (
            ["nested_text.json", "properties.review_text_published"],
            ["The scones were dry.", "Lovely garden.", ("Item", "3")],
        ),
        (
            ["liked_and_disliked_columns.csv"],
            [
                "Liked: Location and staff\nDisliked: The breakfast",
                "Liked: Lovely room and a comfy bed\nDisliked: No Negative",
                "Liked: No Positive\nDisliked: Room size and the wifi",
                "Liked: The pool\nDisliked: Nothing",
                "Liked: Breakfast\nDisliked: Parking",
                "Liked: Friendly staff\nDisliked: The shower was cold and the lift didn t work",
            ],
        ),
    ],
    ids=lambda value: " ".join(value) if "_" in str(value[0]) else "",
)
def test_exports_with_traps_give_their_reviews(arguments, right):
    assert outcome(misread(*arguments)) == right


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("error_lists_data_row_as_columns.csv", "columns are: column 1, title, Remarks"),
        ("shift_jis_garbled.csv", "--encoding CP932"),
        ("second_sheet_skipped.xlsx", "on Sheet and on Feb. Choose a --sheet"),
        ("duplicate_text_columns.csv", r"\(text, text \(3\)\).*--text-column"),
        ("nested_text.json", "columns are: .*properties.review_text_published"),
    ],
)
def test_exports_with_traps_give_advice(name, message):
    with pytest.raises(ValueError, match=f"{name} .*{message}"):
        misread(name)


def test_the_advice_works(read):
    assert misread("shift_jis_garbled.csv", encoding="CP932")[0]["meta"]["author"] == "田中太郎"
    assert outcome(misread("second_sheet_skipped.xlsx", "Remarks", sheet="Feb")) == ["b"]
    assert outcome(read("a.csv", "kind,opinion\nreview,x\n", text_column="opinion")) == ["x"]
    assert outcome(read("a.csv", "Shop,Alder\nid,text\n1,x\n", text_column="text")) == ["x"]


def test_a_broken_record_is_one_bad_row_with_all_its_lines(read):
    [bad, _] = misread("inner_quote_splits_review.csv")
    assert bad["meta"]["raw"].endswith('tiny.\nStaff were kind, though."')
    swallowed = read("a.csv", 'id,text,stars\n1,"Best,5\n2,Bad,1\n3,At 32",3\n4,Fine,4\n')
    assert outcome(swallowed) == [("Line", "2"), "Fine"]
    whole = read("a.csv", 'id,text,stars\n1,"Good, cheap\nBad, slow",5\n')
    assert outcome(whole) == ["Good, cheap\nBad, slow"]


@pytest.mark.parametrize("title", ["", "Reviews\n\n", "March at the Alder\n"])
def test_one_column_keeps_its_commas(title, read):
    texts = ["Good, but slow", "Small, but clean"]
    assert outcome(read("a.csv", title + "\n".join(["review", *texts]))) == texts


def test_a_formula_gives_its_result(read):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["text", "Fine"])
        sheet.write_formula(2, 0, '=A2&"!"', None, "Fine!")
        sheet.write_formula(4, 0, "=-Cold soup", None, "#NAME?")
    assert outcome(read("a.xlsx", file.getvalue())) == ["Fine", "Fine!", ("Row", "5")]


def test_columns_are_joined_a_line_each(read, caplog):
    table = "id,Title,body,plus,minus\n1,Too small, Nice cloth ,,Zip\n2,,Fine,Price,\n"
    with caplog.at_level("INFO"):
        assert outcome(read("a.csv", table)) == [" Nice cloth ", "Fine"]
    assert 'give --text-column "Title" --text-column "body"' in caplog.text
    found = read("a.csv", table, text_column=["title", "body"])
    assert outcome(found) == ["Too small\nNice cloth", "Fine"]
    found = read("a.csv", table, text_column="body", liked_column="plus", disliked_column="minus")
    assert outcome(found) == ["Nice cloth\nDisliked: Zip", "Fine\nLiked: Price"]
    assert found[0]["meta"] == {"Title": "Too small"}
    with pytest.raises(ValueError, match='no column "titel"'):
        read("a.csv", table, text_column=["titel", "body"])
    with pytest.raises(ValueError, match='no column "body"'):
        read("a.txt", "Good\nBad\n", text_column="body")


def test_pros_and_cons_are_found_unless_they_are_scores(read):
    assert outcome(read("a.csv", "cons,text,pros\nZip,Fine,Cut\n")) == [
        "Fine\nLiked: Cut\nDisliked: Zip"
    ]
    assert outcome(read("a.csv", "text,positive,negative\nFine,0.9,1e-3\nOk,True,False\n")) == [
        "Fine",
        "Ok",
    ]
    both = misread("liked_and_disliked_columns.csv", "Negative_Review", "Positive_Review")
    assert both[0]["text"] == "Disliked: The breakfast\nLiked: Location and staff"


def test_a_join_that_fails_loses_no_column(read):
    row = {"title": "x" * 60_000, "post": {"body": "y" * 60_000}}
    [review] = read("a.jsonl", json.dumps(row), text_column=["title", "post.body"])
    assert "above the limit" in review["error"] and review["meta"] == row


def test_only_a_records_language_is_the_reviews_own(read, tmp_path):
    assert read("a.csv", "text,language\nBon,French\n")[0]["meta"] == {"language": "French"}
    old = boots(language="en", opinions=[], skipped=None, meta={"stars": 4})
    [review] = ReviewSource(write_lines(tmp_path / "a.jsonl", [old]))
    assert review == {"id": "1", "text": old["text"], "language": "en", "meta": {"stars": 4}}


LIKE_HEADERS = ["text", "Review", "reviews", "comment", "id", "pros", "cons", "title"]
ODD = ["NA", "007", "=1+1", "5", "a, text, b", '32"', '"quoted" start', "1\n2", "a\r\nb", "x\ty"]
CELLS = st.sampled_from(LIKE_HEADERS + ODD) | st.text("ab ,;\t|\"\n'é😍1", max_size=12)


@st.composite
def tables(draw):
    """Title rows, a header, rows, and the position of the reviews in them."""
    header = draw(st.lists(st.sampled_from(["id", "stars", "Shop", "title"]), unique=True))
    at = draw(st.integers(0, len(header)))
    header.insert(at, draw(st.sampled_from(["text", "Review Text", "comments", "content"])))
    row = st.lists(CELLS, min_size=len(header), max_size=len(header))
    rows = st.lists(row.filter(lambda r: r[at].strip() and r != header), min_size=1, max_size=6)
    titles = st.sampled_from([["Reviews"], ["Alder Hotel, March"], ["Exported", "2026-03-01"], []])
    return draw(st.lists(titles, max_size=3)), header, draw(rows), at


def saved(kind, titles, header, rows):
    if kind == "json":
        objects = [dict(zip(header, row, strict=True)) for row in rows]
        return json.dumps({"message": "ok", "data": objects} if titles else objects)
    if kind != "xlsx":
        return delimited([*titles, header, *rows], delimiter="\t" if kind == "tsv" else ",")
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True, "strings_to_formulas": False}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([*titles, header, *rows]):
            sheet.write_row(number, 0, row)
    return file.getvalue()


@pytest.mark.parametrize("kind", ["csv", "tsv", "xlsx", "json"])
@settings(
    max_examples=120,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
@given(table=tables())
def test_any_table_gives_exactly_its_reviews_or_a_message(kind, read, table):
    titles, header, rows, at = table
    try:
        found = read(f"any.{kind}", saved(kind, titles, header, rows))
    except ValueError as fault:
        assert re.match(r".*any\.\w+ .*--(text-column|encoding)", str(fault), re.DOTALL)
        assert titles or len(header) == 1, "a plain table is never ambiguous"
        return
    for review, row in zip(found, rows, strict=True):
        assert review["text"] == row[at] or "quotation mark" in review["error"]
