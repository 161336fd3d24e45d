"""The scores of `evaluate` as tables in the terminal."""

from collections.abc import Mapping
from typing import Any

from rich.text import Text

from .console import make_table, open_console, plain


def print_evaluation(result: Mapping[str, Any], with_errors: bool) -> None:
    """The output of `evaluation.analysis.analyse`, in per cent."""
    console = open_console()
    strict = {"strict P": "strict_precision", "strict R": "strict_recall", "strict F1": "strict_f1"}
    whole = {
        "reviews": "reviews",
        **strict,
        "cluster F1": "f1",
        "own clusters F1": "predicted_cluster_f1",
        "flat F1": "flat_f1",
        "CoNLL F1": "conll_f1",
    }

    def show(
        title: str, groups: Mapping[str, Mapping[str, float]], keys: Mapping[str, str]
    ) -> None:
        rows = [
            [
                name,
                *(v if isinstance(v := row[k], int) else f"{100 * v:.1f}" for k in keys.values()),
            ]
            for name, row in groups.items()
        ]
        console.print(make_table((title, *keys), rows))

    opinions = {
        "opinion F1": "opinion_f1",
        "linked F1": "linked_f1",
        "full F1": "full_f1",
        "exact F1": "exact_f1",
        "topic F1": "topic_f1",
        "complaint linked F1": "complaint_linked_f1",
    }
    for title in ("domain", "language") if len(result["by_language"]) > 1 else ("domain",):
        groups = {} if set(result[f"by_{title}"]) == {"none"} else result[f"by_{title}"]
        groups = {**groups, "all": result["overall"]}
        show(title, groups, whole)
        if labelled := {name: row for name, row in groups.items() if "opinion_f1" in row}:
            show(title, labelled, opinions)
    if with_errors:
        show("coreference", result["by_coreference"], whole)
        show("sentiment", result["by_sentiment"], {"targets": "targets", **strict})
        show("depth", result["by_depth"], {"targets": "targets", **strict})
        causes = {cause: {"share": share} for cause, share in result["lost_by_cause"].items()}
        show("lost because of", causes, {"% of targets": "share"})
        show("min score", result["by_min_score"], {"precision": "precision", "recall": "recall"})
        console.print(f"Expected calibration error: {result['calibration_error']:.3f}")
        if "opinion_f1" in result["overall"]:
            console.print(f"The same, of opinions: {result['opinion_calibration_error']:.3f}")
    for case in result["worst"]:
        console.print(Text.assemble("\n", plain(case["id"], "bold"), "  ", plain(case["text"])))
        for kind in ("missed", "spurious"):
            for target in case[kind]:
                console.print(plain(f"  {kind:9}{target}"))
