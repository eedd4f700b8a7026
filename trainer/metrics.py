"""Computes a model's metrics, with confidence intervals from a bootstrap over stars."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import confusion_matrix, precision_recall_curve, roc_curve

from exobeam.configs.model_card import Schema

Array = NDArray[Any]
Metrics = dict[str, float]
_CALIBRATION_BINS = 10


@dataclass(frozen=True)
class ScoredSplit:
    """The examples of a split that have a usable label or target, with the model's outputs for each."""

    schema: Schema
    outputs: dict[str, Array]
    truth: Array  # Class numbers, or regression targets.
    labels: Array
    stars: Array

    def metrics(self, weights: Array | None = None) -> Metrics:
        """Returns the task's metrics. `weights` says how often each example counts; the default is once."""
        weights = np.ones(len(self.truth)) if weights is None else weights
        by_task: dict[str, Callable[[ScoredSplit, Array], Metrics]] = {
            "binary": _binary_metrics,
            "multiclass": _multiclass_metrics,
            "regression": _regression_metrics,
            "sequence": _sequence_metrics,
        }
        with warnings.catch_warnings(action="ignore"):
            metrics = by_task[self.schema.task](self, weights)
            return {name: float(value) for name, value in metrics.items()}

    def intervals(self, samples: int, seed: int = 0) -> dict[str, tuple[float, float]]:
        """Returns each metric's 95% confidence interval, from `samples` bootstrap resamplings.

        A star's events are not independent, so stars are resampled, not events.
        """
        # An example without a star id counts as a star of its own.
        row_names = np.char.add("row", np.arange(len(self.stars)).astype(str))
        star_names = np.where(self.stars == "", row_names, self.stars)
        stars, star_index = np.unique(star_names, return_inverse=True)
        if samples < 1 or stars.size < 2:
            return {}
        random = np.random.default_rng(seed)
        draws = []
        for _ in range(samples):
            times_drawn = np.bincount(random.integers(0, stars.size, stars.size), minlength=stars.size)
            draws.append(self.metrics(times_drawn[star_index]))
        intervals = {}
        with warnings.catch_warnings(action="ignore"):
            for name in draws[0]:
                low, high = np.nanpercentile([draw[name] for draw in draws], [2.5, 97.5])
                intervals[name] = float(low), float(high)
        return intervals

    def decisions(self) -> tuple[list[str], Array, Array]:
        """Returns the names of the classes, and each example's true and predicted class number."""
        if self.schema.task == "binary":
            truth = np.isin(self.truth, self.schema.positive).astype(int)
            predicted = (self.outputs["score"] >= 0.5).astype(int)
            return ["negative", "positive"], truth, predicted
        names = [labels[0] for labels in self.schema.classes]
        return names, self.truth, self.outputs["probabilities"].argmax(axis=1)

    def confusion(self) -> dict[str, dict[str, int]]:
        """Returns counts of examples by true class, then by predicted class."""
        names, truth, predicted = self.decisions()
        counts = confusion_matrix(truth, predicted, labels=range(len(names))).tolist()
        return {name: dict(zip(names, row, strict=True)) for name, row in zip(names, counts, strict=True)}

    def recall_by_label(self) -> dict[str, float]:
        """Returns, for each label in the data, the fraction of its examples put in the right class."""
        _, truth, predicted = self.decisions()
        correct = truth == predicted
        return {str(label): float(np.mean(correct[self.labels == label])) for label in np.unique(self.labels)}


def _ranking_metrics(
    positive: Array, score: Array, weights: Array, precisions: Sequence[float] = ()
) -> Metrics:
    """Returns the ROC AUC, the average precision, and the best recall at each of `precisions`.

    All are NaN unless both classes are present.
    """
    names = ["auc", "average_precision", *(f"recall_at_precision_{level}" for level in precisions)]
    if not (weights[positive].any() and weights[~positive].any()):
        return dict.fromkeys(names, np.nan)
    drawn = weights > 0
    positive = positive[drawn]
    score = score[drawn]
    weights = weights[drawn]
    precision, recall, _ = precision_recall_curve(positive, score, sample_weight=weights)
    false_rate, true_rate, _ = roc_curve(positive, score, sample_weight=weights)
    auc = np.trapezoid(true_rate, false_rate)
    average_precision = -np.diff(recall) @ precision[:-1]
    recalls = [recall[precision >= level].max() for level in precisions]
    return dict(zip(names, [auc, average_precision, *recalls], strict=True))


def _calibration_error(confidence: Array, outcome: Array, weights: Array) -> float:
    """Returns the mean gap between confidence and outcome, over equal bins of confidence."""
    bin_index = np.minimum((confidence * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bin_index, weights * (confidence - outcome))).sum() / weights.sum())


def _log_loss(probability_of_truth: Array, weights: Array) -> float:
    return float(-np.average(np.log(np.maximum(probability_of_truth, 1e-7)), weights=weights))


def _binary_metrics(scored: ScoredSplit, weights: Array) -> Metrics:
    _, truth, predicted = scored.decisions()
    score = scored.outputs["score"].astype(np.float64)
    return {
        **_ranking_metrics(truth == 1, score, weights, (0.9, 0.99)),
        "accuracy": np.average(truth == predicted, weights=weights),
        "calibration_error": _calibration_error(score, truth, weights),
        "loss": _log_loss(np.where(truth, score, 1 - score), weights),
    }


def _multiclass_metrics(scored: ScoredSplit, weights: Array) -> Metrics:
    """AUC and average precision are means over the classes, each against the rest."""
    names, truth, predicted = scored.decisions()
    probabilities = scored.outputs["probabilities"].astype(np.float64)
    by_class = [
        _ranking_metrics(truth == index, probabilities[:, index], weights) for index in range(len(names))
    ]
    return {
        **{name: np.nanmean([metrics[name] for metrics in by_class]) for name in by_class[0]},
        "accuracy": np.average(truth == predicted, weights=weights),
        "calibration_error": _calibration_error(probabilities.max(axis=1), truth == predicted, weights),
        "loss": _log_loss(probabilities[np.arange(len(truth)), truth], weights),
    }


def _regression_metrics(scored: ScoredSplit, weights: Array) -> Metrics:
    errors = scored.outputs["score"] - scored.truth
    mse = np.average(errors**2, weights=weights)
    return {"mse": mse, "rmse": np.sqrt(mse), "mae": np.average(np.abs(errors), weights=weights), "loss": mse}


def _sequence_metrics(scored: ScoredSplit, weights: Array) -> Metrics:
    """Returns the negative log-likelihoods of the model and of the baselines, in nats per point."""
    points = weights * scored.outputs["points"]
    baselines = {
        name: np.average(losses, weights=points)
        for name, losses in scored.outputs.items()
        if name.startswith("loss_")
    }
    return {"loss": -np.average(scored.outputs["score"], weights=points), **baselines}
