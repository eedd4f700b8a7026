"""One least-squares fit of a cubic B-spline on equal intervals.

Within an interval every basis function is a cubic in the coordinate v, which runs from -1/2 to 1/2.
So the normal equations need only eleven sums per interval, its moments: v^0..v^6 and y v^0..y v^3.
A point joins or leaves the fit by being added to or taken from them.
"""

import numpy as np

from exobeam.transforms.numerics.jit import Floats, Ints, helper

MOMENTS = 11
# Columns of `system`: the diagonal, three off-diagonals, and the right-hand side.
SYSTEM_COLUMNS = 5

# The four basis functions over one interval, as coefficients of v^0..v^3.
_BASIS = np.array([[1, -6, 12, -8], [23, -30, -12, 24], [23, 30, -12, -24], [1, 6, 12, 8]]) / 48
_PRODUCTS = np.array([[np.convolve(a, b) for b in _BASIS] for a in _BASIS])


@helper
def find_edges(time: Floats, origin: float, rate: float, intervals: int, edges: Ints) -> None:
    """Set `edges[j]` to the first point of interval j. The end intervals take what lies outside."""
    count = time.size
    edges[0] = at = stride = 0
    for j in range(1, intervals):
        knot, previous = origin + j / rate, at
        at = min(at + stride, count)  # Cadence is regular, so this is nearly always the place.
        while at > previous and time[at - 1] >= knot:
            at -= 1
        while at < count and time[at] < knot:
            at += 1
        edges[j], stride = at, at - previous
    edges[intervals] = count


@helper
def add_points(
    time: Floats, flux: Floats, start: int, stop: int, middle: float, rate: float, sign: float, sums: Floats
) -> None:
    """Add `sign` times the points from `start` to `stop` to one interval's moments."""
    v1 = v2 = v3 = v4 = v5 = v6 = y0 = y1 = y2 = y3 = 0.0
    for i in range(np.uint64(start), np.uint64(stop)):
        v, y = (time[i] - middle) * rate, flux[i]
        square = v * v
        cube = square * v
        v1 += v
        v2 += square
        v3 += cube
        v4 += square * square
        v5 += square * cube
        v6 += cube * cube
        y0 += y
        y1 += y * v
        y2 += y * square
        y3 += y * cube
    moments = (float(max(stop - start, 0)), v1, v2, v3, v4, v5, v6, y0, y1, y2, y3)
    for k in range(MOMENTS):
        sums[k] += sign * moments[k]


@helper
def solve(moments: Floats, intervals: int, points: int, system: Floats) -> bool:
    """Leave the coefficients in the last column of `system`. False if they are not determined."""
    size = intervals + 3
    for row in range(size + 3):
        for column in range(SYSTEM_COLUMNS):
            system[row, column] = 0.0
    for j in range(intervals):
        for a in range(4):
            for b in range(a, 4):
                total = 0.0
                for power in range(7):
                    total += _PRODUCTS[a, b, power] * moments[j, power]
                system[j + a, b - a] += total
            total = 0.0
            for power in range(4):
                total += _BASIS[a, power] * moments[j, 7 + power]
            system[j + a, 4] += total

    # The original's test for a basis function with no data under it.
    least = 1e-10 * points / size
    for row in range(size):
        if not system[row, 0] > least:
            return False
    # Banded Cholesky, in the form without square roots.
    for row in range(size):
        if not system[row, 0] > 1e-4 * least:  # More coefficients here than points to fix them.
            return False
        inverse = 1.0 / system[row, 0]
        a1, a2, a3, right = system[row, 1], system[row, 2], system[row, 3], system[row, 4]
        l1, l2, l3 = a1 * inverse, a2 * inverse, a3 * inverse
        system[row + 1, 0] -= l1 * a1
        system[row + 1, 1] -= l1 * a2
        system[row + 1, 2] -= l1 * a3
        system[row + 1, 4] -= l1 * right
        system[row + 2, 0] -= l2 * a2
        system[row + 2, 1] -= l2 * a3
        system[row + 2, 4] -= l2 * right
        system[row + 3, 0] -= l3 * a3
        system[row + 3, 4] -= l3 * right
        system[row, 1], system[row, 2], system[row, 3], system[row, 4] = l1, l2, l3, right * inverse
    c1 = c2 = c3 = 0.0
    for row in range(size - 1, -1, -1):
        c0 = system[row, 4] - system[row, 3] * c3 - system[row, 2] * c2 - system[row, 1] * c1
        system[row, 4] = c0
        c1, c2, c3 = c0, c1, c2
    return True


@helper
def subtract_fit(
    time: Floats,
    flux: Floats,
    origin: float,
    rate: float,
    intervals: int,
    edges: Ints,
    system: Floats,
    residual: Floats,
) -> None:
    """Set `residual` to flux minus the solved spline, at every point."""
    width = 1.0 / rate
    for j in range(intervals):
        p0 = p1 = p2 = p3 = 0.0
        for a in range(4):
            coefficient = system[j + a, 4]
            p0 += coefficient * _BASIS[a, 0]
            p1 += coefficient * _BASIS[a, 1]
            p2 += coefficient * _BASIS[a, 2]
            p3 += coefficient * _BASIS[a, 3]
        middle = origin + (j + 0.5) * width
        for i in range(np.uint64(edges[j]), np.uint64(edges[j + 1])):
            v = (time[i] - middle) * rate
            residual[i] = flux[i] - (p0 + v * (p1 + v * (p2 + v * p3)))
