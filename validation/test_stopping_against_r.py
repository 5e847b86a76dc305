"""The paper's estimator against a direct transcription in R, at every time."""

from pathlib import Path

import numpy as np
import pytest

from partreg.sequences.sequence import StableSequence
from validation.live_r import r

SOURCE = str(Path(__file__).with_name("stopping.R"))


def sine(rng):
    x = rng.random(300)
    return x, np.sin(2 * np.pi * x) + rng.uniform(-0.5, 0.5, 300), 4.1, 0


def noise_that_settles(rng):
    return rng.uniform(-1, 1, 400), rng.uniform(-1, 1, 400), 0.4, 0


def several_windows(rng):
    x = rng.normal(scale=2, size=250)
    return x, 0.3 * x + rng.normal(scale=0.2, size=250), 0.05, 0.35


def binary_ties_on_edges(rng):
    x = rng.integers(-8, 9, 200) / 4
    return x, rng.random(200) < 0.3 + 0.1 * x, 0.25, 0.5


def atoms_that_never_stall(rng):
    x = rng.choice([-1.0, 0.0, 0.3, 1.0], 45)
    return x, x + rng.uniform(-0.1, 0.1, 45), 4.0, 0


def far_from_the_origin(rng):
    return 9 + 3 * rng.random(100), rng.normal(size=100), 3.0, 0


@pytest.mark.filterwarnings("ignore:the stopping method has stalled")
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "case",
    [
        sine,
        noise_that_settles,
        several_windows,
        binary_ties_on_edges,
        atoms_that_never_stall,
        far_from_the_origin,
    ],
)
def test_every_stopping_time_and_estimate(case, seed):
    x, y, intercept, slope = case(np.random.default_rng(seed))
    at = np.concatenate([x[:60], np.linspace(-3, 3, 49)])
    expected = r(
        """
        source(file, local = TRUE)
        tau <- stopping_times(x, y, function(i) intercept + slope * i)
        list(tau = tau, estimates = estimates(x, y, tau, at))
        """,
        file=SOURCE,
        x=x,
        y=y,
        at=at,
        intercept=intercept,
        slope=slope,
    )
    assert 2 < len(expected["tau"]) < 50  # R's cell numbers are exact below 2^53.
    alpha = (lambda i: intercept + slope * i) if slope else intercept
    stream = StableSequence(alpha, "stopping")
    found = [stream.update(*point).predict(at) for point in zip(x, y, strict=True)]
    np.testing.assert_allclose(found, expected["estimates"], rtol=0, atol=1e-12)
    np.testing.assert_array_equal(stream.stopping_times, expected["tau"])
    at_once = StableSequence(alpha, "stopping").update(x, y)
    np.testing.assert_array_equal(at_once.stopping_times, expected["tau"])
