"""Cuts of equal mass, against brute force."""

from fractions import Fraction
from itertools import accumulate, pairwise, product

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from partreg.core.cuts import order_statistics
from partreg.core.cuts.equal_mass import _allocate, _isolate_heavy_values, equal_mass_cuts
from partreg.core.moments.atoms import atoms_of

masses = st.lists(st.sampled_from([1, 1, 1, 2, 3, 5, 12, 40]), min_size=2, max_size=12)


def distribution(counts, weighted=False):
    values = np.arange(float(len(counts)))
    return (
        atoms_of(values, counts / np.mean(counts)) if weighted else atoms_of(values.repeat(counts))
    )


@given(st.lists(st.tuples(st.integers(1, 5), st.integers(1, 9)), min_size=2, max_size=4), st.data())
def test_stretches_share_the_cells_with_the_least_sum_of_squares(stretches, data):
    rooms = [room for room, _ in stretches]
    cells = data.draw(st.integers(len(rooms), sum(rooms)))
    counts = [count for room, count in stretches for _ in range(room)]

    def cost(shares):
        pairs = zip(stretches, shares, strict=True)
        return sum(Fraction((room * count) ** 2, share) for (room, count), share in pairs)

    allowed = [s for s in product(*(range(1, room + 1) for room in rooms)) if sum(s) == cells]
    found = tuple(_allocate(distribution(counts), cells, [0, *accumulate(rooms)]))
    assert found in allowed and cost(found) == min(map(cost, allowed))


def test_a_second_cell_goes_where_it_gains_more_than_a_third():
    # A third cell for a mass of 30 gains 150. A second gains 144.5 for 17, and 162 for 18.
    for mass, shares in ((17, [3, 1]), (18, [2, 2])):
        assert _allocate(distribution([10, 10, 10, 9, mass - 9]), 4, [0, 3, 5]) == shares


@settings(max_examples=150)
@given(masses, st.integers(1, 9), st.booleans())
@example([1, 30, 1, 40, 1], 4, False)
@example([1, 5, 1, 1], 3, True)
def test_values_stand_alone_heaviest_first_while_they_outweigh_the_rest(counts, cells, weighted):
    cells = min(cells, len(counts) - 1)
    cut, rest, open_cells, waiting = {0, len(counts)}, sum(counts), cells, range(len(counts))
    while open_cells > 1 and (heavy := [v for v in waiting if counts[v] * open_cells > rest]):
        waiting = [value for value in waiting if value not in heavy]
        for value in sorted(heavy, key=lambda value: -counts[value]):
            if len(cut | {value, value + 1}) <= cells + 1:
                cut |= {value, value + 1}
                rest, open_cells = rest - counts[value], open_cells - 1
    assert _isolate_heavy_values(distribution(counts, weighted), cells, {0, len(counts)}) == cut


@settings(max_examples=150)
@given(masses, st.integers(1, 9), st.booleans())
def test_each_stretch_is_cut_at_its_type_2_quantiles(counts, cells, weighted):
    atoms, cells, edges = distribution(counts, weighted), min(cells, len(counts) - 1), []
    bounds = sorted(_isolate_heavy_values(atoms, cells, {0, len(counts)}))
    for (start, stop), share in zip(pairwise(bounds), _allocate(atoms, cells, bounds), strict=True):
        running, last = list(accumulate(counts[start:stop])), -1
        for j in range(1, share + 1):
            target = Fraction(j * running[-1], share)
            wanted = next(i for i, total in enumerate(running) if total >= target)
            last = min(max(wanted, last + 1), len(running) - 1 - share + j)
            edges.append(start + last + (0 if last == wanted and running[last] > target else 0.5))
    assert equal_mass_cuts(atoms, cells)[1].tolist() == edges[:-1]


@given(masses, st.integers(1, 9))
def test_the_quick_cuts_are_the_same_unless_a_value_is_heavy(counts, cells):
    edges = order_statistics.quantile_edges(np.arange(float(len(counts))).repeat(counts), cells)
    assert (edges is None) == (max(counts) > sum(counts) // cells)
    if edges is not None and cells < len(counts):
        assert edges.tolist() == equal_mass_cuts(distribution(counts), cells)[1].tolist()


@pytest.mark.parametrize(("low", "high"), [(-900, -700), (5, 5.001)])
def test_the_histogram_leaves_few_values_to_sort(low, high):
    values, ranks = np.random.default_rng(0).uniform(low, high, 40_000), np.array([0, 99, 39_999])
    kept, places = order_statistics._near_ranks(values, np.sort(values[::9]), ranks, 1000)
    assert np.sort(kept)[places].tolist() == np.sort(values)[ranks].tolist()
    assert len(kept) < 100


def test_the_histogram_puts_outliers_in_its_end_buckets():
    bucket = np.empty(5, dtype=np.uint16)
    counts = order_statistics._histogram(np.array([-9, 1, 1.9, 2, 1e9]), 1.0, 2.0, bucket)
    assert bucket.tolist() == [0, 0, 1, 2, len(counts) - 1]
    assert counts.tolist() == np.bincount(bucket).tolist()
