"""A Gradio demo: `python -m dtsa_coref.publishing.demo [FOLDER]`, or alone as a Space's app."""

import sys
from typing import Any

import gradio as gr
from transformers import pipeline

# Publishing writes the model's Hub id here. None is the installed package's own model.
MODEL: str | None = None
EXAMPLE = "I love these boots. They're warm, but the zipper sticks."


def build(model: str | None = MODEL) -> gr.Interface:
    # A Space has no dtsa-coref installed, and runs the code of the model that it was made for.
    analyze = pipeline("target-sentiment", model=model, trust_remote_code=not __package__)  # type: ignore[call-overload]

    def show(text: str) -> tuple[dict[str, Any], list[list[Any]]]:
        try:
            record = analyze(text or "")
        except ValueError as fault:
            raise gr.Error(str(fault)) from None
        marks = [
            {"entity": entity["sentiment"] or "not judged", "start": m["start"], "end": m["end"]}
            for entity in record["entities"]
            for m in entity["mentions"]
        ]
        rows = [[" > ".join(t["path"]), t["sentiment"], t["score"]] for t in record["targets"]]
        return {"text": record["text"], "entities": marks}, rows

    return gr.Interface(
        show,
        gr.Textbox(EXAMPLE, lines=5, label="Review"),
        [
            gr.HighlightedText(label="Mentions"),
            gr.Dataframe(headers=["target", "sentiment", "score"], label="Targets"),
        ],
        title="What does this review judge?",
        api_name="analyze",
        flagging_mode="never",
        analytics_enabled=False,
    )


if __name__ == "__main__":
    build(sys.argv[1] if sys.argv[1:] else MODEL).launch()
