"""The spaCy component `dtsa_coref`, which spaCy finds through the package's entry point."""

import dataclasses
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import srsly
from spacy.language import Language
from spacy.pipeline import Pipe
from spacy.tokens import Doc, SpanGroup
from spacy.util import minibatch

from ..prediction.loading import ModelOptions, load_pipeline
from ..records_dtsa_coref import Record, naming_mention

Doc.set_extension("dtsa_coref", default=None, force=True)


@Language.factory(
    "dtsa_coref",
    assigns=["doc.spans", "doc._.dtsa_coref"],
    default_config={
        "model": "small",
        "min_score": None,
        "about": None,
        "dtype": "auto",
        "device": None,
    },
)
def make_component(
    nlp: Language,
    name: str,
    model: str,
    min_score: float | None,
    about: list[str] | None,
    dtype: str,
    device: str | None,
) -> "DtsaCorefComponent":
    options = ModelOptions(model, dtype=dtype, device=device, min_score=min_score, about=about)
    return DtsaCorefComponent(name, options)


class DtsaCorefComponent(Pipe):
    """Fills `doc.spans["targets"]` and `doc.spans["opinions"]`, labelled by sentiment.

    ```python
    nlp = spacy.blank("en")
    nlp.add_pipe("dtsa_coref", config={"min_score": 0.5})
    [(span.text, span.label_) for span in nlp("The zipper sticks.").spans["targets"]]
    ```

    Spans are widened to whole tokens. `doc._.dtsa_coref` is the record, with exact offsets.
    """

    def __init__(self, name: str, options: ModelOptions) -> None:
        self.name, self.options = name, options

    @cached_property
    def analyze(self) -> Any:
        """Loaded on first use: a saved pipeline has its own copy, and needs no `model`."""
        return load_pipeline(self.options)

    def __call__(self, doc: Doc) -> Doc:
        return annotate(doc, self.analyze(doc.text))

    def pipe(self, stream: Iterable[Doc], *, batch_size: int = 128) -> Iterator[Doc]:
        for docs in minibatch(stream, batch_size):
            analyze = self.analyze
            try:
                records = analyze([doc.text for doc in docs])
            except ValueError:
                # One at a time, so that spaCy's error handler gets only the document at fault.
                yield from super().pipe(docs)
            else:
                yield from map(annotate, docs, records)

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        self.analyze.save_pretrained(path)

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> "DtsaCorefComponent":
        self.analyze = load_pipeline(
            dataclasses.replace(self.options, model=str(Path(path).resolve()))
        )
        return self

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            self.to_disk(folder)
            return srsly.msgpack_dumps({f.name: f.read_bytes() for f in Path(folder).iterdir()})

    def from_bytes(self, data: bytes, *, exclude: Iterable[str] = ()) -> "DtsaCorefComponent":
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            for name, content in srsly.msgpack_loads(data).items():
                Path(folder, Path(name).name).write_bytes(content)
            return self.from_disk(folder)


def annotate(doc: Doc, record: Record) -> Doc:
    """Put a record of the document's text into it. Each list in `attrs` runs beside its spans."""
    entities, opinions = record["entities"], record.get("opinions") or []
    judged = [entity for entity in entities if entity["sentiment"] is not None]
    doc.spans["targets"] = _span_group(
        doc,
        [{**entity, **(naming_mention(entity) or entity["mentions"][0])} for entity in judged],
        paths=[target["path"] for target in record["targets"]],
    )
    doc.spans["opinions"] = _span_group(
        doc,
        opinions,
        topics=[opinion.get("topic") for opinion in opinions],
        things=[None if o["entity"] is None else entities[o["entity"]]["name"] for o in opinions],
    )
    doc._.dtsa_coref = record
    return doc


def _span_group(doc: Doc, judged: Sequence[dict[str, Any]], **attrs: list[Any]) -> SpanGroup:
    # Widened to whole tokens, words of the text always give a span.
    spans: list[Any] = [
        doc.char_span(words["start"], words["end"], words["sentiment"], alignment_mode="expand")
        for words in judged
    ]
    return SpanGroup(doc, spans=spans, attrs={"scores": [j.get("score") for j in judged], **attrs})
