"""The builder behind `load_dataset("dtsa_coref", ...)`. `data/README.md` is its card."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import datasets
from datasets import List, Value

from ..records_dtsa_coref import SENTIMENTS, Record, derive_targets, make_entity
from ..validation import validate_record
from .sources import REAL, fetch_source, read_texts

DATA = Path(__file__).parent / "data"
DOMAINS = ("book", "clothing", "hotel", "restaurant")
SPLITS = ("train", "validation", "test")
BUNDLED = {**{name: (name,) for name in (*DOMAINS, "other")}, "all": (*DOMAINS, "other")}
LABELLED = {**{f"real_{name}": (name,) for name in DOMAINS}, "real_all": DOMAINS}
ONE_SPLIT = {
    "real_extra": "train",
    "real_more": "train",
    "real_long": "test",
    "real_course": "test",
}

MENTION = {"start": Value("int32"), "end": Value("int32"), "text": Value("string")}
ENTITY = {
    "name": Value("string"),
    "sentiment": Value("string"),
    "parent": Value("int32"),
    "mentions": List(MENTION),
}
REVIEW = {"id": Value("string"), "domain": Value("string"), "text": Value("string")}
LABELS = {
    "entities": List(ENTITY),
    "targets": List({"path": List(Value("string")), "sentiment": Value("string")}),
}


def _read_lines(files: list[Path]) -> list[Record]:
    return [json.loads(line) for file in files for line in file.read_bytes().splitlines()]


def _stored_rows(config: str) -> dict[str, list[Record]]:
    """Each split's rows as the package holds them: whole records, or pointers into sources."""
    if config == "real_unlabelled":
        listed = json.loads((REAL / "unlabelled.json").read_bytes())
        return {"train": [{"source": s, "row": row} for s, rows in listed.items() for row in rows]}
    if config in ONE_SPLIT:
        folder = REAL / "labels" / config.removeprefix("real_")
        return {ONE_SPLIT[config]: _read_lines(sorted(folder.glob("*.jsonl")))}
    root, domains = (
        (DATA, BUNDLED[config]) if config in BUNDLED else (REAL / "labels", LABELLED[config])
    )
    return {s: _read_lines([root / domain / f"{s}.jsonl" for domain in domains]) for s in SPLITS}


def _resolve(pointer: Record, text: str) -> Record:
    """A record from a stand-off label and the text that it points at."""
    record = {"id": f"{pointer['source']}-{pointer['row']}", "domain": pointer.get("domain")}
    if "entities" not in pointer:
        return {**record, "text": text}
    if not hashlib.sha256(text.encode()).hexdigest().startswith(pointer["text_sha256"]):
        raise ValueError(f"The text of {record['id']} is not the one that was labelled.")
    entities = [
        make_entity(text, entity["mentions"], entity["sentiment"], entity["parent"])
        for entity in pointer["entities"]
    ]
    return {**record, "text": text, "entities": entities}


class DtsaCoref(datasets.GeneratorBasedBuilder):
    """Reviews with model-labelled target trees, sentiments and coreference clusters."""

    VERSION = datasets.Version("1.0.0")
    BUILDER_CONFIGS = [
        datasets.BuilderConfig(name=name, version=datasets.Version("1.0.0"))
        for name in (*BUNDLED, *LABELLED, *ONE_SPLIT, "real_unlabelled")
    ]
    DEFAULT_CONFIG_NAME = "all"

    def _info(self) -> datasets.DatasetInfo:
        origin = "Model-written" if self.config.name in BUNDLED else "Real"
        labelled = self.config.name != "real_unlabelled"
        return datasets.DatasetInfo(
            description=f"{origin} reviews, {'model-labelled' if labelled else 'unlabelled'}. "
            "This is not the corpus of the DTSA-Coref paper.",
            features=datasets.Features({**REVIEW, **(LABELS if labelled else {})}),
        )

    def _split_generators(self, dl_manager: Any) -> list[datasets.SplitGenerator]:
        splits = _stored_rows(self.config.name)
        needed = sorted(
            {row["source"] for rows in splits.values() for row in rows if "source" in row}
        )
        # Streaming would leave the files remote and unchecked, so they are always downloaded.
        if not isinstance(dl_manager, datasets.DownloadManager):
            dl_manager = datasets.DownloadManager(download_config=dl_manager.download_config)
        paths = {name: fetch_source(name, self.config.data_dir, dl_manager) for name in needed}
        return [
            datasets.SplitGenerator(name=split, gen_kwargs={"split": split, "paths": paths})
            for split in splits
        ]

    def _generate_examples(self, split: str, paths: dict[str, str]) -> Iterator[tuple[int, Record]]:
        texts = {name: read_texts(name, path) for name, path in paths.items()}
        for index, row in enumerate(_stored_rows(self.config.name)[split]):
            record = _resolve(row, texts[row["source"]][row["row"]]) if "source" in row else row
            if "entities" in record:
                validate_record(record, f"{self.config.name} {split}", SENTIMENTS)
                record["targets"] = derive_targets(record["entities"])
            yield index, record
