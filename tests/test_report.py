import csv
import json
import random
from collections import Counter

import pytest
from helpers import FIXTURES, random_record, record, write_lines
from made_reviews import bad, good, says

from dtsa_coref.reporting import render, roll_up, to_html

MARKUP = "😍😍 The hood is <b>great</b> & warm </script><img src=x onerror=alert(1)>"


def review(*entities, **fields):
    return record(" ".join(entity[0] for entity in entities), *entities, **fields)


def counts(summary):
    return {" > ".join(node.path): dict(node.counts) for node in summary.root.walk()}


def complaints(summary):
    return [(t["thing"], t["topic"], t["reviews"]) for t in summary.to_dict()["complaints"]]


def test_copies_count_as_reviews():
    summary = roll_up([record("The soup was cold.", ("soup", "negative", None))] * 5)
    assert counts(summary) == {"": {}, "soup": {"negative": 5}}


@pytest.mark.parametrize("role", ["part", None])
def test_short_answers_keep_their_things_apart(role):
    answers = {("breakfast", "positive"): 15, ("bed", "positive"): 12}
    answers |= {(name, "negative"): 8 for name in ("wifi", "shower", "parking")}
    rows = [review((*answer, None)) for answer in Counter(answers).elements()]
    for row in rows:
        row["entities"][0]["role"] = role
    summary = roll_up(rows)
    assert (summary.root.name, summary.root.reviews) == ("the item", 0)
    assert complaints(summary) == [("parking", None, 8), ("shower", None, 8), ("wifi", None, 8)]


@pytest.mark.parametrize(("parts", "things"), [(5, {None, "staff"}), (6, {None, "staff", "tea"})])
def test_among_short_answers_an_item_with_no_parts_is_one_more_thing(parts, things):
    rows = [says(good("item:tea", "strong", "taste")), says(good("item:it", "cheap", "price"))]
    rows += [says(good("staff"))] * parts
    assert {theme.thing for theme in roll_up(rows).praise} == things


def test_without_roles_the_item_needs_evidence():
    rows = [
        review(("Hotel", "positive", None), ("location", "positive", 0), ("Rooms", "negative", 0)),
        review(("place", "negative", None), ("Location", "mixed", 0), ("glass", "mixed", 0)),
        review(("it", None, None), ("room", "positive", 0), ("rooms", "negative", 0)),
        review(("hotel", None, None), ("glasses", "mixed", 0), ("Hilton", "positive", None)),
        review(("location", "positive", None)),
        record("Skip this inn.", ("inn", "negative", None)),
    ]
    summary = roll_up(rows)
    assert summary.item_names == ["hotel", "inn", "place"]
    assert counts(summary) == {
        "": {"positive": 1, "negative": 2},
        "location": {"positive": 2, "mixed": 1},
        "rooms": {"negative": 1, "mixed": 1},
        "glass": {"mixed": 2},
        "hilton": {"positive": 1},
    }


def test_roles_tell_the_item_from_parts_and_rivals():
    rows = [
        says(bad("item:room", "loud", "noise"), bad("other:Hilton>bed"), good("other:Hilton")),
        says(bad("room>bathtub"), bad("room", "loud", "noise")),
        says(bad("item:it>he", "rude", "manner")),
    ]
    summary = roll_up(rows)
    assert set(complaints(summary)) == {
        (None, "noise", 1),
        (None, "manner", 1),
        ("room", "noise", 1),
        ("bathtub", "quality", 1),
    }
    assert summary.praise == [] and counts(summary)["(rivals) > hilton > bed"] == {"negative": 1}
    assert {topic.name: topic.counts["negative"] for topic in summary.topics}["quality"] == 1
    assert {node.name for node in summary.top("negative")} == {"room", "bathtub"}


@pytest.mark.parametrize(
    "jeans, unnamed, name", [(1, 9, "dress"), (5, 0, "the item"), (0, 30, "the item")]
)
def test_the_item_is_named_only_by_a_name_that_covers_it(jeans, unnamed, name):
    rows = [says(good("item:dress"))] * 19 + [says(good("item:jeans"))] * jeans
    rows += [says(good("hem"))] * unnamed
    assert roll_up(rows).root.name == name


