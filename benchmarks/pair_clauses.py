"""Prints short reviews, each of two clauses from the training data, for a teacher to label.

    python benchmarks/pair_clauses.py --data-dir FOLDER > pairs.txt

Most real reviews are of one mind, so a small model learns to spread one verdict over all their
targets. Clauses that are paired at random teach it to judge each on its own words.
"""

import argparse
import random
import re
from collections import defaultdict

from datasets import load_dataset

from dtsa_coref.registration import DATASET

CLAUSE = re.compile(
    r"\b[Tt]he ((?:[a-z]+ )?[a-z]+ (?:is|are|was|were) ((?:[a-z']+ ){0,3}?[a-z]+))"
    r"(?= ?[.,!;]| and | but )"
)
JOINTS = (" but the ", ", but the ", " and the ", ", though the ", ". The ")
PAIRS = 12_000

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", help="the source files of the real configs")
    data_dir = parser.parse_args().data_dir

    by_last_word = defaultdict(list)
    for config in ("real_all", "real_extra", "real_unlabelled"):
        for text in load_dataset(DATASET, config, data_dir=data_dir)["train"]["text"]:
            for clause, verdict in CLAUSE.findall(text):
                by_last_word[verdict.split()[-1]].append(clause)
    # Rare opinion words get more than their share.
    groups, rng = list(by_last_word.values()), random.Random(0)
    weights = [len(group) ** 0.5 for group in groups]
    for _ in range(PAIRS):
        first, second = map(rng.choice, rng.choices(groups, weights, k=2))
        print(f"The {first}{rng.choice(JOINTS)}{second}.")
