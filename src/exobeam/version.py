"""Which code is running."""

import hashlib
from functools import cache
from importlib import metadata, resources
from pathlib import Path

_NUMERICAL_LIBRARIES = {
    "transforms": ("astropy", "exoplanet-core", "llvmlite", "numba", "numpy", "pydl", "scipy", "wotan"),
    "trainer": ("keras", "numpy", "scikit-learn", "scipy", "tensorflow"),
}


def versions(*libraries: str) -> dict[str, str]:
    found = {}
    for name in ("exobeam", *libraries):
        try:
            found[name] = metadata.version(name)
        except metadata.PackageNotFoundError:
            found[name] = "unknown"
    return found


@cache
def code_fingerprint(*packages: str) -> str:
    """A hash of these subpackages' source, and of the versions of the libraries that they compute with.

    Unlike exobeam's own version, it changes with any edit.
    """
    libraries = (name for package in packages for name in _NUMERICAL_LIBRARIES.get(package, ()))
    digest = hashlib.sha256(repr(versions(*libraries)).encode())
    for package in packages:
        for path in sorted(Path(str(resources.files(f"exobeam.{package}"))).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]
