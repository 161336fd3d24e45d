import configparser
import random
import shutil
from importlib.metadata import EntryPoint

import pytest
from helpers import BOOTS, FIXTURES, ROOT, lesson, random_record

from dtsa_coref import derive_targets

spacy = pytest.importorskip("spacy")

from dtsa_coref.serving.spacy_component import annotate  # noqa: E402

TARGETS = [("boots", "positive"), ("zipper", "negative")]


def labelled(doc, key="targets"):
    return [(span.text, span.label_) for span in doc.spans[key]]


def make_nlp(model, **config):
    nlp = spacy.blank("en")
    nlp.add_pipe("dtsa_coref", config={"model": str(model), "dtype": "float32", **config})
    return nlp


@pytest.fixture
def nlp(tiny_model):
    return make_nlp(tiny_model)


def test_targets_are_naming_mentions_labelled_by_sentiment(nlp):
    doc = nlp(BOOTS)
    assert labelled(doc) == TARGETS
    assert doc.spans["targets"].attrs["paths"] == [["boots"], ["boots", "zipper"]]
    assert doc.spans["targets"].attrs["scores"] == [t["score"] for t in doc._.dtsa_coref["targets"]]
    assert labelled(nlp("")) == labelled(nlp(""), "opinions") == []

    stored = spacy.tokens.DocBin(docs=[doc], store_user_data=True).to_bytes()
    [again] = spacy.tokens.DocBin(store_user_data=True).from_bytes(stored).get_docs(nlp.vocab)
    assert labelled(again) == TARGETS and again._.dtsa_coref["text"] == BOOTS


def test_opinions_may_share_their_words_or_judge_no_named_thing():
    nlp = make_nlp(FIXTURES / "format_2" / "checkpoint")
    shared, unnamed = nlp.pipe(["The soup and bed were great", "Awful\nno shower"])
    assert labelled(shared, "opinions") == [("great", "positive")] * 2
    assert shared.spans["opinions"].attrs["things"] == ["soup", "bed"]
    assert shared.spans["opinions"].attrs["topics"] == ["taste", "general"]
    assert labelled(unnamed, "opinions") == [("Awful", "negative"), ("no shower", "negative")]
    assert unnamed.spans["opinions"].attrs["things"] == [None, "shower"]


def test_about_is_answered_in_the_record(tiny_model):
    about = make_nlp(tiny_model, about=["zipper", "sole"])(BOOTS)._.dtsa_coref["about"]
    assert [answer["sentiment"] for answer in about] == ["negative", None]


def test_no_target_is_lost_to_spacys_tokens():
    rng, blank = random.Random(0), spacy.blank("en")
    for _ in range(200):
        record = random_record(rng)
        record["targets"] = derive_targets(record["entities"])
        # Mentions then begin and end inside tokens.
        record["text"] = record["text"].replace(" ", rng.choice(" x"))
        doc = annotate(blank(record["text"]), record)
        for span, target in zip(doc.spans["targets"], record["targets"], strict=True):
            assert target["path"][-1] in span.text and span.label_ == target["sentiment"]


def test_pipe_is_lazy_batched_and_in_order(nlp):
    component, sizes = nlp.get_pipe("dtsa_coref"), []
    texts = [row["text"] for row in lesson()]
    expected, analyze = [labelled(nlp(text)) for text in texts], component.analyze
    component.analyze = lambda batch: sizes.append(len(batch)) or analyze(batch)
    docs = nlp.pipe(iter(texts), batch_size=2)
    first = next(docs)
    assert sizes == [2]
    assert [labelled(doc) for doc in (first, *docs)] == expected
    assert sum(sizes) == len(texts) and len(sizes) == -(-len(texts) // 2)


def test_only_the_document_at_fault_goes_to_the_error_handler(nlp):
    texts, refused = [BOOTS, "a" * 100_001, BOOTS], []
    with pytest.raises(ValueError, match="100,001 characters"):
        list(nlp.pipe(texts))
    nlp.set_error_handler(lambda name, component, docs, fault: refused.extend(docs))
    assert [labelled(doc) for doc in nlp.pipe(texts)] == [TARGETS, TARGETS]
    assert [doc.text for doc in refused] == [texts[1]]


def test_a_saved_pipeline_holds_its_model_and_settings(tiny_model, tmp_path):
    source = shutil.copytree(tiny_model, tmp_path / "source")
    nlp = make_nlp(source)
    nlp.to_disk(tmp_path / "saved")
    make_nlp(source, min_score=1.0).to_disk(tmp_path / "strict")
    shutil.rmtree(source)
    moved = shutil.move(tmp_path / "saved", tmp_path / "moved")

    loaded = spacy.load(moved)
    loaded.to_disk(moved)
    from_bytes = spacy.util.load_model_from_config(nlp.config).from_bytes(nlp.to_bytes())
    for copy in (loaded, spacy.load(moved), from_bytes):
        assert copy(BOOTS)._.dtsa_coref == nlp(BOOTS)._.dtsa_coref
    assert labelled(spacy.load(tmp_path / "strict")(BOOTS)) == []


def test_the_entry_point_names_the_factory():
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    name, target = setup["options.entry_points"]["spacy_factories"].strip().split(" = ")
    factory = EntryPoint(name, target, "spacy_factories").load()
    assert spacy.registry.factories.get(name) is factory
