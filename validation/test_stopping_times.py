import pytest

from validation.stopping_times import WEIGHTS, coverage, gessaman, k_threshold


@pytest.mark.parametrize(("make_rule", "d"), [(k_threshold, 1), (gessaman, 2)])
@pytest.mark.parametrize("amplitude", [0, 1])
def test_intervals_cover_without_a_split(make_rule, d, amplitude):
    assert 0.93 <= coverage(make_rule, WEIGHTS["exp(y)"], d, amplitude, replications=200) <= 0.98
