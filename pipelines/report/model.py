"""The report's section on a model."""

import json
import re
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray
from sklearn import calibration, metrics

from exobeam import storage
from exobeam.configs import model_layout as layout
from exobeam.configs.model_card import CARD, ModelCard, read_card
from exobeam.configs.shard_sets import open_shard_set
from exobeam.errors import InputError
from exobeam.pipelines.report import figures
from exobeam.pipelines.report.dataset import read_csv
from exobeam.transforms.pictures.style import (
    ACCENT,
    FAINT,
    INK,
    SECOND_ACCENT,
    grid,
    style,
    to_data_url,
)
from exobeam.transforms.records.contents import read_examples


def model_section(model_dir: str, data: storage.PathLike | None, samples: int) -> dict[str, Any]:
    """Return the values that the page's template needs for a model, with its `samples` worst mistakes."""
    folder = layout.model_in_use(model_dir)
    layout.find_export(folder)  # It raises if the folder holds no finished model.
    card = read_card(storage.join(folder, CARD))
    evaluation, rows = _load_evaluation(folder, data, card)
    labelled = [(position, row) for position, row in enumerate(rows) if row["truth"] not in ("", "nan")]
    truth = np.array([float(row["truth"]) for _, row in labelled])
    score = np.array([float(row["score"]) for _, row in labelled])
    is_classifier = card.inputs.task in ("binary", "multiclass")
    has_both_classes = is_classifier and np.unique(truth).size == 2
    if has_both_classes:
        figure, axes = grid(4, 4, 2.9)
    else:
        figure, axes = grid(2 if card.inputs.target else 1, 2, 2.9)
    _draw_learning_curves(axes[0], folder)
    if has_both_classes:
        _draw_classifier_curves(axes[1:], truth, score)
    elif card.inputs.target:
        axes[1].plot(truth, score, ".", color=INK, markersize=3)
        style(axes[1], card.inputs.target, "true", "predicted")

    errors = np.abs(truth - score)
    # A classifier's score on the right side of 0.5 is never listed, however few mistakes there are.
    tolerance = 0.5 if is_classifier else 0.0
    largest_errors = np.argsort(-errors, kind="stable")[:samples]
    worst = [labelled[index] for index in largest_errors if errors[index] > tolerance]
    return {
        "folder": folder,
        "simulated": evaluation["simulated"],
        "card": card,
        "evaluation": evaluation,
        "curves": to_data_url(figure),
        "mistakes": [row | {"score": f"{float(row['score']):.3f}"} for _, row in worst],
        "mistake_views": _mistakes_figure(dict(worst), evaluation, len(rows)),
    }


def _load_evaluation(
    folder: str, data: storage.PathLike | None, card: ModelCard
) -> tuple[dict[str, Any], list[dict[str, str]]]:
    """Return a saved evaluation of the model, and the rows of its file of scores.

    An evaluation on `data` is preferred to any other, and then one of test to one of val. If none is saved,
    the model is evaluated on val now.
    """
    metrics_folder = storage.join(folder, layout.METRICS)

    def saved() -> dict[str, dict[str, Any]]:
        """Return the evaluations by their paths without `.json`. Sorting puts test before val."""
        prefixes = sorted(
            storage.join(metrics_folder, name.removesuffix(".json"))
            for name in storage.list_folder(metrics_folder).files
            if re.fullmatch(r"(test|val)(-\w+)?\.json", name)
        )
        return {
            prefix: storage.read_json(f"{prefix}.json", metrics=dict, intervals=dict, data=str, split=str)
            for prefix in prefixes
        }

    if not saved():
        from exobeam.trainer.evaluation import evaluate

        if not evaluate(model_dir=folder, data=data or card.datasets, split="val").scores_file:
            raise InputError(f"{folder} has not been evaluated, and is read-only: copy it first")
    wanted = open_shard_set(data).folder if data else None
    prefix, evaluation = min(saved().items(), key=lambda item: item[1]["data"] != wanted)
    return evaluation, read_csv(f"{prefix}_scores.csv")


def _mistakes_figure(rows: dict[int, dict[str, str]], evaluation: dict[str, Any], total: int) -> str | None:
    """Draw the views of some scored examples, as a data URL. Return None if they cannot be found.

    Scores are saved in the shards' order, so the keys of `rows`, their positions in the file of scores,
    also find their records. That holds only if the shards still have `total` records.
    """
    try:
        paths = open_shard_set(evaluation["data"]).paths[evaluation["split"]]
    except (InputError, KeyError):  # The data have moved, or were several datasets.
        return None
    examples = {}
    count = 0
    for position, example in enumerate(read_examples(paths)):
        count += 1
        if position in rows:
            examples[position] = example
    titled = [
        (f"{row['event_id'] or row['star_id']} {row['label']}: {float(row['score']):.2f}", examples[position])
        for position, row in rows.items()
        if position in examples
    ]
    return figures.examples_figure(titled) if count == total else None


def _draw_learning_curves(axes: Axes, folder: str) -> None:
    log = storage.join(folder, layout.LOGS, layout.TRAINING_LOG)
    lines = storage.read_bytes(log).splitlines() if storage.exists(log) else []
    evaluations_folder = storage.join(folder, layout.EVALUATIONS)
    evaluation_paths = [
        storage.join(evaluations_folder, name)
        for name in storage.list_folder(evaluations_folder).files
        if name.startswith("step")
    ]
    series = {
        # A killed training can leave a line that is cut short, or that runs into the next one.
        "train": [
            json.loads(line)
            for line in lines
            if line.startswith(b"{") and line.count(b"{") == 1 and line.endswith(b"}")
        ],
        "val": [storage.read_json(path, metrics=dict)["metrics"] for path in evaluation_paths],
    }
    for (name, points), colour in zip(series.items(), (FAINT, ACCENT), strict=True):
        by_step = dict(sorted({point["step"]: point["loss"] for point in points}.items()))
        axes.plot(list(by_step), list(by_step.values()), ".-", color=colour, label=name)
    axes.legend(fontsize=8, frameon=False)
    style(axes, "Learning", "step", "loss")


def _draw_classifier_curves(axes: list[Axes], truth: NDArray[np.float64], score: NDArray[np.float64]) -> None:
    precision, recall, _ = metrics.precision_recall_curve(truth, score)
    observed, predicted = calibration.calibration_curve(truth, score, n_bins=10)
    axes[0].plot(*metrics.roc_curve(truth, score)[:2], color=SECOND_ACCENT)
    axes[1].plot(recall, precision, color=SECOND_ACCENT, drawstyle="steps-post")
    axes[2].plot([0, 1], [0, 1], ":", color=FAINT)
    axes[2].plot(predicted, observed, ".-", color=SECOND_ACCENT)
    labels = (
        ("ROC", "false positive rate", "true positive rate"),
        ("Precision and recall", "recall", "precision"),
        ("Calibration", "score", "share positive"),
    )
    for panel, (title, x_label, y_label) in zip(axes, labels, strict=True):
        panel.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
        style(panel, title, x_label, y_label)
