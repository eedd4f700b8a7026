"""What a model reads from each kind of dataset. Events and whole light curves differ only here."""

import math
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from exobeam.configs import Settings
from exobeam.configs.model import features_in
from exobeam.configs.model_card import Schema
from exobeam.errors import DatasetError
from exobeam.trainer.data.discovery import Sample
from exobeam.trainer.data.parsing import Tensors, number_of, optional_spec


class EventInputs:
    """Views of fixed shapes, and scalars."""

    # The most records that are parsed or scored at once, whatever the settings allow.
    most_at_once = 2**31

    def find(self, sample: Sample, settings: Settings) -> Schema:
        """The schema, without its classes, which need every label to have been seen."""
        task, model = settings.task, settings.model
        views = {}
        for stack in model.columns:
            for name in features_in(stack):
                if sample.require(name, "model.views").get(name) != "float":
                    raise DatasetError(f"{sample.file}: feature {name}, in model.views, does not hold floats")
                views[name] = _shape(sample, name)
            if len({views[name][-1] for name in features_in(stack)}) > 1:
                raise DatasetError(
                    f"{sample.file}: the views of {stack} differ in length, so they cannot be stacked"
                )
        scalars = {
            x: sample.require_number(x, "model.scalars") for name in model.scalars for x in features_in(name)
        }
        if model.fits_transits:
            scalars |= {
                x: sample.require_number(x, "model.transit_fits") for x in ("period_days", "duration_days")
            }
        return Schema(task=task.type, views=views, scalars=scalars, target=task.target)

    def spec(self, schema: Schema) -> dict[str, object]:
        """What `tf.io.parse_example` is to parse."""
        views = {name: tf.io.FixedLenFeature(shape, tf.float32) for name, shape in schema.views.items()}
        return views | optional_spec(*schema.scalars.values())

    def tensors(self, parsed: Tensors, schema: Schema) -> Tensors:
        """The model's inputs, all float32. A scalar that is absent is NaN."""
        scalars = {name: number_of(parsed, names) for name, names in schema.scalars.items()}
        return {name: parsed[name] for name in schema.views} | scalars

    def check(self, parsed: Tensors, schema: Schema, file: str, position: int) -> None:
        """Refuse a batch that cannot be learned from. It starts at `position` in `file`."""
        for feature in schema.views:
            _check_finite(parsed, feature, file, position)

    def baselines(self, batch: tf.Tensor, schema: Schema) -> dict[str, NDArray[Any]]:
        """For each serialized example, the losses of simple guesses to set the model's beside."""
        return {}


class SequenceInputs:
    """The flux and the mask of a whole light curve, of any length. The methods are `EventInputs`'s."""

    most_at_once = 4

    def find(self, sample: Sample, settings: Settings) -> Schema:
        for name in ("flux", "mask"):
            sample.require(name, "a sequence task")
        return Schema(task=settings.task.type)

    def spec(self, schema: Schema) -> dict[str, object]:
        return {
            "flux": tf.io.FixedLenSequenceFeature([], tf.float32, allow_missing=True),
            "mask": tf.io.FixedLenSequenceFeature([], tf.int64, allow_missing=True),
        }

    def tensors(self, parsed: Tensors, schema: Schema) -> Tensors:
        return {"flux": parsed["flux"], "mask": tf.cast(parsed["mask"], tf.float32)}

    def check(self, parsed: Tensors, schema: Schema, file: str, position: int) -> None:
        _check_finite(parsed, "flux", file, position)
        if not (parsed["flux"].shape == parsed["mask"].shape and parsed["flux"].shape[1]):
            raise DatasetError(
                f"{file}, from record {position + 1}: features flux and mask are missing or differ in length"
            )

    def baselines(self, batch: tf.Tensor, schema: Schema) -> dict[str, NDArray[Any]]:
        """Two Gaussian guesses, each given the best width for that very star."""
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


INPUTS: dict[str, EventInputs | SequenceInputs] = {"events": EventInputs(), "sequences": SequenceInputs()}


def parse_inputs(serialized: tf.Tensor, schema: Schema) -> Tensors:
    """Serialized examples to the model's inputs. Training, evaluation and the export all parse alike."""
    inputs = INPUTS[schema.kind.reads]
    return inputs.tensors(tf.io.parse_example(serialized, inputs.spec(schema)), schema)


def _shape(sample: Sample, name: str) -> tuple[int, ...]:
    for one in sample.data.sets:
        if one.manifest and (spec := one.manifest.features.get(name)) and math.prod(spec.shape) > 0:
            return spec.shape
    return (sample.features[name][1],)


def _check_finite(parsed: Tensors, feature: str, file: str, position: int) -> None:
    values = parsed[feature].numpy()
    finite = np.isfinite(values).reshape(len(values), -1).all(axis=1)
    if not finite.all():
        raise DatasetError(
            f"{file}, record {position + finite.argmin() + 1}, has NaN or infinity in feature {feature}"
        )
