"""The default estimator along dependent and deterministic sequences, and Theorem 2's splice."""

from itertools import combinations

import numpy as np
import pytest

from partreg.sequences.sequence import StableSequence
from validation.splice import distance_from_limit, splice
from validation.stable_sequences import GRID, SEQUENCES, errors, rotation


@pytest.mark.parametrize("sequence", SEQUENCES)
def test_error_falls_and_stays_near_the_best_level(sequence):
    default, best = errors(sequence, [1000, 5000, 25_000], repeats=20)
    assert (default[1:] < 0.6 * default[:-1]).all()
    assert (default <= 1.3 * best).all()


def test_the_papers_estimator_stalls_where_the_default_learns():
    path = rotation(50_000, np.random.default_rng(0))
    paper = StableSequence(path.variation, "stopping").update(path.x, path.y)
    with pytest.warns(UserWarning, match="stalled"):
        assert path.error(paper.predict(path.law)) > 0.4
    default = StableSequence(path.variation).update(path.x, path.y)
    assert path.error(default.predict(path.law)) < 0.001


@pytest.fixture(scope="module")
def spliced():
    """A bound too large to bind stands for a procedure that is given none."""
    return splice(StableSequence(1e9), blocks=6)


def test_an_estimator_without_a_bound_never_settles(spliced):
    for first, second in combinations(spliced.estimates, 2):
        assert np.mean((first - second) ** 2) > 0.15
    assert all(np.mean((estimate - 0.5) ** 2) > 0.1 for estimate in spliced.estimates)


def test_the_spliced_sequence_stays_stable(spliced):
    """Block k can move an interval's average by its share of the points, over 2^(k + 1)."""
    starts, ends = np.array([0, *spliced.ends[:-1]]), np.array(spliced.ends)
    for n in np.geomspace(ends[0], ends[-1], 25).astype(int):
        frequency, response = distance_from_limit(spliced.x[:n], spliced.y[:n])
        shares = (np.clip(n, starts, ends) - starts) / n
        assert frequency < np.log2(n) / n
        assert response < shares @ 0.5 ** np.arange(2, 8) + np.log2(n) / n
    assert response < 0.01


def test_a_true_bound_settles_on_the_same_sequence(spliced):
    bounded = StableSequence(0.1).update(spliced.x, spliced.y)
    assert np.mean((bounded.predict(GRID) - 0.5) ** 2) < 0.001


def test_the_splice_reports_an_estimator_that_fails_sooner():
    with pytest.raises(RuntimeError, match="function 2"):
        splice(StableSequence(0.3), blocks=3, longest=5000)
