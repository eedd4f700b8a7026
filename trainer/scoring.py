"""Running a serving function over a split."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from exobeam.configs.model_card import Schema
from exobeam.errors import ExobeamError
from exobeam.trainer.data.inputs import INPUTS
from exobeam.trainer.data.parsing import Tensors
from exobeam.trainer.data.records import Data, record_batches
from exobeam.trainer.data.scan import Scan
from exobeam.trainer.metrics import Array, Scored

Serve = Callable[[tf.Tensor], Tensors]
_ONE_PER_EXAMPLE = ("score", "spread", "probabilities", "points")


def score_split(
    serve: Serve, data: Data, split: str, schema: Schema, batch_size: int, limit: int | None = None
) -> dict[str, Array]:
    """The outputs for each record in file order, or for the first `limit`."""
    parts, count = defaultdict(list), 0
    inputs = INPUTS[schema.kind.reads]
    for _, _, batch in record_batches(data, split, min(batch_size, inputs.most_at_once)):
        outputs = {name: x.numpy() for name, x in serve(batch).items() if name in _ONE_PER_EXAMPLE}
        for name, values in (outputs | inputs.baselines(batch, schema)).items():
            parts[name].append(values)
        if limit and (count := count + len(batch)) >= limit:
            break
    return {name: np.concatenate(values)[:limit] for name, values in parts.items()}


def against_truth(outputs: dict[str, Array], scan: Scan, schema: Schema) -> Scored:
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
    return Scored(schema, kept, truth[usable], np.array(scan.labels)[usable], np.array(scan.stars)[usable])
