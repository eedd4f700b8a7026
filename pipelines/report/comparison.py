"""The report's section that compares several models on the same examples."""

import os
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from exobeam.configs.labels import canonical_label
from exobeam.configs.model_card import Schema
from exobeam.configs.training import improvement
from exobeam.errors import DatasetError, InputError
from exobeam.pipelines.report.saved_scores import Row, SavedScores, evaluate_now, saved_scores
from exobeam.trainer.metrics import ScoredSplit, intervals_of

_BOOTSTRAP_SAMPLES = 1000


def comparison_section(first: SavedScores, others: Sequence[str]) -> dict[str, Any]:
    """Returns each model's metrics on the examples that all have scored, and their gaps to the first's.

    Every model is measured on the same resamplings of the stars, so the luck of the sample largely cancels.
    """
    models = [first, *(_on_the_same_split(first, folder) for folder in others)]
    if len({_question(model.card.inputs) for model in models}) > 1 or first.card.inputs.task == "sequence":
        raise InputError("models are compared only if they predict the same classes, or the same target")
    by_record = all(
        x.evaluation["data"] == first.evaluation["data"] and "record" in x.rows[0] for x in models
    )
    keyed = [_by_example(model, by_record) for model in models]
    shared = [key for key in keyed[0] if all(key in rows for rows in keyed)]
    if not shared:
        raise InputError("the models' evaluations share no example: evaluate them on one split first")
    scored = [
        _scored(x.card.inputs, [rows[key] for key in shared]) for x, rows in zip(models, keyed, strict=True)
    ]
    metrics, draws = [x.metrics() for x in scored], [x.draws(_BOOTSTRAP_SAMPLES) for x in scored]
    names = [os.path.basename(model.folder) for model in models]
    names = names if len(set(names)) == len(names) else [model.folder for model in models]
    columns = []
    for title, own, own_draws in zip(names, metrics, draws, strict=True):
        paired = intervals_of([{x: b[x] - a[x] for x in a} for a, b in zip(draws[0], own_draws, strict=True)])
        differences = {name: (own[name] - metrics[0][name], *ends) for name, ends in paired.items()}
        verdicts = {name: _verdict(name, *ends) for name, ends in paired.items()}
        columns.append({"name": title, "metrics": own, "differences": differences, "verdicts": verdicts})
    warnings = [f"{x.folder}: {warning}" for x in models for warning in x.evaluation.get("warnings", ())]
    return {
        "simulated": any(model.evaluation["simulated"] for model in models),
        "split": first.evaluation["split"],
        "examples": len(shared),
        "stars": scored[0].star_count,
        "left_out": len(set().union(*keyed)) - len(shared),
        "warnings": warnings,
        "metrics": [name for name, value in metrics[0].items() if np.isfinite(value)],
        "models": columns,
    }


def _on_the_same_split(first: SavedScores, folder: str) -> SavedScores:
    """Returns the saved evaluation that shares most examples with `first`, or else a new one."""
    split, wanted = first.evaluation["split"], _by_example(first).keys()
    saved = [scores for scores in saved_scores(folder) if scores.evaluation["split"] == split]
    best = max(saved, key=lambda scores: len(wanted & _by_example(scores).keys()), default=None)
    if best and wanted & _by_example(best).keys():
        return best
    if any(scores.folder != scores.model for scores in (first, *saved_scores(folder))):
        raise InputError("a cross-validation is compared only with another, of the same examples")
    try:
        return evaluate_now(folder, split, **first.data_arguments())
    except DatasetError as error:
        raise DatasetError(f"{folder} cannot score the records of {first.folder}: {error}") from None


def _question(schema: Schema) -> tuple[object, ...]:
    return schema.task, schema.target, schema.classes if schema.task == "multiclass" else ()


def _by_example(scores: SavedScores, by_record: bool = False) -> dict[tuple[object, ...], Row]:
    """Keys the rows so that an example has the same key in datasets that were prepared differently."""
    seen, rows = Counter[tuple[str, ...]](), dict[tuple[object, ...], Row]()
    for row in scores.rows:
        ids = row["record"] if by_record else row["event_id"], row["star_id"], row["label"], row["truth"]
        seen[ids] += 1
        rows[*ids, seen[ids]] = row
    return rows


def _scored(schema: Schema, rows: Sequence[Row]) -> ScoredSplit:
    def column(name: str, kind: type = float) -> Any:
        return np.array([row[name] for row in rows], kind)

    outputs, truth = {"score": column("score")}, column("truth")
    if schema.task == "multiclass":
        outputs["probabilities"] = np.column_stack(
            [column(f"probability_{x}") for x in schema.names_of_classes]
        )
        truth = np.array([schema.class_of(canonical_label(row["label"])) for row in rows])
    elif schema.task == "binary":
        schema = schema.model_copy(update={"positive": (1,)})
    return ScoredSplit(
        schema, outputs, truth, column("label", str), column("star_id", str), np.arange(len(rows))
    )


def _verdict(metric: str, low: float, high: float) -> str:
    gains = improvement(metric, low, 0), improvement(metric, high, 0)
    return "better" if min(gains) > 0 else "worse" if max(gains) < 0 else ""
