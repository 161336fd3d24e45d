"""Public benchmarks with people's labels, as records. Neutral is read as mixed.

| Folder | Holds |
|---|---|
| aste/{14res,14lap,16res} | ASTE-Data-V2, of github.com/xuuuluuu/SemEval-Triplet-data at d0df660 |
| dmaste/DOMAIN | github.com/NJUNLP/DMASTE at 1be462c |
| rest16 | data/uabsa/rest16 of github.com/IsakZhang/Generative-ABSA at 8f4671b |
| semeval16-languages | the gold-* files of github.com/IsakZhang/XABSA at 5265066 |
"""

import ast
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import accumulate, groupby
from pathlib import Path
from typing import NamedTuple

from dtsa_coref.formats.rows import read_rows
from dtsa_coref.formats.triplets import read_triplets
from dtsa_coref.records_dtsa_coref import Record, make_entity

SENTIMENTS = {"POS": "positive", "NEG": "negative", "NEU": "mixed"}


def with_pairs(words: list[str], pairs: Sequence[tuple[Sequence[int], str]]) -> Record:
    """Each pair of word indices and a polarity is an entity of its own, at the top level."""
    text, starts = " ".join(words), [0, *accumulate(len(word) + 1 for word in words)]
    entities = [
        make_entity(text, [(starts[at[0]], starts[at[-1] + 1] - 1)], SENTIMENTS[polarity], None)
        for at, polarity in pairs
    ]
    return {"text": text, "entities": entities}


def read_pairs(path: Path) -> list[Record]:
    lines = (line.split("####") for line in path.read_text("utf-8").splitlines() if line.strip())
    return [with_pairs(words.split(), ast.literal_eval(pairs)) for words, pairs in lines]


def read_tags(path: Path) -> list[Record]:
    """A token and its tag on each line. A run of one tag, such as T-POS, is one target."""
    records = []
    for sentence in path.read_text("utf-8").strip().split("\n\n"):
        words, tags = zip(*(line.split("\t")[:2] for line in sentence.split("\n")), strict=True)
        runs = groupby(range(len(tags)), tags.__getitem__)
        records.append(with_pairs(list(words), [([*at], t[2:]) for t, at in runs if t != "O"]))
    return records


def read_aste(path: Path) -> list[Record]:
    """A target is one span here, so the model is taught to form no clusters."""
    records = read_triplets(read_rows(str(path), format="txt"), "aste", path.name, Counter())
    return [{**record, "unlabelled": ["hierarchy"]} for record in records]


class Benchmark(NamedTuple):
    """`pattern` is the path of a file, for a `part` and a `split`."""

    pattern: str
    reader: Callable[[Path], list[Record]]
    parts: tuple[str, ...]
    # Where the model trains on other parts than those that it is scored on.
    training_parts: tuple[str, ...] = ()
    has_unnamed_targets: bool = False

    @property
    def has_triplets(self) -> bool:
        return self.reader is read_aste

    def read(self, folder: Path, split: str) -> dict[str, list[Record]]:
        parts = (self.training_parts if split == "train" else ()) or self.parts
        return {x: self.reader(folder / self.pattern.format(part=x, split=split)) for x in parts}


BENCHMARKS = {
    **{
        name: Benchmark("aste/{part}/{split}_triplets.txt", read_aste, (name,))
        for name in ("14res", "14lap", "16res")
    },
    "dmaste": Benchmark(
        "dmaste/{part}/{split}.txt",
        read_aste,
        ("beauty", "electronics", "fashion", "home"),
        has_unnamed_targets=True,
    ),
    "rest16": Benchmark("{part}/{split}.txt", read_pairs, ("rest16",)),
    "languages": Benchmark(
        "semeval16-languages/gold-{part}-{split}.txt", read_tags, ("es", "fr", "nl", "ru"), ("en",)
    ),
}
