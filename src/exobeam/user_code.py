"""Loads a user's own code, named as `module:name`, so that the code that runs is the code that was hashed.

The source is read once, hashed, and imported from that copy in memory. The copy is sent to the workers. It is
read again for each run, so an edit between two runs in one notebook takes effect.
"""

import ast
import hashlib
import importlib
import importlib.util
import os
import sys
import sysconfig
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.abc import MetaPathFinder, SourceLoader
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

from exobeam.errors import ExobeamError, InputError, ModelError

_INSTALLED_FOLDERS = ("site-packages", "dist-packages", sysconfig.get_path("stdlib"))


@dataclass(frozen=True)
class _ModuleSource:
    path: str
    source: bytes

    @property
    def is_installed(self) -> bool:
        return _is_installed(self.path)


@dataclass(frozen=True)
class UserCode:
    """The source behind one `module:name`: its module, and the user's other modules that it imports.

    Attributes:
        import_path: the `module:name`.
        folder: the folder that must be on Python's path to import the module.
        modules: each module's source, by its full name. It is empty for code that has no file, such as a
            function defined in a notebook.
    """

    import_path: str
    folder: str
    modules: dict[str, _ModuleSource]

    @classmethod
    def find(cls, import_path: str, folders: Sequence[str | None] = ()) -> "UserCode":
        """Reads the source, without running it.

        It is looked for on Python's path, then in `folders`, then in the current folder.
        """
        search_folders = [*search_path(), *filter(None, folders), os.getcwd()]
        importlib.invalidate_caches()
        module_name = import_path.partition(":")[0]
        modules = _read_with_imports(module_name, search_folders)
        if module_name not in modules:
            return cls(import_path, "", {})
        file = Path(modules[module_name].path)
        package_depth = module_name.count(".") + (file.stem == "__init__")
        return cls(import_path, str(file.parents[package_depth]), modules)

    @property
    def sha256(self) -> str:
        """A hash of the source. Line endings do not count, since git changes them between systems."""
        digest = hashlib.sha256()
        for name, module in sorted(self.modules.items()):
            digest.update(b"%s\0%s\0" % (name.encode(), module.source.replace(b"\r\n", b"\n")))
        return digest.hexdigest()

    def install(self, *, keep_imported: bool = False) -> None:
        """Makes `import` use this copy of the source, also on a machine that lacks the files.

        Args:
            keep_imported: do not replace modules that the user's program imported itself, and may have
                configured since.
        """
        if _finder not in sys.meta_path:
            sys.meta_path.insert(0, _finder)
        # The folder serves any dynamic imports, which reading the source cannot discover.
        if self.folder and self.folder not in sys.path:
            sys.path.append(self.folder)
            _folders_added.add(self.folder)
        to_serve = {}
        for name, module in self.modules.items():
            is_installed_here = module.is_installed and _source_file(name, sys.path)
            was_imported_by_user = name in sys.modules and name not in _finder.modules
            if not is_installed_here and not (keep_imported and was_imported_by_user):
                to_serve[name] = module
        # If one module has changed, all are imported afresh, since they may hold each other's objects.
        if any(_finder.modules.get(name) != module for name, module in to_serve.items()):
            _finder.modules |= to_serve
            for name in to_serve:
                sys.modules.pop(name, None)


def search_path() -> list[str]:
    """Returns Python's path, without the folders that `UserCode.install` added to it."""
    return [folder for folder in sys.path if folder not in _folders_added]


def is_importable(module: ModuleType) -> bool:
    """Whether a new process could import a module by its name. One loaded from a file's path may not be."""
    is_source = (getattr(module, "__file__", None) or "").endswith(".py")
    return (
        not is_source
        or module.__name__.startswith("exobeam.")
        or _is_installed(module.__file__ or "")
        or bool(_source_file(module.__name__, sys.path))
    )


def load_object(import_path: str, what: str, error: type[InputError] = ModelError) -> Any:
    """Imports and returns the object named by `module:name`. Its `UserCode` must be installed first."""
    module, _, name = import_path.partition(":")
    with report_user_errors(what, error):
        return getattr(importlib.import_module(module), name)


@contextmanager
def report_user_errors(what: str | None, error: type[InputError] = ModelError) -> Iterator[None]:
    """Turns an exception from a user's code into an `error` with a one-line message.

    The message names `what` failed, and the last line of the user's code that ran. If `what` is None, the
    code is not the user's, and the exception passes unchanged.
    """
    try:
        yield
    except (ExobeamError, MemoryError):
        raise
    except (Exception, SystemExit) as cause:
        if what is None:
            raise
        location = ""
        for frame, line in traceback.walk_tb(cause.__traceback__):
            if _is_user_frame(frame):
                # Beam's pickler strips the file name from code that it copies, but keeps `__file__`.
                location = f" ({frame.f_globals.get('__file__') or frame.f_code.co_filename}, line {line})"
        raise error(f"{what} failed{location}: {type(cause).__name__}: {cause}") from cause


