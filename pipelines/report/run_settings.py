"""Gives a report the settings of the run that wrote its table, so that pictures and numbers agree."""

import logging
import os
from typing import Any

from exobeam import storage
from exobeam.configs import Settings, load_settings
from exobeam.configs.manifest import CONFIG, MANIFEST
from exobeam.configs.settings import differences
from exobeam.configs.shard_sets import has_exobeam_config
from exobeam.text import first_few
from exobeam.transforms.events.table import EventTable, read_event_table
from exobeam.transforms.jobs.outputs.search import EVENTS, STARS

_log = logging.getLogger(__name__)

# These sections decide what a sheet shows.
_SECTIONS = ("light_curves", "processing", "search")


def with_run_settings(folder: str, given: Settings, *, with_data_dir: bool = False) -> Settings:
    """Return the `given` settings, with those that shaped the results in `folder` taken from its config."""
    if not has_exobeam_config(folder):
        if given.paths.data_dir:
            _log.warning(
                "%s has no config.json, so the sheets may not show what the table's run saw.", folder
            )
        return given
    run = load_settings(storage.join(folder, CONFIG))
    wanted, used, usual = (_dump(settings) for settings in (given, run, Settings()))
    asked_for = {line.partition(":")[0] for line in differences(usual, wanted)}
    if overruled := [line for line in differences(used, wanted) if line.partition(":")[0] in asked_for]:
        _log.warning(
            "The sheets follow %s, which made the table, and not your settings (%s).",
            storage.join(folder, CONFIG),
            first_few(overruled, 3, separator="; "),
        )
    known = run.paths.known
    if gone := [table for table in known if not storage.exists(table)]:
        if not given.paths.known:
            _log.warning(
                "%s is gone, so the sheets may show signals that the run took out: set paths.known.", gone[0]
            )
        known = given.paths.known or tuple(table for table in known if table not in gone)
    paths = {"known": known, "code_dir": given.paths.code_dir or run.paths.code_dir}
    if run.paths.pixels and not given.paths.pixels:
        if storage.is_remote(run.paths.pixels) or os.path.isdir(run.paths.pixels):
            paths["pixels"] = run.paths.pixels
        else:
            _log.warning("%s is gone, so there are no images: set paths.pixels.", run.paths.pixels)
    if with_data_dir:
        paths["data_dir"] = given.paths.data_dir or run.paths.data_dir
    return given.model_copy(
        update={name: getattr(run, name) for name in _SECTIONS}
        | {
            "paths": given.paths.model_copy(update=paths),
            "vetting": given.vetting.model_copy(update={"period_drift": run.vetting.period_drift}),
        }
    )


def whole_table_of_run(folder: str, table: EventTable) -> EventTable | None:
    """Return the events that the run in `folder` vetted, if rows have since been deleted from its `table`.

    The sheets need them, because the run took each star's other events out of the light curve.
    """
    manifest = storage.read_json(storage.join(folder, MANIFEST)) if has_exobeam_config(folder) else {}
    if len(table) >= sum(manifest.get("verdicts", {}).values()):
        return None
    run = load_settings(storage.join(folder, CONFIG))
    path = run.paths.events
    if storage.exists(storage.join(folder, STARS)):
        path, run = storage.join(folder, EVENTS), run.for_exobeam_tables()
    if path and storage.exists(path):
        return read_event_table(path, run)
    _log.warning("The table lacks some of its run's events, and their list is gone: sheets may show them.")
    return None


def _dump(settings: Settings) -> dict[str, Any]:
    return settings.model_dump(
        mode="json", include={**dict.fromkeys(_SECTIONS, True), "vetting": {"period_drift"}}
    )
