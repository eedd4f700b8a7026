"""The commands and their flags."""

import typer.main

from exobeam.cli import app

COMMANDS = typer.main.get_command(app).commands


def assert_parses(words):
    """Every flag of a documented command line is one of its own, or one of Beam's."""
    own = {flag for parameter in COMMANDS[words[0]].params for flag in parameter.opts}
    flags = {word.partition("=")[0] for word in words if word.startswith("--")}
    assert flags - own <= {"--runner", "--project", "--region", "--temp_location"}, words