def test_the_json_counts_reviews_and_gives_the_commonest_phrases(cli, tmp_path):
    rows = [
        says(bad(None, "Runs large", "size"), bad("item:coat", "runs  LARGE", "size")),
        says(bad("item:coat", "runs large", "size"), good("item:coat", "long enough", "size")),
        says(bad(None, "too tight", "size"), bad(None, "awful", "general")),
        says(bad(None, "never again", "loyalty"), bad("zip", "awful", "general")),
        says((None, "fits okay", "mixed", "size")),
    ]
    cli("report", write_lines(tmp_path / "r.jsonl", rows), "-o", tmp_path / "r.json")
    found = json.loads((tmp_path / "r.json").read_text("utf-8"))
    assert found == roll_up(rows).to_dict()
    assert (found["reviews"], found["not_analysed"], found["hotspots"]) == (5, 0, [])
    assert found["complaints"][0] == {
        "thing": None,
        "topic": "size",
        "name": "the item: size",
        "reviews": 3,
        "phrases": [{"text": "runs large", "reviews": 2}, {"text": "too tight", "reviews": 1}],
        "stars_lost": None,
        "rising": False,
    }
    assert [theme["name"] for theme in found["complaints"][1:]] == ["zip: general"]
    assert [theme["reviews"] for theme in found["praise"]] == [1]
    assert [(t["topic"], t["negative"], t["mixed"], t["positive"]) for t in found["topics"]] == [
        ("size", 3, 1, 1),
        ("general", 2, 0, 0),
        ("loyalty", 1, 0, 0),
    ]


def test_counts_agree_with_plain_counting():
    rng = random.Random(0)
    things, topics = [None, "bed", "room>bed", "room", "other:inn"], ["size", "noise", "general"]
    said = [
        [
            (rng.choice(things), rng.choice("abc"), rng.choice(["negative", "positive"]), topic)
            for topic in rng.choices(topics, k=rng.randrange(6))
        ]
        for _ in range(300)
    ]
    expected = Counter(
        theme
        for opinions in said
        for theme in {
            (path and path.split(">")[-1], topic)
            for path, _, sentiment, topic in opinions
            if sentiment == "negative" and path != "other:inn" and (path or topic != "general")
        }
    )
    found = complaints(roll_up(says(*opinions) for opinions in said))
    assert {(thing, topic): count for thing, topic, count in found} == expected
    assert [count for *_, count in found] == sorted(expected.values(), reverse=True)


def test_a_thing_has_one_total_wherever_it_stands():
    rows = [says(bad("walls"))] * 10 + [says(bad("room>wall"))] * 7
    summary = roll_up([*rows, says(bad("walls"), bad("hall>walls"))])
    assert complaints(summary) == [("walls", "quality", 18)]
    assert [(node.path, node.reviews) for node in summary.top("negative")] == [(("walls",), 18)]
    assert counts(summary)["room > walls"] == {"negative": 7}


@pytest.mark.parametrize(
    "names, things",
    [
        ("wifi, WiFi, wi-fi, Wi Fi", {"wifi": 4}),
        ("armholes, armholes, arm holes, arm-hole", {"armholes": 4}),
        ("color, colour, colours, decor, décor", {"color": 3, "decor": 2}),
        ("bus, bass, bas, v1.5, v15", {"bus": 1, "bass": 1, "bas": 1, "v1.5": 1, "v15": 1}),
    ],
)
def test_spellings_merge(names, things):
    summary = roll_up(says(bad(name)) for name in names.split(", "))
    assert {thing: count for thing, _, count in complaints(summary)} == things


@pytest.mark.parametrize("language, things", [("en", 1), (None, 1), ("fr", 2)])
def test_plurals_merge_by_english_rules_only_in_english(language, things):
    rows = [says(bad(name), language=language) for name in ("cour", "cours")]
    assert len(roll_up(rows).complaints) == things


