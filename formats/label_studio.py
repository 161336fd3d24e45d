"""Tasks for Label Studio with their labelling config, and its JSON export as records."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ..records_dtsa_coref import ROLES, SENTIMENTS, TOPICS, Record
from .columns import Row
from .json_lines import to_line
from .judgements import locate
from .markup import RELATIONS, Link, Mark, Markup, from_markup, to_markup

# A region's label is its kind with its sentiment, as in "opinion: negative".
THING, OPINION, IS_NAME = "thing", "opinion", "names its thing"
_COLOURS = {
    THING: {"positive": "#2b86c5", "negative": "#d9601a", "mixed": "#b8960c"},
    OPINION: {"positive": "#1a9e5c", "negative": "#d0226b", "mixed": "#8a5cd0"},
}


def is_task(row: dict[str, Any]) -> bool:
    is_whole = isinstance(row.get("data"), dict) and ("annotations" in row or "predictions" in row)
    return is_whole or {"annotation_id", "annotator"} <= row.keys()


def _label(kind: str, sentiment: str | None) -> str:
    return f"{kind}: {sentiment}" if sentiment else kind


def labelling_config(records: Sequence[Record]) -> str:
    """The interface, with our sentiments and topics, or with the records' own if they differ."""
    opinions = [opinion for record in records for opinion in record.get("opinions") or ()]
    entities = [entity for record in records for entity in record["entities"]]

    def choices(usual: Sequence[str], used: set[Any]) -> Sequence[str]:
        return usual if used <= {*usual, None} else sorted(used - {None})

    sentiments = choices(SENTIMENTS, {judged["sentiment"] for judged in entities + opinions})
    view = Element("View")
    SubElement(view, "Style").text = ".htx-text { white-space: pre-wrap; }"
    relations = SubElement(view, "Relations")
    for relation in RELATIONS:
        SubElement(relations, "Relation", value=relation)
    labels = SubElement(view, "Labels", name="label", toName="text")
    kinds = {THING: [None, *sentiments], OPINION: sentiments}
    for kind, options in kinds.items():
        for sentiment in options:
            colour = _COLOURS[kind].get(sentiment or "", "#888888")
            SubElement(labels, "Label", value=_label(kind, sentiment), background=colour)
    SubElement(view, "Text", name="text", value="$text")
    for name, kind, values in (
        ("name", THING, [IS_NAME]),
        ("role", THING, ROLES),
        ("topic", OPINION, choices(TOPICS, {opinion.get("topic") for opinion in opinions})),
    ):
        shown_for = ",".join(_label(kind, sentiment) for sentiment in kinds[kind])
        group = SubElement(
            view, "Choices", name=name, toName="text", perRegion="true", showInline="true",
            whenLabelValue=shown_for,
        )  # fmt: skip
        for value in values:
            SubElement(group, "Choice", value=value)
    indent(view)
    return tostring(view, encoding="unicode") + "\n"


def write_tasks(records: Iterable[Record], path: Path, notes: Counter[str]) -> None:
    """A JSON list of tasks. The labels are predictions, from which each annotation starts."""
    tasks = (to_line(_to_task(to_markup(record, notes))).rstrip() for record in records)
    path.write_bytes(b"[\n" + b",\n".join(tasks) + b"\n]\n")


def _to_task(markup: Markup) -> dict[str, Any]:
    result: list[dict[str, Any]] = []
    for index, mark in enumerate(markup.marks):
        span = {"start": mark.start, "end": mark.end, "text": markup.text[mark.start : mark.end]}
        for name, kind, value in (
            ("label", "labels", _label(OPINION if mark.is_opinion else THING, mark.sentiment)),
            ("name", "choices", IS_NAME if mark.is_name else None),
            ("role", "choices", mark.role),
            ("topic", "choices", mark.topic),
        ):
            if value is not None:
                region = {"id": f"r{index}", "from_name": name, "to_name": "text", "type": kind}
                result.append({**region, "value": {**span, kind: [value]}})
    for source, target, relation in markup.links:
        ends = {"from_id": f"r{source}", "to_id": f"r{target}", "direction": "right"}
        result.append({"type": "relation", **ends, "labels": [relation]})
    return {
        "data": {"text": markup.text, "fields": markup.fields},
        "predictions": [{"model_version": "dtsa-coref", "result": result}],
    }


