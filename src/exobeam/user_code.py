"""Loading a user's own code, named as `module:name`, so that what runs is what was hashed.

The source is read once, hashed, and imported from that copy. The copy travels to the workers, and an
edit between two runs in one notebook takes effect.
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
from types import ModuleType
from typing import Any

from exobeam.errors import ExobeamError, InputError, ModelError

_INSTALLED_FOLDERS = ("site-packages", "dist-packages", sysconfig.get_path("stdlib"))


@dataclass(frozen=True)
class _Module:
    path: str
    source: bytes

    @property
    def is_installed(self) -> bool:
        return _is_installed(self.path)


@dataclass(frozen=True)
class UserCode:
    """The source behind one `module:name`: its module, and the user's other modules that it imports.

    Attributes:
        folder: where it was found.
        modules: by name. Empty for code that has no file, such as a notebook's own.
    """

    import_path: str
    folder: str
    modules: dict[str, _Module]

    @classmethod
    def find(cls, import_path: str, folders: Sequence[str | None] = ()) -> "UserCode":
        """Look on Python's path, then in `folders` and the current folder. Nothing is run."""
        search = [*search_path(), *filter(None, folders), os.getcwd()]
        importlib.invalidate_caches()
        first = import_path.partition(":")[0]
        package = first.partition(".")[0]
        modules: dict[str, _Module] = {}
        pending, seen = set(_with_parents(first)), {"__main__"}
        while pending := pending - seen:
            seen.add(name := pending.pop())
            top = name.partition(".")[0]
            if top not in ("exobeam", *sys.stdlib_module_names) and (path := _source_file(name, search)):
                module = _Module(path, Path(path).read_bytes())
                if top == package or not module.is_installed:
                    modules[name] = module
                    pending.update(_imported_by(name, module))
        if first not in modules:
            return cls(import_path, "", {})
        file = Path(modules[first].path)
        return cls(import_path, str(file.parents[first.count(".") + (file.stem == "__init__")]), modules)

    @property
    def sha256(self) -> str:
        """A hash of the source. Line endings do not count, since git changes them between systems."""
        digest = hashlib.sha256()
        for name, module in sorted(self.modules.items()):
            digest.update(b"%s\0%s\0" % (name.encode(), module.source.replace(b"\r\n", b"\n")))
        return digest.hexdigest()

    def install(self, *, keep_imported: bool = False) -> None:
        """Make `import` give this source, here or on a machine that lacks the files.

        Args:
            keep_imported: leave modules alone that the user's program imported itself, and may have set up.
        """
        if _finder not in sys.meta_path:
            sys.meta_path.insert(0, _finder)
        if self.folder and self.folder not in sys.path:  # For imports that reading the source cannot foresee.
            sys.path.append(self.folder)
            _folders_added.add(self.folder)
        ours = {
            name: module
            for name, module in self.modules.items()
            if not (module.is_installed and _source_file(name, sys.path))
            and not (keep_imported and name in sys.modules and name not in _finder.modules)
        }
        if any(_finder.modules.get(name) != module for name, module in ours.items()):
            _finder.modules |= ours
            for name in ours:
                sys.modules.pop(name, None)


def search_path() -> list[str]:
    """Python's path, less the folders that `UserCode.install` added to it."""
    return [folder for folder in sys.path if folder not in _folders_added]


def is_importable(module: ModuleType) -> bool:
    """Whether a new process would find a module by its name. One that was loaded from a path may be lost."""
    is_source = (getattr(module, "__file__", None) or "").endswith(".py")
    return (
        not is_source
        or module.__name__.startswith("exobeam.")
        or _is_installed(module.__file__ or "")
        or bool(_source_file(module.__name__, sys.path))
    )


def load_object(import_path: str, what: str, error: type[InputError] = ModelError) -> Any:
    """The object that `module:name` names. Install its `UserCode` first."""
    module, _, name = import_path.partition(":")
    with blamed_on(what, error):
        return getattr(importlib.import_module(module), name)


@contextmanager
def blamed_on(what: str | None, error: type[InputError] = ModelError) -> Iterator[None]:
    """Turn an error into one line that names `what`, and the last line of the user's code to run."""
    try:
        yield
    except (ExobeamError, MemoryError):
        raise
    except Exception as cause:
        if what is None:
            raise
        own = [
            # Beam's pickler strips the file's name from code that it copies, and leaves the module's.
            f" ({frame.f_globals.get('__file__') or frame.f_code.co_filename}, line {line})"
            for frame, line in traceback.walk_tb(cause.__traceback__)
            if not frame.f_globals.get("__name__", "").startswith("exobeam.")
            and not any(
                x in frame.f_code.co_filename for x in (*_INSTALLED_FOLDERS, "<frozen", "__autograph")
            )
        ]
        raise error(f"{what} failed{''.join(own[-1:])}: {type(cause).__name__}: {cause}") from cause


class _CopyLoader(SourceLoader):
    def __init__(self, module: _Module) -> None:
        self.module = module

    def get_filename(self, fullname: str) -> str:
        return self.module.path

    def get_data(self, path: str) -> bytes:
        return self.module.source if path == self.module.path else Path(path).read_bytes()


class _CopyFinder(MetaPathFinder):
    def __init__(self) -> None:
        self.modules: dict[str, _Module] = {}

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if module := self.modules.get(fullname):
            return importlib.util.spec_from_loader(fullname, _CopyLoader(module))
        # A folder without __init__.py is a package too, and a worker does not have it.
        if any(name.startswith(f"{fullname}.") for name in self.modules):
            return PathFinder.find_spec(fullname, path) or ModuleSpec(fullname, None, is_package=True)
        return None


_finder = _CopyFinder()
_folders_added: set[str] = set()


def _is_installed(path: str) -> bool:
    return any(folder in path for folder in _INSTALLED_FOLDERS)


def _source_file(name: str, search: Sequence[str]) -> str | None:
    """The .py file of a module, found without importing the packages that it is in."""
    top, *inner = name.split(".")
    # An editable install can answer through a finder of its own, instead of from a folder on the path.
    others = (x.find_spec(top, None) for x in sys.meta_path if x not in (_finder, PathFinder))
    spec = PathFinder.find_spec(top, search) or next(filter(None, others), None)
    if spec is None:
        return None
    files = [spec.origin or ""]
    if inner:
        stems = [os.path.join(folder, *inner) for folder in spec.submodule_search_locations or ()]
        files = [path for stem in stems for path in (os.path.join(stem, "__init__.py"), f"{stem}.py")]
    return next((path for path in files if path.endswith(".py") and os.path.isfile(path)), None)


def _imported_by(name: str, module: _Module) -> Iterator[str]:
    """Every name in a module's import statements that could be a module."""
    package = name if module.path.endswith("__init__.py") else name.rpartition(".")[0]
    with suppress(SyntaxError, ValueError, ImportError):  # Importing it reports these, with the line.
        for node in ast.walk(ast.parse(module.source)):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = ""
                if isinstance(node, ast.ImportFrom):
                    prefix = (
                        importlib.util.resolve_name("." * node.level + (node.module or ""), package) + "."
                    )
                for alias in node.names:
                    yield from _with_parents(prefix + alias.name)


def _with_parents(name: str) -> list[str]:
    parts = name.split(".")
    return [".".join(parts[:count]) for count in range(1, len(parts) + 1)]
