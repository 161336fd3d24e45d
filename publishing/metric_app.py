"""The page of the metric's Space, where it lies beside the metric's script."""

import json
from pathlib import Path

import evaluate
import gradio as gr


def compute(predictions: str, references: str) -> dict[str, float]:
    metric = evaluate.load(str(Path(__file__).with_name("cluster_f1.py")), keep_in_memory=True)
    try:
        return metric.compute(
            predictions=json.loads(predictions), references=json.loads(references)
        )
    except (ValueError, KeyError, TypeError) as fault:
        raise gr.Error(f"Give a JSON list with each document's list of entities: {fault}") from None


EXAMPLE = json.dumps([[{"name": "soup", "sentiment": "negative", "parent": None, "mentions": []}]])
page = gr.Interface(
    compute,
    [gr.Textbox(EXAMPLE, lines=6, label=label) for label in ("Predictions", "References")],
    gr.JSON(label="Scores"),
    title="Cluster F1",
    flagging_mode="never",
    analytics_enabled=False,
)

if __name__ == "__main__":
    page.launch()
