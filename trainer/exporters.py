"""Exporters, which are called after each evaluation and decide whether to save the model."""

import math
import os
from collections.abc import Mapping
from typing import Protocol

from exobeam import storage
from exobeam.configs import Settings
from exobeam.configs.model_card import CARD_IN_EXPORT, read_card
from exobeam.configs.model_layout import export_versions
from exobeam.configs.plug_ins import load_training_code
from exobeam.configs.training import ExporterSettings, improvement
from exobeam.errors import ModelError, SettingsError
from exobeam.trainer.onnx_export import check_convertible
from exobeam.trainer.saved_model import Exportable
from exobeam.user_code import report_user_errors


class Exporter(Protocol):
    """The interface of an exporter, which saves or publishes the model after an evaluation.

    Any class with this `export` method will do; it need not inherit from this one. Name it in the settings
    as `exporters.NAME.type: "module:Class"`. It is constructed with `exporters.NAME.arguments` as keyword
    arguments.

    Example:
        >>> class Uploader:
        ...     def __init__(self, where):
        ...         self.where = where
        ...
        ...     def export(self, model, export_path, checkpoint_path, eval_result, is_the_final_export):
        ...         if is_the_final_export:
        ...             model.save(f"{self.where}/{eval_result['step']}")
    """

    def export(
        self,
        model: Exportable,
        export_path: str,
        checkpoint_path: str,
        eval_result: Mapping[str, float],
        is_the_final_export: bool,
    ) -> object:
        """Handles the model after one evaluation on the val split.

        If the process is killed during a call, the call is made again when training resumes, so it must be
        safe to repeat. An error that it raises ends the training with a `ModelError`.

        Args:
            model: The model with the weights that were evaluated. `model.save(folder)` writes it as a
                SavedModel.
            export_path: This exporter's own local folder, which may not exist yet. It becomes `export/NAME`
                in the model's folder.
            checkpoint_path: The local path of the checkpoint that was evaluated.
            eval_result: The metrics on the val split by name, and the training step as `step`. A metric
                that is undefined is NaN.
            is_the_final_export: True for the last evaluation, when training has ended, and only then.

        Returns:
            Anything. The value is ignored.
        """


class _BuiltInExporter:
    """Exports into a folder named for the step whenever `should_export` says so, and keeps the newest few."""

    def __init__(self, settings: ExporterSettings) -> None:
        self.settings = settings

    def should_export(self, export_path: str, eval_result: Mapping[str, float], final: bool) -> bool:
        raise NotImplementedError

    def export(
        self,
        model: Exportable,
        export_path: str,
        checkpoint_path: str,
        eval_result: Mapping[str, float],
        is_the_final_export: bool,
    ) -> None:
        if self.should_export(export_path, eval_result, is_the_final_export):
            folder = os.path.join(export_path, str(int(eval_result["step"])))
            options = self.settings
            model.save(
                folder,
                assets_extra=options.assets_extra,
                as_text=options.as_text,
                with_onnx=options.type == "onnx",
            )
        if keep := self.settings.exports_to_keep:
            for old in export_versions(export_path)[:-keep]:
                model.discard(old)


class FinalExporter(_BuiltInExporter):
    def should_export(self, export_path: str, eval_result: Mapping[str, float], final: bool) -> bool:
        return final


class LatestExporter(_BuiltInExporter):
    def should_export(self, export_path: str, eval_result: Mapping[str, float], final: bool) -> bool:
        return final or not self.settings.only_the_final_export


class BestExporter(_BuiltInExporter):
    def should_export(self, export_path: str, eval_result: Mapping[str, float], final: bool) -> bool:
        # The newest export is the best so far. Its card holds its metrics, so they survive a restart.
        metric = self.settings.metric
        best = None
        if earlier := export_versions(export_path):
            best = read_card(os.path.join(earlier[-1], CARD_IN_EXPORT)).evaluation.get(metric)
        value = eval_result[metric]
        return math.isfinite(value) and (best is None or improvement(metric, value, best) > 0)


_BUILT_IN = {"final": FinalExporter, "latest": LatestExporter, "best": BestExporter, "onnx": FinalExporter}


def make_exporters(settings: Settings) -> dict[str, tuple[Exporter, str | None]]:
    """Builds the exporters in the settings, by name. `final` is always among them, and comes last.

    Each is paired with the words that name it in error messages, or with None if it is built in.
    """
    chosen = {name: options for name, options in settings.exporters.items() if options}
    chosen["final"] = chosen.pop("final", ExporterSettings(type="final"))
    exporters: dict[str, tuple[Exporter, str | None]] = {}
    for name, options in chosen.items():
        for path in options.assets_extra.values():
            if not storage.exists(path):
                raise SettingsError(f"exporters.{name}.assets_extra: {path} is not a file")
        if options.type == "onnx":
            check_convertible(settings, name)
        if options.type in _BUILT_IN:
            exporters[name] = _BUILT_IN[options.type](options), None
            continue
        description = f"the exporter {options.type}"
        with report_user_errors(description):
            exporter = load_training_code(options.type, settings, description)(**options.arguments)
        if not callable(getattr(exporter, "export", None)):
            raise ModelError(f"{description} has no method `export`")
        exporters[name] = exporter, description
    return exporters
