"""The model of events: an ensemble of networks, and trees, over views and scalars."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from exobeam.configs import Settings
from exobeam.configs.model import features_in
from exobeam.configs.model_card import Schema
from exobeam.errors import SettingsError
from exobeam.trainer.data.batches import Batch, TrainingData
from exobeam.trainer.data.parsing import Tensors
from exobeam.trainer.networks import rank_scaler, transit_fits, view_statistics
from exobeam.trainer.networks.architectures import SCALARS, build_member
from exobeam.trainer.networks.augmentation import augment
from exobeam.trainer.networks.forest import Forest
from exobeam.trainer.networks.learner import Learner
from exobeam.trainer.networks.trees import Trees

# Scales and trees are fitted on a random sample of this size, which bounds their memory.
_MOST_EXAMPLES_FITTED = 200_000


class EventLearner(Learner):
    def __init__(self, settings: Settings, schema: Schema) -> None:
        super().__init__(settings, schema)
        model, classes = settings.model, len(schema.classes)
        with_trees = model.boosted_trees.weight > 0
        describable = [
            x
            for x, shape in schema.views.items()
            if len(shape) == 1 and shape[0] >= view_statistics.FEWEST_BINS
        ]
        self.described = describable if with_trees or model.view_statistics else []
        fitted = transit_fits.count(schema.views) * model.fits_transits
        self.ranks = rank_scaler.RankScaler(
            len(model.scalars) + fitted + view_statistics.COUNT * len(self.described)
        )
        self.ranked_for_networks = len(model.scalars) + fitted
        if with_trees and not self.ranks.edges.shape[0]:
            raise SettingsError("model.boosted_trees: trees need scalars, or views of 25 bins or more")
        width = len(model.scalars) * (rank_scaler.STEPS + 2) + fitted
        width += view_statistics.COUNT * len(self.described) * model.view_statistics
        # Two classes share one logit, as in the published network.
        outputs = classes if classes > 2 else 1
        shapes = dict(schema.views) | ({SCALARS: (width,)} if width else {})
        self.members = [build_member(shapes, outputs, settings) for _ in range(model.ensemble_size)]
        self.trees = (
            Trees(model.boosted_trees, outputs) if with_trees and model.randomised_trees.share < 1 else None
        )
        self.forest = (
            Forest(model.randomised_trees, classes or 1)
            if with_trees and model.randomised_trees.share
            else None
        )
        self.has_scalars = bool(width)
        self.seeds = keras.random.SeedGenerator(settings.training.seed)
        self.target_mean = self.constant("mean", ())
        self.target_scale = self.constant("scale", (), "ones")
        self.sampling_bias = self.constant("sampling_bias", (classes,))
        self.temperature = self.constant("temperature", (), "ones")
        self.calibration_bias = self.constant("calibration_bias", (classes,))

    def networks(self) -> list[keras.Model]:
        return self.members

    def _numbers(self, inputs: Tensors) -> tf.Tensor:
        """Shape (batch, count): the scalars, the transit's fits, and the views' statistics.

        NaN where missing.
        """
        columns = [tf.zeros((tf.shape(next(iter(inputs.values())))[0], 0))]
        for name in self.settings.model.scalars:
            first, *divisor = features_in(name)
            columns.append((inputs[first] / inputs[divisor[0]] if divisor else inputs[first])[:, None])
        if self.settings.model.fits_transits:
            columns.append(transit_fits.transit_fits(inputs, self.settings.views.local_view.durations))
        numbers = tf.concat(
            columns + [view_statistics.view_statistics(inputs[x]) for x in self.described], axis=1
        )
        return tf.where(tf.math.is_finite(numbers), numbers, float("nan"))

    def _member_inputs(self, inputs: Tensors, numbers: tf.Tensor | None = None) -> Tensors:
        views = {name: inputs[name] for name in self.schema.views}
        if not self.has_scalars:
            return views
        numbers = self._numbers(inputs) if numbers is None else numbers
        named = len(self.settings.model.scalars)
        steps = self.ranks.steps(numbers)
        ranks = np.sqrt(12) * tf.reduce_mean(steps, axis=2)  # Of unit variance.
        # With the single steps, one dense layer can put a threshold anywhere in a scalar's range.
        parts = [
            ranks if self.settings.model.view_statistics else ranks[:, : self.ranked_for_networks],
            tf.reshape(steps[:, :named], [tf.shape(steps)[0], named * rank_scaler.STEPS]),
            tf.cast(tf.math.is_nan(numbers[:, :named]), tf.float32),
        ]
        return views | {SCALARS: tf.concat(parts, axis=1)}

    def fit_before_training(self, data: TrainingData) -> None:
        self._set_biases(data)
        if self.ranks.edges.shape[0] or self.schema.target:
            numbers, targets, weights = self._sample(data)
            self.ranks.fit(numbers)
            self._fit_outputs(numbers, targets, weights)

    def adapt_to(self, data: TrainingData, *, same_outputs: bool) -> None:
        """The ranks stay as they are, since the networks have learned to read them."""
        self._set_biases(data)
        if same_outputs and self.trees and self.schema.classes and self.trees.outputs == 1:
            self.trees.adjust_leaves(*(sample := self._sample(data)))
            self._fit_forest(*sample)
        elif self.trees or self.forest or (self.schema.target and not same_outputs):
            self._fit_outputs(*self._sample(data))

    def _set_biases(self, data: TrainingData) -> None:
        self.temperature.assign(1.0)
        if self.schema.classes:
            self.sampling_bias.assign(-np.log(data.class_chances))
            self.calibration_bias.assign(np.zeros(len(self.schema.classes)))

    def _sample(self, data: TrainingData) -> tuple[NDArray[Any], ...]:
        """The numbers, targets and weights of the training examples."""
        parts, count = [], 0
        for part in data.once().map(lambda inputs, *rest: (self._numbers(inputs), *rest)).as_numpy_iterator():
            parts.append(part)
            if (count := count + len(part[0])) >= _MOST_EXAMPLES_FITTED:
                break
        return tuple(map(np.concatenate, zip(*parts, strict=True)))

    def _fit_outputs(self, numbers: NDArray[Any], targets: NDArray[Any], weights: NDArray[Any]) -> None:
        if self.schema.target:
            mean = targets.mean(dtype=np.float64)
            scale = targets.std(dtype=np.float64) or 1.0
            self.target_mean.assign(mean)
            self.target_scale.assign(scale)
            targets = (targets - mean) / scale
        if self.trees:
            self.trees.fit(numbers, targets, weights, self.settings.training.seed)
        self._fit_forest(numbers, targets, weights)

    def _fit_forest(self, numbers: NDArray[Any], targets: NDArray[Any], weights: NDArray[Any]) -> None:
        if self.forest:
            ranks = np.concatenate(
                [self._ranks(x).numpy() for x in np.array_split(numbers, len(numbers) // 4096 + 1)]
            )
            self.forest.fit(ranks, targets, weights, self.settings.training.seed)

    def _ranks(self, numbers: tf.Tensor) -> tf.Tensor:
        """The forest draws its thresholds evenly, which suits ranks and not raw values."""
        return tf.reduce_mean(self.ranks.steps(numbers), axis=2)

    def batches(self, data: TrainingData, seed: int) -> tf.data.Dataset:
        return data.batches(self.settings.training.batch_size * len(self.members), seed)

    def training_loss(self, batch: Batch) -> tf.Tensor:
        """The members' mean loss. Each has its own part of the batch."""
        inputs, targets, weights = batch
        inputs = augment(self._member_inputs(inputs), self.settings.model.augmentation, self.seeds)
        size = self.settings.training.batch_size
        outputs = tf.concat(
            [
                member({name: x[at * size : (at + 1) * size] for name, x in inputs.items()}, training=True)
                for at, member in enumerate(self.members)
            ],
            axis=0,
        )
        if self.schema.target:
            losses = (outputs[:, 0] - (targets - self.target_mean) / self.target_scale) ** 2
        else:
            losses = tf.nn.sparse_softmax_cross_entropy_with_logits(targets, _all_logits(outputs))
        penalties = [tf.reduce_sum(loss) for member in self.members for loss in member.losses]
        return tf.reduce_mean(weights * losses) + sum(penalties) / len(self.members)

    def input_signature(self) -> dict[str, tf.TensorSpec]:
        shapes = dict(self.schema.views) | dict.fromkeys(self.schema.scalars, ())
        return {name: tf.TensorSpec((None, *shape), tf.float32, name) for name, shape in shapes.items()}

    def serve_features(self, inputs: Tensors) -> Tensors:
        model = self.settings.model
        numbers = self._numbers(inputs)
        forward = self._member_inputs(inputs, numbers)
        backward = {name: x if name == SCALARS else x[..., ::-1] for name, x in forward.items()}
        directions = (forward, backward) if model.average_time_reversal and self.schema.views else (forward,)
        # Shape (voters, batch, classes), with a share of the vote for each.
        votes = [
            sum(self._vote(member(x, training=False), self.sampling_bias) for x in directions)
            / len(directions)
            for member in self.members
        ]
        shares = [(1 - model.boosted_trees.weight) / len(votes)] * len(votes)
        if self.trees:
            votes.append(tf.reduce_mean(self._vote(self.trees.raw(numbers), 0.0), axis=1))
            shares.append(model.boosted_trees.weight * (1 - model.randomised_trees.share))
        if self.forest:
            vote = self.forest.mean(self._ranks(numbers))
            votes.append(self._vote(vote, 0.0) if self.schema.target else vote)
            shares.append(model.boosted_trees.weight * model.randomised_trees.share)
        stacked, share = tf.stack(votes), tf.constant(shares)[:, None]
        mean = tf.reduce_sum(share[:, :, None] * stacked, axis=0)
        each = self._score(stacked)
        spread = tf.sqrt(tf.reduce_sum(share * (each - self._score(mean)) ** 2, axis=0))
        if self.schema.target:
            return {"score": self._score(mean), "spread": spread}
        if model.calibrate:
            mean = tf.nn.softmax(tf.math.log(mean + 1e-12) / self.temperature + self.calibration_bias)
        return {"score": tf.minimum(self._score(mean), 1.0), "spread": spread, "probabilities": mean}

    def _vote(self, outputs: tf.Tensor, bias: Any) -> tf.Tensor:
        if self.schema.target:
            return outputs * self.target_scale + self.target_mean
        return tf.nn.softmax(_all_logits(outputs) + bias)

    def _score(self, votes: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(tf.gather(votes, list(self.schema.positive or (0,)), axis=-1), axis=-1)

    def calibrate(self, probabilities: NDArray[np.float32], classes: NDArray[np.int64]) -> None:
        """Fit a temperature and a bias for each class, to uncalibrated held-out probabilities."""
        from scipy.optimize import minimize
        from scipy.special import log_softmax

        logits = np.log(probabilities.astype(np.float64) + 1e-12)

        def loss(x: NDArray[np.float64]) -> float:
            fitted = log_softmax(logits / np.exp(x[0]) + x[1:], axis=1)
            # A weak prior keeps a perfectly separated split from driving the temperature to 0.
            return float(-fitted[np.arange(len(classes)), classes].sum() + 0.5 * x @ x)

        best = minimize(loss, np.zeros(1 + logits.shape[1])).x
        self.temperature.assign(np.exp(best[0]))
        self.calibration_bias.assign(best[1:])


def _all_logits(outputs: tf.Tensor) -> tf.Tensor:
    return tf.concat([tf.zeros_like(outputs), outputs], axis=-1) if outputs.shape[-1] == 1 else outputs
