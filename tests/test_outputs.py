import csv
import datetime
import random

import openpyxl
import pytest
from helpers import boots, record
from opinionated import overpriced, random_opinionated, with_opinions
from pyarrow import parquet

from dtsa_coref.formats.outputs import write_records
from dtsa_coref.formats.records import read_records
from dtsa_coref.formats.sentences import sentence_around


@pytest.mark.parametrize(
    ("before", "sentence", "after", "words"),
    [
        ("Fine!! ", 'The "bed" was 4.5 of 5, said Mr. Li."', " Go.", "bed"),
        ("Title\r\n ", "see example.com for the bed", "\nCons", "bed"),
        ("位置很好。", "房间很脏！！", "早餐不错。", "房间"),
        ("位置很好!", "房间只有3.5平米.", "早餐不错", "房间"),
        ("「最高！」", "部屋は狭かったですか？", "朝食は良い。", "部屋"),
        ("खाना अच्छा था। ", "कमरा गंदा था।", "सेवा धीमी थी।", "कमरा"),
        ("खाना अच्छा था | ", "कमरा गंदा था|", " सेवा धीमी थी", "कमरा"),
        ("One. ", "Not good. At all.", " Two.", "good. At"),
    ],
)
def test_sentences_end_in_any_script(before, sentence, after, words):
    text = before + sentence + after
    start, end = sentence_around(text, text.index(words), text.index(words) + len(words))
    assert text[start:end] == sentence


def test_a_sentence_without_an_end_is_held_to_its_reach():
    assert sentence_around("a" * 1000, 500, 503, reach=10) == (490, 513)


def table(rows, path):
    """The written table, with empty cells left out."""
    write_records(lambda: rows, path)
    if path.suffix == ".csv":
        with path.open(encoding="utf-8-sig", newline="") as file:
            header, *cells = csv.reader(file)
    else:
        header, *cells = openpyxl.load_workbook(path).active.values
    return [{k: v for k, v in zip(header, row, strict=True) if v} for row in cells]


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_tables_hold_every_opinion_and_only_targets_have_paths(name, tmp_path):
    warm = with_opinions(
        boots(), ("love", 0, "positive", None), ("warm", 0, "mixed", "temperature"),
        ("sticks", 1, "negative", "function"),
    )  # fmt: skip
    warm["entities"][1]["sentiment"] = None
    room, item, both, zipper = table([overpriced(id="a"), warm], tmp_path / name)
    text = overpriced()["text"]
    shared = {"id": "a", "text": text, "language": "en", "opinion_sentiments": "negative"}
    assert room == {
        **shared, "path": "room", "sentiment": "negative", "sentence": text, "thing_name": "room",
        "thing_role": "part", "opinion_words": "not very clean", "opinion_topics": "cleanliness",
    }  # fmt: skip
    assert item == {
        **shared, "thing_role": "item", "opinion_words": "Overpriced", "opinion_topics": "price"
    }  # fmt: skip
    assert (both["opinion_words"], both["opinion_topics"]) == ("love | warm", " | temperature")
    assert (zipper["thing_name"], zipper["opinion_words"]) == ("zipper", "sticks")
    assert not {"path", "sentiment"} & zipper.keys()


def test_tables_cut_sentences_in_chinese_and_answer_what_was_asked(tmp_path):
    about = [{"name": "房间", "sentiment": "negative"}]
    row = record("位置很好。房间很脏。早餐不错。", ("房间", "negative", None), about=about)
    [found] = table([row], tmp_path / "out.csv")
    assert (found["sentence"], found["about.房间"]) == ("房间很脏。", "negative")


@pytest.mark.parametrize(
    ("text", "is_cut"),
    [("a" * 32_767, False), ("😍" * 16_383, False), ("😍" * 16_384, True), ("a" * 32_768, True)],
    ids=range(4),
)
def test_excels_limit_counts_utf16_units(text, is_cut, tmp_path, caplog):
    [found] = table([record(text)], tmp_path / "out.xlsx")
    assert 32_760 < len(found["text"].encode("utf-16-le")) // 2 <= 32_767
    assert found["text"].endswith("too long for Excel]") if is_cut else found["text"] == text
    assert ("1 cells were too long" in caplog.text) == is_cut


def test_a_workbook_holds_its_own_markup_as_text_and_refuses_too_many_columns(tmp_path):
    assert table([record("<r>a & b</r>")], tmp_path / "out.xlsx") == [{"text": "<r>a & b</r>"}]
    with pytest.raises(ValueError, match="Excel holds 16,384"):
        table([record("", meta=dict.fromkeys(map(str, range(16_384))))], tmp_path / "out.xlsx")


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.parquet"])
def test_values_that_json_lacks_are_written_as_in_json_lines(name, tmp_path):
    meta = {"day": datetime.date(2026, 1, 2), "stars": float("nan"), "bad\udc80": "\ud800"}
    rows = [record("Fine", meta=meta)]
    if name == "out.parquet":
        [found] = [row["meta"] for row in through_parquet(rows, tmp_path)]
    else:
        [found] = table(rows, tmp_path / name)
    assert (found["day"], found.get("stars"), found["bad\ufffd"]) == ("2026-01-02", None, "\ufffd")


def through_parquet(rows, folder):
    write_records(lambda: rows, folder / "out.parquet")
    return read_records(folder / "out.parquet")


def without_nulls(value):
    """Parquet gives every row every field."""
    if isinstance(value, dict):
        return {k: without_nulls(v) for k, v in value.items() if v is not None}
    return list(map(without_nulls, value)) if isinstance(value, list) else value


@pytest.mark.parametrize("seed", range(12))
def test_parquet_keeps_any_field_at_any_depth(seed, tmp_path):
    rng = random.Random(seed)
    values = rng.sample(
        ["007", 7, 2**70, 0.5, True, [], [1, "a"], {"k": {"j": 1}}, {}], 1 + seed % 3
    )
    rows = [random_opinionated(rng) for _ in range(20)]
    for row in rows:
        row.update(id=rng.choice(values), meta={"k": rng.choice(values)})
        mentions = [mention for entity in row["entities"] for mention in entity["mentions"]]
        for holder in (row, *row["entities"], *mentions, *row.get("opinions", ())):
            holder[rng.choice(["note", "a.b", ""])] = rng.choice(values)
    assert without_nulls(through_parquet(rows, tmp_path)) == without_nulls(rows)


def test_plain_fields_of_ones_own_are_columns_for_any_reader(tmp_path):
    row = overpriced(batch=3)
    row["opinions"][0]["checked"] = True
    through_parquet([row], tmp_path)
    [read] = parquet.read_table(tmp_path / "out.parquet").to_pylist()
    assert (read["batch"], read["opinions"][0]["checked"]) == (3, True)


def test_parquet_refuses_by_name_a_field_that_it_cannot_hold(tmp_path):
    with pytest.raises(ValueError, match="the field targets"):
        through_parquet([boots(targets=["boots"])], tmp_path)
    assert not list(tmp_path.iterdir())
