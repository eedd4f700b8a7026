"""Extremely randomised trees. With a few hundred positives they overfit less than boosted ones do."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from exobeam.configs.model import RandomisedTrees
from exobeam.progress import progress
from exobeam.trainer.networks.trees import add_table, rounded_down

_TREES_AT_ONCE = 20


class Forest(keras.layers.Layer):
    """A forest that scikit-learn fits and TensorFlow runs. Its inputs must all be finite.

    The nodes of all trees are stored in flat tables. A leaf points to itself, so that every tree can be
    descended for the same number of steps.
    """

    def __init__(self, settings: RandomisedTrees, outputs: int) -> None:
        super().__init__(name="forest")
        self.settings, self.nodes_per_tree = settings, 2 * settings.leaves - 1
        nodes = settings.trees * self.nodes_per_tree
        self.feature = add_table(self, "feature", (nodes,), "int64")
        self.threshold = add_table(self, "threshold", (nodes,), "float32")
        # Each node has two entries: the next node for a low value, and for a high one.
        self.next = add_table(self, "next", (2 * nodes,), "int64")
        self.value = add_table(self, "value", (nodes, outputs), "float32")
        self.depth = add_table(self, "depth", (), "int64")
        self.built = True

    def predict(self, values: tf.Tensor) -> tf.Tensor:
        """Returns the trees' mean prediction: each class's probability, or a regression's value.

        `values` has the shape (batch, features), and the result (batch, outputs).
        """
        roots = tf.range(0, self.value.shape[0], self.nodes_per_tree, dtype=tf.int64)

        def descend(step: tf.Tensor, node: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            split_values = tf.gather(values, tf.gather(self.feature, node), batch_dims=1)
            is_high = split_values > tf.gather(self.threshold, node)
            next_node = tf.gather(self.next, 2 * node + tf.cast(is_high, tf.int64))
            return step + 1, tf.ensure_shape(next_node, node.shape)

        start = tf.constant(0, tf.int64), tf.tile(roots[None], [tf.shape(values)[0], 1])
        _, leaves = tf.while_loop(lambda step, _: step < self.depth, descend, start)
        return tf.reduce_mean(tf.gather(self.value, leaves), axis=1)

    def fit(
        self, values: NDArray[np.float32], targets: NDArray[Any], weights: NDArray[np.float32], seed: int
    ) -> None:
        """Fits the forest and copies it into the tables. Integer targets are classes; others are values."""
        from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

        options, classifies = self.settings, targets.dtype.kind == "i"
        model_class = ExtraTreesClassifier if classifies else ExtraTreesRegressor
        model = model_class(
            max_leaf_nodes=options.leaves,
            max_features=options.feature_fraction,
            min_samples_leaf=2,
            random_state=seed,
            warm_start=True,
        )
        with progress("Randomised trees", options.trees) as advance:
            for done in range(0, options.trees, _TREES_AT_ONCE):
                model.set_params(n_estimators=min(done + _TREES_AT_ONCE, options.trees))
                model.fit(values, targets, weights)
                advance(model.n_estimators - done)
        trees = [estimator.tree_ for estimator in model.estimators_]
        self._store(trees, columns=model.classes_ if classifies else np.arange(1))

    def _store(self, trees: list[Any], columns: NDArray[Any]) -> None:
        """Copies scikit-learn's trees into the tables. `columns` are the outputs that they predict."""
        feature = np.zeros(self.feature.shape)
        threshold = np.zeros(self.threshold.shape)
        value = np.zeros(self.value.shape)
        next_node = np.repeat(np.arange(feature.size)[:, None], 2, axis=1)
        for number, tree in enumerate(trees):
            nodes = number * self.nodes_per_tree + np.arange(tree.node_count)
            is_split = tree.children_left >= 0
            feature[nodes[is_split]] = tree.feature[is_split]
            threshold[nodes] = rounded_down(tree.threshold)
            next_node[nodes[is_split]] = nodes[0] + np.c_[tree.children_left, tree.children_right][is_split]
            value[np.ix_(nodes, columns)] = tree.value[:, 0]
        depth = max(tree.max_depth for tree in trees)
        tables = (feature, threshold, next_node.ravel(), value, depth)
        for variable, table in zip(self.weights, tables, strict=True):
            variable.assign(np.asarray(table, variable.dtype))
