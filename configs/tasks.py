"""The kinds of task that a model can learn. What the settings and the jobs need to know of each is here."""

from dataclasses import dataclass
from typing import Literal

DatasetKind = Literal["events", "sequences"]


@dataclass(frozen=True)
class Task:
    """One value of `task.type`.

    Attributes:
        metrics: what its exporters, early stopping, tuning and gate can go by.
        has_classes: whether it learns labels, which can then be weighted, sampled and calibrated.
        reads: the kind of dataset. `trainer.data.inputs` has a class for each.
        architecture: the one network that serves it and no other task, and the preset of that name.
    """

    metrics: tuple[str, ...]
    has_classes: bool = False
    reads: DatasetKind = "events"
    architecture: str | None = None


_CLASS_METRICS = ("loss", "auc", "average_precision", "accuracy", "calibration_error")

TASKS = {
    "binary": Task(_CLASS_METRICS, has_classes=True),
    "multiclass": Task(_CLASS_METRICS, has_classes=True),
    "regression": Task(("loss", "mse", "rmse", "mae")),
    "sequence": Task(("loss",), reads="sequences", architecture="wavenet"),
}
