import numpy as np
import pytest

from partreg.rules.gessaman import Gessaman
from partreg.rules.size_search import search_size
from partreg.rules.size_search.cross_validation import SEARCH_ROWS
from validation.training import leave_out_errors, training_set


def boxes(rows, size):
    return Gessaman(size).build(rows)


def size_of(x, y, weights=None, **options):
    return search_size(training_set(x, y, weights, **options), boxes, per_axis=True)


def wave(n, d=1, noise=1.0, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random((d, n))
    return x, np.sin(6 * x).sum(axis=0) + noise * rng.normal(size=n)


@pytest.mark.parametrize(
    ("degree", "cluster_size"), [(0, None), (1, None), (2, None), (0, 7), (1, 1)]
)
@pytest.mark.parametrize("chunk", [100, 10_000])
def test_leave_out_errors_equal_those_of_refitting(degree, cluster_size, chunk, monkeypatch):
    monkeypatch.setattr("partreg.core.support.parallel.CHUNK_ROWS", chunk)
    x, y = wave(240, d=2)
    weights, cell = 0.5 + np.arange(240) % 5, (np.arange(240) % 3).astype(np.int32)
    group = np.arange(240) // (cluster_size or 1)
    clusters = group if cluster_size else None
    training = training_set(x + 1e3, y, weights, degree=degree, clusters=clusters)
    design = np.array(
        [x[0] ** a * x[1] ** b for a in range(degree + 1) for b in range(degree + 1 - a)]
    ).T
    expected = []
    for i in range(240):
        root = np.sqrt(weights) * (cell == cell[i]) * (group != group[i])
        fitted = np.linalg.lstsq(design * root[:, np.newaxis], y * root)[0]
        expected.append(y[i] - design[i] @ fitted)
    np.testing.assert_allclose(leave_out_errors(training, cell, 3), expected, atol=1e-8)


def test_a_row_that_its_cell_cannot_predict_has_no_error():
    cell = np.array([0, 1, 1, 2, 2, 2], dtype=np.int32)
    x, y = np.arange(6), [1, 4, 2, 8, 5, 7]
    for options, lone in [
        ({}, 1),
        ({"degree": 1}, 3),
        ({"clusters": np.array([0, 1, 1, 2, 3, 4])}, 3),
        ({"clusters": np.arange(6), "degree": 1}, 3),
    ]:
        errors = leave_out_errors(training_set(x, y, **options), cell, 3)
        assert np.isnan(errors).tolist() == [True] * lone + [False] * (6 - lone)


@pytest.mark.parametrize("n", [5_000, 400_000])
def test_the_size_is_near_the_closed_form_optimum(n):
    # The error of k equal cells is E m'(x)^2 / (12 k^2) + k / n.
    best = (n * (18 + 1.5 * np.sin(12)) / 6) ** (1 / 3)
    assert 0.7 < size_of(*wave(n)) / best < 1.4


def test_a_higher_degree_needs_fewer_cells():
    sizes = [size_of(*wave(5000, d=2, noise=0.3), degree=degree) for degree in (0, 1, 3)]
    assert sizes[0] > sizes[1] > sizes[2]


def test_fine_waves_are_found():
    x, y = wave(5000)
    assert size_of(x, y - np.sin(6 * x[0]) + np.sin(120 * x[0])) > 80


def test_the_size_grows_on_pure_noise_and_is_bounded_without_noise():
    rng = np.random.default_rng(0)
    assert size_of(rng.random(70_000), np.zeros(70_000)) >= 3
    for n in (200, 50_000):
        assert n**0.8 / 2 < size_of(*wave(n, noise=0)) <= n**0.8


@pytest.mark.parametrize("copies", [20, 200])
def test_copies_of_a_row_in_its_cluster_add_no_cells(copies):
    x, y = wave(400)
    repeated = np.repeat(x, copies), np.repeat(y, copies)
    clustered = size_of(*repeated, clusters=np.repeat(np.arange(400), copies))
    assert 0.5 < clustered / size_of(x, y) < 2
    assert size_of(*repeated) > 10 * clustered


def test_weights_and_the_adjusted_response_are_what_counts():
    x, y = wave(4000, noise=0.2)
    spoilt = np.where(np.arange(4000) % 2, y, 100 * np.random.default_rng(1).normal(size=4000))
    plain = size_of(x, y)
    assert size_of(x, spoilt, adjusted_y=y) == plain
    assert size_of(x, spoilt) < plain / 3
    assert 0.5 < size_of(x, spoilt, np.where(np.arange(4000) % 2, 1, 1e-9)) / plain < 1.5


@pytest.mark.parametrize("decimals", [1, 12])
def test_the_subsample_ignores_row_order_and_units(decimals):
    x, y = wave(SEARCH_ROWS + 5000, d=2)
    x, order = x.round(decimals), np.random.default_rng(1).permutation(len(y))

    def searched(x, y):
        seen = []
        search_size(training_set(x, y), lambda rows, size: seen.append(rows) or boxes(rows, size))
        return seen[0]

    first, second = searched(x, y), searched(x[:, order], 1000 * y[order] + 5)
    assert first.n == SEARCH_ROWS
    np.testing.assert_array_equal(first.x, second.x)
    np.testing.assert_allclose(1000 * first.y + 5, second.y)


def test_few_distinct_values_get_a_cell_each():
    x, y = wave(3000, noise=0.1)
    x = np.floor(5 * x)
    assert 5 <= size_of(x, y) <= 6


@pytest.mark.parametrize("n", [1, 2, 3])
@pytest.mark.parametrize("degree", [0, 2])
def test_tiny_samples_get_one_cell(n, degree):
    assert size_of(*wave(n, d=2), degree=degree) == 1


def test_the_risk_of_each_size_is_recorded():
    x, y = wave(1000)
    training = training_set(x, y)
    size = search_size(training, boxes)
    assert size in size.curve
    assert size.curve[1] == pytest.approx(y.var() * (1000 / 999) ** 2)


def test_too_many_terms_are_refused_before_the_search():
    with pytest.raises(ValueError, match="needs 24,310 terms"):
        size_of(*wave(100, d=9), degree=8)
