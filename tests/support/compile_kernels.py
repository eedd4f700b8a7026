"""Fills numba's cache, so that no command or test has to wait for it."""

import numpy as np

import exobeam

TIME = np.arange(0, 27, 0.02)
FLUX = np.random.default_rng(0).normal(1, 1e-3, TIME.size) - 3e-3 * (TIME % 3 < 0.1)


def compile_kernels():
    exobeam.views(TIME, FLUX, period_days=3, epoch=0.05, duration_hours=2.4, config="astronet")
    exobeam.find_transits(TIME, FLUX)


if __name__ == "__main__":
    compile_kernels()
