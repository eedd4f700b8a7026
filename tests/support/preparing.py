"""Preparing the simulated survey."""

import exobeam
from support.tools import by_event, configured


def prepare(survey, folder, *overrides, events=None, preset="astronet", **options):
    config = configured(*overrides, preset=preset)
    return exobeam.prepare(
        events=events or survey / "events.csv", data_dir=survey, output_dir=folder, config=config, **options
    )


def sides(folder):
    return {event: split for split in ("train", "val", "test") for event in by_event(folder, split)}
