"""Coverage of a treatment's effects, in cells and on average, by simulation.

``python -m validation.treatment_coverage [replications]`` prints each figure beside its target.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

import partreg as pr
from validation.benchmarks.harness import Line

POPULATION = 200_000


def _normal(rng, n):
    return rng.normal(size=n)


@dataclass(frozen=True)
class Experiment:
    """A randomised treatment whose effect varies with x0, beside a baseline that varies more."""

    n: int
    axes: int = 1
    share: float = 0.5
    noise: Callable = _normal
    clusters: int = 0
    by_cluster: bool = False
    options: dict = field(default_factory=dict)

    @staticmethod
    def effect(x):
        return 2 * np.maximum(x[0] - 0.4, 0) + 0.5

    def draw(self, rng):
        x, w = rng.random((self.axes, self.n)), rng.normal(size=self.n)
        units = self.clusters or self.n
        school = np.arange(self.n) % units
        # Exactly the given share of the rows, or of the clusters, is treated.
        order = rng.permutation(units)[school] / units if self.by_cluster else rng.random(self.n)
        d = order < self.share
        shared = rng.normal(size=units)[school] if self.clusters else 0
        y = np.sin(6 * x[-1]) + d * self.effect(x) + w / 2 + shared / 2
        y += (1 + d / 2) * self.noise(rng, self.n)
        columns = {f"x{axis}": values for axis, values in enumerate(x)}
        return pd.DataFrame({"y": y, "d": d, "w": w, "school": school, **columns})

    def fit(self, frame):
        formula = "y ~ " + " + ".join(f"x{axis}" for axis in range(self.axes))
        cluster = "school" if self.clusters else None
        return pr.fit(formula, frame, treatment="d", cluster=cluster, **self.options)


EXPERIMENTS = {
    "n = 200": Experiment(200),
    "n = 2,000, a control": Experiment(2000, options={"controls": "w"}),
    "one in ten treated": Experiment(1000, share=0.1),
    "t(3) noise": Experiment(1000, noise=lambda rng, n: rng.standard_t(3, n)),
    "40 schools, absorbed": Experiment(2000, clusters=40, options={"absorb": "school"}),
    "40 schools, treated whole": Experiment(2000, clusters=40, by_cluster=True),
    "tree, 4 predictors": Experiment(4000, axes=4),
    "tree, one in ten treated": Experiment(4000, axes=4, share=0.1),
    "tree of 8 leaves": Experiment(1000, axes=4, options={"partition": pr.Tree(leaves=8)}),
}


def effect_coverage(experiment, replications):
    """The shares of 95% intervals that hold a cell's mean effect, and the average effect.

    The third figure is the share of cells that have no interval.
    """
    rng = np.random.default_rng(0)
    population = rng.random((experiment.axes, POPULATION))
    truth, cells_covered, averages_covered, absent = experiment.effect(population), [], [], []
    for _ in range(replications):
        results = experiment.fit(experiment.draw(rng))
        cell, cells = results.partition.assign_columns(population), results.cells
        absent += list(cells.se.isna())
        cells = cells[cells.se.notna()]
        means = (np.bincount(cell, truth) / np.bincount(cell).clip(1))[cells.index]
        cells_covered += list((cells.ci_lower <= means) & (means <= cells.ci_upper))
        average = results.average()
        averages_covered.append(average.ci_lower <= truth.mean() <= average.ci_upper)
    return np.mean(cells_covered), np.mean(averages_covered), np.mean(absent)


def report(replications):
    for name, experiment in EXPERIMENTS.items():
        cells, average, absent = effect_coverage(experiment, replications)
        yield Line(f"effects, {name}: cells", cells, f"{absent:.1%} have none", 0.93, 0.98)
        yield Line(f"effects, {name}: average", average, least=0.93, most=0.98)


if __name__ == "__main__":
    for line in report(int(sys.argv[1]) if sys.argv[1:] else 1000):
        print(line, flush=True)
