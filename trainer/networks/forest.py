"""Extremely randomised trees. With a few hundred positives they overfit less than boosted ones do."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from exobeam.configs.model import RandomisedTrees
from exobeam.progress import progress
from exobeam.trainer.networks.trees import rounded_down

_TREES_AT_ONCE = 20


class Forest(keras.layers.Layer):
    """Fitted by scikit-learn and run by TensorFlow. Its inputs must all be finite.

    The nodes of all trees lie in flat tables, in which a leaf points to itself.
    """

    def __init__(self, settings: RandomisedTrees, outputs: int) -> None:
        super().__init__(name="forest")
        self.settings, self.nodes_per_tree = settings, 2 * settings.leaves - 1
        nodes = settings.trees * self.nodes_per_tree
        self.feature, self.threshold, self.next, self.value, self.depth = (
            self.add_weight(shape=shape, initializer="zeros", dtype=dtype, trainable=False, name=name)
            for name, shape, dtype in (
                ("feature", (nodes,), "int64"),
                ("threshold", (nodes,), "float32"),
                ("next", (2 * nodes,), "int64"),
                ("value", (nodes, outputs), "float32"),
                ("depth", (), "int64"),
            )
        )
        self.built = True

    def mean(self, values: tf.Tensor) -> tf.Tensor:
        """Shape (batch, features) to (batch, outputs): each class's probability, or a regression's value."""
        roots = tf.range(0, self.value.shape[0], self.nodes_per_tree, dtype=tf.int64)

        def descend(step: tf.Tensor, node: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            is_high = tf.gather(values, tf.gather(self.feature, node), batch_dims=1) > tf.gather(
                self.threshold, node
            )
            return step + 1, tf.ensure_shape(
                tf.gather(self.next, 2 * node + tf.cast(is_high, tf.int64)), node.shape
            )

        start = tf.constant(0, tf.int64), tf.tile(roots[None], [tf.shape(values)[0], 1])
        leaves = tf.while_loop(lambda step, _: step < self.depth, descend, start)[1]
        return tf.reduce_mean(tf.gather(self.value, leaves), axis=1)

    def fit(
        self, values: NDArray[np.float32], targets: NDArray[Any], weights: NDArray[np.float32], seed: int
    ) -> None:
        from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

        options, classifies = self.settings, targets.dtype.kind == "i"
        model = (ExtraTreesClassifier if classifies else ExtraTreesRegressor)(
            max_leaf_nodes=options.leaves,
            max_features=options.feature_fraction,
            min_samples_leaf=2,
            random_state=seed,
            warm_start=True,
        )
        with progress("Randomised trees", options.trees) as advance:
            for done in range(0, options.trees, _TREES_AT_ONCE):
                model.set_params(n_estimators=min(done + _TREES_AT_ONCE, options.trees)).fit(
                    values, targets, weights
                )
                advance(model.n_estimators - done)
        feature, threshold, value = (np.zeros(x.shape) for x in (self.feature, self.threshold, self.value))
        onward = np.repeat(np.arange(feature.size)[:, None], 2, axis=1)
        for number, tree in enumerate(x.tree_ for x in model.estimators_):
            nodes = number * self.nodes_per_tree + np.arange(tree.node_count)
            splits = tree.children_left >= 0
            feature[nodes[splits]], threshold[nodes] = tree.feature[splits], rounded_down(tree.threshold)
            onward[nodes[splits]] = nodes[0] + np.c_[tree.children_left, tree.children_right][splits]
            value[np.ix_(nodes, model.classes_ if classifies else np.arange(1))] = tree.value[:, 0]
        depth = max(x.tree_.max_depth for x in model.estimators_)
        for variable, table in zip(
            self.weights, (feature, threshold, onward.ravel(), value, depth), strict=True
        ):
            variable.assign(np.asarray(table, variable.dtype))
