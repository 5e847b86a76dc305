import math

import pytest

from partreg.theory import Fixed, Intervals, Piecewise, ShiftedCubes, Trees, Voronoi


def test_bounds_follow_their_formulas():
    # Three intervals cut n points in 1 + (n - 1) + C(n - 1, 2) ways.
    n, ways = 40_000, 1 + 39_999 + math.comb(39_999, 2)
    functions = Piecewise(Intervals(3), envelope=2)
    assert functions.log_covering_bound(n, 0.3) == pytest.approx(math.log(ways * 7**3))
    expected = 8 * ways * 23**3 * math.exp(-n * 0.7**2 / 512)
    assert functions.deviation_bound(n, 0.7) == pytest.approx(expected, rel=1e-9, abs=0)
    summed = functions.deviation_bound(n, 0.7, summed=True)
    assert summed == pytest.approx(2**3 * expected, rel=1e-9, abs=0)
    assert functions.deviation_bound(100, 0.7) == 1


def test_a_class_of_ones_own_and_a_radius():
    functions = Piecewise(ShiftedCubes(0.5), covering=lambda epsilon: epsilon**-2, radius=1)
    assert functions.log_covering_bound(10, 0.1) == pytest.approx(math.log(10 * 100**5))
    assert Piecewise(Fixed(4), covering=lambda _: 1).log_covering_bound(10, 0.1) == 0


@pytest.mark.parametrize("family", [Intervals(10**6), Voronoi(300, 5), Trees(1000, 8), Fixed(1)])
@pytest.mark.parametrize("summed", [False, True])
def test_sample_size_is_the_least_that_suffices(family, summed):
    functions = Piecewise(family)
    n = functions.sample_size(0.05, 0.01, summed=summed)
    at, before = (functions.log_deviation_bound(m, 0.05, summed=summed) for m in (n, n - 1))
    assert at <= math.log(0.01) < before
    assert math.isfinite(functions.log_deviation_bound(10**12, 0.05, summed=summed))


def test_sample_size_in_closed_form():
    one_function = Piecewise(Fixed(1), covering=lambda _: 1)
    assert one_function.sample_size(0.1) == math.ceil(12_800 * math.log(160))
    assert one_function.sample_size(100) == 1
    assert one_function.sample_size(20) == 2


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Piecewise("intervals"), "family must"),
        (lambda: Piecewise(Fixed(1), envelope=0), "envelope must"),
        (lambda: Piecewise(Fixed(1), covering=3), "covering must"),
        (lambda: Piecewise(ShiftedCubes(1)), "give a radius"),
        (lambda: Piecewise(Fixed(1), covering=lambda _: 0.5).sample_size(1), "at least 1"),
        (lambda: Piecewise(Fixed(1), covering=lambda _: math.inf).sample_size(1), "finite"),
        (lambda: Piecewise(Fixed(1)).log_covering_bound(5, 0), "epsilon must"),
        (lambda: Piecewise(Fixed(1)).deviation_bound(5, -1), "t must"),
        (lambda: Piecewise(Fixed(1)).sample_size(1e-200), "t must"),
        (lambda: Piecewise(Fixed(1)).sample_size(0.1, alpha=1), "alpha must"),
    ],
)
def test_bad_arguments_are_named(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()
