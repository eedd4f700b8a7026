"""The kinds of task that a model can learn, with what the settings and the jobs need to know of each."""

from dataclasses import dataclass
from typing import Literal

DatasetKind = Literal["events", "sequences"]


@dataclass(frozen=True)
class Task:
    """Describes one value of `task.type`.

    Attributes:
        metrics: the metrics that exporters, early stopping, tuning and the batch job's gate may use.
        has_classes: whether it learns labels, which can then be weighted, sampled and calibrated.
        reads: the kind of dataset that it trains on. `trainer.data.inputs` has a class for each.
        architecture: the `model.architecture` that this task requires and that no other task may use, if
            there is one. A preset has the same name.
    """

    metrics: tuple[str, ...]
    has_classes: bool = False
    reads: DatasetKind = "events"
    architecture: str | None = None


_CLASS_METRICS = ("loss", "auc", "average_precision", "accuracy", "calibration_error")

TASKS = {
    "binary": Task(_CLASS_METRICS, has_classes=True),
    "multiclass": Task((*_CLASS_METRICS, "balanced_accuracy"), has_classes=True),
    "regression": Task(("loss", "mse", "rmse", "mae")),
    "sequence": Task(("loss",), reads="sequences", architecture="wavenet"),
}
