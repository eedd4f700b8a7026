"""Running a serving function over a split."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from exobeam.configs.model_card import Schema
from exobeam.errors import ExobeamError
from exobeam.trainer.data.parsing import Tensors, parse_inputs
from exobeam.trainer.data.records import Data, record_batches
from exobeam.trainer.data.scan import Scan
from exobeam.trainer.metrics import Array, Scored

Serve = Callable[[tf.Tensor], Tensors]
_ONE_PER_EXAMPLE = ("score", "spread", "probabilities", "points")
_MOST_SEQUENCES_AT_ONCE = 4


def score_split(
    serve: Serve, data: Data, split: str, schema: Schema, batch_size: int, limit: int | None = None
) -> dict[str, Array]:
    """The outputs for each record in file order, or for the first `limit`."""
    parts, count = defaultdict(list), 0
    size = min(batch_size, _MOST_SEQUENCES_AT_ONCE) if schema.task == "sequence" else batch_size
    for _, _, batch in record_batches(data, split, size):
        outputs = {name: x.numpy() for name, x in serve(batch).items() if name in _ONE_PER_EXAMPLE}
        if schema.task == "sequence":
            outputs |= _baselines(batch, schema)
        for name, values in outputs.items():
            parts[name].append(values)
        if limit and (count := count + len(batch)) >= limit:
            break
    return {name: np.concatenate(values)[:limit] for name, values in parts.items()}


def _baselines(batch: tf.Tensor, schema: Schema) -> dict[str, Array]:
    """The losses of two Gaussian guesses, each given the best width for that very star."""
    inputs = parse_inputs(batch, schema)
    stars = [
        flux[mask > 0].astype(np.float64)
        for flux, mask in zip(inputs["flux"].numpy(), inputs["mask"].numpy(), strict=True)
    ]
    variances = {
        "loss_of_last_value": [np.mean(np.diff(flux) ** 2) if flux.size > 1 else 1.0 for flux in stars],
        "loss_of_constant": [flux.var() if flux.size > 1 else 1.0 for flux in stars],
    }
    return {name: 0.5 * np.log(2 * np.pi * np.e * np.maximum(x, 1e-30)) for name, x in variances.items()}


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
