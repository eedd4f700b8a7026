"""The model of transit events: an ensemble of networks and trees that reads views and scalars."""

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
from exobeam.trainer.data.records import traced_as_written
from exobeam.trainer.networks import rank_scaler, transit_fits, view_statistics
from exobeam.trainer.networks.architectures import SCALARS, build_member, graph_name
from exobeam.trainer.networks.augmentation import augment
from exobeam.trainer.networks.forest import Forest
from exobeam.trainer.networks.learner import Learner
from exobeam.trainer.networks.trees import Trees

# Scales and trees are fitted on a random sample of this size, which bounds their memory.
_MAX_EXAMPLES_FITTED = 200_000


class EventLearner(Learner):
    """Scores an event by a weighted vote of networks, boosted trees and a forest of randomised trees.

    The networks read the views and the ranks of the numeric features. The trees and the forest are optional,
    and read only the numeric features: the scalars, the transit fits and the views' statistics.
    """

    def __init__(self, settings: Settings, schema: Schema) -> None:
        super().__init__(settings, schema)
        model, classes = settings.model, len(schema.classes)
        with_trees = model.boosted_trees.weight > 0
        long_views = [
            name
            for name, shape in schema.views.items()
            if len(shape) == 1 and shape[0] >= view_statistics.MIN_BINS
        ]
        self.summarised_views = long_views if with_trees or model.view_statistics else []
        fit_count = transit_fits.column_count(schema.views) if model.fits_transits else 0
        statistic_count = view_statistics.COUNT * len(self.summarised_views)
        self.scalar_and_fit_count = len(model.scalars) + fit_count
        self.ranks = rank_scaler.RankScaler(self.scalar_and_fit_count + statistic_count)
        if with_trees and not self.ranks.edges.shape[0]:
            raise SettingsError("model.boosted_trees: trees need scalars, or views of 25 bins or more")
        # A network gets each scalar as its rank, its steps of rank and a flag that it is missing.
        width = len(model.scalars) * (rank_scaler.STEPS + 2) + fit_count
        if model.view_statistics:
            width += statistic_count
        # Two classes share one logit, as in the published network.
        outputs = classes if classes > 2 else 1
        shapes = dict(schema.views)
        if width:
            shapes[SCALARS] = (width,)
        self.members = [build_member(shapes, outputs, settings) for _ in range(model.ensemble_size)]
        forest_share = model.randomised_trees.share
        self.trees = Trees(model.boosted_trees, outputs) if with_trees and forest_share < 1 else None
        self.forest = Forest(model.randomised_trees, classes or 1) if with_trees and forest_share else None
        self.has_scalars = bool(width)
        self.seeds = keras.random.SeedGenerator(settings.training.seed)
        self.target_mean = self.add_fixed_weight("mean", ())
        self.target_scale = self.add_fixed_weight("scale", (), "ones")
        self.sampling_bias = self.add_fixed_weight("sampling_bias", (classes,))
        self.temperature = self.add_fixed_weight("temperature", (), "ones")
        self.calibration_bias = self.add_fixed_weight("calibration_bias", (classes,))

    def networks(self) -> list[keras.Model]:
        return self.members

    def _numeric_features(
        self, inputs: Tensors, dtype: tf.DType = tf.float64, *, with_fft: bool = True
    ) -> tf.Tensor:
        """Returns the scalars, the transit fits and the views' statistics, with the shape (batch, count).

        A value that is missing or infinite becomes NaN. They are computed in `dtype`. In float32, rounding
        depends on the batch's size and the runtime, and now and then sends a tree down its other branch.
        """
        inputs = {name: tf.cast(values, dtype) for name, values in inputs.items()}
        batch_size = tf.shape(next(iter(inputs.values())))[0]
        columns = [
            tf.zeros((batch_size, 0), dtype)
        ]  # This keeps the concatenation valid if nothing is added.
        for name in self.settings.model.scalars:
            numerator, *denominator = features_in(name, self.schema.scalars)
            value = inputs[numerator] / inputs[denominator[0]] if denominator else inputs[numerator]
            columns.append(value[:, None])
        if self.settings.model.fits_transits:
            columns.append(
                transit_fits.transit_fits(inputs, self.settings.views.local_view.durations, with_fft=with_fft)
            )
        statistics = [view_statistics.view_statistics(inputs[name]) for name in self.summarised_views]
        numbers = tf.cast(tf.concat(columns + statistics, axis=1), tf.float32)
        return tf.where(tf.math.is_finite(numbers), numbers, float("nan"))

    def _member_inputs(self, inputs: Tensors, numbers: tf.Tensor | None = None) -> Tensors:
        """Returns a network's inputs: the views, and the ranked numeric features as one tensor.

        `numbers` are the numeric features, if the caller has already computed them.
        """
        views = {name: inputs[name] for name in self.schema.views}
        if not self.has_scalars:
            return views
        numbers = self._numeric_features(inputs, tf.float32) if numbers is None else numbers
        scalar_count = len(self.settings.model.scalars)
        steps = self.ranks.steps(numbers)
        ranks = np.sqrt(12) * tf.reduce_mean(steps, axis=2)  # The factor gives them unit variance.
        # Given the separate steps too, one dense layer can put a threshold anywhere in a scalar's range.
        parts = [
            ranks if self.settings.model.view_statistics else ranks[:, : self.scalar_and_fit_count],
            tf.reshape(steps[:, :scalar_count], [tf.shape(steps)[0], scalar_count * rank_scaler.STEPS]),
            tf.cast(tf.math.is_nan(numbers[:, :scalar_count]), tf.float32),
        ]
        return views | {SCALARS: tf.concat(parts, axis=1)}

    def fit_before_training(self, data: TrainingData) -> None:
        self._reset_biases(data)
        if self.ranks.edges.shape[0] or self.schema.target:
            numbers, targets, weights = self._fitting_sample(data)
            self.ranks.fit(numbers)
            self._fit_target_and_trees(numbers, targets, weights)

    def adapt_to(self, data: TrainingData, *, same_outputs: bool) -> None:
        """Refits the biases and the trees. The rank scaler stays, as the networks have learned to read it."""
        self._reset_biases(data)
        if same_outputs and self.trees and self.schema.classes and self.trees.outputs == 1:
            numbers, targets, weights = self._fitting_sample(data)
            self.trees.adjust_leaves(numbers, targets, weights)
            self._fit_forest(numbers, targets, weights)
        elif self.trees or self.forest or (self.schema.target and not same_outputs):
            self._fit_target_and_trees(*self._fitting_sample(data))

    def _reset_biases(self, data: TrainingData) -> None:
        """Resets the calibration, and sets the biases for label sampling and for equal priors."""
        self.temperature.assign(1.0)
        if self.schema.classes:
            self.sampling_bias.assign(-np.log(data.class_chances))
            priors = -np.log(np.maximum(data.class_totals, 1))
            self.calibration_bias.assign(
                priors if self.settings.model.equal_priors else np.zeros_like(priors)
            )

    def _fitting_sample(self, data: TrainingData) -> tuple[NDArray[Any], ...]:
        """Returns the numeric features, targets and weights of a random sample of the training examples."""
        as_numbers = traced_as_written(lambda inputs, *rest: (self._numeric_features(inputs), *rest))
        batches = data.one_pass().map(as_numbers)
        parts, count = [], 0
        for numbers, targets, weights in batches.as_numpy_iterator():
            parts.append((numbers, targets, weights))
            count += len(numbers)
            if count >= _MAX_EXAMPLES_FITTED:
                break
        return tuple(map(np.concatenate, zip(*parts, strict=True)))

    def _fit_target_and_trees(
        self, numbers: NDArray[Any], targets: NDArray[Any], weights: NDArray[Any]
    ) -> None:
        """Fits a regression target's mean and scale, and then the trees and the forest."""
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
            chunks = np.array_split(numbers, len(numbers) // 4096 + 1)
            ranks = np.concatenate([self._forest_inputs(chunk).numpy() for chunk in chunks])
            self.forest.fit(ranks, targets, weights, self.settings.training.seed)

    def _forest_inputs(self, numbers: tf.Tensor) -> tf.Tensor:
        """Returns the forest's inputs. It draws thresholds uniformly, which suits ranks, not raw values."""
        return tf.reduce_mean(self.ranks.steps(numbers), axis=2)

    def batches(self, data: TrainingData, seed: int) -> tf.data.Dataset:
        return data.batches(self.settings.training.batch_size * len(self.members), seed)

    def training_loss(self, batch: Batch) -> tf.Tensor:
        """Returns the mean of the members' losses. Each member gets its own slice of the batch."""
        inputs, targets, weights = batch
        inputs = augment(self._member_inputs(inputs), self.settings.model.augmentation, self.seeds)
        size = targets.shape[0] // len(self.members)
        member_outputs = []
        for index, member in enumerate(self.members):
            member_batch = {
                name: values[index * size : (index + 1) * size] for name, values in inputs.items()
            }
            member_outputs.append(member(member_batch, training=True))
        outputs = tf.cast(tf.concat(member_outputs, axis=0), tf.float32)
        if self.schema.target:
            losses = (outputs[:, 0] - (targets - self.target_mean) / self.target_scale) ** 2
        else:
            losses = tf.nn.sparse_softmax_cross_entropy_with_logits(targets, _all_logits(outputs))
        penalties = [
            tf.reduce_sum(tf.cast(loss, tf.float32)) for member in self.members for loss in member.losses
        ]
        return tf.reduce_mean(weights * losses) + sum(penalties) / len(self.members)

    def input_signature(self) -> dict[str, tf.TensorSpec]:
        shapes = dict(self.schema.views) | dict.fromkeys(self.schema.scalars, ())
        return {
            name: tf.TensorSpec((None, *shape), tf.float32, graph_name(name))
            for name, shape in shapes.items()
        }

    def serve_features(self, inputs: Tensors, *, with_fft: bool = True) -> Tensors:
        """Returns the weighted vote as `score`, and the voters' standard deviation around it as `spread`.

        A classifier also returns the `probabilities` of its classes.
        """
        model = self.settings.model
        numbers = self._numeric_features(inputs, with_fft=with_fft)
        forward = self._member_inputs(inputs, numbers)
        backward = {
            name: values if name == SCALARS else values[..., ::-1] for name, values in forward.items()
        }
        directions = (forward, backward) if model.average_time_reversal and self.schema.views else (forward,)
        # Each vote has the shape (batch, classes), or (batch, 1) for a regression. `shares` weights them.
        votes = []
        for member in self.members:
            by_direction = [
                self._vote(member(direction, training=False), self.sampling_bias) for direction in directions
            ]
            votes.append(sum(by_direction) / len(directions))
        shares = [(1 - model.boosted_trees.weight) / len(votes)] * len(votes)
        if self.trees:
            votes.append(tf.reduce_mean(self._vote(self.trees.predict_raw(numbers), 0.0), axis=1))
            shares.append(model.boosted_trees.weight * (1 - model.randomised_trees.share))
        if self.forest:
            vote = self.forest.predict(self._forest_inputs(numbers))
            votes.append(self._vote(vote, 0.0) if self.schema.target else vote)
            shares.append(model.boosted_trees.weight * model.randomised_trees.share)
        stacked, share = tf.stack(votes), tf.constant(shares)[:, None]
        mean = tf.reduce_sum(share[:, :, None] * stacked, axis=0)
        voter_scores = self._score(stacked)
        spread = tf.sqrt(tf.reduce_sum(share * (voter_scores - self._score(mean)) ** 2, axis=0))
        if self.schema.target:
            return {"score": self._score(mean), "spread": spread}
        if model.calibrate or model.equal_priors:
            mean = tf.nn.softmax(tf.math.log(mean + 1e-12) / self.temperature + self.calibration_bias)
        return {"score": tf.minimum(self._score(mean), 1.0), "spread": spread, "probabilities": mean}

    def _vote(self, outputs: tf.Tensor, bias: Any) -> tf.Tensor:
        """Converts raw outputs to class probabilities, or to a regression's value in the target's units."""
        if self.schema.target:
            return outputs * self.target_scale + self.target_mean
        return tf.nn.softmax(_all_logits(outputs) + bias)

    def _score(self, votes: tf.Tensor) -> tf.Tensor:
        """Returns the total probability of the positive classes, or a regression's value."""
        return tf.reduce_sum(tf.gather(votes, list(self.schema.positive or (0,)), axis=-1), axis=-1)

    def calibrate(self, probabilities: NDArray[np.float32], classes: NDArray[np.int64]) -> None:
        """Fits one temperature, and a bias for each class, to uncalibrated held-out probabilities."""
        from scipy.optimize import minimize
        from scipy.special import log_softmax

        logits = np.log(probabilities.astype(np.float64) + 1e-12)

        def loss(parameters: NDArray[np.float64]) -> float:
            log_temperature, biases = parameters[0], parameters[1:]
            fitted = log_softmax(logits / np.exp(log_temperature) + biases, axis=1)
            # A weak prior keeps a perfectly separated split from driving the temperature to 0.
            prior = 0.5 * parameters @ parameters
            return float(-fitted[np.arange(len(classes)), classes].sum() + prior)

        best = minimize(loss, np.zeros(1 + logits.shape[1])).x
        self.temperature.assign(np.exp(best[0]))
        self.calibration_bias.assign(best[1:])


def _all_logits(outputs: tf.Tensor) -> tf.Tensor:
    """Returns a logit for every class: a two-class model's single logit gets a 0 in front of it."""
    return tf.concat([tf.zeros_like(outputs), outputs], axis=-1) if outputs.shape[-1] == 1 else outputs
