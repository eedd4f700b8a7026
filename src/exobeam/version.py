"""Which code is running."""

import hashlib
from functools import cache
from importlib import metadata, resources
from pathlib import Path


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
    """A hash of the source of these subpackages, which unlike the version changes with any edit."""
    digest = hashlib.sha256()
    for package in packages:
        for path in sorted(Path(str(resources.files(f"exobeam.{package}"))).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]