def read_tasks(rows: Iterable[Row], name: str, notes: Counter[str]) -> Iterator[Record]:
    """A record for each task that has labels: its annotation's, or else its prediction's."""
    for row in rows:
        where = f"{name}, {row.place.lower()}"
        if row.error:
            raise ValueError(f"{where} {row.error}.")
        try:
            versions = [
                from_markup(_to_markup(row.values, labels["result"], notes), notes)
                for labels in _corrected(row.values, notes)
            ]
        except (KeyError, TypeError, AttributeError, IndexError, json.JSONDecodeError):
            raise ValueError(
                f"{where} is not a task of our labelling config. In Label Studio, export as "
                "JSON; JSON-MIN and the other formats leave out the links."
            ) from None
        if any(version != versions[0] for version in versions):
            raise ValueError(
                f"{where} (task {row.values.get('id')}) has annotations that differ. In Label "
                "Studio, delete those not wanted, or mark one as the ground truth."
            )
        yield from versions[:1]


def _corrected(task: dict[str, Any], notes: Counter[str]) -> list[dict[str, Any]]:
    if not isinstance(task["data"]["text"], str):
        raise TypeError
    done = [labels for labels in task.get("annotations") or () if not labels.get("was_cancelled")]
    if done:
        return [labels for labels in done if labels.get("ground_truth")] or done
    # An export may list its predictions by their ids alone.
    predicted = [labels for labels in task.get("predictions") or () if isinstance(labels, dict)]
    fate = "kept as they were imported" if predicted else "left out: the export has no labels"
    notes[f"reviews that nobody submitted, {fate}"] += 1
    return predicted[-1:]


def _to_markup(task: dict[str, Any], result: list[dict[str, Any]], notes: Counter[str]) -> Markup:
    data = dict(task["data"])
    text, fields = data.pop("text"), json.loads(data.pop("fields", "{}"))
    if "fields" not in task["data"]:
        fields["id"] = str(task.get("id", ""))
    if data:
        fields["meta"] = {**data, **(fields.get("meta") or {})}
    chosen: dict[str, dict[str, str]] = defaultdict(dict)
    regions = []
    for item in result:
        if item.get("from_name") == "label":
            regions.append(item)
        elif item.get("from_name") in ("name", "role", "topic"):
            chosen[item["id"]][item["from_name"]] = next(iter(item["value"]["choices"]), "")
        elif item["type"] != "relation":
            notes["labels of other controls dropped"] += 1
    index_of = {region["id"]: index for index, region in enumerate(regions)}
    marks = []
    for region in regions:
        kind, _, sentiment = next(iter(region["value"]["labels"]), THING).partition(": ")
        is_opinion, choices = {THING: False, OPINION: True}[kind], chosen[region["id"]]
        labels = (sentiment or None, choices.get("role"), choices.get("topic"))
        marks.append(
            Mark(*_span(region, text, notes), is_opinion, bool(choices.get("name")), *labels)
        )
    links = []
    for item in result:
        if item["type"] == "relation":
            source, target = index_of[item["from_id"]], index_of[item["to_id"]]
            if item.get("direction") == "left":
                source, target = target, source
            links.append(Link(source, target, next(iter(item.get("labels") or ()), None)))
    return Markup(text, marks, links, json.dumps(fields))


def _span(region: dict[str, Any], text: str, notes: Counter[str]) -> tuple[int, int]:
    """Offsets are in code points, but old releases gave UTF-16 units. A drag takes in spaces."""
    start, end, words = (region["value"].get(key) for key in ("start", "end", "text"))
    is_imported = region.get("origin", "prediction") == "prediction"
    if words is None or (is_imported and words == text[start:end]):
        return start, end
    found = locate(words.replace("\\n", "\n"), text, start) or (start, end)
    notes["offsets corrected"] += found != (start, end)
    return found
