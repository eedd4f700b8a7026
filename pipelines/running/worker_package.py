"""The running copy of exobeam, packed as a wheel for remote workers.

It is zipped from the imported modules, so a checkout and an installed copy ship the same way.
"""

import base64
import hashlib
import os
import re
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import metadata

from apache_beam.options.pipeline_options import PipelineOptions, SetupOptions, WorkerOptions
from packaging.requirements import Requirement

from exobeam.configs.model_layout import is_built_in
from exobeam.version import package_folder

_SUBPACKAGES = ("configs", "pipelines", "trainer", "transforms")
# Beam is in the worker's image. The rest is used only where a job is launched or a model trained.
_NOT_ON_WORKERS = {
    *("apache-beam", "google-cloud-dataflow-client", "jinja2", "matplotlib", "openpyxl"),
    *("optuna", "pyarrow", "rich", "scikit-learn", "tensorboard", "threadpoolctl", "typer", "keras"),
    "google-auth-httplib2",
}


def worker_requirements(*, scores: bool, pin: bool = True) -> list[str]:
    """Return the requirements that a remote worker must install.

    With `pin`, they are the versions installed here, so that pickles and numbers agree with a local run.
    """
    left_out = _NOT_ON_WORKERS | (set() if scores else {"tensorflow", "onnxruntime"})
    pinned = []
    for requirement in map(Requirement, metadata.requires("exobeam") or ()):
        if requirement.marker is None and requirement.name not in left_out:
            line = str(requirement)
            with suppress(metadata.PackageNotFoundError):
                line = f"{requirement.name}=={metadata.version(requirement.name)}" if pin else line
            pinned.append(line)
    return pinned


@contextmanager
def shipping_exobeam(options: PipelineOptions, *, scores: bool) -> Iterator[None]:
    """Make a pipeline that is run in the block stage exobeam's wheel, unless `--setup_file` is given."""
    setup = options.view_as(SetupOptions)
    # A user's image has the requirements already, and pins would make each worker install them again.
    image = options.view_as(WorkerOptions).sdk_container_image
    pin = not image or bool(re.search(r"beam_python[\d.]+_sdk", image))
    with tempfile.TemporaryDirectory() as folder:
        if not setup.setup_file:
            wheel = build_worker_wheel(folder, scores=scores, pin=pin)
            setup.extra_packages = [*(setup.extra_packages or ()), wheel]
        yield


def build_worker_wheel(folder: str, *, scores: bool, pin: bool = True) -> str:
    """Write the wheel into `folder` and return its path. With `scores`, it includes the built-in model."""
    version = metadata.version("exobeam")
    files = {}
    for package in ("exobeam", *(f"exobeam.{name}" for name in _SUBPACKAGES)):
        root = package_folder(package)
        for path in sorted(root.rglob("*")):
            is_model = scores and path.is_file() and is_built_in(str(path))
            if is_model or path.suffix in (".py", ".yaml", ".html", ".css", ".js"):
                files[f"{package.replace('.', '/')}/{path.relative_to(root).as_posix()}"] = path.read_bytes()
    info = f"exobeam-{version}.dist-info"
    fields = ["Metadata-Version: 2.1", "Name: exobeam", f"Version: {version}"]
    fields += [f"Requires-Dist: {line}" for line in worker_requirements(scores=scores, pin=pin)]
    files[f"{info}/METADATA"] = "\n".join([*fields, ""]).encode()
    files[f"{info}/WHEEL"] = (
        b"Wheel-Version: 1.0\nGenerator: exobeam\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    )
    record = [f"{name},sha256={_record_hash(data)},{len(data)}" for name, data in files.items()]
    files[f"{info}/RECORD"] = "\n".join([*record, f"{info}/RECORD,,", ""]).encode()

    wheel = os.path.join(folder, f"exobeam-{version}-py3-none-any.whl")
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return wheel


def _record_hash(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
