"""Degrees of freedom and critical values, against dense formulas and closed forms."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.interpolate import BSpline

import partreg as pr
from partreg.core.inference.estimate import t_quantile
from validation.designs import curve


def bell_mccaffrey(design, contrast, cluster):
    """The exact Satterthwaite degrees of freedom of CR2, from n x n matrices."""
    bread = np.linalg.inv(design.T @ design)
    maker = np.eye(len(design)) - design @ bread @ design.T
    columns = []
    for rows in (cluster == g for g in np.unique(cluster)):
        values, vectors = np.linalg.eigh(maker[rows][:, rows])
        columns.append(
            maker[:, rows]
            @ (vectors / np.sqrt(values) @ vectors.T)
            @ design[rows]
            @ bread
            @ contrast
        )
    gram = np.array(columns) @ np.array(columns).T
    return np.trace(gram) ** 2 / (gram**2).sum()


@pytest.mark.parametrize("clustered", [False, True])
@pytest.mark.parametrize("smoothness", [0, 1])
def test_degrees_of_freedom_are_close_to_the_exact_ones(clustered, smoothness):
    data = curve(240).assign(x=lambda d: np.exp(2 * d.x), g=np.arange(240) % 30)
    options = {"degree": 1, "smoothness": smoothness, "cluster": "g" if clustered else None}
    results = pr.fit("y ~ x", data, partition=pr.EqualCount(4), controls="w1", **options)
    if smoothness:
        knots = np.r_[[data.x.min()] * 2, results.partition.edges, [data.x.max()] * 2]
        basis = BSpline.design_matrix(data.x, knots, 1).toarray()
    else:
        dummies = pd.get_dummies(results.apply(), dtype=float).to_numpy()
        centred = data.x.to_numpy()[:, None] - results.cells.x_mean.to_numpy()
        basis = np.stack([dummies, dummies * centred], axis=2).reshape(240, -1)
    design = np.column_stack([basis, data.w1 - data.w1.mean()])
    cluster = data.g.to_numpy() if clustered else np.arange(240)
    exact = [bell_mccaffrey(design, contrast, cluster) for contrast in np.eye(design.shape[1])]
    assert_allclose(results.df_params, exact, rtol=0.1)


def test_a_band_over_separate_means_is_sidaks():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": np.arange(20_000) % 10, "y": rng.normal(size=20_000)})
    results = pr.fit("y ~ x", data, partition=pr.EqualCount(10))
    band = results.conf_band()
    sidak = stats.norm.ppf((1 + 0.95**0.1) / 2)
    # 0.05 is the allowance for bias, and 0.09 is three errors of the simulated quantile.
    assert_allclose((band.upper - band.estimate) / results.cells.se, sidak + 0.05, atol=0.09)


def test_interpolated_t_quantiles_are_exact_enough():
    freedom = np.geomspace(1, 1e9, 6000)
    assert_allclose(t_quantile(freedom, 0.9995), stats.t.ppf(0.9995, freedom), rtol=1e-9)


def test_random_steps_repeat_and_leave_the_global_generator_alone():
    data, before = curve(500), np.random.get_state()[1].copy()  # noqa: NPY002
    first, second, other = (pr.fit("y ~ x", data, seed=seed).conf_band() for seed in (0, 0, 1))
    assert first.equals(second) and not first.equals(other)
    assert (np.random.get_state()[1] == before).all()  # noqa: NPY002


@pytest.mark.parametrize("smoothness", [0, 1])
def test_the_shortcut_for_ample_cells_barely_moves_an_interval(monkeypatch, smoothness):
    def width():
        options = {"degree": 1, "smoothness": smoothness, "partition": pr.EqualCount(3)}
        results = pr.fit("y ~ x", curve(9000), **options)
        return np.diff(results.get_prediction(np.linspace(0, 1, 9)).conf_int()), results.df_params

    quick, freedom = width()
    monkeypatch.setattr("partreg.core.inference.freedom.AMPLE_ROWS", np.inf)
    exact, exact_freedom = width()
    assert not freedom.equals(exact_freedom)
    assert_allclose(quick, exact, rtol=2e-3)
