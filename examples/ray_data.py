"""Analyse reviews under Ray Data (`pip install "ray[data]"`), with one pipeline in each actor.

python examples/ray_data.py reviews.parquet out/ --workers 2
"""

import argparse
import json
import os
from pathlib import Path
from typing import Any

os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")

import ray  # noqa: E402


class Analyser:
    def __init__(self, model: str) -> None:
        from dtsa_coref.prediction.loading import ModelOptions, load_pipeline

        self.analyze = load_pipeline(ModelOptions(model))

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        """Adds each review's entities as JSON, since Ray infers no steady type for ragged lists."""
        records = self.analyze(list(batch["text"]))
        return {**batch, "entities": [json.dumps(record["entities"]) for record in records]}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reviews", type=Path, help="Parquet with a text column")
    parser.add_argument("output", type=Path, help="a folder for Parquet files, in no fixed order")
    parser.add_argument("--model", default="small")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--gpus", type=float, default=0, help="for each worker")
    args = parser.parse_args()

    ray.data.read_parquet(str(args.reviews.resolve())).map_batches(
        Analyser,
        fn_constructor_args=(args.model,),
        batch_size=1024,
        compute=ray.data.ActorPoolStrategy(size=args.workers),
        num_gpus=args.gpus,
    ).write_parquet(str(args.output.resolve()))
