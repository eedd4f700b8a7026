"""Exporters: what is done with the model after each evaluation."""

import math
import os
from collections.abc import Mapping
from typing import Protocol

from exobeam import storage
from exobeam.configs import Settings
from exobeam.configs.model_card import CARD_IN_EXPORT, read_card
from exobeam.configs.model_layout import export_versions
from exobeam.configs.plug_ins import load_training_code
from exobeam.configs.training import ExporterSettings, gain
from exobeam.errors import ModelError, SettingsError
from exobeam.trainer.saved_model import Exportable
from exobeam.user_code import blamed_on


class Exporter(Protocol):
    def export(
        self,
        model: Exportable,
        export_path: str,
        checkpoint_path: str,
        eval_result: Mapping[str, float],
        is_the_final_export: bool,
    ) -> object:
        """Called after each evaluation.

        Args:
            model: `model.save(folder)` writes it as a SavedModel.
            export_path: this exporter's own folder.
            checkpoint_path: the checkpoint that was evaluated.
            eval_result: the metrics on val, and `step`.
            is_the_final_export: true once, when training has ended.
        """


class _BuiltIn:
    """Exports when `wanted`, into a folder named for the step, and keeps the newest few."""

    def __init__(self, settings: ExporterSettings) -> None:
        self.settings = settings

    def wanted(self, export_path: str, eval_result: Mapping[str, float], final: bool) -> bool:
        raise NotImplementedError

    def export(
        self,
        model: Exportable,
        export_path: str,
        checkpoint_path: str,
        eval_result: Mapping[str, float],
        is_the_final_export: bool,
    ) -> None:
        if self.wanted(export_path, eval_result, is_the_final_export):
            folder = os.path.join(export_path, str(int(eval_result["step"])))
            model.save(folder, assets_extra=self.settings.assets_extra, as_text=self.settings.as_text)
        if keep := self.settings.exports_to_keep:
            for old in export_versions(export_path)[:-keep]:
                model.discard(old)


class FinalExporter(_BuiltIn):
    def wanted(self, export_path: str, eval_result: Mapping[str, float], final: bool) -> bool:
        return final


class LatestExporter(_BuiltIn):
    def wanted(self, export_path: str, eval_result: Mapping[str, float], final: bool) -> bool:
        return final or not self.settings.only_the_final_export


class BestExporter(_BuiltIn):
    def wanted(self, export_path: str, eval_result: Mapping[str, float], final: bool) -> bool:
        # Its newest export is the best so far and carries its own metrics, which survives a restart.
        metric, earlier = self.settings.metric, export_versions(export_path)
        best = (
            read_card(os.path.join(earlier[-1], CARD_IN_EXPORT)).evaluation.get(metric) if earlier else None
        )
        value = eval_result[metric]
        return math.isfinite(value) and (best is None or gain(metric, value, best) > 0)


_BUILT_IN = {"final": FinalExporter, "latest": LatestExporter, "best": BestExporter}


def make_exporters(settings: Settings) -> dict[str, tuple[Exporter, str | None]]:
    """By name, each exporter and whom to blame for its errors. `final` comes last."""
    chosen = {name: options for name, options in settings.exporters.items() if options}
    chosen["final"] = chosen.pop("final", ExporterSettings(type="final"))
    exporters: dict[str, tuple[Exporter, str | None]] = {}
    for name, options in chosen.items():
        for path in options.assets_extra.values():
            if not storage.exists(path):
                raise SettingsError(f"exporters.{name}.assets_extra: {path} is not a file")
        if options.type in _BUILT_IN:
            exporters[name] = _BUILT_IN[options.type](options), None
            continue
        what = f"the exporter {options.type}"
        with blamed_on(what):
            exporter = load_training_code(options.type, settings, what)(**options.arguments)
        if not callable(getattr(exporter, "export", None)):
            raise ModelError(f"{what} has no method `export`")
        exporters[name] = exporter, what
    return exporters
