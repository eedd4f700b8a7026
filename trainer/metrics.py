"""Computes a model's metrics, with confidence intervals from a bootstrap over stars."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import confusion_matrix

from exobeam.configs.model_card import Schema

Array = NDArray[Any]
Metrics = dict[str, float]
Intervals = dict[str, tuple[float, float]]
_CALIBRATION_BINS = 10
FEWEST_STARS = 10


@dataclass(frozen=True)
class ScoredSplit:
    """The examples of a split that have a usable label or target, with the model's outputs for each."""

    schema: Schema
    outputs: dict[str, Array]
    truth: Array  # Class numbers, or regression targets.
    labels: Array
    stars: Array
    rows: Array  # Each example's index among all the split's records.

    def select(self, keep: Array) -> "ScoredSplit":
        arrays = {name: getattr(self, name)[keep] for name in ("truth", "labels", "stars", "rows")}
        return replace(self, outputs={name: values[keep] for name, values in self.outputs.items()}, **arrays)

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

    def draws(self, samples: int) -> list[Metrics]:
        """Returns the metrics of `samples` bootstrap resamplings, which depend only on the examples' stars.

        A star's events are not independent, so stars are resampled, not events.
        """
        # An example without a star id counts as a star of its own.
        row_names = np.char.add("row", np.arange(len(self.stars)).astype(str))
        stars, star_index = np.unique(np.where(self.stars == "", row_names, self.stars), return_inverse=True)
        random = np.random.default_rng(0)
        drawn = (random.integers(0, stars.size, stars.size) for _ in range(samples * (stars.size > 1)))
        return [self.metrics(np.bincount(x, minlength=stars.size)[star_index]) for x in drawn]

    def intervals(self, samples: int) -> Intervals:
        return intervals_of(self.draws(samples))

    @property
    def star_count(self) -> int:
        return len(set(self.stars) - {""})

    def warning_of_few_stars(self) -> str:
        """Returns a sentence that says so if the stars are too few for a bootstrap, and otherwise ""."""
        count = self.star_count + np.count_nonzero(self.stars == "")
        return (
            f"The intervals rest on only {count} stars, so they are too narrow."
            if count < FEWEST_STARS
            else ""
        )

    def decisions(self) -> tuple[list[str], Array, Array]:
        """Returns the names of the classes, and each example's true and predicted class number."""
        if self.schema.task == "binary":
            truth = np.isin(self.truth, self.schema.positive).astype(int)
            predicted = (self.outputs["score"] >= 0.5).astype(int)
            return ["negative", "positive"], truth, predicted
        return self.schema.names_of_classes, self.truth, self.outputs["probabilities"].argmax(axis=1)

    def confusion(self) -> dict[str, dict[str, int]]:
        """Returns counts of examples by true class, then by predicted class."""
        names, truth, predicted = self.decisions()
        counts = confusion_matrix(truth, predicted, labels=range(len(names))).tolist()
        return {name: dict(zip(names, row, strict=True)) for name, row in zip(names, counts, strict=True)}

    def recall_by_label(self) -> dict[str, float]:
        """Returns, for each label in the data, the fraction of its examples put in the right class."""
        _, truth, predicted = self.decisions()
        correct = truth == predicted
        labels = map(str, np.unique(self.labels))
        return {self.schema.spelled(x): float(np.mean(correct[self.labels == x])) for x in labels}


def intervals_of(draws: Sequence[Metrics]) -> Intervals:
    """Returns each metric's 95% confidence interval from its bootstrap draws."""
    with warnings.catch_warnings(action="ignore"):
        ends = (
            {name: np.nanpercentile([x[name] for x in draws], [2.5, 97.5]) for name in draws[0]}
            if draws
            else {}
        )
    return {name: (float(low), float(high)) for name, (low, high) in ends.items()}


def _ranking_metrics(
    positive: Array, score: Array, weights: Array, precisions: Sequence[float] = ()
) -> Metrics:
    """Returns the ROC AUC, the average precision, and the best recall at each of `precisions`.

    All are NaN unless both classes are present.
    """
    names = ["auc", "average_precision", *(f"recall_at_precision_{level}" for level in precisions)]
    if not (weights[positive].any() and weights[~positive].any()):
        return dict.fromkeys(names, np.nan)
    # scikit-learn's checks of its arguments would take most of a bootstrap's time.
    drawn = np.flatnonzero(weights > 0)
    order = drawn[np.argsort(-score[drawn])]
    thresholds = np.r_[np.flatnonzero(np.diff(score[order])), order.size - 1]
    true, false = (np.r_[0, np.cumsum((weights * kind)[order])[thresholds]] for kind in (positive, ~positive))
    recall, precision = true / true[-1], np.r_[1, true[1:] / (true + false)[1:]]
    auc = np.trapezoid(recall, false / false[-1])
    average_precision = np.diff(recall) @ precision[1:]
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
        "balanced_accuracy": np.nanmean(
            np.bincount(truth, weights * (truth == predicted)) / np.bincount(truth, weights)
        ),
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
