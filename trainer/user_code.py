"""Loading a user's model or exporter, and reporting its errors as its own."""

import importlib
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from exobeam.errors import ExobeamError, ModelError

_LIBRARY_FOLDERS = (
    "site-packages",
    "dist-packages",
    "<frozen",
    "__autograph",
    os.path.dirname(__file__),
    os.path.dirname(os.__file__),
)


def load_user_object(path: str, code_dir: str | None, what: str) -> Any:
    """The object that `module:name` names, searched for in `code_dir` and the current folder too."""
    sys.path += [folder for folder in (code_dir, os.getcwd()) if folder and folder not in sys.path]
    importlib.invalidate_caches()
    module, _, name = path.partition(":")
    with blamed_on(what):
        return getattr(importlib.import_module(module), name)


@contextmanager
def blamed_on(what: str | None) -> Iterator[None]:
    """Turn errors into one line that names `what`, and the last line of the user's code to run."""
    try:
        yield
    except ExobeamError:
        raise
    except Exception as error:
        if what is None:
            raise
        frames = traceback.extract_tb(error.__traceback__)
        own = [x for x in frames if not any(folder in x.filename for folder in _LIBRARY_FOLDERS)]
        where = f" ({own[-1].filename}, line {own[-1].lineno})" if own else ""
        raise ModelError(f"{what} failed{where}: {type(error).__name__}: {error}") from error
