"""The devices, on this machine and on others, that each compute the gradient of a part of the batch.

The model's variables are not mirrored. Each process holds them once and applies the same mean gradient, so
checkpoints, evaluations and exports are those of a single device.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from exobeam.configs.training import TrainingSettings
from exobeam.errors import MachineLostError, SettingsError
from exobeam.text import plural
from exobeam.trainer.cluster import Cluster

_CONNECTION_ERRORS = (
    tf.errors.AbortedError,
    tf.errors.CancelledError,
    tf.errors.DeadlineExceededError,
    tf.errors.UnavailableError,
)


class Replicas:
    """Joins the cluster, if there is one. That must come before any other use of TensorFlow."""

    def __init__(self, options: TrainingSettings, cluster: Cluster) -> None:
        self.machines = sum(map(len, cluster.trainers.values())) or 1
        self.is_chief = cluster.role == "chief"
        if self.machines > 1:
            if options.devices:
                raise SettingsError("training.devices: in a cluster, choose GPUs with CUDA_VISIBLE_DEVICES")
            with self.noticing_losses():
                self._strategy = _join(cluster.model_dump_json())
            self.devices = _devices(None)
        else:
            self.devices = _devices(options.devices)
            self._strategy = tf.distribute.MirroredStrategy(self.devices) if len(self.devices) > 1 else None
        self.count = self._strategy.num_replicas_in_sync if self._strategy else 1
        if options.batch_size % self.count:
            raise SettingsError(f"training.batch_size must be a multiple of the {self.count} devices")

    def __str__(self) -> str:
        kind = self.devices[0].partition(":")[0]
        if self.machines > 1:
            return f"{plural(self.count, kind)} of {self.machines} machines"
        return f"the {kind}" if self.count == 1 else plural(self.count, kind)

    def mean(self, compute: Callable[[Any], list[tf.Tensor]], batch: Any) -> list[tf.Tensor]:
        """Returns the mean of the float32 tensors that `compute` gives for each replica's part of a batch."""
        if not self._strategy:
            with tf.device(self.devices[0]):
                return compute(batch)
        shapes: list[tf.TensorShape] = []

        def on_replica() -> tf.Tensor:
            place = tf.distribute.get_replica_context().replica_id_in_sync_group
            # Every machine draws the same batches, so each example goes to exactly one replica.
            own = tf.nest.map_structure(
                lambda x: tf.reshape(x, (x.shape[0] // self.count, self.count, *x.shape[1:]))[:, place], batch
            )
            results = list(map(tf.convert_to_tensor, compute(own)))
            shapes[:] = [result.shape for result in results]
            # One long message crosses a network faster than many short ones.
            return tf.concat([tf.reshape(result, [-1]) for result in results], axis=0)

        mean = self._strategy.reduce("MEAN", self._strategy.run(on_replica), axis=None)
        parts = tf.split(mean, [shape.num_elements() for shape in shapes])
        return [tf.reshape(part, shape) for part, shape in zip(parts, shapes, strict=True)]

    def total(self, values: Sequence[float] | NDArray[Any]) -> NDArray[np.float64]:
        """Returns the sum of every machine's `values`. It waits until each has made this call."""
        own = np.asarray(values, np.float64)
        if self.machines == 1:
            return own
        first_device_only = iter([own, *[np.zeros_like(own)] * (len(self.devices) - 1)])
        by_replica = self._strategy.experimental_distribute_values_from_function(
            lambda _: tf.constant(next(first_device_only))
        )
        with self.noticing_losses():
            return np.asarray(self._strategy.reduce("SUM", by_replica, axis=None))

    def from_chief(self, values: Sequence[float] | NDArray[Any]) -> NDArray[np.float64]:
        return self.total(values if self.is_chief else np.zeros(len(values)))

    @contextmanager
    def noticing_losses(self) -> Iterator[None]:
        try:
            yield
        except _CONNECTION_ERRORS as error:
            if self.machines == 1:
                raise
            raise MachineLostError(
                "lost contact with another machine of TF_CONFIG; the same command on each resumes"
            ) from error


@cache
def _join(config: str) -> tf.distribute.Strategy:
    """Waits for the other machines. A process can do this only once."""
    cluster = Cluster.model_validate_json(config)
    resolver = tf.distribute.cluster_resolver.SimpleClusterResolver(
        tf.train.ClusterSpec(cluster.trainers),
        task_type=cluster.task.type,
        task_id=cluster.task.index,
        num_accelerators={"GPU": len(tf.config.get_visible_devices("GPU"))},
        rpc_layer="grpc",
    )
    return tf.distribute.MultiWorkerMirroredStrategy(resolver)


def _devices(wanted: Sequence[str] | None) -> list[str]:
    """Returns the names of the devices to train on, as `GPU:0`."""
    names = [re.sub("^/(DEVICE:)?", "", name.upper()) for name in wanted or ()]
    cpus = [name for name in names if name.startswith("CPU:")]
    if len(cpus) > 1:
        logical = [tf.config.LogicalDeviceConfiguration()] * len(cpus)
        try:
            tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], logical)
        except RuntimeError:
            raise SettingsError(
                "training.devices: TensorFlow is already in use, so its CPU cannot be split"
            ) from None
    present = [x.name.rpartition("device:")[2] for x in tf.config.list_logical_devices()]
    if len(set(names) & set(present)) < len(names):
        raise SettingsError(f"training.devices must differ, and be among {', '.join(dict.fromkeys(present))}")
    return names or sorted({name for name in present if name.startswith("GPU")}) or ["CPU:0"]
