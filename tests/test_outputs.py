import pytest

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
