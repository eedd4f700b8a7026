"""Converts a whole model to ONNX: its networks, its trees and its calibration."""

import logging
import os
from importlib.util import find_spec
from typing import Any

import tensorflow as tf

from exobeam import text
from exobeam.configs import Settings
from exobeam.configs.model_card import ModelCard
from exobeam.configs.tasks import TASKS
from exobeam.errors import ModelError, SettingsError
from exobeam.trainer.networks.events import EventLearner
from exobeam.trainer.networks.learner import Learner

_OPSET = 18


def check_convertible(settings: Settings, exporter: str) -> None:
    """Raises before the training for what would otherwise fail only at its end."""
    if not find_spec("tf2onnx"):
        raise SettingsError(f"exporters.{exporter} needs a converter: pip install 'exobeam[onnx]'")
    if TASKS[settings.task.type].reads != "events":
        raise SettingsError(f"exporters.{exporter}: a WaveNet cannot be exported to ONNX")


def _as_where(graph: Any, node: Any, *_: Any, **__: Any) -> None:
    """Keeps a choice a choice. The converter would multiply both branches out, and so spread any NaN."""
    node.type = "Where"


def to_onnx(learner: Learner, card: ModelCard) -> bytes:
    """Returns `serve_features` as an ONNX model, with the same names. Its metadata hold the card."""
    import onnx
    import tf2onnx

    # Otherwise the converter copies the whole graph before each of its passes, which takes most of its time.
    os.environ.setdefault("TF2ONNX_CATCH_ERRORS", "false")
    logging.getLogger("tf2onnx").setLevel(logging.CRITICAL)
    assert isinstance(learner, EventLearner)
    specs = learner.input_signature()
    # Plain numbered names cannot clash with the graph's own. The features' names are put back below.
    numbered = [tf.TensorSpec(x.shape, x.dtype, f"input_{index}") for index, x in enumerate(specs.values())]
    function = tf.function(
        lambda *x: learner.serve_features(dict(zip(specs, x, strict=True)), with_fft=False), autograph=False
    )
    try:
        model, _ = tf2onnx.convert.from_function(
            function, numbered, opset=_OPSET, custom_op_handlers={"SelectV2": (_as_where, [])}
        )
        onnx.checker.check_model(model)
    except (ValueError, onnx.checker.ValidationError) as error:
        raise ModelError(f"the model cannot be converted to ONNX: {str(error).splitlines()[0]}") from None
    for graph_input, feature in zip(model.graph.input, specs, strict=True):
        model.graph.node.insert(0, onnx.helper.make_node("Identity", [feature], [graph_input.name]))
        graph_input.name = feature
    onnx.helper.set_model_props(model, {"exobeam": text.to_json(card).decode()})
    return bytes(model.SerializeToString())
