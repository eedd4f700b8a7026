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

# How far fine-tuning is expected to move an example's logit.
_PRIOR_LOGIT_SHIFT = 3.0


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
        shape = [-1, self.settings.repeats, self.outputs, self.settings.rounds]
        return (
            tf.reduce_sum(tf.reshape(tf.gather(self.value, self._leaves(values)), shape), axis=3) + self.start
        )

    def _leaves(self, values: tf.Tensor) -> tf.Tensor:
        """Shape (batch, trees): the node at which each example ends."""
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

        return tf.while_loop(lambda step, _: step < self.depth, descend, (tf.constant(0, tf.int64), node))[1]

    def adjust_leaves(
        self, values: NDArray[np.float32], classes: NDArray[Any], weights: NDArray[np.float32]
    ) -> None:
        """Fine-tune trees of two classes: their splits stay, and their leaves move to fit the labels."""
        from scipy import optimize, sparse, special

        chunks = [tf.constant(x) for x in np.array_split(values, len(values) // 4096 + 1)]
        logits = np.concatenate([self.raw(x).numpy().mean(axis=(1, 2)) for x in chunks])
        leaves, nodes = np.concatenate([self._leaves(x).numpy() for x in chunks]), self.value.shape[0]
        # In these units every parameter has a standard normal prior. The last one moves all scores together.
        unit = _PRIOR_LOGIT_SHIFT / np.sqrt(leaves.shape[1])
        starts = np.arange(0, leaves.size + 1, leaves.shape[1])
        reached = sparse.csr_array((np.full(leaves.size, unit), leaves.ravel(), starts), (len(values), nodes))

        def loss(x: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
            shifted = logits + reached @ x[:-1] + _PRIOR_LOGIT_SHIFT * x[-1]
            errors = weights * (special.expit(shifted) - classes)
            total = weights @ (np.logaddexp(0, shifted) - classes * shifted) + x @ x / 2
            return float(total), np.r_[reached.T @ errors, _PRIOR_LOGIT_SHIFT * errors.sum()] + x

        best = optimize.minimize(loss, np.zeros(nodes + 1), jac=True, method="L-BFGS-B").x
        self.value.assign(self.value.numpy() + self.settings.repeats * unit * best[:-1])
        self.start.assign(self.start.numpy() + _PRIOR_LOGIT_SHIFT * best[-1])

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
            )
            with _fitting(model, f"Boosted trees, fit {repeat + 1} of {options.repeats}"):
                model.fit(values, targets, sample_weight=None if np.all(weights == 1) else weights)
                outputs = (model.decision_function if classifies else model.predict)(values[:256])
            expected.append(outputs.reshape(-1, len(columns)))
            start[repeat, columns] = model._baseline_prediction.ravel()
            for round_index, trees in enumerate(model._predictors):
                for column, tree in zip(columns, trees, strict=True):
                    nodes = tree.nodes
                    at = (repeat, column, round_index, slice(len(tree.nodes)))
                    feature[at], value[at] = nodes["feature_idx"], nodes["value"]
                    threshold[at] = rounded_down(nodes["num_threshold"])
                    missing = np.where(nodes["missing_go_to_left"], nodes["left"], nodes["right"])
                    children = own[at][0] + np.stack([nodes["left"], nodes["right"], missing], axis=-1)
                    onward[at] = np.where(nodes["is_leaf"][:, None], onward[at], children)
                    depth = max(depth, int(nodes["depth"].max()))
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


@contextmanager
def _fitting(model: Any, title: str) -> Iterator[None]:
    """Show a fit's rounds, and keep it to one thread.

    With more, its threads spin while they wait for each other, which takes many minutes if the cores are
    busy.
    """
    ended = threading.Event()

    def follow(advance: Callable[[int], None]) -> None:
        shown, is_last = 0, False
        while not is_last:
            is_last, rounds = ended.wait(0.2), len(getattr(model, "_predictors", ()))
            advance(rounds - shown)
            shown = rounds

    with progress(title, model.max_iter) as advance, threadpool_limits(1, "openmp"):
        (follower := threading.Thread(target=follow, args=(advance,))).start()
        try:
            yield
        finally:
            ended.set()
            follower.join()


def rounded_down(thresholds: NDArray[np.float64]) -> NDArray[np.float32]:
    """Then `x <= threshold` holds for the same float32 values as before."""
    with np.errstate(over="ignore"):
        rounded = thresholds.astype(np.float32)
    return np.where(rounded > thresholds, np.nextafter(rounded, np.float32(-np.inf)), rounded)
