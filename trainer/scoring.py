"""Runs a model's serving function over a split, and pairs its outputs with the truth."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
import tensorflow as tf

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
        schema, kept, truth[usable], np.array(scan.labels)[usable], np.array(scan.stars)[usable]
    )
