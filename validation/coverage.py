"""Coverage of intervals and bands, and the size and power of tests, by simulation.

``python dev.py coverage [replications] [pattern]`` prints each figure beside its target, for the
designs whose name matches. The method was tuned on one set of designs, and not on the other.
"""

import re
import sys
from dataclasses import replace

import numpy as np
import pandas as pd

import partreg as pr
from validation import hard_designs, real_designs
from validation.benchmarks.harness import Line
from validation.designs import CLUSTERED, DESIGNS
from validation.peer_bands import binsreg_band, mgcv_band

LEVELS = np.linspace(0.025, 0.975, 39)
ROUNDING = 1e-9


def _smooth(design):
    """Return one of the smooth designs in the form that the others have."""
    return hard_designs.HardDesign(
        design.n,
        lambda points: design.truth(points.x.to_numpy()),
        lambda rng, mean, data: mean + data.e.to_numpy(),
        lambda rng, n: replace(design, truth=np.zeros_like).draw(rng).rename(columns={"y": "e"}),
        {"cluster": "g"} if design.clusters else {},
    )


SMOOTH = {name: _smooth(design) for name, design in (DESIGNS | {"30 clusters": CLUSTERED}).items()}
SETS = {
    "tuning, smooth": SMOOTH,
    "tuning, real": real_designs.real_designs(real_designs.TUNING),
    "tuning, hard": hard_designs.TUNING,
    "set aside, real": real_designs.real_designs(real_designs.SET_ASIDE),
    "set aside, hard": hard_designs.SET_ASIDE,
}


def samples(design, replications, seed=0):
    return (design.draw(np.random.default_rng([seed, number])) for number in range(replications))


def fit(design, data, **options):
    return pr.fit(design.formula, data, **design.options | options)


def central_width(band, x):
    """Return a band's median width over the central 95% of the rows."""
    return np.median(np.interp(np.quantile(x, LEVELS), band.x, band.upper - band.lower))


def rejects(results, null):
    """Test a shape, or a polynomial's degree, at the 5% level."""
    test = results.test_shape if isinstance(null, str) else results.test_polynomial
    return test(null).pvalue <= 0.05


def simulate(design, replications, seed=0):
    """Return the coverage of pointwise intervals and bands, the width, and each true null's size.

    A missing limit counts as a failure to cover.
    """
    predictors, found = re.findall(r"\w+", design.formula)[1:], []

    def covers(points, lower, upper):
        truth = design.truth(points)
        return (lower - ROUNDING <= truth) & (truth <= upper + ROUNDING)

    for data in samples(design, replications, seed):
        results, ranks = fit(design, data), np.rint(LEVELS * (len(data) - 1)).astype(int)
        points = data[predictors].sort_values("x").iloc[ranks]
        limits = results.get_prediction(points, design.deriv).conf_int()
        run = {"pointwise": covers(points, *limits.T).mean()}
        if len(predictors) <= 2:
            band = results.conf_band(deriv=design.deriv)
            run["band"] = covers(band, band.lower, band.upper).all()
            run["width"] = central_width(band, data.x) if len(predictors) == 1 else np.nan
        found.append(run | {f"size, {null}": rejects(results, null) for null in design.nulls})
    table = pd.DataFrame(found).astype(float)
    return table.mean().to_dict() | table.filter(["width"]).median().to_dict()


def rejections(design, null, replications, seed=0):
    return np.mean([rejects(fit(design, d), null) for d in samples(design, replications, seed)])


def group_rejections(design, gap, replications, seed=0):
    """Return how often ``compare`` rejects, when half of the rows are raised by ``gap``."""
    rejected = []
    for data in samples(design, replications, seed):
        data["half"] = np.arange(len(data)) * 2 // len(data)
        data["y"] += gap * data["half"]
        rejected.append(fit(design, data, by="half").compare().pvalue <= 0.05)
    return np.mean(rejected)


# A curve on the boundary of each null. The smooth designs' own curves break them all.
BOUNDARIES = {1: lambda d: d.x, "decreasing": lambda d: 0 * d.x, "convex": lambda d: d.x}


def _test_lines(name, design, replications):
    few = max(replications // 5, 1)
    for null, curve in BOUNDARIES.items():
        size = rejections(replace(design, curve=curve), null, replications)
        power = rejections(design, null, few)
        yield Line(f"{name}: size, {null}", size, f"power {power:.2f}", most=0.08)
    size, power = group_rejections(design, 0, replications), group_rejections(design, 1, few)
    yield Line(f"{name}: size, equal groups", size, f"power {power:.2f}", most=0.08)


def _peer_width(peer, design):
    # binsreg's number of bins varies most in small samples.
    draws = 10 if peer is binsreg_band and design.n < 10_000 else 3
    bands = ((peer(data), data.x) for data in samples(design, draws))
    widths = [central_width(band, x) for band, x in bands if band is not None]
    return np.median(widths) if widths else np.nan


def _design_lines(name, design, replications):
    found = simulate(design, replications)
    yield Line(f"{name}: pointwise", found.pop("pointwise"), least=0.92)
    if "band" in found:
        yield Line(f"{name}: band", found.pop("band"), least=0.93 if name in SMOOTH else 0.90)
    width = found.pop("width", None)
    yield from (Line(f"{name}: {null}", size, most=0.08) for null, size in found.items())
    if name in SMOOTH:
        yield from _test_lines(name, design, replications)
    if isinstance(design, real_designs.RealDesign):
        yield Line(f"{name}: width over binsreg's", width / _peer_width(binsreg_band, design))
        yield Line(f"{name}: width over mgcv's", width / _peer_width(mgcv_band, design))


def _averages(title, lines):
    targets = {
        "pointwise": {},
        "band": {"least": 0.94},
        "size": {"most": 0.06},
        "width over binsreg's": {"most": 0.75},
        "width over mgcv's": {},
    }
    for figure, target in targets.items():
        values = pd.Series([line.value for line in lines if f": {figure}" in line.work]).dropna()
        if len(values):
            mean = np.exp(np.log(values).mean()) if "width" in figure else values.mean()
            extremes = f"from {values.min():.3g} to {values.max():.3g}"
            yield Line(f"{title.upper()}, mean {figure}", mean, extremes, **target)


def _extent_line(source):
    """Compare the band's greatest width on a real data set with the range of the cells' limits."""
    data = real_designs.real_rows(*source)
    results = pr.fit("y ~ x", data)
    band, cells, (low, high) = results.conf_band(), results.cells, data.x.quantile(LEVELS[[0, -1]])
    spans = band.x.min() <= low and band.x.max() >= high and band.notna().all(axis=None)
    ratio = (band.upper - band.lower).max() / (cells.ci_upper.max() - cells.ci_lower.min())
    detail = "spans the central 95%" if spans else "has gaps in the central 95%"
    return Line(
        f"{source[1]}: widest over the cells' range", ratio if spans else np.inf, detail, most=3
    )


def report(replications, pattern=""):
    for title, designs in SETS.items():
        lines = []
        for name, design in designs.items():
            if re.search(pattern, f"{title}: {name}"):
                lines += (own := list(_design_lines(name, design, replications)))
                yield from own
        yield from _averages(title, lines)
    for source in real_designs.TUNING + real_designs.SET_ASIDE:
        if re.search(pattern, f"extent: {source[1]}"):
            yield _extent_line(source)


if __name__ == "__main__":
    missed = 0
    for line in report(int(sys.argv[1]) if sys.argv[1:] else 400, *sys.argv[2:3]):
        print(line, flush=True)
        missed += not line.met
    sys.exit(bool(missed))
