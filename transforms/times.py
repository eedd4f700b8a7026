"""The one place where time systems are converted.

Every time inside exobeam is float64 days since BJD 2454833, Kepler's zero point.
"""

import warnings
from typing import TypeVar

import numpy as np

from exobeam.transforms.numerics.jit import Floats

Time = TypeVar("Time", float, Floats)

# The Julian date from which each time system counts.
ZERO_BJD = {"bjd": 0.0, "bkjd": 2454833.0, "btjd": 2457000.0, "mjd": 2400000.5, "rjd": 2400000.0}
UNIX_ZERO_JD = 2440587.5
# Times in the offset systems stay below this, so a larger time is a full Julian date.
FULL_BJD_ABOVE = 1e6
# This range runs from the first photographic plates to the year 2077. A time outside it was misread.
OBSERVED_BJD = (2410000.0, 2480000.0)


def from_zero(time: Time, zero_bjd: float) -> Time:
    """Converts days since `zero_bjd` to the internal time scale."""
    return time + (zero_bjd - ZERO_BJD["bkjd"])


def utc_to_tdb(time: Floats) -> Floats:
    """Adds the leap seconds, and the 32.184 s by which TDB is ahead of atomic time, to internal times."""
    import erfa  # astropy's Time may go online for its table of leap seconds.

    with warnings.catch_warnings(action="ignore"):  # It doubts any year long after its own.
        leap_seconds = erfa.dat(*erfa.jd2cal(ZERO_BJD["bkjd"], np.nan_to_num(time, posinf=0, neginf=0)))
    return np.asarray(time + (leap_seconds + 32.184) / 86400)


def to_system(time: Time, system: str) -> Time:
    """Converts times on the internal scale to `system`, which is a key of `ZERO_BJD`."""
    return time + (ZERO_BJD["bkjd"] - ZERO_BJD[system])


def to_bjd(time: Time) -> Time:
    return to_system(time, "bjd")
