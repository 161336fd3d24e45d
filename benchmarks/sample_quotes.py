"""Prints 20 random quotes of each of a report's top five complaints, to be read and checked.

python benchmarks/sample_quotes.py out.jsonl [CONDITION]...
"""

import random
import sys

from dtsa_coref.formats.records import iter_records
from dtsa_coref.reporting import roll_up

if __name__ == "__main__":
    summary = roll_up(iter_records(sys.argv[1]), where=sys.argv[2:])
    for theme in summary.complaints[:5]:
        print(f"\n{theme.name}")
        for number, quote in enumerate(random.Random(0).sample(list(theme.quotes()), 20), start=1):
            words = quote.text[slice(*quote.opinion)]
            print(f"{number}. [{words}] {' '.join(quote.sentence.split())}")