def _is_user_frame(frame: FrameType) -> bool:
    """Whether a stack frame is outside exobeam, installed libraries and generated code."""
    if frame.f_globals.get("__name__", "").startswith("exobeam."):
        return False
    markers = (*_INSTALLED_FOLDERS, "<frozen", "__autograph")
    return not any(marker in frame.f_code.co_filename for marker in markers)


class _InMemoryLoader(SourceLoader):
    def __init__(self, module: _ModuleSource) -> None:
        self.module = module

    def get_filename(self, fullname: str) -> str:
        return self.module.path

    def get_data(self, path: str) -> bytes:
        return self.module.source if path == self.module.path else Path(path).read_bytes()


class _InMemoryFinder(MetaPathFinder):
    """An import hook that serves the modules of `UserCode.install` from their copies in memory."""

    def __init__(self) -> None:
        self.modules: dict[str, _ModuleSource] = {}

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if module := self.modules.get(fullname):
            return importlib.util.spec_from_loader(fullname, _InMemoryLoader(module))
        # A folder without __init__.py is a package too. A worker lacks the folder, so it gets an empty one.
        if any(name.startswith(f"{fullname}.") for name in self.modules):
            return PathFinder.find_spec(fullname, path) or ModuleSpec(fullname, None, is_package=True)
        return None


_finder = _InMemoryFinder()
_folders_added: set[str] = set()


def _is_installed(path: str) -> bool:
    return any(folder in path for folder in _INSTALLED_FOLDERS)


def _read_with_imports(module_name: str, search_folders: Sequence[str]) -> dict[str, _ModuleSource]:
    """Reads a module, the packages that it is in, and the user's modules that those import in turn.

    Installed libraries are left out, except for the package that the module itself belongs to.
    """
    own_package = module_name.partition(".")[0]
    modules: dict[str, _ModuleSource] = {}
    pending, seen = set(_with_parents(module_name)), {"__main__"}
    while pending := pending - seen:
        name = pending.pop()
        seen.add(name)
        package = name.partition(".")[0]
        if package == "exobeam" or package in sys.stdlib_module_names:
            continue
        if path := _source_file(name, search_folders):
            module = _ModuleSource(path, Path(path).read_bytes())
            if package == own_package or not module.is_installed:
                modules[name] = module
                pending.update(_imported_by(name, module))
    return modules


def _source_file(name: str, search_folders: Sequence[str]) -> str | None:
    """Returns the .py file of a module, found without importing the packages that it is in."""
    top_level, *submodules = name.split(".")
    spec = PathFinder.find_spec(top_level, search_folders)
    if spec is None:
        # An editable install may be found by an import hook of its own, and not in a folder on the path.
        hooks = (finder for finder in sys.meta_path if finder not in (_finder, PathFinder))
        spec = next(filter(None, (hook.find_spec(top_level, None) for hook in hooks)), None)
    if spec is None:
        return None
    files = [spec.origin or ""]
    if submodules:
        stems = [os.path.join(folder, *submodules) for folder in spec.submodule_search_locations or ()]
        files = [path for stem in stems for path in (os.path.join(stem, "__init__.py"), f"{stem}.py")]
    return next((path for path in files if path.endswith(".py") and os.path.isfile(path)), None)


def _imported_by(name: str, module: _ModuleSource) -> Iterator[str]:
    """Yields every name in a module's import statements that could be a module."""
    package = name if module.path.endswith("__init__.py") else name.rpartition(".")[0]
    # These errors are reported later, with their line, when the module is imported.
    with suppress(SyntaxError, ValueError, ImportError):
        for node in ast.walk(ast.parse(module.source)):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = ""
                if isinstance(node, ast.ImportFrom):
                    as_written = "." * node.level + (node.module or "")
                    prefix = importlib.util.resolve_name(as_written, package) + "."
                for alias in node.names:
                    yield from _with_parents(prefix + alias.name)


def _with_parents(name: str) -> list[str]:
    """Returns `a`, `a.b` and `a.b.c` for `a.b.c`."""
    parts = name.split(".")
    return [".".join(parts[:count]) for count in range(1, len(parts) + 1)]
