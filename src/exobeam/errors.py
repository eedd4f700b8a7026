"""The errors exobeam raises on purpose. The command line prints them without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class ExobeamError(Exception):
    """The base class of exobeam's errors: a job failed, and the message says why.

    Attributes:
        exit_status: the status with which the command line exits. It is 1 unless a subclass sets another.
    """

    exit_status = 1


class InputError(ExobeamError):
    """A file, argument or setting that the user gave cannot be used. The exit status is 2."""

    exit_status = 2


class SettingsError(InputError):
    """A config file, preset name or override is wrong."""


class LightCurveError(InputError):
    """One star's data cannot be used. A pipeline lists the star as failed and continues."""


class DatasetError(InputError):
    """A dataset's shards are missing or damaged, or lack a feature that the model needs."""


class ModelError(InputError):
    """A user's own model or exporter raised an error."""


class PlugInError(InputError):
    """A user's step or plug-in failed on one star. A pipeline lists the failure and continues."""


class StorageError(ExobeamError):
    """The disk or Cloud Storage refused a write or kept failing.

    This fails the whole job. It is never counted as the failure of one star.
    """


class BusyError(ExobeamError):
    """Another run holds the lock on the folder. The exit status is 75, sysexits' "try again later"."""

    exit_status = 75


class MachineLostError(ExobeamError):
    """A training lost one of its machines, and resumes when all start again. The exit status is 75."""

    exit_status = 75


class IncompleteDatasetError(ExobeamError):
    """Too many stars failed. The output is kept, but no manifest marks it as complete."""


class Terminated(BaseException):
    """SIGTERM arrived. Like KeyboardInterrupt, it passes through `except Exception`."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """Returns a sentence that suggests the nearest choice, to append to an error; or "" if none is near."""
    by_lower = {choice.lower(): choice for choice in choices}
    nearest = get_close_matches(word.lower(), by_lower, n=1)
    return f" Did you mean {by_lower[nearest[0]]}?" if nearest else ""
