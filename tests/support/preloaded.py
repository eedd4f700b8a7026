"""Loads what most commands need into the server that forks them. It must not run TensorFlow."""

import importlib

from support.compile_kernels import compile_kernels

for module in (
    "apache_beam.runners.portability.fn_api_runner",
    "exobeam.cli",
    "exobeam.pipelines.batch",
    "exobeam.pipelines.vet",
    "exobeam.trainer.training",
    "google.cloud.storage",
):
    importlib.import_module(module)

compile_kernels()
