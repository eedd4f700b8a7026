"""The one place where time systems are converted.

Every time inside exobeam is float64 days since BJD 2454833, Kepler's zero point.
"""

from typing import TypeVar

from exobeam.transforms.numerics.jit import Floats

Time = TypeVar("Time", float, Floats)

ZERO_BJD = {"bjd": 0.0, "bkjd": 2454833.0, "btjd": 2457000.0, "mjd": 2400000.5, "rjd": 2400000.0}
UNIX_ZERO_JD = 2440587.5
# No offset system reaches this, so a larger time is a full Julian date.
FULL_BJD_ABOVE = 1e6
# From the first photographic plates to the year 2077. A time outside this was misread.
OBSERVED_BJD = (2410000.0, 2480000.0)


def from_zero(time: Time, zero_bjd: float) -> Time:
    """Times counted from `zero_bjd`, on the internal scale."""
    return time + (zero_bjd - ZERO_BJD["bkjd"])


def to_system(time: Time, system: str) -> Time:
    return time + (ZERO_BJD["bkjd"] - ZERO_BJD[system])


def to_bjd(time: Time) -> Time:
    return to_system(time, "bjd")
