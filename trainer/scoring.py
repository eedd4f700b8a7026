"""Runs a model's serving function over a split, and pairs its outputs with the truth."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import tensorflow as tf

from exobeam import text
from exobeam.configs.model_card import Schema
from exobeam.errors import ExobeamError
from exobeam.trainer.data.inputs import INPUTS
from exobeam.trainer.data.parsing import Tensors
from exobeam.trainer.data.records import LocalDatasets, record_batches
from exobeam.trainer.data.scan import SplitScan
from exobeam.trainer.metrics import Array, ScoredSplit

Serve = Callable[[tf.Tensor], Tensors]
_PER_EXAMPLE_OUTPUTS = ("score", "spread", "probabilities", "points")


def score_split(
    serve: Serve, data: LocalDatasets, split: str, schema: Schema, batch_size: int, limit: int | None = None
) -> dict[str, Array]:
    """Returns the model's outputs for every record in file order, or for the first `limit` records."""
    parts, count = defaultdict(list), 0
    inputs = INPUTS[schema.kind.reads]
    for _, _, batch in record_batches(data, split, min(batch_size, inputs.max_batch_size)):
        outputs = {
            name: tensor.numpy() for name, tensor in serve(batch).items() if name in _PER_EXAMPLE_OUTPUTS
        }
        for name, values in (outputs | inputs.baselines(batch, schema)).items():
            parts[name].append(values)
        count += len(batch)
        if limit and count >= limit:
            break
    return {name: np.concatenate(values)[:limit] for name, values in parts.items()}


def pair_with_truth(outputs: dict[str, Array], scan: SplitScan, schema: Schema) -> ScoredSplit:
    """Returns the scored examples that have a usable label or target, together with that truth."""
    count = len(outputs["score"])
    if not np.isfinite(outputs["score"]).all():
        raise ExobeamError(f"the model gives NaN for some of the {scan.split} split")
    usable = np.flatnonzero(scan.usable(schema)[:count])
    if not usable.size:
        raise ExobeamError(
            f"none of the first {count} examples of {scan.split} is labelled: raise evaluation.num_steps"
        )
    truth = scan.targets if schema.target else scan.classes(schema)
    kept = {name: values[usable] for name, values in outputs.items()}
    return ScoredSplit(
        schema, kept, truth[usable], np.array(scan.labels)[usable], np.array(scan.stars)[usable], usable
    )


@dataclass(frozen=True)
class SplitScores:
    """A model's `outputs` for every record of a split, labelled or not. `schema` says what the truth is."""

    data: LocalDatasets
    scan: SplitScan
    outputs: dict[str, Array]
    schema: Schema
    slice_by: list[str]

    @cached_property
    def labelled(self) -> ScoredSplit:
        return pair_with_truth(self.outputs, self.scan, self.schema)

    def columns(self) -> dict[str, list[Any]]:
        """Returns the columns of a file of scores, with an entry for each record."""
        scan, schema, outputs = self.scan, self.schema, self.outputs
        truth: list[Any]
        if schema.target:
            truth = scan.targets.tolist()
        else:
            truth = ["" if index < 0 else int(index in schema.positive) for index in scan.classes(schema)]
        labels = [schema.spelled(label) for label in scan.labels]
        columns = {"star_id": scan.stars, "event_id": scan.event_ids, "label": labels, "truth": truth}
        columns |= {name: outputs[name].tolist() for name in ("score", "spread") if name in outputs}
        if schema.task == "multiclass":
            names, probabilities = schema.names_of_classes, outputs["probabilities"]
            columns |= {
                f"probability_{name}": x.tolist() for name, x in zip(names, probabilities.T, strict=True)
            }
            columns["predicted_label"] = [names[index] for index in probabilities.argmax(axis=1)]
        columns["record"] = scan.places
        for name, values in scan.columns.items():
            # A 32-bit float is written as the shortest decimal that rounds to it.
            cells = (
                values.tolist()
                if values.dtype.kind == "U"
                else [float(str(x)) if x == x else "" for x in values]
            )
            columns[f"table_{name}" if name in (*columns, "simulated") else name] = cells
        return columns

    def to_csv(self, *, simulated: bool) -> bytes:
        columns = self.columns() | {"simulated": [int(simulated)] * len(self.scan)}
        return text.to_csv(list(columns), zip(*columns.values(), strict=True))
