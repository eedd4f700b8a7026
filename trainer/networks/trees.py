"""Gradient-boosted trees: fitted by scikit-learn, and run by TensorFlow so that they are in the export."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from exobeam.configs.model import BoostedTrees
from exobeam.errors import ExobeamError
from exobeam.progress import progress

# The width of the prior on how far fine-tuning moves an example's logit.
_PRIOR_LOGIT_SHIFT = 3.0
# After a fit, TensorFlow's predictions are compared with scikit-learn's on this many examples.
_EXAMPLES_COMPARED = 256


class Trees(keras.layers.Layer):
    """Boosted trees that give `outputs` logits for each example, or one value for a regression.

    They are fitted `settings.repeats` times from different seeds. The nodes of all trees are stored in flat
    tables. A leaf points to itself, so that every tree can be descended for the same number of steps.
    """

    def __init__(self, settings: BoostedTrees, outputs: int) -> None:
        super().__init__(name="trees")
        self.settings, self.outputs = settings, outputs
        self.nodes_per_tree = 2 * settings.leaves - 1
        nodes = settings.repeats * outputs * settings.rounds * self.nodes_per_tree
        self.feature = add_table(self, "feature", (nodes,), "int64")
        self.threshold = add_table(self, "threshold", (nodes,), "float32")
        # Each node has three entries: the next node for a low value, for a high one and for a missing one.
        self.next = add_table(self, "next", (3 * nodes,), "int64")
        self.value = add_table(self, "value", (nodes,), "float32")
        # This is the baseline prediction, to which the leaves' values are added.
        self.start = add_table(self, "start", (settings.repeats, outputs), "float32")
        self.depth = add_table(self, "depth", (), "int64")
        self.built = True

    def predict_raw(self, values: tf.Tensor) -> tf.Tensor:
        """Returns the logits or values, of shape (batch, repeats, outputs), for (batch, features) inputs."""
        shape = [-1, self.settings.repeats, self.outputs, self.settings.rounds]
        leaf_values = tf.reshape(tf.gather(self.value, self._leaves(values)), shape)
        return tf.reduce_sum(leaf_values, axis=3) + self.start

    def _leaves(self, values: tf.Tensor) -> tf.Tensor:
        """Returns the leaf that each example reaches in each tree, with the shape (batch, trees)."""
        roots = tf.range(0, self.value.shape[0], self.nodes_per_tree, dtype=tf.int64)
        node = tf.tile(roots[None], [tf.shape(values)[0], 1])

        def descend(step: tf.Tensor, node: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            split_values = tf.gather(values, tf.gather(self.feature, node), batch_dims=1)
            branch = tf.where(
                tf.math.is_nan(split_values),
                tf.constant(2, tf.int64),
                tf.cast(split_values > tf.gather(self.threshold, node), tf.int64),
            )
            return step + 1, tf.ensure_shape(tf.gather(self.next, 3 * node + branch), node.shape)

        start = tf.constant(0, tf.int64), node
        _, leaves = tf.while_loop(lambda step, _: step < self.depth, descend, start)
        return leaves

    def adjust_leaves(
        self, values: NDArray[np.float32], classes: NDArray[Any], weights: NDArray[np.float32]
    ) -> None:
        """Fine-tunes a two-class model: the splits stay, and the leaves' values move to fit the labels.

        This is a regularised logistic regression on which leaves each example reaches.
        """
        from scipy import optimize, sparse, special

        chunks = [tf.constant(chunk) for chunk in np.array_split(values, len(values) // 4096 + 1)]
        logits = np.concatenate([self.predict_raw(chunk).numpy().mean(axis=(1, 2)) for chunk in chunks])
        leaves = np.concatenate([self._leaves(chunk).numpy() for chunk in chunks])
        nodes, tree_count = self.value.shape[0], leaves.shape[1]
        # There is a parameter for each node, and a last one that shifts all logits together. They are
        # scaled so that each has a standard normal prior.
        unit = _PRIOR_LOGIT_SHIFT / np.sqrt(tree_count)
        row_starts = np.arange(0, leaves.size + 1, tree_count)
        design = sparse.csr_array(
            (np.full(leaves.size, unit), leaves.ravel(), row_starts), (len(values), nodes)
        )

        def loss_and_gradient(shifts: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
            shifted = logits + design @ shifts[:-1] + _PRIOR_LOGIT_SHIFT * shifts[-1]
            errors = weights * (special.expit(shifted) - classes)
            loss = weights @ (np.logaddexp(0, shifted) - classes * shifted) + shifts @ shifts / 2
            gradient = np.r_[design.T @ errors, _PRIOR_LOGIT_SHIFT * errors.sum()] + shifts
            return float(loss), gradient

        best = optimize.minimize(loss_and_gradient, np.zeros(nodes + 1), jac=True, method="L-BFGS-B").x
        self.value.assign(self.value.numpy() + self.settings.repeats * unit * best[:-1])
        self.start.assign(self.start.numpy() + _PRIOR_LOGIT_SHIFT * best[-1])

    def fit(
        self, values: NDArray[np.float32], targets: NDArray[Any], weights: NDArray[np.float32], seed: int
    ) -> None:
        """Fits the trees and copies them into the tables. Integer targets are classes; others are values."""
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        options, classifies = self.settings, targets.dtype.kind == "i"
        # scikit-learn cannot bin a column that is missing throughout.
        values = np.where(np.isnan(values).all(axis=0), np.float32(0), values)
        shape = (options.repeats, self.outputs, options.rounds, self.nodes_per_tree)
        feature = np.zeros(shape, np.int64)
        threshold = np.zeros(shape, np.float32)
        value = np.zeros(shape, np.float32)
        node_ids = np.arange(feature.size).reshape(shape)
        next_node = np.stack([node_ids] * 3, axis=-1)
        depth = 0
        # A class that the training split lacks gets no trees, and a logit so low that it has no probability.
        start = np.full(shape[:2], -30.0)
        present = np.unique(targets) if classifies and self.outputs > 1 else np.zeros(1, int)
        # With two classes present, scikit-learn fits trees for the second only, and the first has logit 0.
        columns = present if present.size != 2 else present[1:]
        start[:, present[0]] = 0.0
        model_class = HistGradientBoostingClassifier if classifies else HistGradientBoostingRegressor
        compared = values[:_EXAMPLES_COMPARED]
        expected = []
        for repeat in range(options.repeats):
            model = model_class(
                max_iter=options.rounds,
                max_leaf_nodes=options.leaves,
                learning_rate=options.learning_rate,
                max_features=options.feature_fraction,
                l2_regularization=options.l2,
                min_samples_leaf=int(np.clip(len(values) // 20, 1, 20)),
                early_stopping=False,
                random_state=(seed + repeat) % 2**31,
            )
            with _single_threaded_with_progress(
                model, f"Boosted trees, fit {repeat + 1} of {options.repeats}"
            ):
                model.fit(values, targets, sample_weight=None if np.all(weights == 1) else weights)
                outputs = model.decision_function(compared) if classifies else model.predict(compared)
            expected.append(outputs.reshape(-1, len(columns)))
            start[repeat, columns] = model._baseline_prediction.ravel()
            for round_index, trees in enumerate(model._predictors):
                for column, tree in zip(columns, trees, strict=True):
                    nodes = tree.nodes
                    rows = (repeat, column, round_index, slice(len(nodes)))
                    feature[rows] = nodes["feature_idx"]
                    value[rows] = nodes["value"]
                    threshold[rows] = rounded_down(nodes["num_threshold"])
                    if_missing = np.where(nodes["missing_go_to_left"], nodes["left"], nodes["right"])
                    root = node_ids[rows][0]
                    children = root + np.stack([nodes["left"], nodes["right"], if_missing], axis=-1)
                    next_node[rows] = np.where(nodes["is_leaf"][:, None], next_node[rows], children)
                    depth = max(depth, int(nodes["depth"].max()))
        variables = (self.feature, self.threshold, self.next, self.value, self.start, self.depth)
        tables = (feature, threshold, next_node, value, start, depth)
        for variable, table in zip(variables, tables, strict=True):
            variable.assign(np.asarray(table).reshape(variable.shape))
        # The layout of scikit-learn's trees is private and may change, so the copy's predictions are checked.
        predicted = self.predict_raw(tf.constant(compared)).numpy()[:, :, columns]
        if not np.allclose(predicted, np.stack(expected, axis=1), atol=1e-3, rtol=1e-3):
            raise ExobeamError(
                "this scikit-learn's trees cannot be exported: install the version in requirements.txt"
            )


@contextmanager
def _single_threaded_with_progress(model: Any, title: str) -> Iterator[None]:
    """Shows a progress bar of the boosting rounds while `model` is fitted, and keeps the fit to one thread.

    With more threads, they spin while they wait for each other, which takes many minutes on busy cores.
    """
    ended = threading.Event()

    def report_rounds(advance: Callable[[int], None]) -> None:
        shown, has_ended = 0, False
        while not has_ended:
            has_ended = ended.wait(0.2)
            rounds = len(getattr(model, "_predictors", ()))
            advance(rounds - shown)
            shown = rounds

    with progress(title, model.max_iter) as advance, threadpool_limits(1, "openmp"):
        reporter = threading.Thread(target=report_rounds, args=(advance,))
        reporter.start()
        try:
            yield
        finally:
            ended.set()
            reporter.join()


def add_table(layer: keras.layers.Layer, name: str, shape: tuple[int, ...], dtype: str) -> Any:
    """Adds to `layer` a variable of zeros that gradient descent does not train."""
    return layer.add_weight(shape=shape, initializer="zeros", dtype=dtype, trainable=False, name=name)


def rounded_down(thresholds: NDArray[np.float64]) -> NDArray[np.float32]:
    """Rounds thresholds down to float32, so that `x <= threshold` is unchanged for every float32 `x`."""
    with np.errstate(over="ignore"):
        rounded = thresholds.astype(np.float32)
    return np.where(rounded > thresholds, np.nextafter(rounded, np.float32(-np.inf)), rounded)
