"""UIMA CAS XMI, as INCEpTION reads and writes it. dkpro-cassis converts the UTF-16 offsets."""

import io
import json
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from scipy.cluster.hierarchy import DisjointSet

from ..records_dtsa_coref import Record, make_entity, naming_mention
from .records import to_line
from .semeval import xml_safe

try:
    import cassis
except ImportError as fault:
    raise ImportError("UIMA needs the uima extra of dtsa-coref.") from fault

MENTION, LINK, REVIEW = "webanno.custom.Mention", "webanno.custom.Link", "webanno.custom.Review"
PARENT, COREFERENCE = "parent", "coreference"
TYPE_SYSTEM = "TypeSystem.xml"
_FEATURES = {
    MENTION: {"sentiment": "uima.cas.String", "isName": "uima.cas.Boolean"},
    LINK: {"Governor": MENTION, "Dependent": MENTION, "relation": "uima.cas.String"},
    REVIEW: {"fields": "uima.cas.String"},
}


def type_system() -> Any:
    """Two span layers and a relation layer, in the shape of INCEpTION's custom layers."""
    system = cassis.TypeSystem()
    for name, features in _FEATURES.items():
        layer = system.create_type(name)
        for feature, kind in features.items():
            system.create_feature(layer, feature, kind)
    return system


def write_uima(records: Iterable[Record], path: Path, notes: Counter[str]) -> None:
    """A zip of the type system and one document for each record."""
    system = type_system()
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(TYPE_SYSTEM, system.to_xml())
        for number, record in enumerate(records, start=1):
            archive.writestr(f"{number:07}.xmi", _to_cas(record, system, notes).to_xmi())


def _to_cas(record: Record, system: Any, notes: Counter[str]) -> Any:
    text = xml_safe(record["text"], notes)
    cas = cassis.Cas(system, sofa_string=text, sofa_mime="text/plain", document_language="en")

    def add(layer: str, begin: int, end: int, **features: Any) -> Any:
        annotation = system.get_type(layer)(begin=begin, end=end, **features)
        cas.add(annotation)
        return annotation

    def link(source: Any, target: Any, relation: str) -> None:
        add(LINK, target.begin, target.end, Governor=source, Dependent=target, relation=relation)

    others = {k: v for k, v in record.items() if k not in ("text", "entities", "targets")}
    add(REVIEW, 0, 0, fields=json.dumps(json.loads(to_line(others))))
    names = {}
    for index, entity in enumerate(record["entities"]):
        notes["scores dropped"] += entity.get("score") is not None
        if (naming := naming_mention(entity)) is None:
            notes["entities dropped: they have no mention"] += 1
            continue
        names[index] = add(
            MENTION, naming["start"], naming["end"], sentiment=entity["sentiment"], isName=True
        )
        for mention in entity["mentions"]:
            if mention is not naming:
                link(add(MENTION, mention["start"], mention["end"]), names[index], COREFERENCE)
    for index, name in names.items():
        if (parent := record["entities"][index]["parent"]) in names:
            link(name, names[parent], PARENT)
    return cas


def read_uima(path: Path, notes: Counter[str]) -> Iterator[Record]:
    """Records from an XMI file, or from a folder or zip of them, as INCEpTION exports."""
    found = False
    for name, content in _documents(path.name, path):
        found = True
        try:
            cas = cassis.load_cas_from_xmi(io.BytesIO(content), type_system(), lenient=True)
        except Exception as fault:  # cassis passes on whatever its parser meets.
            raise ValueError(
                f"{name} is not a UIMA CAS XMI document of our layers: {fault}"
            ) from None
        notes["annotations of other custom layers dropped"] += content.count(b"<custom:") - sum(
            len(cas.select(layer)) for layer in _FEATURES
        )
        yield _from_cas(cas, Path(name).stem, notes)
    if not found:
        raise ValueError(f"{path} holds no .xmi file.")


def _documents(name: str, source: Path | bytes) -> Iterator[tuple[str, bytes]]:
    if isinstance(source, Path) and source.is_dir():
        for child in sorted(source.iterdir()):
            yield from _documents(child.name, child)
    elif name.lower().endswith(".zip"):
        with zipfile.ZipFile(source if isinstance(source, Path) else io.BytesIO(source)) as archive:
            for member in sorted(archive.namelist()):
                yield from _documents(member, archive.read(member))
    elif name.lower().endswith(".xmi") and not Path(name).name.startswith("."):
        yield name, source.read_bytes() if isinstance(source, Path) else source


def _from_cas(cas: Any, name: str, notes: Counter[str]) -> Record:
    text = cas.sofa_string or ""
    mentions = {mention.xmiID: mention for mention in cas.select(MENTION)}
    links = [(x.Governor.xmiID, x.Dependent.xmiID, x.relation) for x in cas.select(LINK)]
    clusters = DisjointSet(sorted(mentions))
    for source, target, relation in links:
        if relation == COREFERENCE:
            clusters.merge(source, target)
        elif relation != PARENT:
            notes[f"links dropped: their relation is neither {PARENT} nor {COREFERENCE}"] += 1

    entities = []
    index_of = {}
    for index, cluster in enumerate(clusters.subsets()):
        index_of.update(dict.fromkeys(cluster, index))
        members = [mentions[key] for key in sorted(cluster)]
        sentiments = {member.sentiment for member in members if member.sentiment}
        notes["entities with two sentiments, made mixed"] += len(sentiments) > 1
        sentiment = "mixed" if len(sentiments) > 1 else next(iter(sentiments), None)
        entity = make_entity(text, list({(m.begin, m.end) for m in members}), sentiment, None)
        entity["name"] = next((text[m.begin : m.end] for m in members if m.isName), entity["name"])
        entities.append(entity)
    for source, target, relation in links:
        if relation == PARENT:
            child = entities[index_of[source]]
            if child["parent"] in (None, index_of[target]):
                child["parent"] = index_of[target]
            else:
                notes["second parents dropped"] += 1
    fields = next(
        (json.loads(review.fields or "{}") for review in cas.select(REVIEW)), {"id": name}
    )
    return {**fields, "text": text, "entities": entities}
