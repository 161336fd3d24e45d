import random
from xml.etree import ElementTree

from helpers import boots, record
from opinionated import overpriced, random_opinionated, with_opinions

from dtsa_coref.reporting import render
from dtsa_coref.reporting.tree import print_review


def test_the_tree_shows_each_complaint_with_its_words_and_topic(capsys):
    print_review(overpriced())
    assert capsys.readouterr().out.splitlines() == [
        '(the item)  -price "Overpriced"',
        'room (part)  negative  -cleanliness "not very clean"',
    ]


def test_the_tree_spells_out_a_users_own_sentiments(capsys):
    print_review(with_opinions(boots(), ("love", 0, "superb", None), ("warm", 0, "fine", "heat")))
    assert capsys.readouterr().out.splitlines() == [
        'boots  positive  (boots, They)  superb "love"  fine heat "warm"',
        "└── zipper  negative",
    ]


def test_the_tree_answers_what_was_asked(capsys):
    row = overpriced()
    room = {**row["entities"][0], "score": 0.9, "opinions": row["opinions"][1:]}
    print_review({**row, "about": [room, {"name": "pool", "sentiment": None, "opinions": []}]})
    assert capsys.readouterr().out.splitlines()[2:] == [
        'About room:  negative 0.90  -cleanliness "not very clean"',
        "About pool:  not judged",
    ]


def covered(element, tag, inside=False):
    """For each character under `element`, whether it stands within `tag`."""
    inside = inside or element.tag == tag
    flags = [inside] * len(element.text or "")
    for child in element:
        flags += covered(child, tag, inside) + [inside] * len(child.tail or "")
    return flags


def test_rendering_marks_exactly_the_words_however_they_overlap():
    rng = random.Random(0)
    for row in (random_opinionated(rng) for _ in range(200)):
        page = ElementTree.fromstring(render(row).html.replace("\r", "&#13;"))
        assert "".join(page[0].itertext()) == row["text"]
        assert page[0].get("lang") == row.get("language")
        opinions = row.get("opinions", [])
        mentions = [mention for entity in row["entities"] for mention in entity["mentions"]]
        for tag, spans in (("mark", mentions), ("u", opinions)):
            expected = [
                any(span["start"] <= at < span["end"] for span in spans)
                for at in range(len(row["text"]))
            ]
            assert covered(page[0], tag) == expected
        assert sorted(q.text for q in page.iter("q")) == sorted(o["text"] for o in opinions)


def test_rendering_lists_topics_roles_and_coreferent_words():
    shown = "".join(ElementTree.fromstring(render(overpriced()).html)[1].itertext())
    assert "(the item)Overpriced − negative, price" in shown and "room (part)" in shown
    assert "boots = They" in render(boots()).html
    assert "Nothing is judged" in render(record("Hello")).html
    assert "Not analysed" in render(record("Hola", language="es", skipped="language")).html
    assert "<b>" not in render(with_opinions(boots(), ("love", 0, "<b>", '"><b>'))).html
