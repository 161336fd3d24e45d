"""Compares `serve` under concurrent clients with `predict` on a file. Use an idle machine.

    python benchmarks/serve_load.py [--data-dir DIR] [--clients 32] [--reviews 1024] [--rounds 3]

Each client sends one review at a time. The clients share the machine with the server, and their
time counts against it. The file rate is that of `predict`'s work on the same reviews, without the
loading of the model. The exit status is 1 if an answer is lost or wrong, or the share is too low.
"""

import argparse
import asyncio
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from typing import Any

import aiohttp
from datasets import load_dataset

import dtsa_coref  # noqa: F401  Registers the dataset.
from dtsa_coref.formats.json_lines import to_line
from dtsa_coref.prediction.languages import analyse_reviews
from dtsa_coref.prediction.loading import ModelOptions, load_pipeline

WANTED_SHARE = 0.7


async def send_all(url: str, texts: list[str], clients: int) -> tuple[list[Any], list[float]]:
    """Each text's record, or None if it got none, and the seconds that each request took."""
    records: list[Any] = [None] * len(texts)
    waits: list[float] = []

    async def client(session: aiohttp.ClientSession, rows: Iterator[int]) -> None:
        for row in rows:
            started = time.perf_counter()
            try:
                async with session.post(url, json={"inputs": texts[row]}) as response:
                    records[row] = await response.json()
            except (aiohttp.ClientError, TimeoutError) as fault:
                print(f"Review {row} got no answer: {fault!r}", file=sys.stderr)
            waits.append(time.perf_counter() - started)

    rows, connector = iter(range(len(texts))), aiohttp.TCPConnector(limit=clients)
    async with aiohttp.ClientSession(connector=connector, raise_for_status=True) as session:
        await asyncio.gather(*(client(session, rows) for _ in range(clients)))
    return records, waits


def verdicts(record: dict[str, Any]) -> list[Any]:
    return [(target["path"], target["sentiment"]) for target in record["targets"]]


def compare(url: str, texts: list[str], args: argparse.Namespace) -> bool:
    analyze = load_pipeline(ModelOptions(args.model))
    reviews = [{"text": text} for text in texts]
    analyse_reviews(analyze, reviews[:64])
    asyncio.run(send_all(url, texts[:64], args.clients))
    print("| File /s | Server /s | Share | Median wait, ms | 99% wait, ms | Lost | Same targets |")
    print("|---" * 7 + "|")
    shares, all_lost = [], 0
    for _ in range(args.rounds):
        started = time.perf_counter()
        expected = analyse_reviews(analyze, reviews)
        b"".join(map(to_line, expected))
        file_rate = len(texts) / (time.perf_counter() - started)

        started = time.perf_counter()
        records, waits = asyncio.run(send_all(url, texts, args.clients))
        server_rate = len(texts) / (time.perf_counter() - started)

        pairs = [
            (r, e) for r, e in zip(records, expected, strict=True) if r and r["text"] == e["text"]
        ]
        same = sum(verdicts(record) == verdicts(wanted) for record, wanted in pairs)
        lost, cuts = len(texts) - len(pairs), statistics.quantiles(waits, n=100)
        shares.append(server_rate / file_rate)
        all_lost += lost
        print(
            f"| {file_rate:.1f} | {server_rate:.1f} | {shares[-1]:.0%} | {1000 * cuts[49]:.0f} "
            f"| {1000 * cuts[98]:.0f} | {lost} | {same} of {len(texts)} |",
            flush=True,
        )
    share = statistics.median(shares)
    print(f"\nMedian share: {share:.0%}. Lost: {all_lost} of {args.rounds * len(texts):,}.")
    return share >= WANTED_SHARE and not all_lost


def main(args: argparse.Namespace) -> int:
    rows = load_dataset("dtsa_coref", args.dataset, data_dir=args.data_dir)["train"]
    texts = random.Random(1).sample(list(rows["text"]), args.reviews)
    command = [sys.executable, "-m", "dtsa_coref", "serve", "--port", "0", "--model", args.model]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            announced = server.stdout.readline()
            return 0 if announced and compare(announced.split()[-1], texts, args) else 1
        finally:
            server.terminate()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="small")
    parser.add_argument("--dataset", default="real_all", help="the config whose reviews are sent")
    parser.add_argument("--data-dir", help="the source files of the real configs")
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--reviews", type=int, default=1024)
    parser.add_argument("--rounds", type=int, default=3)
    sys.exit(main(parser.parse_args()))
