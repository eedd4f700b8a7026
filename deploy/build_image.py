"""Builds the image with this Python's versions: build_image.py IMAGE [PACKAGE ...]

Run it in the environment that launches the jobs, since a worker refuses another Python's or Beam's job.
"""

import subprocess
import sys
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement


def main() -> None:
    if len(sys.argv) < 2 or ":" in sys.argv[1].rpartition("/")[2] or not sys.argv[1]:
        sys.exit(
            "give the image's name, without a tag, as in REGION-docker.pkg.dev/PROJECT/REPOSITORY/exobeam"
        )
    python, beam = "{}.{}".format(*sys.version_info), metadata.version("apache-beam")
    names = (x.name for x in map(Requirement, metadata.requires("exobeam") or ()) if x.marker is None)
    packages = " ".join([*(f"{name}=={metadata.version(name)}" for name in names), *sys.argv[2:]])
    root, image = Path(__file__).parents[1], f"{sys.argv[1]}:python{python}-beam{beam}"
    values = {"PYTHON_VERSION": python, "BEAM_VERSION": beam, "PACKAGES": packages}
    arguments = [f"--build-arg={name}={value}" for name, value in values.items()]
    if status := subprocess.call(
        ["docker", "build", "-f", root / "deploy/Dockerfile", "-t", image, *arguments, root]
    ):
        sys.exit(status)
    print(image)


if __name__ == "__main__":
    main()
