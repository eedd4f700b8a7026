"""Installs the top-level folders under the one import name `exobeam`."""

from setuptools import find_packages, setup

FOLDERS = {
    "exobeam": "src/exobeam",
    "exobeam.configs": "configs",
    "exobeam.pipelines": "pipelines",
    "exobeam.trainer": "trainer",
    "exobeam.transforms": "transforms",
}

setup(
    package_dir=FOLDERS,
    packages=[
        *FOLDERS,
        *(f"{name}.{sub}" for name, folder in FOLDERS.items() for sub in find_packages(folder)),
    ],
    package_data={
        "exobeam": ["py.typed", "built_in_model/**/*"],
        "exobeam.configs": ["presets/*.yaml"],
        "exobeam.pipelines.report": ["*.html", "*.css", "*.js"],
    },
)
