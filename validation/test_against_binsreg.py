"""On the same cells and options, estimates and errors are binsreg's."""

import numpy as np
import pytest
from binsreg import binsglm, binsreg
from numpy.testing import assert_allclose
from scipy.special import ndtri

import partreg as pr
from validation.designs import curve
from validation.peers import quietly

EDGES, CONTROLS = [0.15, 0.3, 0.5, 0.62, 0.8], ["w1", "w2", "w3"]


@pytest.mark.parametrize(("p", "s", "deriv"), [(0, 0, 0), (1, 0, 0), (1, 1, 1), (2, 2, 0)])
@pytest.mark.parametrize("clustered", [False, True])
def test_dots_and_intervals(p, s, deriv, clustered):
    data = curve(2000, seed=3).assign(g=np.arange(2000) % 200)
    cluster = {"cluster": "g"} if clustered else {}
    theirs = quietly(
        binsreg,
        *("y", "x", CONTROLS),
        **{"data": data, "binspos": EDGES, "dots": (p, s), "ci": (p + 1, s + 1), "deriv": deriv},
        **cluster,
    ).data_plot[0]
    options = {"degree": p, "smoothness": s, "cov_type": "CR1" if clustered else "HC1", **cluster}
    fit = pr.fit(
        "y ~ x", data, partition=pr.Edges(EDGES), controls=CONTROLS, correction="cells", **options
    )
    ours = fit.get_prediction(fit.cells.x_mean.to_numpy(), deriv=deriv).summary_frame()
    assert_allclose(fit.cells.x_mean, theirs.dots.x, rtol=1e-8)
    assert_allclose(ours["mean"], theirs.dots.fit, rtol=1e-8)
    assert_allclose(ours["mean_corrected"], (theirs.ci.ci_l + theirs.ci.ci_r) / 2, rtol=1e-8)
    assert_allclose(ours["mean_se"], (theirs.ci.ci_r - theirs.ci.ci_l) / 2 / ndtri(0.975), 1e-8)


def test_logit_dots():
    data = curve(2000, seed=4).assign(y=lambda data: 1.0 * (data.y > 0))
    options = {"data": data, "binspos": EDGES, "dist": "Binomial", "link": "Logit"}
    theirs = quietly(binsglm, "y", "x", CONTROLS, **options).data_plot[0]
    fit = pr.fit("y ~ x", data, partition=pr.Edges(EDGES), controls=CONTROLS, family="logit")
    assert_allclose(fit.cells.estimate, theirs.dots.fit, rtol=1e-6)
