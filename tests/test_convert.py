import ast
from collections import Counter
from xml.etree import ElementTree

import pytest
from helpers import (
    REAL_FILES,
    SHARED,
    boots,
    needs_shared,
    read_lines,
    record,
    verdicts,
    write_lines,
)
from opinionated import overpriced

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


@pytest.fixture
def convert(cli, tmp_path):
    """The records of a file with this content, and what the command printed."""

    def run(name, content, *flags, status=0):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        output = tmp_path / "converted.jsonl"
        printed = cli(
            "convert", tmp_path / name, "-o", output, "--overwrite", *flags, status=status
        )
        return printed.err if status else (read_lines(output), printed.err)

    return run


def quadruples(row):
    names = {index: entity["name"] for index, entity in enumerate(row["entities"])}
    return [
        (names.get(o["entity"]), o["text"], o["sentiment"], o["topic"]) for o in row["opinions"]
    ]


def test_neutral_in_2014_means_not_judged(convert):
    [row], printed = convert(
        "in.xml",
        """<sentences><sentence><text>At the bar, the waiter was rude and the soup so-so.</text>
        <aspectTerms><aspectTerm from="7" to="10" polarity="neutral" term="bar"/>
        <aspectTerm from="16" to="22" polarity="negative" term="waiter"/>
        <aspectTerm from="40" to="44" polarity="conflict" term="soup"/></aspectTerms>
        <aspectCategories><aspectCategory category="service" polarity="negative"/>
        </aspectCategories></sentence></sentences>""",
    )
    assert verdicts(row) == {"waiter": "negative", "soup": "mixed"} and len(row["entities"]) == 2
    assert "opinions" not in row
    assert "1  neutral terms left out" in printed and "1  categories dropped" in printed


def test_categories_and_unnamed_targets_are_kept_where_words_carry_them(convert):
    [row], printed = convert(
        "in.xml",
        """<Reviews><Review rid="7"><sentences><sentence><text>Never again .</text><Opinions>
        <Opinion category="HOTEL#GENERAL" polarity="Negative" target="NULL" target_from="15"
            opinion_phrase="Never again" opinion_phrase_from="0"/>
        <Opinion category="HOTEL#PRICES" polarity="Negative" target="NULL" opinion_phrase="NULL"/>
        </Opinions></sentence><sentence><text>A so - so bed , a soft bed .</text><Opinions>
        <Opinion category="ROOMS#COMFORT" polarity="Neutral" target="bed" target_from="10"
            opinion_phrase="so-so" opinion_phrase_from="2"/>
        <Opinion category="ROOMS#COMFORT" polarity="Positive" target="bed" target_from="23"
            opinion_phrase="NULL"/></Opinions></sentence></sentences></Review></Reviews>""",
    )
    assert quadruples(row) == [
        (None, "Never again", "negative", "HOTEL#GENERAL"),
        ("bed", "so - so", "mixed", "ROOMS#COMFORT"),
    ]
    found = [(e["mentions"][0]["start"], e["sentiment"]) for e in row["entities"]]
    assert found == [(24, "mixed"), (37, "positive")]
    assert "1  judgements dropped" in printed and "1  categories dropped" in printed


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_aste_and_dmaste_lines_become_triplets(encoding, convert):
    lines = (
        "Soup and rye bread were n't very good , ####!####"
        "[([0], [5, 6, 7], 'NEG'), ([2, 3], [5, 6, 7], 'NEG'), ([0], [5, 6, 7], 'NEG')]\r\n\r\n"
        "Runs a bit small ; okay zip####[([-1], [0, 3], 'NEG'), ([6], [5], 'NEU')]####Fashion\r\n"
        "Hello####[]"
    )
    (aste, dmaste, empty), printed = convert("in.txt", lines.encode(encoding))
    assert quadruples(aste) == [
        (x, "n't very good", "negative", None) for x in ("Soup", "rye bread")
    ]
    assert quadruples(dmaste) == [
        (None, "Runs a bit small", "negative", None),
        ("zip", "okay", "mixed", None),
    ]
    assert (dmaste["domain"], empty["opinions"]) == ("Fashion", [])
    assert aste["unlabelled"] == ["hierarchy", "coreference"] and "role" not in aste["entities"][0]
    assert "1  repeated judgements" in printed


