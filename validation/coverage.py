"""Coverage of intervals and bands, and the size and power of tests, by simulation.

``python dev.py coverage [replications]`` prints each figure beside its target.
"""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd

import partreg as pr
from validation.benchmarks.harness import Line
from validation.designs import CLUSTERED, DESIGNS
from validation.peers import quietly

ALL_DESIGNS = DESIGNS | {"30 clusters": CLUSTERED}
LEVELS = np.linspace(0.025, 0.975, 39)


def fit(design, data, **options):
    return pr.fit("y ~ x", data, cluster="g" if design.clusters else None, **options)


def samples(design, replications, seed):
    return (design.draw(np.random.default_rng([seed, number])) for number in range(replications))


def coverage(design, replications, seed=0, **options):
    """Return the coverage of intervals at quantiles of x, of the band, and its median width."""
    points = pd.DataFrame({"x": design.quantile(LEVELS)})
    truth, found = design.truth(points.x.to_numpy()), []
    for data in samples(design, replications, seed):
        results = fit(design, data, **options)
        lower, upper = results.get_prediction(points).conf_int().T
        band = results.conf_band()
        curve = design.truth(band.x.to_numpy())
        covered = ((band.lower <= curve) & (curve <= band.upper)).all()
        width = (band.upper - band.lower).median()
        found.append([np.mean((lower <= truth) & (truth <= upper)), covered, width])
    found = np.array(found)
    return found[:, 0].mean(), found[:, 1].mean(), np.median(found[:, 2])


def binsreg_width(design, replications, seed=0):
    from binsreg import binsreg

    widths = []
    for data in samples(design, replications, seed):
        band = quietly(binsreg, "y", "x", data=data, cb=True, simsseed=0).data_plot[0].cb
        widths.append((band.cb_r - band.cb_l).median())
    return np.median(widths)


def rejections(design, test, replications, seed=0, **options):
    """Return how often ``test(results)`` rejects at 5%."""
    fits = (fit(design, data, **options) for data in samples(design, replications, seed))
    return np.mean([test(results).pvalue <= 0.05 for results in fits])


def group_rejections(design, gap, replications, seed=0):
    """Return how often ``compare`` rejects, when half of the rows are raised by ``gap``."""
    rejected = []
    for data in samples(design, replications, seed):
        data["half"] = np.arange(len(data)) * 2 // len(data)
        data["y"] += gap * data["half"]
        rejected.append(fit(design, data, by="half").compare().pvalue <= 0.05)
    return np.mean(rejected)


# Each test, with a curve on the boundary of its null. The designs' own curves break them all,
# except that log(1 + x) is increasing.
TESTS = {
    "linear": (lambda results: results.test_polynomial(1), lambda x: x),
    "decreasing": (lambda results: results.test_shape("decreasing"), lambda x: 0 * x),
    "convex": (lambda results: results.test_shape("convex"), lambda x: x),
}


def report(replications):
    few = max(replications // 5, 1)
    for name, design in ALL_DESIGNS.items():
        pointwise, band, width = coverage(design, replications)
        yield Line(f"{name}: pointwise coverage", pointwise, least=0.93, most=0.98)
        yield Line(f"{name}: band coverage", band, least=0.93, most=0.98)
        if not design.clusters:
            ratio = width / binsreg_width(design, few)
            yield Line(f"{name}: band width over binsreg's", ratio, most=1.3)
        for null, (test, curve) in TESTS.items():
            size = rejections(replace(design, truth=curve), test, replications)
            power = rejections(design, test, few)
            yield Line(f"{name}: size, {null}", size, f"power {power:.2f}", most=0.07)
        size, power = group_rejections(design, 0, replications), group_rejections(design, 1, few)
        yield Line(f"{name}: size, equal groups", size, f"power {power:.2f}", most=0.07)


if __name__ == "__main__":
    missed = 0
    for line in report(int(sys.argv[1]) if sys.argv[1:] else 1000):
        print(line, flush=True)
        missed += not line.met
    sys.exit(bool(missed))
