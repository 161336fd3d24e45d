"""A Gradio demo: `python -m dtsa_coref.publishing.demo [FOLDER]`, and the app of its Space."""

import sys
from functools import partial
from html import escape
from pathlib import Path
from typing import Any

import gradio as gr

from ..formats.reviews import ReviewSource
from ..prediction.languages import analyse_reviews
from ..prediction.loading import ModelOptions, load_pipeline
from ..records_dtsa_coref import Record, check_text
from ..reporting import render, roll_up, to_html

MAX_REVIEWS, MAX_CHARACTERS, MAX_FILE_MB = 500, 300_000, 2
# Uploaded files are deleted once they are this old, and when the demo stops.
KEEP_SECONDS = 600
EXAMPLES = [
    "I love these boots. They're warm, but the zipper sticks.",
    "Overpriced, and the room was not very clean.",
    "The waiter was charming, and he found us a quiet table. Sadly the soup was cold.",
]


def show_review(analyze: Any, text: str | None) -> str:
    if not text or not text.strip():
        return _notice("Type or paste a review first.")
    try:
        check_text(text)
    except ValueError as fault:
        return _notice(f"The text {fault}.")
    [record] = analyse_reviews(analyze, [{"text": text}])
    return render(record).html


def show_report(analyze: Any, path: str | None, column: str | None) -> str:
    if not path:
        return _notice("Choose a CSV file first.")
    try:
        records = analyse_reviews(analyze, _read_reviews(path, column))
        page = escape(to_html(roll_up(records), Path(path).stem))
    except (ValueError, OSError) as fault:
        message = str(fault).replace(path, Path(path).name)
        return _notice(message.replace("--text-column", 'the box "Column of the reviews"'))
    # The sandbox keeps a visitor's page apart from the demo's.
    return (
        f'<iframe title="Report" sandbox="allow-scripts allow-downloads" srcdoc="{page}" '
        'style="width:100%;height:85vh;min-height:30rem;border:0"></iframe>'
    )


def _read_reviews(path: str, column: str | None) -> list[Record]:
    reviews, characters = [], 0
    for review in ReviewSource(path, text_column=(column or "").strip() or None):
        reviews.append(review)
        characters += len(review["text"])
        if len(reviews) > MAX_REVIEWS or characters > MAX_CHARACTERS:
            raise ValueError(
                f"The demo takes up to {MAX_REVIEWS:,} reviews, of {MAX_CHARACTERS:,} characters "
                "in all. For a larger file, run dtsa-coref predict and then dtsa-coref report."
            )
    if not reviews:
        raise ValueError(f"{path} holds no reviews.")
    return reviews


def _notice(message: str) -> str:
    return f'<p role="alert" style="overflow-wrap:anywhere">{escape(message)}</p>'


def build(model: str = "small") -> gr.Blocks:
    """`model` is a bundled name, a folder or a Hub id."""
    analyze = load_pipeline(ModelOptions(model))
    on_review, on_file = partial(show_review, analyze), partial(show_report, analyze)
    title, cleaning = "What does this review judge?", (KEEP_SECONDS, KEEP_SECONDS)
    with gr.Blocks(title=title, analytics_enabled=False, delete_cache=cleaning) as demo:
        gr.Markdown(f"# {title}")
        with gr.Tab("One review"):
            text = gr.Textbox(EXAMPLES[0], lines=3, label="Review")
            ask = gr.Button("Analyse", variant="primary")
            review = gr.HTML(on_review(EXAMPLES[0]), elem_id="review")
            gr.Examples(EXAMPLES, text, review, on_review, run_on_click=True, cache_examples=False)
        with gr.Tab("A file of reviews"):
            label = f"A CSV file of up to {MAX_REVIEWS} reviews"
            file = gr.File(label=label, file_types=[".csv", ".tsv"], height=150)
            column = gr.Textbox(label="Column of the reviews", placeholder="Found by itself")
            again = gr.Button("Make the report", variant="primary")
            report = gr.HTML(elem_id="report")
        gr.on([ask.click, text.submit], on_review, text, review, api_name="analyze")
        triggers = [again.click, file.upload, column.submit]
        gr.on(triggers, on_file, [file, column], report, api_name="report")
    return demo


def launch(model: str = "small", **options: Any) -> gr.Blocks:
    """Start the demo. `options` go to Gradio's `launch`."""
    demo = build(model)
    demo.launch(max_file_size=f"{MAX_FILE_MB}mb", **options)
    return demo


if __name__ == "__main__":
    launch(*sys.argv[1:2])