def test_a_pronoun_of_the_reviews_language_names_nothing():
    rows = [says(bad("bett>die"), language="de"), says(bad("die"), language="en")]
    assert complaints(roll_up(rows)) == [("bett", "quality", 1), ("die", "quality", 1)]


def test_languages_count_together_and_skipped_reviews_are_left_out(cli, tmp_path):
    rows = [
        says(bad(None, "noisy", "noise"), language="en"),
        says(bad(None, "bruyant", "noise"), language="fr"),
        record("Sucia.", language="es", skipped="language"),
        record("", error="Line 4 is bad."),
    ]
    summary = roll_up(rows, group_by="language")
    assert (summary.reviews, summary.not_analysed) == (2, 2)
    assert complaints(summary) == [(None, "noise", 2)]
    assert summary.groupings[0].names == ["en", "fr"]
    assert complaints(roll_up(rows, where="language=fr")) == [(None, "noise", 1)]
    assert roll_up(rows, where="language=es").not_analysed == 1
    printed = cli("report", write_lines(tmp_path / "r.jsonl", rows)).out
    assert "2 reviews (2 more were not analysed)" in printed and "100.0%" in printed
    assert "(es 1)" in printed and "left out of every figure" in printed


def test_synonyms_merge_names_and_correct_the_item():
    rows = [
        review(("inn", None, None), ("Wi-Fi", "negative", 0)),
        review(("inn", None, None), ("internet", "negative", 0)),
        review(("Hilton", "positive", None), ("pool", "positive", 0)),
        says(bad("suites")),
    ]
    synonyms = {"wifi": ["wi-fi", "internet"], "not item": ["Hilton"], "item": ["suite"]}
    assert counts(roll_up(rows, synonyms=synonyms)) == {
        "": {"negative": 1},
        "wifi": {"negative": 2},
        "hilton": {"positive": 1},
        "hilton > pool": {"positive": 1},
    }


def test_own_themes_take_the_opinions_that_fit_them(cli, tmp_path):
    rows = [
        says(bad("pillows", "flat", "comfort"), bad("street", "loud", "noise")),
        says(bad("pillow", "stained", "cleanliness")),
        says(bad(None, "Runs very small", "size")),
        says(bad(None, "smallish", "size")),
    ]
    themes = {
        "Sleep": [{"names": ["bed", "Pillow"], "topics": ["comfort"]}, {"topics": ["Noise"]}],
        "Too small": {"names": ["the item"], "phrases": ["small", "tight"]},
        "Pests": {"phrases": ["mice"]},
    }
    summary = roll_up(rows, themes=themes)
    names = [theme.name for theme in summary.complaints]
    assert names == ["Sleep", "Too small", "pillow: cleanliness", "the item: size"]
    assert {theme.counts["negative"] for theme in summary.complaints} == {1}
    assert summary.notes == ['No opinion fits the theme "Pests".']
    command = ["report", write_lines(tmp_path / "r.jsonl", rows), "--themes", tmp_path / "t.json"]
    for content, words in [
        ({"A": {"topics": ["nosie"]}}, '"nosie" is no topic'),
        ({"A": {"name": ["bed"]}}, "names, topics, phrases"),
        ({"A": {"names": "bed"}}, "lists of words"),
        (["bed"], "must look like"),
    ]:
        (tmp_path / "t.json").write_text(json.dumps(content))
        assert words in cli(*command, status=2).err


def test_min_score_holds_for_opinions_and_targets():
    row = says(bad("bed"), bad("door"))
    row["opinions"][1]["score"] = row["entities"][1]["score"] = 0.2
    summary = roll_up([row], min_score=0.5)
    assert complaints(summary) == [("bed", "quality", 1)] and list(counts(summary)) == ["", "bed"]


