"""UIMA CAS XMI, as INCEpTION reads and writes it. dkpro-cassis converts the UTF-16 offsets."""

import io
import json
import re
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from functools import cache
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

from ..records_dtsa_coref import Record
from .markup import Link, Mark, Markup, from_markup, to_markup
from .semeval import xml_safe

try:
    import cassis
except ImportError as fault:
    raise ImportError("UIMA needs the uima extra of dtsa-coref.") from fault

MENTION, LINK, REVIEW = "webanno.custom.Mention", "webanno.custom.Link", "webanno.custom.Review"
TYPE_SYSTEM = "TypeSystem.xml"
MAX_DOCUMENT_BYTES, MAX_NESTED_ZIPS = 1 << 26, 4
_STRING, _BOOLEAN = "uima.cas.String", "uima.cas.Boolean"
# Opinions share the layer of mentions, so that one relation layer can link the two. Its features
# are in the order of a `Mark`'s fields.
_FEATURES = {
    MENTION: {
        "isOpinion": _BOOLEAN, "isName": _BOOLEAN, "sentiment": _STRING, "role": _STRING,
        "topic": _STRING,
    },
    LINK: {"Governor": MENTION, "Dependent": MENTION, "relation": _STRING},
    REVIEW: {"fields": _STRING},
}  # fmt: skip
# A project's export has source/DOCUMENT, annotation/DOCUMENT/USER and curation/DOCUMENT/USER.
_IN_PROJECT = re.compile(
    r"(?P<project>.*/|)(?P<stage>source(?=/[^/]+$)|annotation|curation)/(?P<name>[^/]+)"
)
_SERIALISED = re.compile(r"(annotation|curation)_ser/[^/]+/(?!INITIAL_CAS)[^/]+\.ser$")


@cache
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
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(TYPE_SYSTEM, type_system().to_xml())
        for number, record in enumerate(records, start=1):
            archive.writestr(f"{number:07}.xmi", _to_cas(record, notes).to_xmi())


def _to_cas(record: Record, notes: Counter[str]) -> Any:
    text, marks, links, fields = to_markup(record, notes)
    cas = cassis.Cas(
        type_system(),
        sofa_string=xml_safe(text, notes),
        sofa_mime="text/plain",
        document_language=record.get("language") or "x-unspecified",
    )

    def add(layer: str, begin: int, end: int, **features: Any) -> Any:
        annotation = type_system().get_type(layer)(begin=begin, end=end, **features)
        cas.add(annotation)
        return annotation

    add(REVIEW, 0, 0, fields=fields)
    features = [dict(zip(_FEATURES[MENTION], mark[2:], strict=True)) for mark in marks]
    spans = [add(MENTION, m.start, m.end, **f) for m, f in zip(marks, features, strict=True)]
    for link in links:
        source, target = spans[link.source], spans[link.target]
        ends = {"Governor": source, "Dependent": target}
        add(LINK, target.begin, target.end, relation=link.relation, **ends)
    return cas


class _Version(NamedTuple):
    """One file's labels for a review. They are counted only if they are the ones chosen."""

    file: str
    record: Record
    notes: Counter[str]


_Stages = dict[str, list[_Version]]


def read_uima(path: Path, notes: Counter[str]) -> Iterator[Record]:
    """Records from an XMI file, a folder or zip of them, or the export of an INCEpTION project."""
    reviews: dict[tuple[str, str], _Stages] = defaultdict(lambda: defaultdict(list))
    has_serialised = False
    try:
        for file, content in _files(path.name, path):
            if not file.lower().endswith(".xmi"):
                has_serialised = has_serialised or bool(_SERIALISED.search(file))
                continue
            review, stage = file, "annotation"
            if place := _IN_PROJECT.match(file):
                review = place["project"] + place["name"]
                stage = "source" if "/INITIAL_CAS." in file else place["stage"]
            version = _read_version(file, content, PurePosixPath(review).stem)
            reviews[review, version.record["text"]][stage].append(version)
    except (zipfile.BadZipFile, zlib.error, EOFError) as fault:
        raise ValueError(f"{path} is damaged, or not what its name says: {fault}.") from None
    if has_serialised and all(set(stages) == {"source"} for stages in reviews.values()):
        raise ValueError(
            f"{path} holds its corrections only in INCEpTION's own format. Export the project "
            "again, with UIMA CAS XMI as the secondary format."
        )
    if not reviews:
        raise ValueError(f"{path} holds no .xmi file.")
    for key in sorted(reviews):
        chosen = _corrected(reviews[key], notes)
        notes.update(chosen.notes)
        yield chosen.record


def _corrected(stages: _Stages, notes: Counter[str]) -> _Version:
    """The curator's version, or else that of the annotators who changed anything."""
    versions = stages["curation"] or stages["annotation"]
    if not versions:
        notes["reviews that nobody opened, kept as they were imported"] += 1
        return stages["source"][0]
    imported = [version.record for version in stages["source"]]
    first, *others = [v for v in versions if v.record not in imported] or versions
    for other in others:
        if other.record != first.record:
            raise ValueError(
                f"{first.file} and {other.file} label one review differently. Finish its "
                "curation in INCEpTION, or unpack the export and delete the file not wanted."
            )
    return first


def _files(name: str, source: Path | IO[bytes], depth: int = 0) -> Iterator[tuple[str, bytes]]:
    """Each file within folders and zips, by its whole path. Only XMI files are read."""
    if isinstance(source, Path) and source.is_dir():
        for child in sorted(source.iterdir()):
            yield from _files(f"{name}/{child.name}", child, depth)
    elif PurePosixPath(name).name.startswith("."):
        return
    elif name.lower().endswith(".zip"):
        if depth == MAX_NESTED_ZIPS:
            raise ValueError(f"{name} is within more than {MAX_NESTED_ZIPS - 1} zips. Unpack it.")
        with zipfile.ZipFile(source) as archive:
            for member in sorted(archive.namelist()):
                with archive.open(member) as file:
                    yield from _files(f"{name}/{member}", file, depth + 1)
    elif name.lower().endswith(".xmi"):
        with source.open("rb") if isinstance(source, Path) else nullcontext(source) as file:
            content = file.read(MAX_DOCUMENT_BYTES + 1)
        if len(content) > MAX_DOCUMENT_BYTES:
            raise ValueError(f"{name} is above {MAX_DOCUMENT_BYTES >> 20} MB, so it is no review.")
        yield name, content
    else:
        yield name, b""


def _read_version(file: str, content: bytes, name: str) -> _Version:
    try:
        cas = cassis.load_cas_from_xmi(io.BytesIO(content), type_system(), lenient=True)
    except Exception as fault:  # cassis passes on whatever its parser meets.
        raise ValueError(f"{file} is not a UIMA CAS XMI document of our layers: {fault}") from None
    notes: Counter[str] = Counter()
    notes["annotations of other custom layers dropped"] += content.count(b"<custom:") - sum(
        len(cas.select(layer)) for layer in _FEATURES
    )
    spans = sorted(cas.select(MENTION), key=lambda span: span.xmiID)
    index_of = {span.xmiID: index for index, span in enumerate(spans)}
    markup = Markup(
        cas.sofa_string or "",
        [Mark(span.begin, span.end, *map(span.get, _FEATURES[MENTION])) for span in spans],
        [
            Link(index_of[link.Governor.xmiID], index_of[link.Dependent.xmiID], link.relation)
            for link in cas.select(LINK)
        ],
        next((review.fields or "{}" for review in cas.select(REVIEW)), json.dumps({"id": name})),
    )
    return _Version(file, from_markup(markup, notes), notes)
