"""Stable sequences that are not independent samples, and the error of estimates along them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import ndtri

from partreg.sequences.sequence import StableSequence

GOLDEN = (np.sqrt(5) - 1) / 2
GRID = (np.arange(20_011) + 0.5) / 20_011
ATOMS = np.array([-3.7, 0.0, 0.1, 0.11, 2.0, 40.0])


@dataclass(frozen=True)
class Path:
    """A sequence, its limiting regression, and equally likely points of its limiting law."""

    x: np.ndarray
    y: np.ndarray
    truth: Callable
    law: np.ndarray
    variation: float | Callable

    def error(self, estimate):
        return np.mean((estimate - self.truth(self.law)) ** 2)


def _path(x, truth, law, variation, rng):
    return Path(x, truth(x) + rng.uniform(-0.5, 0.5, len(x)), truth, law, variation)


def _wave(x):
    return np.sin(2 * np.pi * x)


def radical_inverse(index):
    """The binary digits of each index, mirrored about the point."""
    return sum(((index >> digit) & 1) / 2.0 ** (digit + 1) for digit in range(32))


def rotation(n, rng):
    return _path((rng.random() + GOLDEN * np.arange(n)) % 1, _wave, GRID, 4.1, rng)


def van_der_corput(n, rng):
    return _path(radical_inverse(np.arange(1, n + 1)), _wave, GRID, 4.1, rng)


def autoregression(n, rng):
    """A normal AR(1) with coefficient 0.9: unbounded, and with a bound that is a function."""
    shocks = rng.normal(size=n) * np.append(1, np.full(n - 1, np.sqrt(1 - 0.9**2)))
    x = lfilter([1], [1, -0.9], shocks)
    return _path(x, lambda x: np.sin(2 * x), ndtri(GRID), lambda i: 4 * i + 0.1, rng)


def markov_chain(n, rng):
    """A lazy walk round a ring of six atoms, two of which are close together."""
    steps = rng.choice([-1, 0, 1], size=n, p=[0.1, 0.7, 0.2])
    return _path(ATOMS[np.cumsum(steps) % 6], lambda x: np.cos(150 * x), ATOMS, 12.0, rng)


def mixture(n, rng):
    """One coin toss picks the curve and the range for all time: stationary, but not ergodic."""
    truth, shift = (_wave, 0) if rng.random() < 0.5 else (np.square, 0.5)
    return _path(shift + rng.random(n), truth, shift + GRID, 4.1, rng)


def heavy_tails(n, rng):
    """Cauchy x, whose outermost cells never fill."""
    law = np.tan(np.pi * (GRID - 0.5))
    return _path(rng.standard_cauchy(n), np.arctan, law, np.pi, rng)


SEQUENCES = [rotation, van_der_corput, autoregression, markov_chain, mixture, heavy_tails]


def cell_means(x, y, level, new):
    """The estimate at one level, found directly. An empty cell takes the nearest one's mean."""
    means = pd.Series(y).groupby(np.ceil(x * 2.0**level)).mean()
    centres = means.index.to_numpy() - 0.5
    return means.to_numpy()[np.searchsorted((centres[1:] + centres[:-1]) / 2, new * 2.0**level)]


def errors(sequence, sizes, repeats):
    """Return the default's mean error at each size, and that of each path's best level."""
    found = np.empty((repeats, len(sizes), 2))
    for repeat in range(repeats):
        path = sequence(sizes[-1], np.random.default_rng(repeat))
        estimator = StableSequence(path.variation)
        for column, n in enumerate(sizes):
            estimator.update(path.x[estimator.nobs : n], path.y[estimator.nobs : n])
            fixed = (cell_means(path.x[:n], path.y[:n], k, path.law) for k in range(-2, 13))
            default = path.error(estimator.predict(path.law))
            found[repeat, column] = default, min(map(path.error, fixed))
    return found.mean(axis=0).T
