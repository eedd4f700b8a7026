"""Finds, parses and checks a model's inputs, with one class for each kind of dataset.

The rest of the data package treats events and whole light curves alike.
"""

import math
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from exobeam.configs import Settings
from exobeam.configs.model import features_in
from exobeam.configs.model_card import Schema
from exobeam.errors import DatasetError, SettingsError
from exobeam.trainer.data.feature_discovery import FeatureSample
from exobeam.trainer.data.parsing import Tensors, first_number, optional_spec


class EventInputs:
    """The inputs of a model of transit events: views of fixed shapes, and scalars."""

    # The most records that are parsed or scored at once, whatever the settings allow.
    max_batch_size = 2**31

    def find_schema(self, sample: FeatureSample, settings: Settings) -> Schema:
        """Returns the schema without its classes, which can be decided only once every label is known."""
        task, model = settings.task, settings.model
        views = {}
        for stack in model.columns:
            names = _parts(stack, "+", sample)
            for name in names:
                if sample.require(name, "model.views").get(name) != "float":
                    raise DatasetError(f"{sample.file}: feature {name}, in model.views, does not hold floats")
                views[name] = _view_shape(sample, name)
            if len({views[name][-1] for name in names}) > 1:
                raise DatasetError(
                    f"{sample.file}: the views of {stack} differ in length, so they cannot be stacked"
                )
        scalars = {}
        for scalar in model.scalars:
            for name in _parts(scalar, "/", sample):
                scalars[name] = sample.require_number(name, "model.scalars")
        if model.fits_transits:
            for name in ("period_days", "duration_days"):
                scalars[name] = sample.require_number(name, "model.transit_fits")
        return Schema(
            task=task.type, views=views, scalars=scalars, target=task.target, of_stars=sample.data.of_stars
        )

    def spec(self, schema: Schema) -> dict[str, object]:
        """Returns the feature specification for `tf.io.parse_example`."""
        views = {name: tf.io.FixedLenFeature(shape, tf.float32) for name, shape in schema.views.items()}
        return views | optional_spec(*schema.scalars.values())

    def tensors(self, parsed: Tensors, schema: Schema) -> Tensors:
        """Returns the model's inputs from parsed examples, all float32. A scalar that is absent is NaN."""
        scalars = {name: first_number(parsed, aliases) for name, aliases in schema.scalars.items()}
        return {name: parsed[name] for name in schema.views} | scalars

    def check(self, parsed: Tensors, schema: Schema, file: str, position: int) -> None:
        """Raises if the batch, which starts at `position` in `file`, cannot be learned from."""
        for feature in schema.views:
            _check_finite(parsed, feature, file, position)

    def baselines(self, batch: tf.Tensor, schema: Schema) -> dict[str, NDArray[Any]]:
        """Returns each example's loss under simple baselines, to compare the model with. Events have none."""
        return {}


class SequenceInputs:
    """The inputs of the sequence model: the flux and the mask of a whole light curve, of any length.

    The methods are documented in `EventInputs`.
    """

    max_batch_size = 4

    def find_schema(self, sample: FeatureSample, settings: Settings) -> Schema:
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
        """Returns each star's loss when its flux is predicted by the previous value, and by a constant.

        Both predictions are Gaussians, with the width that is best for that star.
        """
        inputs = parse_inputs(batch, schema)
        fluxes = [
            flux[mask > 0].astype(np.float64)
            for flux, mask in zip(inputs["flux"].numpy(), inputs["mask"].numpy(), strict=True)
        ]
        variances = {
            "loss_of_last_value": [np.mean(np.diff(flux) ** 2) if flux.size > 1 else 1.0 for flux in fluxes],
            "loss_of_constant": [flux.var() if flux.size > 1 else 1.0 for flux in fluxes],
        }
        return {
            name: 0.5 * np.log(2 * np.pi * np.e * np.maximum(variance, 1e-30))
            for name, variance in variances.items()
        }


INPUTS: dict[str, EventInputs | SequenceInputs] = {"events": EventInputs(), "sequences": SequenceInputs()}


def parse_inputs(serialized: tf.Tensor, schema: Schema) -> Tensors:
    """Parses serialized examples into the model's inputs, alike for training, evaluation and the export."""
    inputs = INPUTS[schema.kind.reads]
    return inputs.tensors(tf.io.parse_example(serialized, inputs.spec(schema)), schema)


def _parts(name: str, sign: str, sample: FeatureSample) -> list[str]:
    """Returns the features in a model input, which only `sign` may join."""
    parts = features_in(name, sample.features)
    if len(parts) > 1 and (name.count(sign) < len(parts) - 1 or name.count("/") > 1 or not all(parts)):
        raise SettingsError(
            f"expected a feature, a ratio a/b of scalars or a stack a+b of views, got {name!r}"
        )
    return parts


def _view_shape(sample: FeatureSample, name: str) -> tuple[int, ...]:
    """Returns a view's shape from a manifest or, failing that, its length in the sampled records."""
    for dataset in sample.data.sets:
        spec = dataset.manifest.features.get(name) if dataset.manifest else None
        if spec and math.prod(spec.shape) > 0:
            return spec.shape
    _, length = sample.features[name]
    if not length:
        raise DatasetError(f"{sample.file}: feature {name}, in model.views, is empty in the first records")
    return (length,)


def _check_finite(parsed: Tensors, feature: str, file: str, position: int) -> None:
    values = parsed[feature].numpy()
    finite = np.isfinite(values).reshape(len(values), -1).all(axis=1)
    if not finite.all():
        raise DatasetError(
            f"{file}, record {position + finite.argmin() + 1}, has NaN or infinity in feature {feature}"
        )
