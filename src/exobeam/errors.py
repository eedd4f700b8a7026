"""The errors exobeam raises on purpose. The command line prints them without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class ExobeamError(Exception):
    """A job failed, and the message says why."""

    exit_status = 1


class InputError(ExobeamError):
    """Something the user gave cannot be used."""

    exit_status = 2


class SettingsError(InputError):
    """A config file, preset name or override is wrong."""


class LightCurveError(InputError):
    """One star's data cannot be used. A pipeline records it and goes on."""


class DatasetError(InputError):
    """Shards are missing, damaged, or lack what the model needs."""


class ModelError(InputError):
    """A user's own model or exporter raised an error."""


class PlugInError(InputError):
    """A user's own step or plug-in failed on one star. A pipeline records it and goes on."""


class StorageError(ExobeamError):
    """Storage refused a write or kept failing. It never counts as a bad star."""


class BusyError(ExobeamError):
    """Another run holds the folder. The status is sysexits' "try again later"."""

    exit_status = 75


class IncompleteDatasetError(ExobeamError):
    """Too many stars failed. What was made is kept, without a manifest."""


class Terminated(BaseException):
    """SIGTERM arrived. Like KeyboardInterrupt, it passes through `except Exception`."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to an error, naming the nearest choice; empty if none is near."""
    by_lower = {choice.lower(): choice for choice in choices}
    nearest = get_close_matches(word.lower(), by_lower, n=1)
    return f" Did you mean {by_lower[nearest[0]]}?" if nearest else ""
