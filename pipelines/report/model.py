"""The report's section on a model."""

import json
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray
from sklearn import calibration, metrics

from exobeam import storage
from exobeam.configs import model_layout as layout
from exobeam.configs.labels import canonical_label
from exobeam.configs.model_card import ModelCard
from exobeam.pipelines.report import figures
from exobeam.pipelines.report.saved_scores import Row, SavedScores
from exobeam.transforms.pictures.panels import ACCENT, FAINT, INK, SECOND_ACCENT
from exobeam.transforms.pictures.style import grid, style, to_data_url


def model_section(scores: SavedScores, samples: int) -> dict[str, Any]:
    """Return the values that the page's template needs for a model, with its `samples` worst mistakes."""
    card = scores.card
    truth, score = (np.array([row[name] for row in scores.rows], float) for name in ("truth", "score"))
    has_both_classes = card.inputs.kind.has_classes and np.unique(truth).size == 2
    if has_both_classes:
        figure, axes = grid(4, 4, 2.9)
    else:
        figure, axes = grid(2 if card.inputs.target else 1, 2, 2.9)
    _draw_learning_curves(axes[0], scores.model)
    if has_both_classes:
        _draw_classifier_curves(axes[1:], truth, score)
    elif card.inputs.target:
        axes[1].plot(truth, score, ".", color=INK, markersize=3)
        style(axes[1], card.inputs.target, "true", "predicted")

    worst = sorted(filter(None, (_mistake(row, card) for row in scores.rows)), key=lambda x: -x[0])[:samples]
    mistakes = [row for _, row in worst]
    titles = (f"{row['name']} {row['label']}: {row['predicted']}" for row in mistakes)
    return {
        "folder": scores.folder,
        "is_cross_validation": scores.folder != scores.model,
        "simulated": scores.evaluation["simulated"],
        "card": card,
        "evaluation": scores.evaluation,
        "curves": to_data_url(figure),
        "mistakes": mistakes,
        "mistake_views": figures.examples_figure(list(zip(titles, scores.examples(mistakes), strict=False))),
    }


def _mistake(row: Row, card: ModelCard) -> tuple[float, Row] | None:
    """Return how wrong a prediction is, and its row with a `name` and what was `predicted`; or None."""
    error, predicted = abs(float(row["truth"]) - float(row["score"])), f"{float(row['score']):.3f}"
    is_wrong = error > (0.5 if card.inputs.kind.has_classes else 0)
    if likeliest := row.get("predicted_label"):
        own = card.inputs.names_of_classes[card.inputs.class_of(canonical_label(row["label"]))]
        error, is_wrong = 1 - float(row[f"probability_{own}"]), likeliest != own
        predicted = f"{likeliest} {float(row[f'probability_{likeliest}']):.3f}"
    name = row["event_id"] or row["star_id"] or row.get("record", "")
    return (error, row | {"name": name, "predicted": predicted}) if is_wrong else None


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
