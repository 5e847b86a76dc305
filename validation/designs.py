"""Generated data with a known regression function, shared by checks and benchmarks."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri


def curve(n, seed=0):
    """x uniform, three normal controls, y = sin 6x + 0.3 (w1 + w2 + w3) + N(0, 1)."""
    rng = np.random.default_rng(seed)
    x, w = rng.random(n), rng.normal(size=(3, n))
    y = np.sin(6 * x) + 0.3 * w.sum(axis=0) + rng.normal(size=n)
    return pd.DataFrame({"y": y, "x": x, "w1": w[0], "w2": w[1], "w3": w[2]})


def friedman(n, seed=0):
    """Eight uniform predictors x1 to x8, of which five matter, and noise N(0, 1)."""
    rng = np.random.default_rng(seed)
    x = rng.random((8, n))
    mean = 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]
    columns = {f"x{axis + 1}": values for axis, values in enumerate(x)}
    return pd.DataFrame({"y": mean + rng.normal(size=n), **columns})


@dataclass(frozen=True)
class Design:
    """One predictor, drawn as ``quantile(u)`` for uniform u, and normal noise."""

    n: int
    truth: Callable
    noise: Callable
    quantile: Callable = lambda u: u
    clusters: int | None = None

    def draw(self, rng):
        latent, errors = rng.normal(size=(2, self.n))
        columns = {}
        if self.clusters:
            columns["g"] = g = np.arange(self.n) % self.clusters
            shared = rng.normal(size=(2, self.clusters))[:, g]
            latent, errors = np.sqrt(0.5) * (shared + [latent, errors])
        x = self.quantile(ndtr(latent))
        return pd.DataFrame({"y": self.truth(x) + self.noise(x) * errors, "x": x, **columns})


def _sine(x):
    return np.sin(6 * x)


def _lognormal(u):
    return np.exp(ndtri(u))


DESIGNS = {
    "sine, n = 150": Design(150, _sine, lambda x: 0.5 + x),
    "sine, n = 500": Design(500, _sine, lambda x: 0.5 + x),
    "lognormal x": Design(2000, np.log1p, lambda x: 0.5, _lognormal),
    "narrow peak": Design(2000, lambda x: 2 * np.exp(-400 * (x - 0.5) ** 2), lambda x: 1.0),
}
CLUSTERED = Design(3000, _sine, lambda x: 1.0, clusters=30)
