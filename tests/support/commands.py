"""The commands and their flags."""

import typer.main
from apache_beam.options.pipeline_options import PipelineOptions

from exobeam.cli import app

COMMANDS = typer.main.get_command(app).commands


def assert_parses(words):
    """Every flag of a documented command line is one of its own, or one of Beam's."""
    own = {flag for parameter in COMMANDS[words[0]].params for flag in parameter.opts}
    flags = {word.partition("=")[0] for word in words if word.startswith("--")}
    beams = {f"--{name}" for name in PipelineOptions([]).get_all_options()}
    assert flags - own <= beams, words