def test_two_of_two_does_not_beat_180_of_200():
    verdicts = [("lift", "negative")] * 2 + [("bed", "negative")] * 180 + [("bed", "positive")] * 20
    summary = roll_up(review(("inn", None, None), (name, label, 0)) for name, label in verdicts)
    assert [node.name for node in summary.top("negative")] == ["bed", "lift"]


def test_a_quote_is_the_sentence():
    row = says(good("view", "fine<br/>A"), bad("bed", "hard"), good("host"), id="r7")
    [quote] = roll_up([row]).complaints[0].quotes()
    assert (quote.id, quote.sentence) == ("r7", "The bed was hard.")
    assert [quote.text[slice(*span)] for span in (quote.thing, quote.opinion)] == ["bed", "hard"]
    row = record("Nice view<br />The bed is hard<br/>Bye", ("bed", "negative", None))
    assert next(roll_up([row]).complaints[0].quotes()).sentence == "The bed is hard"


def test_groups_in_the_terminal_and_in_csv(cli, tmp_path):
    days = ["2026-01-05", "2026-01-20", "2026-02-01"]
    entities = ("=inn", None, None), ("[red]\x1bbed", "negative", 0)
    rows = [review(*entities, meta={"Day": day, "shop": "A"}) for day in days]
    source = write_lines(tmp_path / "r.jsonl", [*rows, record("", error="Line 4 is bad.")])
    command = ["report", source, "--group-by", "day", "--period", "month"]
    printed = cli(*command).out
    assert "3 reviews (1 more" in printed and "2026-02" in printed
    assert "[red] bed  3 negative" in printed and "\x1b" not in printed

    def table(*more):
        cli(*command, *more, "-o", tmp_path / "r.csv", "--overwrite")
        return list(csv.reader((tmp_path / "r.csv").read_text("utf-8-sig").splitlines()))

    assert table()[0] == ["path", "group", "reviews", "positive", "mixed", "negative"]
    assert table()[2] == ["'=inn > [red]\x1bbed", "2026-01", "2", "0", "0", "2"]
    assert table("--group-by", "shop")[4][1:] == ["shop", "A", "3", "0", "0", "3"]
    assert "Day, shop" in cli("report", source, "--group-by", "month", status=2).err


def test_stored_records_give_the_tree_and_the_csv(cli, tmp_path):
    source = FIXTURES / "format_1" / "records.jsonl"
    assert "Records without opinions" in cli("report", source).out
    cli("report", source, "-o", tmp_path / "r.csv")
    rows = list(csv.DictReader((tmp_path / "r.csv").read_text("utf-8-sig").splitlines()))
    assert any(row["path"].endswith("> zipper") and row["negative"] == "1" for row in rows)


def test_custom_labels_are_counted_in_the_tree():
    summary = roll_up([review(("inn", "superb", None), ("bed", "awful", 0))])
    assert list(summary.table()) == [
        ["path", "reviews", "awful", "superb"],
        ["inn", 1, 0, 1],
        ["inn > bed", 1, 1, 0],
    ]
    assert "awful, superb" in summary.notes[-1] and to_html(summary)


@pytest.mark.parametrize("count", [0, 1, 200])
def test_any_valid_records_give_every_form(count, cli, tmp_path):
    rng = random.Random(count)
    meta = {"rating": 3, "date": "2026-01-01"}
    rows = [random_record(rng) | {"meta": meta | {"shop": rng.choice("AB")}} for _ in range(count)]
    command = ["report", write_lines(tmp_path / "r.jsonl", rows), "--group-by", "shop"]
    for where in ([], ["--where", "shop=C"]):
        assert cli(*command, *where).out.startswith(f"{0 if where else count} reviews")
        for suffix in ("html", "json", "csv"):
            cli(*command, *where, "-o", tmp_path / f"out.{suffix}", "--overwrite")


def test_one_review_renders_as_text():
    html = render(record(MARKUP, ("hood", "positive", None)))._repr_html_()
    assert "😍😍 The <mark" in html and ">hood</mark> is &lt;b&gt;great" in html
    assert "<img" not in html and "</script>" not in html
