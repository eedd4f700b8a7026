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
    SECOND,
    grid,
    style,
    to_data_url,
)
from exobeam.transforms.records.census import read_examples


def model_section(model_dir: str, data: storage.PathLike | None, samples: int) -> dict[str, Any]:
    folder = layout.model_in_use(model_dir)
    layout.find_export(folder)
    card = read_card(storage.join(folder, CARD))
    evaluation, rows = _evaluation(folder, data, card)
    judged = [(at, row) for at, row in enumerate(rows) if row["truth"] not in ("", "nan")]
    truth, score = (np.array([float(row[name]) for _, row in judged]) for name in ("truth", "score"))
    ranks = card.inputs.task in ("binary", "multiclass") and np.unique(truth).size == 2
    figure, axes = grid(4 if ranks else 2 if card.inputs.target else 1, 4 if ranks else 2, 2.9)
    _draw_learning(axes[0], folder)
    if ranks:
        _draw_ranking(axes[1:], truth, score)
    elif card.inputs.target:
        axes[1].plot(truth, score, ".", color=INK, markersize=3)
        style(axes[1], card.inputs.target, "true", "predicted")

    errors = np.abs(truth - score)
    # A score on the right side of one half is no mistake, however few mistakes there are.
    least = 0.5 if card.inputs.task in ("binary", "multiclass") else 0.0
    worst = [judged[at] for at in np.argsort(-errors, kind="stable")[:samples] if errors[at] > least]
    return {
        "folder": folder,
        "simulated": evaluation["simulated"],
        "card": card,
        "evaluation": evaluation,
        "curves": to_data_url(figure),
        "mistakes": [row | {"score": f"{float(row['score']):.3f}"} for _, row in worst],
        "mistake_views": _views_of(dict(worst), evaluation, len(rows)),
    }


def _evaluation(
    folder: str, data: storage.PathLike | None, card: ModelCard
) -> tuple[dict[str, Any], list[dict[str, str]]]:
    """A saved evaluation of test or else val: that of `data`, if it has one.

    If there is none, val's is made.
    """
    metrics_folder = storage.join(folder, layout.METRICS)

    def saved() -> dict[str, dict[str, Any]]:
        names = [
            x
            for x in storage.list_folder(metrics_folder).files
            if re.fullmatch(r"(test|val)(-\w+)?\.json", x)
        ]
        prefixes = sorted(storage.join(metrics_folder, x.removesuffix(".json")) for x in names)
        return {
            x: storage.read_json(f"{x}.json", metrics=dict, intervals=dict, data=str, split=str)
            for x in prefixes
        }

    if not saved():
        from exobeam.trainer.evaluation import evaluate

        if not evaluate(model_dir=folder, data=data or card.datasets, split="val").scores_file:
            raise InputError(f"{folder} has not been evaluated, and is read-only: copy it first")
    wanted = open_shard_set(data).folder if data else None
    prefix, evaluation = min(saved().items(), key=lambda item: item[1]["data"] != wanted)
    return evaluation, read_csv(f"{prefix}_scores.csv")


def _views_of(rows: dict[int, dict[str, str]], evaluation: dict[str, Any], total: int) -> str | None:
    """Scores are saved in the shards' order, so a row's place finds its record."""
    try:
        paths = open_shard_set(evaluation["data"]).paths[evaluation["split"]]
    except (InputError, KeyError):  # The data have moved, or were several datasets.
        return None
    found, count = {}, 0
    for count, example in enumerate(read_examples(paths), 1):
        if count - 1 in rows:
            found[count - 1] = example
    titled = [
        (f"{x['event_id'] or x['star_id']} {x['label']}: {float(x['score']):.2f}", found[at])
        for at, x in rows.items()
        if at in found
    ]
    return figures.examples_figure(titled) if count == total else None


def _draw_learning(axes: Axes, folder: str) -> None:
    log = storage.join(folder, layout.LOGS, layout.TRAINING_LOG)
    lines = storage.read_bytes(log).splitlines() if storage.exists(log) else []
    records = (
        storage.join(folder, layout.EVALUATIONS, x)
        for x in storage.list_folder(storage.join(folder, layout.EVALUATIONS)).files
        if x.startswith("step")
    )
    series = {
        "train": [
            json.loads(line)
            for line in lines
            if line.startswith(b"{") and line.count(b"{") == 1 and line.endswith(b"}")
        ],
        "val": [storage.read_json(path, metrics=dict)["metrics"] for path in records],
    }
    for (name, points), colour in zip(series.items(), (FAINT, ACCENT), strict=True):
        by_step = dict(sorted({point["step"]: point["loss"] for point in points}.items()))
        axes.plot(list(by_step), list(by_step.values()), ".-", color=colour, label=name)
    axes.legend(fontsize=8, frameon=False)
    style(axes, "Learning", "step", "loss")


def _draw_ranking(axes: list[Axes], truth: NDArray[np.float64], score: NDArray[np.float64]) -> None:
    precision, recall, _ = metrics.precision_recall_curve(truth, score)
    observed, predicted = calibration.calibration_curve(truth, score, n_bins=10)
    axes[0].plot(*metrics.roc_curve(truth, score)[:2], color=SECOND)
    axes[1].plot(recall, precision, color=SECOND, drawstyle="steps-post")
    axes[2].plot([0, 1], [0, 1], ":", color=FAINT)
    axes[2].plot(predicted, observed, ".-", color=SECOND)
    labels = (
        ("ROC", "false positive rate", "true positive rate"),
        ("Precision and recall", "recall", "precision"),
        ("Calibration", "score", "share positive"),
    )
    for one, words in zip(axes, labels, strict=True):
        one.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
        style(one, *words)
