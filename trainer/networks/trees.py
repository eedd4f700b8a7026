"""Gradient-boosted trees: fitted by scikit-learn, and run by TensorFlow so that they are in the export."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from exobeam.configs.model import BoostedTrees
from exobeam.errors import ExobeamError


class Trees(keras.layers.Layer):
    """`outputs` numbers for each example and repeat: logits, or one value for regression.

    The nodes of all trees lie in flat tables. A leaf points to itself, so that every tree can take
    the same number of steps.
    """

    def __init__(self, settings: BoostedTrees, outputs: int) -> None:
        super().__init__(name="trees")
        self.settings, self.outputs = settings, outputs
        self.nodes_per_tree = 2 * settings.leaves - 1
        nodes = settings.repeats * outputs * settings.rounds * self.nodes_per_tree

        def table(name: str, shape: tuple[int, ...], dtype: str) -> Any:
            return self.add_weight(shape=shape, initializer="zeros", dtype=dtype, trainable=False, name=name)

        self.feature = table("feature", (nodes,), "int64")
        self.threshold = table("threshold", (nodes,), "float32")
        # For each node: where to go for a value that is low, high or missing.
        self.next = table("next", (3 * nodes,), "int64")
        self.value = table("value", (nodes,), "float32")
        self.start = table("start", (settings.repeats, outputs), "float32")
        self.depth = table("depth", (), "int64")
        self.built = True

    def raw(self, values: tf.Tensor) -> tf.Tensor:
        """Shape (batch, features) to (batch, repeats, outputs)."""
        roots = tf.range(0, self.value.shape[0], self.nodes_per_tree, dtype=tf.int64)
        node = tf.tile(roots[None], [tf.shape(values)[0], 1])

        def descend(step: tf.Tensor, node: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            seen = tf.gather(values, tf.gather(self.feature, node), batch_dims=1)
            way = tf.where(
                tf.math.is_nan(seen),
                tf.constant(2, tf.int64),
                tf.cast(seen > tf.gather(self.threshold, node), tf.int64),
            )
            return step + 1, tf.ensure_shape(tf.gather(self.next, 3 * node + way), node.shape)

        _, node = tf.while_loop(lambda step, _: step < self.depth, descend, (tf.constant(0, tf.int64), node))
        leaves = tf.reshape(
            tf.gather(self.value, node), [-1, self.settings.repeats, self.outputs, self.settings.rounds]
        )
        return tf.reduce_sum(leaves, axis=3) + self.start

    def fit(
        self, values: NDArray[np.float32], targets: NDArray[Any], weights: NDArray[np.float32], seed: int
    ) -> None:
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        options, classifies = self.settings, targets.dtype.kind == "i"
        # scikit-learn cannot bin a column that is missing throughout.
        values = np.where(np.isnan(values).all(axis=0), np.float32(0), values)
        shape = (options.repeats, self.outputs, options.rounds, self.nodes_per_tree)
        feature = np.zeros(shape, np.int64)
        threshold = np.zeros(shape, np.float32)
        value = np.zeros(shape, np.float32)
        own = np.arange(feature.size).reshape(shape)
        onward, depth = np.stack([own] * 3, axis=-1), 0
        # A class that the training split lacks gets no trees, and no probability.
        start = np.full(shape[:2], -30.0)
        present = np.unique(targets) if classifies and self.outputs > 1 else np.zeros(1, int)
        columns = present if present.size != 2 else present[1:]
        start[:, present[0]], expected = 0.0, []
        for repeat in range(options.repeats):
            model = (HistGradientBoostingClassifier if classifies else HistGradientBoostingRegressor)(
                max_iter=options.rounds,
                max_leaf_nodes=options.leaves,
                learning_rate=options.learning_rate,
                max_features=options.feature_fraction,
                l2_regularization=options.l2,
                min_samples_leaf=int(np.clip(len(values) // 20, 1, 20)),
                early_stopping=False,
                random_state=(seed + repeat) % 2**31,
            ).fit(values, targets, sample_weight=None if np.all(weights == 1) else weights)
            start[repeat, columns] = model._baseline_prediction.ravel()
            for round_index, trees in enumerate(model._predictors):
                for column, tree in zip(columns, trees, strict=True):
                    nodes = tree.nodes
                    at = (repeat, column, round_index, slice(len(tree.nodes)))
                    feature[at], value[at] = nodes["feature_idx"], nodes["value"]
                    threshold[at] = _rounded_down(nodes["num_threshold"])
                    missing = np.where(nodes["missing_go_to_left"], nodes["left"], nodes["right"])
                    children = own[at][0] + np.stack([nodes["left"], nodes["right"], missing], axis=-1)
                    onward[at] = np.where(nodes["is_leaf"][:, None], onward[at], children)
                    depth = max(depth, int(nodes["depth"].max()))
            expected.append(
                (model.decision_function if classifies else model.predict)(values[:256]).reshape(
                    -1, len(columns)
                )
            )
        tables = (self.feature, self.threshold, self.next, self.value, self.start, self.depth)
        for variable, table in zip(tables, (feature, threshold, onward, value, start, depth), strict=True):
            variable.assign(np.asarray(table).reshape(variable.shape))
        # scikit-learn does not promise its tables' layout, so the copy is held against the original.
        if not np.allclose(
            self.raw(tf.constant(values[:256])).numpy()[:, :, columns],
            np.stack(expected, axis=1),
            atol=1e-3,
            rtol=1e-3,
        ):
            raise ExobeamError(
                "this scikit-learn's trees cannot be exported: install the version in requirements.txt"
            )


def _rounded_down(thresholds: NDArray[np.float64]) -> NDArray[np.float32]:
    """Then `x <= threshold` holds for the same float32 values as before."""
    with np.errstate(over="ignore"):
        rounded = thresholds.astype(np.float32)
    return np.where(rounded > thresholds, np.nextafter(rounded, np.float32(-np.inf)), rounded)
