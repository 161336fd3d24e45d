"""SemEval 2014 and 2016 XML, which label neither hierarchy nor coreference."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, ParseError, SubElement, indent

from defusedxml.ElementTree import parse

from ..records_dtsa_coref import LAYERS, Record, make_entity, naming_mention

Span = tuple[int, int]
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def xml_safe(text: str, notes: Counter[str]) -> str:
    """Control characters, which XML cannot hold, become spaces; offsets are kept."""
    text, count = _NOT_XML.subn(" ", text)
    notes["control characters replaced by spaces"] += count
    return text


def read_semeval(path: Path, notes: Counter[str]) -> Iterator[Record]:
    """A record for each review (2016), or for each sentence (2014)."""
    try:
        root = parse(path).getroot()
    except ParseError as fault:
        raise ValueError(f"{path} is not valid XML: {fault}.") from None
    documents = list(root.iter("Review")) or list(root.iter("sentence"))
    if not documents:
        raise ValueError(f"{path} has no <Review> or <sentence> element, so it is not SemEval XML.")
    for number, document in enumerate(documents, start=1):
        texts: list[str] = []
        polarities: dict[Span, set[str]] = {}
        shift = 0
        for sentence in document.iter("sentence"):
            texts.append(sentence.findtext("text") or "")
            for opinion in (*sentence.iter("Opinion"), *sentence.iter("aspectTerm")):
                if span := _locate(opinion, texts[-1], notes):
                    polarity = opinion.get("polarity", "").strip().lower()
                    polarities.setdefault((span[0] + shift, span[1] + shift), set()).add(polarity)
            shift += len(texts[-1]) + 1
        notes["categories dropped"] += sum("category" in tag.attrib for tag in document.iter())
        if document.tag == "Review":
            notes["review-level opinions dropped"] += len(document.findall("Opinions/Opinion"))
        text = " ".join(texts)
        yield {
            "id": document.get("rid") or document.get("id") or str(number),
            "text": text,
            "entities": [
                make_entity(text, [span], _sentiment(found, notes), None)
                for span, found in sorted(polarities.items())
            ],
            "unlabelled": list(LAYERS),
        }


def _locate(opinion: Element, sentence: str, notes: Counter[str]) -> Span | None:
    words = opinion.get("target", opinion.get("term", "NULL"))
    if words == "NULL" or not words.strip():
        notes["opinions dropped: they have no target"] += 1
        return None
    if not opinion.get("polarity"):
        notes["opinions dropped: they have no polarity"] += 1
        return None
    stated = int(opinion.get("from") or 0)
    starts = [match.start() for match in re.finditer(f"(?={re.escape(words)})", sentence)]
    if not starts:
        notes["opinions dropped: the target is not in its sentence"] += 1
        return None
    start = min(starts, key=lambda start: abs(start - stated))
    notes["offsets corrected"] += start != stated
    return start + len(words) - len(words.lstrip()), start + len(words.rstrip())


def _sentiment(polarities: set[str], notes: Counter[str]) -> str:
    if len(polarities) == 1 and not polarities & {"neutral", "conflict"}:
        return polarities.pop()
    notes["neutral or conflicting targets, made mixed"] += 1
    return "mixed"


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
        notes["records' other columns dropped"] += bool(record.get("meta") or record.get("domain"))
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
