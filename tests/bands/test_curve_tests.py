"""Tests against a model and against bounds, and directed comparisons of groups."""

import matplotlib
import numpy as np
import pandas as pd
import pytest
from statsmodels.genmod import families

import partreg as pr

matplotlib.use("Agg")


@pytest.fixture(scope="module")
def data():
    generator, n = np.random.default_rng(6), 3000
    x, z, g = generator.random(n), generator.random(n), generator.choice(list("abc"), n)
    mean = np.sin(2 * x) + 0.5 * (g == "b") + 1.5 * x * (g == "c")
    columns = {
        "event": generator.random(n) < 0.2 + 0.5 * x,
        "size": generator.gamma(9, (2 + mean) / 9),
    }
    y, plain = (m + 0.3 * generator.normal(size=n) for m in (mean, np.sin(2 * x)))
    return pd.DataFrame({"x": x, "z": z, "g": g, "y": y, "plain": plain, **columns})


def test_a_model_is_rejected_only_if_it_is_wrong(data):
    results = pr.fit("plain ~ x", data)
    assert results.test_model(lambda x: np.sin(2 * x)).pvalue > 0.05
    assert results.test_model(lambda x: np.sin(2.3 * x)).pvalue < 0.01
    assert results.test_model(lambda x: 0.7).pvalue < 0.01
    surface = pr.fit("plain ~ z + x", data)
    assert surface.test_model(lambda z, x: np.sin(2 * x)).pvalue > 0.05
    assert surface.test_model(lambda z, x: np.sin(2 * z)).pvalue < 0.01
    with pytest.raises(ValueError, match="no finite value .* at {'x'"):
        results.test_model(lambda x: np.where(x < 0.5, np.nan, x))
    with pytest.raises(ValueError, match="gave 2 values"):
        results.test_model(lambda x: [1, 2])


def test_a_glm_takes_models_and_bounds_on_the_scale_of_y(data):
    results = pr.fit("event ~ x", data, family="logit")
    assert results.test_model(lambda x: 0.2 + 0.5 * x).pvalue > 0.05
    assert results.test_model(lambda x: 0.35 + 0.5 * x).pvalue < 0.01
    assert results.test_bound(0.2, 0.7).pvalue > 0.05 > results.test_bound(0, 0.5).pvalue
    assert results.test_bound(0, 1).pvalue > 0.99
    with pytest.raises(ValueError, match="the mean of y cannot be"):
        pr.fit("size ~ x", data, family="quasipoisson").test_bound(lower=-1)


def test_bounds_on_a_curve_and_on_its_slope(data):
    results = pr.fit("plain ~ x", data, degree=1)
    for bounds in (
        {"upper": 1},
        {"lower": 0, "upper": 1},
        {"lower": -0.84, "upper": 2, "deriv": 1},
    ):
        assert results.test_bound(**bounds).pvalue > 0.05
    for bounds in ({"upper": 0.8}, {"lower": 0.3, "upper": 9}, {"lower": 2, "deriv": 1}):
        assert results.test_bound(**bounds).pvalue < 0.01
    pinned, flat = results.test_bound(0.9, 0.9), results.test_model(lambda x: 0.9)
    assert pinned.statistic == pytest.approx(flat.statistic)
    with pytest.raises(ValueError, match="give a finite lower or upper"):
        results.test_bound()


@pytest.mark.parametrize("response", ["y", "size"])
def test_one_sided_comparisons_point_the_right_way(data, response):
    # Gamma's usual link falls as the mean rises.
    family = families.Gamma(check_link=False) if response == "size" else None
    groups = pr.fit(f"{response} ~ x", data, by="g", family=family)
    assert groups.compare("c", "a", alternative="greater").pvalue < 0.01
    assert groups.compare("c", "a", alternative="less").pvalue > 0.05
    assert groups["c"].test_bound(upper=1.5).pvalue < 0.01 < groups["c"].test_bound(upper=5).pvalue
    with pytest.raises(ValueError, match="needs two groups"):
        groups.compare(alternative="less")


def test_parallel_curves_have_the_same_slope(data):
    groups = pr.fit("y ~ x", data, by="g", degree=1)
    assert groups.compare("a", "b").pvalue < 0.01 < groups.compare("a", "b", deriv=1).pvalue
    steep = pr.fit("y ~ x", data.assign(y=data.y + 9 * data.x * (data.g == "c")), by="g", degree=1)
    assert steep.compare("c", "a", deriv=1, alternative="greater").pvalue < 0.01
    band = steep.difference("c", "a", deriv=1)
    assert ((band.lower < 10.5) & (band.upper > 10.5)).all()


def test_the_plot_of_differences_shows_their_bands(data):
    groups = pr.fit("y ~ x", data, by="g")
    frame = groups.plot_data("difference", first="b", second="a", alpha=0.1)
    wanted = groups.difference("b", "a", 0.1)
    np.testing.assert_array_equal(frame[frame.layer == "band"][list(wanted)], wanted)
    ax = groups.plot(kind="difference")
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["a − b", "a − c"]
    assert ax.get_ylim()[0] < -1.2 < 0 < ax.get_ylim()[1]


def test_the_overlay_stops_at_a_break_and_names_its_slopes(data):
    results = pr.fit(
        "y ~ x", data.assign(y=data.plain + (data.x >= 0.5)), partition=pr.EqualCount(8, [0.5])
    )
    frame, line = results.plot_data(polynomial=1), results.fit_polynomial(1)
    drawn = frame[frame.layer == "polynomial"]
    np.testing.assert_allclose(drawn.estimate, line.predict(drawn))
    assert (drawn.piece == (drawn.x >= 0.5)).all() and frame.x[
        frame.layer == "breaks"
    ].item() == 0.5
    legend = results.plot(polynomial=1).get_legend().get_texts()[0].get_text()
    assert f"{line.params.iloc[3]:.4g} (s.e. {line.bse.iloc[3]:.3g})" in legend
