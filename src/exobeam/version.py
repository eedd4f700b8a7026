"""Identifies the running code: package versions, and a hash of exobeam's own source."""

import hashlib
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

_NUMERICAL_LIBRARIES = {
    "transforms": ("astropy", "exoplanet-core", "llvmlite", "numba", "numpy", "pydl", "scipy", "wotan"),
    "trainer": ("keras", "numpy", "scikit-learn", "scipy", "tensorflow"),
}


def versions(*libraries: str) -> dict[str, str]:
    """Returns the installed version of exobeam and of each of these libraries, by name."""
    by_name = {}
    for name in ("exobeam", *libraries):
        try:
            by_name[name] = metadata.version(name)
        except metadata.PackageNotFoundError:
            by_name[name] = "unknown"
    return by_name


def package_folder(name: str) -> Path:
    """Returns a package's folder without importing it, which for the trainer would load TensorFlow."""
    spec = find_spec(name)
    assert spec and spec.origin
    return Path(spec.origin).parent


@cache
def code_fingerprint(*packages: str) -> str:
    """Hashes these subpackages' source, and the versions of the numerical libraries that they use.

    Unlike exobeam's version number, the hash changes with any edit.
    """
    libraries = (name for package in packages for name in _NUMERICAL_LIBRARIES.get(package, ()))
    digest = hashlib.sha256(repr(versions(*libraries)).encode())
    for package in packages:
        for path in sorted(package_folder(f"exobeam.{package}").rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]
