"""Coverage of jumps beside rdrobust's, and of the spread of a sort, by simulation.

``python -m validation.jump_and_sort_coverage [replications]`` prints each figure beside its target.
"""

import sys

import numpy as np
import pandas as pd
from numpy.polynomial.polynomial import polyval
from scipy.signal import lfilter

import partreg as pr
from validation.benchmarks.harness import Line
from validation.peers import rdrobust

# Quintics on each side, fitted to Lee's elections and to Ludwig and Miller's Head Start counties,
# as in Calonico, Cattaneo and Titiunik (2014).
LEE = [0.48, 1.27, 7.18, 20.21, 21.54, 7.33], [0.52, 0.84, -3.00, 7.99, -9.01, 3.56]
HEAD_START = [3.71, 2.30, 3.28, 1.45, 0.23, 0.03], [0.26, 18.49, -54.81, 74.30, -45.02, 9.83]


def _rows(generator, curves, n):
    x = 2 * generator.beta(2, 4, n) - 1
    mean = np.where(x < 0, polyval(x, curves[0]), polyval(x, curves[1]))
    return pd.DataFrame({"x": x, "y": mean + generator.normal(0, 0.1295, n)})


def _fuzzy(generator):
    data = _rows(generator, LEE, 2000)
    keen = generator.random(len(data))
    data["d"] = 1.0 * (keen < 0.2 + 0.55 * (data.x >= 0))
    return data.assign(y=data.y - 0.04 * (data.x >= 0) + 0.3 * data.d + 0.2 * keen)


def _clustered(generator):
    data = _rows(generator, LEE, 2000).assign(g=generator.integers(0, 50, 2000))
    data["z"] = generator.normal(size=2000)
    return data.assign(y=data.y + generator.normal(0, 0.07, 50)[data.g] + 0.1 * data.z)


def _rounded(generator):
    x = generator.integers(-40, 40, 3000) / 40
    return pd.DataFrame({"x": x, "y": np.sin(2 * x) + (x >= 0) + generator.exponential(size=3000)})


# Each design's rows, its true jump, and the options of the fit and of the jump.
JUMPS = {
    "Lee": (lambda g: _rows(g, LEE, 500), 0.04, {}, {}),
    "Head Start": (lambda g: _rows(g, HEAD_START, 500), -3.45, {}, {}),
    "kink": (lambda g: _rows(g, LEE, 2000), -0.43, {}, {"deriv": 1}),
    "fuzzy": (_fuzzy, 0.3, {}, {"fuzzy": "d"}),
    "clusters and a control": (_clustered, 0.04, {"cluster": "g", "controls": "z"}, {}),
    "80 values of x, skewed noise": (_rounded, 1.0, {}, {}),
}


def jump_lines(name, replications):
    draw, truth, options, asked = JUMPS[name]
    found = []
    for number in range(replications):
        data = draw(np.random.default_rng([17, number]))
        fit = pr.fit("y ~ x", data, partition=pr.EqualCount(2, breaks=[0]), **options)
        columns = {"cluster": "g", "covs": "z", "fuzzy": "d"}
        peer = {option: data[column] for option, column in columns.items() if column in data}
        found += [
            fit.jump(**asked).iloc[0],
            rdrobust(data.y, data.x, deriv=asked.get("deriv"), **peer),
        ]
    table = pd.DataFrame(found)
    covered = ((table.ci_lower <= truth) & (truth <= table.ci_upper)).to_numpy().reshape(-1, 2)
    (ours, theirs), chance = (
        covered.mean(axis=0),
        2 * np.diff(1.0 * covered).std() / replications**0.5,
    )
    detail = f"rdrobust {theirs:.3f}, less two standard errors of the difference"
    yield Line(f"jump, {name}: coverage", ours, detail, least=round(theirs - chance, 3))
    for label, column, limits in (
        ("width", "se", (None, 1.05)),
        ("bandwidth", "bandwidth", (0.85, 1.15)),
    ):
        ratio = np.divide(*np.median(table[column].to_numpy().reshape(-1, 2), axis=0))
        yield Line(f"jump, {name}: {label} over rdrobust's", ratio, "", *limits)


def _panel(generator, periods, persistence):
    """Return 40 firms whose returns load on a factor by their rank, so that the spread is 0.3."""
    factor = lfilter([1], [1, -persistence], generator.standard_t(5, periods + 50))[50:]
    month, size = np.arange(periods).repeat(40), generator.lognormal(size=(periods, 40))
    fifth = size.argsort(axis=1).argsort(axis=1).ravel() // 8
    ret = fifth / 4 * (0.3 + factor[month]) + 2 * generator.standard_t(4, len(month))
    cap = generator.lognormal(size=len(month))
    return pd.DataFrame({"month": month, "size": size.ravel(), "ret": ret, "cap": cap})


# Each design's periods, the autocorrelation of its factor, and its weights.
SORTS = {
    "24 periods": (24, 0.0, None),
    "120 periods, value-weighted": (120, 0.1, "cap"),
    "120 periods, autocorrelation 0.3": (120, 0.3, None),
    "600 periods, autocorrelation 0.3": (600, 0.3, None),
}


def sort_lines(name, replications):
    periods, persistence, weights = SORTS[name]
    rule, covered = pr.EqualCount(5, within="month", weighted=False), []
    for number in range(replications):
        data = _panel(np.random.default_rng([17, number]), periods, persistence)
        found = pr.fit("ret ~ size", data, partition=rule, weights=weights).spread()
        covered.append(found.ci_lower <= 0.3 <= found.ci_upper)
    yield Line(f"spread, {name}: coverage", np.mean(covered), least=0.93, most=0.98)


def report(replications):
    for name in SORTS:
        yield from sort_lines(name, replications)
    for name in JUMPS:
        yield from jump_lines(name, replications)


if __name__ == "__main__":
    for line in report(int(sys.argv[1]) if sys.argv[1:] else 1000):
        print(line, flush=True)