def test_acos_lines_become_quadruples(convert):
    lines = (
        '" tasty pad thai , but too dear\t2,4 FOOD#QUALITY 2 1,2\t-1,-1 FOOD#PRICES 0 6,8\n'
        "try the soup\t2,3 FOOD#QUALITY 1 -1,-1\t-1,-1 SERVICE#GENERAL 2 -1,-1\n"
    )
    (first, second), printed = convert("in.tsv", lines)
    assert quadruples(first) == [
        ("pad thai", "tasty", "positive", "FOOD#QUALITY"),
        (None, "too dear", "negative", "FOOD#PRICES"),
    ]
    assert (verdicts(second), second["opinions"]) == ({"soup": "mixed"}, [])
    assert "line 1 is not words" in convert("in.tsv", f"My export\n{lines}", status=2)
    assert "1  judgements dropped" in printed and "1  categories dropped" in printed


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("Good soup####[([2], [0], 'POS')]", "line 2: words 2 to 2 are no span of a text of 2"),
        ("Good soup####[([1], [0], 'WOW')]", "line 2 is not words####"),
        ("Good soup####[([], [0], 'POS')", "line 2 is not words####"),
        ("Good soup", "line 2 is not words####"),
    ],
)
def test_a_bad_line_of_triplets_is_named(line, cause, convert):
    assert cause in convert("in.txt", f"Hi####[]\n{line}\n", status=2)


@needs_shared
@pytest.mark.parametrize("name", ["aste/14lap/test_triplets.txt", "dmaste/beauty/test.txt"])
def test_real_triplets_are_carried_one_for_one(name, convert):
    content = (SHARED / "benchmarks" / name).read_text("utf-8")
    tags = {"positive": "POS", "negative": "NEG", "mixed": "NEU"}
    for line, row in zip(content.splitlines(), convert("in.txt", content)[0], strict=True):

        def indices(span, text=row["text"]):
            return text[: span["start"]].count(" "), text[: span["end"]].count(" ")

        targets = {n: indices(entity["mentions"][0]) for n, entity in enumerate(row["entities"])}
        ours = [
            (targets.get(o["entity"], (-1, -1)), indices(o), tags[o["sentiment"]])
            for o in row["opinions"]
        ]
        theirs = ast.literal_eval(line.split("####")[1])
        assert sorted(ours) == sorted({((t[0], t[-1]), (o[0], o[-1]), p) for t, o, p in theirs})


def test_the_advice_on_a_missing_text_column_works(convert):
    table = "Remarks,targets\nGood bed,bed##Positive\n"
    assert "--text-column" in convert("in.csv", table, status=2)
    [row], _ = convert("in.csv", table, "--text-column", "Remarks")
    assert verdicts(row) == {"bed": "positive"}


@pytest.mark.parametrize("kind", ["paper", "semeval2014", "semeval2016"])
def test_what_a_format_cannot_carry_is_counted(kind, cli, tmp_path):
    row = overpriced(batch=3)
    row["opinions"][0].update(score=0.5, checked=True)
    source = write_lines(tmp_path / "r.jsonl", [row])
    printed = cli("convert", source, "-o", tmp_path / "out", "--to", kind).err
    for count in ("2  opinions", "1  roles", "1  languages", "1  scores", "1  fields of your own"):
        assert f"{count} dropped" in printed
    assert "1  fields of your own on entities" in printed


def test_an_unfinished_output_is_not_taken_for_a_whole_one(convert, tmp_path):
    (tmp_path / "run.jsonl.resume").write_text("{}")
    assert "has not finished" in convert("run.jsonl", '{"text": "a", "entities": []}', status=2)
