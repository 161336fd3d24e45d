import random
import zipfile
from collections import Counter
from xml.etree import ElementTree

import pytest
from helpers import (
    REAL_FILES,
    boots,
    needs_shared,
    random_record,
    read_lines,
    record,
    verdicts,
    write_lines,
)

from dtsa_coref.formats.paper_labels import add_clusters, split_path


@pytest.mark.parametrize(
    ("label", "names"),
    [
        ("hotel-check-in", ["hotel", "check-in"]),
        ("hotel-check-in-desk", ["hotel", "check-in", "desk"]),
        ("hotel-desk", ["hotel", "desk"]),
    ],
)
def test_hyphens_are_resolved_against_the_text(label, names):
    assert (
        split_path(label, "We got in the hotel; Check-in at the desk was slow, check it.") == names
    )


def test_the_papers_labels_become_records_and_back(cli, tmp_path):
    row = {
        "text": "Lovely shoes, they fit, and the customer support was wonderful.",
        "labels": "[shoes##Positive, shoes-customer support##Positive, shoes-lace##Negative]",
        "clusters": {"shoes": ["the shoes", "they", "boots"]},
    }
    printed = cli("convert", write_lines(tmp_path / "in.jsonl", [row]), "-o", tmp_path / "r.jsonl")
    [converted] = read_lines(tmp_path / "r.jsonl")
    expected = record(
        row["text"], ("shoes|they", "positive", None), ("customer support", "positive", 0)
    )
    assert converted["entities"] == expected["entities"] and "unlabelled" not in converted
    assert "1  targets dropped" in printed.err and "1  mentions dropped" in printed.err

    cli("convert", tmp_path / "r.jsonl", "-o", tmp_path / "p.jsonl", "--to", "paper")
    cli("convert", tmp_path / "p.jsonl", "-o", tmp_path / "again.jsonl")
    assert read_lines(tmp_path / "again.jsonl") == [converted]


def test_labels_without_clusters_are_marked_so(cli, tmp_path):
    (tmp_path / "in.csv").write_text('Text,Targets\nGood bed,"[bed##Positive]"\nHello,[]\n')
    cli("convert", tmp_path / "in.csv", "-o", tmp_path / "r.jsonl")
    found = [(verdicts(row), row["unlabelled"]) for row in read_lines(tmp_path / "r.jsonl")]
    assert found == [({"bed": "positive"}, ["coreference"]), ({}, ["coreference"])]


def test_repeated_mentions_take_successive_places():
    row = record("The inn is old. It leaks, and it smells.", ("inn", "negative", None))
    [entity] = add_clusters(
        row["text"], row["entities"], {"inn": ["the inn", "it", "it"]}, Counter()
    )
    assert [mention["start"] for mention in entity["mentions"]] == [4, 16, 30]


@pytest.mark.parametrize("kind", ["semeval2014", "semeval2016"])
def test_semeval_keeps_flat_targets_and_reports_the_rest(kind, cli, tmp_path):
    rows = [boots(id="a"), record("😍\r\n<so-so> soup", ("soup", "mixed", None), id="b")]
    printed = cli(
        "convert", write_lines(tmp_path / "r.jsonl", rows), "-o", tmp_path / "s.xml", "--to", kind
    )
    assert "1  links to parents dropped" in printed.err
    assert "corrected" not in cli("convert", tmp_path / "s.xml", "-o", tmp_path / "back.jsonl").err
    first, second = read_lines(tmp_path / "back.jsonl")
    assert verdicts(first) == {"boots": "positive", "zipper": "negative"}
    assert second["entities"] == rows[1]["entities"]
    assert first["unlabelled"] == ["hierarchy", "coreference"]


@needs_shared
@pytest.mark.parametrize("name", ["semeval16_train.xml", "semeval16_test.xml"])
def test_every_semeval_2016_target_gets_its_offsets(name, cli, tmp_path):
    cli("convert", REAL_FILES / name, "-o", tmp_path / "r.jsonl")
    reviews = ElementTree.parse(REAL_FILES / name).iter("Review")
    for review, row in zip(reviews, read_lines(tmp_path / "r.jsonl"), strict=True):
        expected, shift = set(), 0
        for sentence in review.iter("sentence"):
            for opinion in sentence.iter("Opinion"):
                if opinion.get("target") != "NULL":
                    expected.add((shift + int(opinion.get("from")), opinion.get("target")))
            shift += len(sentence.findtext("text")) + 1
        assert {(e["mentions"][0]["start"], e["name"]) for e in row["entities"]} == expected


def test_records_survive_uima(cli, tmp_path):
    pytest.importorskip("cassis")
    rng = random.Random(0)
    rows = [
        record("😍😍 hood", ("hood", "positive", None), id="e", meta={"k": [1]}),
        record("", id="0"),
    ]
    rows += [random_record(rng) for _ in range(60)]
    cli("convert", write_lines(tmp_path / "r.jsonl", rows), "-o", tmp_path / "cas.zip")
    assert b'begin="5" end="9"' in zipfile.ZipFile(tmp_path / "cas.zip").read("0000001.xmi")
    cli("convert", tmp_path / "cas.zip", "-o", tmp_path / "back.jsonl")
    back = read_lines(tmp_path / "back.jsonl")
    assert [{k: v for k, v in row.items() if k != "targets"} for row in back] == rows
