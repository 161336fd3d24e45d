"""Makes large files of records, times the report on them, and prints Markdown.

    python benchmarks/report_scale.py --output-dir runs/report [--records 100000 1000000]

Each record is a bundled review, with filler that makes it as long as a real one. A share of the
names and the phrases get a random ending, since real files have a long tail of both. Seconds are
CPU time, which other work on the machine does not change. The page is opened too, if Chromium is on
the PATH.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

DATA = Path(__file__).parent.parent / "dataset_scripts" / "data"
RARE_NAMES, RARE_PHRASES, FILLER_WORDS = 0.1, 0.3, 28


def with_rare_words(record: dict[str, Any], rng: random.Random) -> dict[str, Any]:
    """A copy in which some entities and opinions point to new words, at the end of the text."""
    text = record["text"] + " Then we went home." * (FILLER_WORDS // 4)

    def append(words: str) -> dict[str, Any]:
        nonlocal text
        words += " " + "".join(rng.choices("abcdefghij", k=rng.randint(1, 5)))
        text += f" {words}."
        return {"start": len(text) - len(words) - 1, "end": len(text) - 1, "text": words}

    entities = []
    for entity in record["entities"]:
        if rng.random() < RARE_NAMES:
            mention = append(entity["name"])
            entity = entity | {"name": mention["text"], "mentions": [*entity["mentions"], mention]}
        entities.append(entity | {"score": round(rng.random(), 4)})
    opinions = [
        opinion
        | (append(opinion["text"]) if rng.random() < RARE_PHRASES else {})
        | {"score": round(rng.random(), 4)}
        for opinion in record["opinions"]
    ]
    targets = [{"path": [e["name"]], "sentiment": e["sentiment"]} for e in entities]
    return {"text": text, "entities": entities, "targets": targets, "opinions": opinions}


def make_records(path: Path, count: int) -> None:
    rng = random.Random(0)
    files = [DATA / name / "train.jsonl" for name in ("clothing", "hotel", "restaurant", "other")]
    reviews = [json.loads(line) for file in files for line in file.read_bytes().splitlines()]
    with path.open("w", encoding="utf-8") as file:
        for number in range(count):
            record = with_rare_words(rng.choice(reviews), rng)
            complaints = sum(o["sentiment"] == "negative" for o in record["opinions"])
            meta = {
                "product": int(1000 * rng.random() ** 3),
                "region": rng.choice(["north", "south", "east", "west"]),
                "rating": max(1, rng.choice([4, 5]) - complaints // 2),
                "date": str(datetime(2022, 1, 1) + timedelta(seconds=rng.randrange(130_000_000))),
            }
            print(json.dumps({"id": str(number), **record, "meta": meta}), file=file)


def measure(source: Path, output: Path) -> tuple[float, float]:
    """The command's CPU seconds and its peak memory in MB."""
    flags = ["--group-by", "product", "--group-by", "region", "-o", output, "--overwrite"]
    command = [sys.executable, "-m", "dtsa_coref", "report", source, *flags]
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"The report of {source} failed.")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def seconds_to_open(path: Path) -> str:
    """The CPU time of the page's main thread, until the first quotes show."""
    if not (chromium := shutil.which("chromium")):
        return ""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page()
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})
        page.goto(path.resolve().as_uri())
        page.locator("blockquote").first.wait_for()
        metrics = {m["name"]: m["value"] for m in session.send("Performance.getMetrics")["metrics"]}
        return f"{metrics['TaskDuration']:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output-dir", type=Path, required=True)
    parser.add_argument("--records", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--forms", nargs="+", default=["html", "json"])
    args = parser.parse_args()
    args.output_dir.mkdir(parents=True, exist_ok=True)
    print(
        "| Records | Output | Seconds | Peak MB | Output MB | Seconds to open |\n"
        + "|---" * 6
        + "|"
    )
    for count in args.records:
        source = args.output_dir / f"{count}.jsonl"
        if not source.exists():
            make_records(source.with_suffix(".part"), count)
            source.with_suffix(".part").rename(source)
        for form in args.forms:
            output = source.with_suffix(f".{form}")
            seconds, memory = measure(source, output)
            opening = seconds_to_open(output) if form == "html" else ""
            figures = f"{seconds:.1f} | {memory:,.0f} | {output.stat().st_size / 1e6:.1f}"
            print(f"| {count:,} | {form} | {figures} | {opening} |", flush=True)


if __name__ == "__main__":
    main()
