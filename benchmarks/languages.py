"""How many reviews of the test splits `predict` keeps from a model that reads only English.

Usage: python benchmarks/languages.py [DATA_DIR]
"""

import sys
import time

from dtsa_coref.formats.splits import load_split
from dtsa_coref.prediction.languages import detect_language, with_language

detect_language("")  # Loads the detector, untimed.
for config in ("hard", "real_all", "real_feedback", "languages", "real_multilingual"):
    rows = load_split(config, "test", *sys.argv[1:])
    start = time.process_time()
    found = [with_language({"text": row["text"]}, ["en"]) for row in rows]
    rate = len(rows) / (time.process_time() - start)
    left = sum("skipped" in record for record in found)
    codes = [
        record["language"] == (row.get("language") or "en")
        for record, row in zip(found, rows, strict=True)
        if "language" in record
    ]
    print(
        f"{config}: {left} of {len(rows)} left out; {len(codes)} have a language, "
        f"{sum(codes)} of them the split's own; {rate:,.0f} reviews a second"
    )
