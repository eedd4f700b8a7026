"""Metrics of scores against the truth, with intervals from resampling the stars."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics as sk

from exobeam.configs.model_card import Schema

Array = NDArray[Any]
Metrics = dict[str, float]
_CALIBRATION_BINS = 10


@dataclass(frozen=True)
class Scored:
    """The examples that have a truth, with what the model gave for each."""

    schema: Schema
    outputs: dict[str, Array]
    truth: Array  # Class numbers, or regression targets.
    labels: Array
    stars: Array

    def metrics(self, weights: Array | None = None) -> Metrics:
        weights = np.ones(len(self.truth)) if weights is None else weights
        measure: dict[str, Callable[[Scored, Array], Metrics]] = {
            "binary": _binary,
            "multiclass": _multiclass,
            "regression": _regression,
            "sequence": _sequence,
        }
        with warnings.catch_warnings(action="ignore"):
            return {name: float(x) for name, x in measure[self.schema.task](self, weights).items()}

    def intervals(self, samples: int, seed: int = 0) -> dict[str, tuple[float, float]]:
        """95% intervals. A star's events are not independent, so stars are resampled, not events."""
        names = np.where(
            self.stars == "", np.char.add("row", np.arange(len(self.stars)).astype(str)), self.stars
        )
        stars, star_of = np.unique(names, return_inverse=True)
        random = np.random.default_rng(seed)
        draws = [
            self.metrics(
                np.bincount(random.integers(0, stars.size, stars.size), minlength=stars.size)[star_of]
            )
            for _ in range(samples if stars.size > 1 else 0)
        ]
        with warnings.catch_warnings(action="ignore"):
            ends = {
                x: np.nanpercentile([draw[x] for draw in draws], [2.5, 97.5])
                for x in (draws[0] if draws else ())
            }
        return {name: (float(low), float(high)) for name, (low, high) in ends.items()}

    def decisions(self) -> tuple[list[str], Array, Array]:
        """The classes' names, and each example's true and predicted one."""
        if self.schema.task == "binary":
            return (
                ["negative", "positive"],
                np.isin(self.truth, self.schema.positive) * 1,
                (self.outputs["score"] >= 0.5) * 1,
            )
        return (
            [labels[0] for labels in self.schema.classes],
            self.truth,
            self.outputs["probabilities"].argmax(axis=1),
        )

    def confusion(self) -> dict[str, dict[str, int]]:
        """Counts by true class, then by predicted class."""
        names, truth, predicted = self.decisions()
        counts = sk.confusion_matrix(truth, predicted, labels=range(len(names))).tolist()
        return {name: dict(zip(names, row, strict=True)) for name, row in zip(names, counts, strict=True)}

    def recall_by_label(self) -> dict[str, float]:
        """For each original label, the share of its examples put in the right class."""
        _, truth, predicted = self.decisions()
        return {
            str(x): float(np.mean((truth == predicted)[self.labels == x])) for x in np.unique(self.labels)
        }


def _ranking(positive: Array, score: Array, weights: Array, precisions: Sequence[float] = ()) -> Metrics:
    names = ["auc", "average_precision", *(f"recall_at_precision_{x}" for x in precisions)]
    if not (weights[positive].any() and weights[~positive].any()):
        return dict.fromkeys(names, np.nan)
    drawn = weights > 0
    positive = positive[drawn]
    score = score[drawn]
    weights = weights[drawn]
    precision, recall, _ = sk.precision_recall_curve(positive, score, sample_weight=weights)
    false_rate, true_rate, _ = sk.roc_curve(positive, score, sample_weight=weights)
    values = [np.trapezoid(true_rate, false_rate), -np.diff(recall) @ precision[:-1]]
    return dict(zip(names, values + [recall[precision >= x].max() for x in precisions], strict=True))


def _calibration_error(confidence: Array, outcome: Array, weights: Array) -> float:
    """The mean gap between confidence and outcome, over equal bins of confidence."""
    which = np.minimum((confidence * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(which, weights * (confidence - outcome))).sum() / weights.sum())


def _log_loss(probability_of_truth: Array, weights: Array) -> float:
    return float(-np.average(np.log(np.maximum(probability_of_truth, 1e-7)), weights=weights))


def _binary(scored: Scored, weights: Array) -> Metrics:
    _, truth, predicted = scored.decisions()
    score = scored.outputs["score"].astype(np.float64)
    return {
        **_ranking(truth == 1, score, weights, (0.9, 0.99)),
        "accuracy": np.average(truth == predicted, weights=weights),
        "calibration_error": _calibration_error(score, truth, weights),
        "loss": _log_loss(np.where(truth, score, 1 - score), weights),
    }


def _multiclass(scored: Scored, weights: Array) -> Metrics:
    """AUC and average precision are means over the classes, each against the rest."""
    names, truth, predicted = scored.decisions()
    probabilities = scored.outputs["probabilities"].astype(np.float64)
    each = [_ranking(truth == index, probabilities[:, index], weights) for index in range(len(names))]
    return {
        **{name: np.nanmean([one[name] for one in each]) for name in each[0]},
        "accuracy": np.average(truth == predicted, weights=weights),
        "calibration_error": _calibration_error(probabilities.max(axis=1), truth == predicted, weights),
        "loss": _log_loss(probabilities[np.arange(len(truth)), truth], weights),
    }


def _regression(scored: Scored, weights: Array) -> Metrics:
    errors = scored.outputs["score"] - scored.truth
    mse = np.average(errors**2, weights=weights)
    return {"mse": mse, "rmse": np.sqrt(mse), "mae": np.average(np.abs(errors), weights=weights), "loss": mse}


def _sequence(scored: Scored, weights: Array) -> Metrics:
    """Negative log-likelihoods, in nats a point."""
    points = weights * scored.outputs["points"]
    baselines = {
        name: np.average(x, weights=points) for name, x in scored.outputs.items() if name.startswith("loss_")
    }
    return {"loss": -np.average(scored.outputs["score"], weights=points), **baselines}
