"""Pictures show true times, even where a gap of years is closed up."""

import numpy as np
import pytest
from matplotlib.figure import Figure

from exobeam.transforms.pictures.style import close_long_gaps


def test_the_time_axis_is_true_on_both_sides_of_a_closed_gap():
    time = np.r_[np.arange(1600, 1625, 0.5), np.arange(2335, 2360, 0.5)]
    axes = Figure().add_subplot()
    positions = close_long_gaps(axes, time)
    assert np.ptp(positions) < 60
    label = axes.xaxis.get_major_formatter()
    assert [float(label(position, 0)) for position in positions] == pytest.approx(time, abs=0.5)
    (mark,) = axes.lines
    assert positions[49] < mark.get_xdata()[0] < positions[50]
