"""Controls, clusters, absorbed effects, quantile and logit fits, beside binsreg and pyfixest."""

from functools import partial

import numpy as np
from binsreg import binsglm, binsqreg, binsreg
from numpy.testing import assert_allclose

import partreg as pr
from validation.benchmarks.curves import FIFTY, same_curve
from validation.benchmarks.harness import Line, peak_memory, race, workload
from validation.designs import curve
from validation.peers import quietly

CONTROLS = ["w1", "w2", "w3"]


def everything(data, **options):
    """Fit, then compute the cells, an interval in each, and the band."""
    results = pr.fit("y ~ x", data, controls="w1 + w2 + w3", **options)
    cells = results.cells
    results.get_prediction(cells.x_mean.to_numpy()).conf_int()
    results.conf_band()
    return cells


def against_binsreg(work, data, columns, target, ours, theirs):
    yield race(
        work,
        lambda: everything(data, **ours),
        "binsreg",
        lambda: quietly(binsreg, "y", "x", CONTROLS, data=data, ci=True, cb=True, **theirs),
        same_curve,
        target,
    )
    peak = peak_memory(lambda: everything(data, **ours))
    yield Line("  peak memory over the columns used", peak / (8 * len(data) * columns), most=3)


@workload
def controls():
    work = "Automatic size, controls, intervals and band, 1e6 rows"
    yield from against_binsreg(work, curve(1_000_000), 5, 50, {}, {})


@workload
def clusters():
    data = curve(1_000_000)
    data["g"] = np.random.default_rng(1).integers(0, 1000, len(data))
    work = "The same with 1,000 clusters"
    yield from against_binsreg(work, data, 6, 5, {"cluster": "g"}, {"cluster": "g"})


@workload
def absorbed_effects():
    import pyfixest

    data, rng = curve(1_000_000)[["x", "y"]], np.random.default_rng(1)
    for name, levels in (("firm", 10_000), ("market", 100)):
        data[name] = rng.integers(0, levels, len(data))
        data["y"] += rng.normal(size=levels)[data[name]]
    dummies = data.assign(cell=pr.fit("y ~ x", data, partition=FIFTY).apply())

    def ours():
        return pr.fit("y ~ x", data, partition=FIFTY, absorb="firm + market").cells

    def agree(cells, theirs):
        assert_allclose(cells.estimate[1:] - cells.estimate[0], theirs.coef(), atol=1e-5)

    def peer():
        return pyfixest.feols("y ~ C(cell) | firm + market", dummies, vcov="hetero")

    yield race("50 cells, two absorbed effects, 1e6 rows", ours, "pyfixest", peer, agree, 2)
    yield Line("  peak memory over the columns used", peak_memory(ours) / (32 * len(data)), most=3)


@workload
def absorbed_poisson():
    import pyfixest

    data, rng = curve(1_000_000)[["x"]], np.random.default_rng(1)
    index, twenty = np.sin(6 * data.x) / 2, pr.EqualCount(20)
    for name, levels in (("firm", 10_000), ("year", 20)):
        data[name] = rng.integers(0, levels, len(data))
        index += rng.normal(0, 0.5, levels)[data[name]]
    data["y"] = rng.poisson(np.exp(index))
    options = {"partition": twenty, "absorb": "firm + year", "family": "poisson"}
    dummies = data.assign(cell=pr.fit("y ~ x", data, **options).apply(data))

    def ours():
        return pr.fit("y ~ x", data, **options).cells

    def agree(cells, theirs):
        assert_allclose(np.log(cells.estimate[1:] / cells.estimate[0]), theirs.coef(), atol=1e-5)

    def peer():
        return pyfixest.fepois("y ~ C(cell) | firm + year", dummies, vcov="hetero")

    yield race(
        "Poisson, 20 cells, two absorbed effects, 1e6 rows", ours, "pyfixest", peer, agree, 4
    )
    yield Line("  peak memory over the columns used", peak_memory(ours) / (32 * len(data)), most=3)


@workload
def other_losses():
    def binary(data):
        return data.assign(y=(data.y > 0).astype(float))

    fits = {
        "Median": (lambda data: data, {"quantile": 0.5}, binsqreg, {"quantile": 0.5}),
        "Logit": (binary, {"family": "logit"}, binsglm, {"dist": "Binomial", "link": "Logit"}),
    }
    for name, (prepare, options, peer, theirs) in fits.items():

        def cells(data, options=options):
            return pr.fit("y ~ x", data, controls="w1 + w2 + w3", **options).cells

        data = prepare(curve(100_000))
        peers = partial(quietly, peer, "y", "x", CONTROLS, data=data, **theirs)
        work = f"{name} fit with controls, 1e5 rows"
        yield race(work, partial(cells, data), peer.__name__, peers, same_curve, 5)
        peak = peak_memory(partial(cells, prepare(curve(1_000_000))))
        yield Line("  peak memory over the columns used, 1e6 rows", peak / 40e6, most=3)
