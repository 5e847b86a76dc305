"""The one way to describe a simulation's data, and one sample from it with its fit."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

import partreg as pr

POPULATION = 100_000


def uniform(rng, n):
    return {"x": rng.random(n)}


def drawn(method, *parameters):
    """Return a sampler of x from one of numpy's distributions."""
    return lambda rng, n: {"x": 1.0 * getattr(rng, method)(*parameters, size=n)}


def normal(rng, mean, data):
    return mean + rng.normal(size=len(mean))


def bernoulli(rng, mean, data):
    return 1.0 * (rng.random(len(mean)) < mean)


def poisson(rng, mean, data):
    return 1.0 * rng.poisson(mean)


def given_noise(rng, mean, data):
    return mean + data.e.to_numpy()


@dataclass(frozen=True, eq=False)
class Design:
    """A known curve, how to draw the other columns and then y, and how to fit.

    With a treatment, the curve is its effect. ``nulls`` are true of the curve: a shape, or the
    degree of a polynomial. ``slope`` is the derivative that ``deriv`` asks for, and ``answer`` the
    true jump, spread or coefficient of the control. Each row is given ``copies`` times.
    """

    n: int
    curve: Callable
    response: Callable = normal
    columns: Callable = uniform
    options: dict = field(default_factory=dict)
    nulls: tuple = ()
    formula: str = "y ~ x"
    deriv: int = 0
    slope: Callable | None = None
    answer: float | None = None
    copies: int = 1

    @property
    def predictors(self):
        return self.formula.removeprefix("y ~ ").split(" + ")

    def truth(self, points):
        return np.asarray((self.slope or self.curve)(points), dtype=float)

    def draw(self, rng):
        data = pd.DataFrame(self.columns(rng, self.n))
        return data.assign(y=self.response(rng, np.asarray(self.curve(data), dtype=float), data))

    def weights(self, rows):
        column = self.options.get("weights")
        return np.ones(len(rows)) if column is None else rows[column].to_numpy()


class Population:
    """Many samples from a design, in order of y. They give the truths that have no closed form."""

    def __init__(self, design):
        self._design = design

    @cached_property
    def rows(self):
        design, rng = self._design, np.random.default_rng(2**40)
        samples = [design.draw(rng) for _ in range(max(POPULATION // design.n, 1))]
        rows = pd.concat(samples).sort_values("y", ignore_index=True)
        return rows.assign(truth=design.truth(rows), weight=design.weights(rows))

    @property
    def mean(self):
        return np.average(self.rows.truth, weights=self.rows.weight)

    def means(self, cell):
        """Return the mean of the curve in each cell, given each row's cell."""
        truth, weight = self.rows.truth.to_numpy(), self.rows.weight.to_numpy()
        return np.bincount(cell, weight * truth) / np.maximum(np.bincount(cell, weight), 1e-300)

    def quantiles(self, cell, wanted, level):
        """Return a quantile of y in each of the wanted cells."""
        y, weight, found = self.rows.y.to_numpy(), self.rows.weight.to_numpy(), []
        for own in (np.flatnonzero(cell == each) for each in wanted):
            below = weight[own].cumsum()
            found.append(y[own[np.searchsorted(below, level * below[-1])]] if len(own) else np.nan)
        return np.array(found)


class Trial:
    """One sample and its fit, which all the outputs share."""

    def __init__(self, design, population, seed):
        self.design, self.population, self._rng = design, population, np.random.default_rng(seed)
        data = design.draw(self._rng)
        self.data = pd.concat([data] * design.copies, ignore_index=True)

    @cached_property
    def results(self):
        return pr.fit(self.design.formula, self.data, **self.design.options)

    @cached_property
    def fresh(self):
        """Another sample, with new clusters if there are any."""
        return self.design.draw(self._rng)

    @cached_property
    def cell_of_population(self):
        return np.asarray(self.results.apply(self.population.rows))

    @cached_property
    def cells(self):
        """The fit's cells, each with the population's mean as ``truth``."""
        cells = self.results.cells
        return cells.assign(truth=self.population.means(self.cell_of_population)[cells.index])
