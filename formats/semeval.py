"""SemEval 2014 and 2016 XML, and that of OATS, which adds the words of each opinion."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, ParseError, SubElement, indent

from defusedxml.ElementTree import parse

from ..records_dtsa_coref import Record, naming_mention
from .judgements import Judgement, Span, flat_record, locate

_UNSAID = ("", "NULL", "T_NULL", "O_NULL")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def xml_safe(text: str, notes: Counter[str]) -> str:
    """Control characters, which XML cannot hold, become spaces; offsets are kept."""
    text, count = _NOT_XML.subn(" ", text)
    notes["control characters replaced by spaces"] += count
    return text


def read_semeval(path: Path, notes: Counter[str]) -> Iterator[Record]:
    """A record for each review (2016 and OATS), or for each sentence (2014)."""
    try:
        root = parse(path).getroot()
    except ParseError as fault:
        raise ValueError(f"{path} is not valid XML: {fault}.") from None
    documents = list(root.iter("Review")) or list(root.iter("sentence"))
    if not documents:
        raise ValueError(f"{path} has no <Review> or <sentence> element, so it is not SemEval XML.")
    has_words = any("opinion_phrase" in opinion.attrib for opinion in root.iter("Opinion"))
    for number, document in enumerate(documents, start=1):
        texts: list[str] = []
        judgements: list[Judgement] = []
        shift = 0
        for sentence in document.iter("sentence"):
            texts.append(sentence.findtext("text") or "")
            judgements += _judgements(sentence, shift, notes)
            shift += len(texts[-1]) + 1
        notes["categories dropped: no words carry them"] += len(
            document.findall(".//aspectCategory")
        )
        if document.tag == "Review":
            notes["review-level opinions dropped"] += len(document.findall("Opinions/Opinion"))
        yield {
            "id": document.get("rid") or document.get("id") or str(number),
            **flat_record(" ".join(texts), judgements, notes, has_words),
        }


def _judgements(sentence: Element, shift: int, notes: Counter[str]) -> Iterator[Judgement]:
    """Those of a sentence that begins `shift` characters into its review."""

    def find(words: str, stated: str | None) -> Span | None:
        if words.strip() in _UNSAID:
            return None
        near = int(stated) if stated and stated.isdecimal() else 0
        if (span := locate(words, sentence.findtext("text") or "", near)) is None:
            raise LookupError(words)
        notes["offsets corrected"] += span[0] != near
        return shift + span[0], shift + span[1]

    for label in (*sentence.iter("Opinion"), *sentence.iter("aspectTerm")):
        polarity = label.get("polarity", "").strip().lower()
        if not polarity:
            notes["judgements dropped: they have no polarity"] += 1
            continue
        if label.tag == "aspectTerm" and polarity == "neutral":
            notes["neutral terms left out: in the 2014 format they are not judged"] += 1
            continue
        try:
            stated = label.get("from", label.get("target_from"))
            target = find(label.get("target", label.get("term", "")), stated)
        except LookupError:
            notes["judgements dropped: the target is not in its sentence"] += 1
            continue
        try:
            words = find(label.get("opinion_phrase", ""), label.get("opinion_phrase_from"))
        except LookupError:
            notes["opinions dropped: their words are not in their sentence"] += 1
            words = None
        yield Judgement(target, words, polarity, label.get("category") or None)


def write_semeval(records: Iterable[Record], path: Path, notes: Counter[str], year: int) -> None:
    """Each review as one sentence, with a target for each judged entity's naming mention."""
    root = Element("Reviews" if year == 2016 else "sentences")
    tags = (
        ("Opinions", "Opinion", "target") if year == 2016 else ("aspectTerms", "aspectTerm", "term")
    )
    for number, record in enumerate(records, start=1):
        name, text = xml_safe(str(record.get("id", number)), notes), xml_safe(record["text"], notes)
        if year == 2016:
            sentences = SubElement(SubElement(root, "Review", rid=name), "sentences")
            sentence = SubElement(sentences, "sentence", id=f"{name}:0")
        else:
            sentence = SubElement(root, "sentence", id=name)
        # XML readers turn CRLF into one character, which would shift the offsets.
        SubElement(sentence, "text").text = text = text.replace("\r", " ")
        opinions = SubElement(sentence, tags[0])
        for entity in record["entities"]:
            mention = naming_mention(entity)
            notes["links to parents dropped"] += entity["parent"] is not None
            if entity["sentiment"] is None or mention is None:
                notes["entities dropped: not judged, or with no mention"] += 1
                continue
            notes["coreferent mentions dropped"] += len(entity["mentions"]) - 1
            start, end = mention["start"], mention["end"]
            mixed = "neutral" if year == 2016 else "conflict"
            polarity = mixed if entity["sentiment"] == "mixed" else entity["sentiment"]
            attributes = {tags[2]: text[start:end], "polarity": polarity}
            SubElement(opinions, tags[1], {**attributes, "from": str(start), "to": str(end)})
    indent(root)
    ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)
