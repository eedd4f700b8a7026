"""One least-squares fit of a cubic B-spline on equal intervals.

Within an interval every basis function is a cubic in the coordinate v, which runs from -1/2 to 1/2.
So the normal equations need only eleven sums per interval, its moments: v^0..v^6 and y v^0..y v^3.
A point joins or leaves the fit by being added to or taken from them.

Throughout, `origin` is the time of the first knot and `rate` is the number of intervals per day.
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
    """Sets `edges[j]` to the index of the first point in interval j.

    Points before the first knot or after the last belong to the first or the last interval.
    """
    count = time.size
    edges[0] = edge = stride = 0
    for j in range(1, intervals):
        knot, previous_edge = origin + j / rate, edge
        # The cadence is regular, so an interval nearly always has as many points as the one before.
        edge = min(edge + stride, count)
        while edge > previous_edge and time[edge - 1] >= knot:
            edge -= 1
        while edge < count and time[edge] < knot:
            edge += 1
        edges[j], stride = edge, edge - previous_edge
    edges[intervals] = count


@helper
def add_points(
    time: Floats, flux: Floats, start: int, stop: int, middle: float, rate: float, sign: float, sums: Floats
) -> None:
    """Adds the points `start:stop` to the moments `sums` of the interval centred on the time `middle`.

    With a `sign` of -1 instead of 1, it takes them out.
    """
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
    """Solves for the spline's coefficients, and leaves them in the last column of `system`.

    Returns False if the data do not determine them.
    """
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

    # This is the original AstroNet's test for a basis function with no data under it.
    min_diagonal = 1e-10 * points / size
    for row in range(size):
        if not system[row, 0] > min_diagonal:
            return False
    # This is a banded Cholesky factorisation in the form without square roots, then back-substitution.
    for row in range(size):
        # A vanishing pivot means that there are more coefficients here than points to determine them.
        if not system[row, 0] > 1e-4 * min_diagonal:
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
    """Sets `residual` to flux minus the solved spline, at every point."""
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
