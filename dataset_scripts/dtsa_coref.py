"""The builder behind `load_dataset("dtsa_coref", ...)`. `data/README.md` is its card."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import datasets

from ..formats.schema import record_schema
from ..records_dtsa_coref import (
    OTHER_PRONOUNS,
    PRONOUNS,
    SENTIMENTS,
    TOPICS,
    Record,
    derive_targets,
    make_entity,
    make_opinion,
)
from ..validation import validate_record
from .sources import REAL, fetch_source, read_texts

DATA = Path(__file__).parent / "data"
DOMAINS = ("book", "clothing", "hotel", "restaurant")
SPLITS = ("train", "validation", "test")
# Each config's folders, which hold a file for each of its splits.
BUNDLED = {
    **{name: (name,) for name in (*DOMAINS, "other", "hard", "languages")},
    **{f"{name}_more": (f"{name}_more",) for name in ("hard", "languages")},
    "all": (*DOMAINS, "other"),
}
LABELLED = {
    **{f"real_{name}": (name,) for name in (*DOMAINS, "feedback", "multilingual", "long")},
    **{f"real_{name}": (name,) for name in ("feedback_more", "multilingual_more", "long_more")},
    "real_all": DOMAINS,
}
# These configs' files are all of one split.
ONE_SPLIT = {"real_extra": "train", "real_more": "train", "real_course": "test"}
UNLABELLED = ("real_unlabelled", "real_unlabelled_multilingual")


def has_validation(config: str) -> bool:
    """Whether a config has a validation split."""
    return config in BUNDLED | LABELLED and "validation" in _split_files(config)


def _split_files(config: str) -> dict[str, list[Path]]:
    root, folders = (
        (DATA, BUNDLED[config]) if config in BUNDLED else (REAL / "labels", LABELLED[config])
    )
    files = {split: [root / folder / f"{split}.jsonl" for folder in folders] for split in SPLITS}
    return {split: paths for split, paths in files.items() if paths[0].is_file()}


def _read_lines(files: list[Path]) -> list[Record]:
    return [json.loads(line) for file in files for line in file.read_bytes().splitlines()]


def _stored_rows(config: str) -> dict[str, list[Record]]:
    """Each split's rows as the package holds them: whole records, or pointers into sources."""
    if config in UNLABELLED:
        listed = json.loads((REAL / f"{config.removeprefix('real_')}.json").read_bytes())
        return {"train": [{"source": s, "row": row} for s, rows in listed.items() for row in rows]}
    if config in ONE_SPLIT:
        folder = REAL / "labels" / config.removeprefix("real_")
        return {ONE_SPLIT[config]: _read_lines(sorted(folder.glob("*.jsonl")))}
    return {split: _read_lines(files) for split, files in _split_files(config).items()}


def _resolve(pointer: Record, text: str) -> Record:
    """A record from a stand-off label and the text that it points at."""
    record = {"id": f"{pointer['source']}-{pointer['row']}", "domain": pointer.get("domain")}
    if "entities" not in pointer:
        return {**record, "text": text}
    if not hashlib.sha256(text.encode()).hexdigest().startswith(pointer["text_sha256"]):
        raise ValueError(f"The text of {record['id']} is not the one that was labelled.")
    pronouns = PRONOUNS if pointer.get("language") is None else OTHER_PRONOUNS
    entities = [
        {
            **make_entity(text, e["mentions"], e["sentiment"], e["parent"], pronouns),
            "role": e.get("role"),
        }
        for e in pointer["entities"]
    ]
    record.update(text=text, language=pointer.get("language"), entities=entities)
    if "opinions" in pointer:
        record["opinions"] = [
            make_opinion(text, o["span"], o["entity"], o["sentiment"], o["topic"])
            for o in pointer["opinions"]
        ]
    return record


class DtsaCoref(datasets.GeneratorBasedBuilder):
    """Reviews with model-labelled target trees, sentiments, clusters and opinions."""

    VERSION = datasets.Version("1.1.0")
    BUILDER_CONFIGS = [
        datasets.BuilderConfig(name=name, version=datasets.Version("1.1.0"))
        for name in (*BUNDLED, *LABELLED, *ONE_SPLIT, *UNLABELLED)
    ]
    DEFAULT_CONFIG_NAME = "all"

    def _info(self) -> datasets.DatasetInfo:
        origin = "Model-written" if self.config.name in BUNDLED else "Real"
        labelled = self.config.name not in UNLABELLED
        without = ["score", "about", "unlabelled", "labelled_by", "error", "skipped"]
        without += [] if labelled else ["language", "entities", "targets", "opinions"]
        return datasets.DatasetInfo(
            description=f"{origin} reviews, {'model-labelled' if labelled else 'unlabelled'}. "
            "This is not the corpus of the DTSA-Coref paper.",
            features=datasets.Features.from_arrow_schema(record_schema(without)),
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
                validate_record(record, f"{self.config.name} {split}", SENTIMENTS, topics=TOPICS)
                record["targets"] = derive_targets(record["entities"])
            yield index, record
