"""Fills numba's cache on two cores. Otherwise each of a test run's processes compiles the same kernels."""

from concurrent.futures import ProcessPoolExecutor

import numpy as np

import exobeam

TIME = np.arange(0, 27, 0.02)
FLUX = np.random.default_rng(0).normal(1, 1e-3, TIME.size) - 3e-3 * (TIME % 3 < 0.1)


def compile_astronets_kernels():
    exobeam.views(TIME, FLUX, period_days=3, epoch=0.05, duration_hours=2.4, config="astronet")


def compile_search_kernels():
    exobeam.find_transits(TIME, FLUX)


if __name__ == "__main__":
    with ProcessPoolExecutor(1) as other_core:
        compiled = other_core.submit(compile_astronets_kernels)
        compile_search_kernels()
        compiled.result()
