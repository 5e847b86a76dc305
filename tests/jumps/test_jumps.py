"""Jumps as a user meets them. validation/ compares their numbers with rdrobust's."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest

import partreg as pr

CUT = pr.EqualCount(8, breaks=[0])


@pytest.fixture
def data():
    generator, n = np.random.default_rng(3), 1500
    x = generator.uniform(-1, 1, n)
    d = generator.random(n) < 0.2 + 0.6 * (x >= 0)
    y = x + 2 * d + 0.3 * generator.normal(size=n)
    return pd.DataFrame({"x": x, "d": d, "y": y, "g": np.arange(n) % 40}, index=np.arange(n) + 9)


def reopened(results, **options):
    results.save(file := io.BytesIO(), **options)
    return pr.load(io.BytesIO(file.getvalue()))


def test_exact_steps_and_kinks_at_two_breaks():
    x = np.linspace(0, 3, 601)
    y = x + 2 * (x >= 1) - 0.5 * (x >= 2) + 3 * np.maximum(x - 2, 0)
    results = pr.fit("y ~ x", {"x": x, "y": y}, partition=pr.EqualCount(6, breaks=[2, 1]))
    # A bandwidth that reaches past the other break must stop at it.
    table = results.jump(bandwidth=1.8)
    assert table["at"].tolist() == [1, 2] and table.n_right.tolist() == [200, 201]
    np.testing.assert_allclose(table.estimate, [2, -0.5])
    np.testing.assert_allclose(results.jump(deriv=1, bandwidth=1.8).estimate, [0, 3], atol=1e-9)
    assert table.se.isna().all()
    np.testing.assert_allclose(results.jump().estimate, [2, -0.5])


def test_dates_and_units(data):
    plain = pr.fit("y ~ x", data, partition=CUT).jump().iloc[0]
    day = pd.Timestamp("2020-06-01")
    dated = data.assign(x=day + pd.to_timedelta(data.x * 100, "D"), y=data.y * 1e-6 + 5)
    results = pr.fit("y ~ x", dated, partition=pr.EqualCount(8, breaks=[day]))
    found = results.jump().iloc[0]
    assert found["at"] == day
    assert (found.bandwidth, found.se) == pytest.approx((100 * plain.bandwidth, 1e-6 * plain.se))
    assert results.jump(bandwidth=pd.Timedelta(weeks=4)).equals(results.jump(bandwidth=28))


def test_take_up_by_name_column_or_label_with_gaps(data):
    data.iloc[:50, data.columns.get_loc("y")] = np.nan
    data["arm"] = np.where(data.d, "treated", "control")
    data.loc[100:200, "arm"] = None
    results = pr.fit("y ~ x", data, partition=CUT)
    wanted = pr.fit("y ~ x", data.dropna(), partition=CUT).jump(fuzzy="d")
    assert wanted.ci_lower[0] < 2 < wanted.ci_upper[0]
    pd.testing.assert_frame_equal(results.jump(fuzzy="arm"), wanted)
    for copy in (pickle.loads(pickle.dumps(results)), reopened(results, keep_data=True)):
        pd.testing.assert_frame_equal(copy.jump(fuzzy=data.arm), wanted)
        with pytest.raises(ValueError, match="Pass the column itself"):
            copy.jump(fuzzy="arm")
    data.loc[:] = data.sort_values("x").set_axis(data.index)
    with pytest.raises(ValueError, match="changed since the fit"):
        results.jump(fuzzy="d")


def test_a_file_without_rows_has_the_default_jump(data):
    results = pr.fit("y ~ x", data, partition=CUT, cluster="g")
    loaded = reopened(reopened(results))
    pd.testing.assert_frame_equal(loaded.jump(alpha=0.1), results.jump(alpha=0.1))
    with pytest.raises(ValueError, match="keep_data=True"):
        loaded.jump(bandwidth=0.3)


def test_each_group_has_its_own_jump(data):
    data["half"] = np.where(data.g < 20, "a", "b")
    table = pr.fit("y ~ x", data, partition=CUT, by="half").jump(fuzzy="d")
    alone = pr.fit("y ~ x", data[data.half == "b"], partition=CUT).jump(fuzzy="d")
    np.testing.assert_allclose(table.loc["b"], alone.iloc[0])


def test_two_way_and_serial_errors_reduce_to_simpler_ones(data):
    def se(**options):
        return pr.fit("y ~ x", data, partition=CUT, **options).jump(bandwidth=0.5).se[0]

    assert se(cov_type="HAC", maxlags=0) == pytest.approx(se(cov_type="HC0"))
    assert se(cov_type="HAC", maxlags=0, time="g") == pytest.approx(se(cov_type="CR0", cluster="g"))
    assert se(cluster=["g", data.g // 2]) == pytest.approx(se(cov_type="CR1", cluster=data.g // 2))


def test_many_rows_give_the_bandwidths_of_the_exact_rule():
    generator = np.random.default_rng(0)
    x = generator.normal(size=150_000)
    data = {"x": x, "y": np.sin(3 * x) * (x < 0) + generator.normal(size=len(x))}
    # With a cluster for each row, the pilot fits read the rows one by one.
    options = {"cov_type": "CR1", "cluster": np.arange(len(x))}
    pooled, exact = (pr.fit("y ~ x", data, partition=CUT, **o).jump() for o in ({}, options))
    assert pooled.bandwidth[0] == pytest.approx(exact.bandwidth[0], rel=0.03)


def test_many_rows_at_few_values_get_the_bandwidths_of_single_rows():
    generator = np.random.default_rng(3)
    x = np.append(generator.uniform(-1, 1, 120_000).round(2), [0.0123, -0.0456])
    data = {"x": x, "y": np.sin(3 * x) + (2 + x) * generator.exponential(size=len(x))}
    ways = {"cov_type": "HC1"}, {"cov_type": "CR1", "cluster": np.arange(len(x))}
    pooled, exact = (pr.fit("y ~ x", data, partition=CUT, **way).jump() for way in ways)
    pd.testing.assert_frame_equal(pooled, exact, rtol=1e-8)


@pytest.mark.parametrize(
    ("options", "asked", "message"),
    [
        ({"partition": pr.EqualCount(5)}, {}, "needs a cutoff"),
        ({"partition": pr.EqualCount(5, breaks=[0, 0.999])}, {}, "cutoff x = 0.999.*right"),
        ({"partition": pr.EqualCount(5, breaks=[7])}, {"bandwidth": 9}, "x = 7.*none on its right"),
        ({}, {"bandwidth": 0.002}, "too few rows beside the cutoff x = 0"),
        ({}, {"bandwidth": 1e-9}, "too few rows beside the cutoff x = 0"),
        ({}, {"bandwidth": -1}, "bandwidth"),
        ({}, {"fuzzy": np.ones(1500)}, "does not jump at x = 0"),
        ({}, {"fuzzy": "e"}, "no column 'e'"),
        ({"absorb": "g"}, {}, r"controls='C\(g\)'"),
        ({"quantile": 0.5}, {}, "mean of y"),
    ],
)
def test_refusals_name_their_cause(data, options, asked, message):
    results = pr.fit("y ~ x", data, **{"partition": CUT, **options})
    with pytest.raises(ValueError, match=message):
        results.jump(**asked)


def test_polynomials_may_differ_across_a_break(data):
    results = pr.fit("y ~ x", data, partition=CUT)
    assert results.test_polynomial(1).pvalue > 0.01
    bent = pr.fit("y ~ x", data.assign(y=data.y + 4 * data.x**2), partition=CUT)
    assert bent.test_polynomial(1).pvalue < 0.01 < bent.test_polynomial(2).pvalue
    right = data[data.x >= 0]
    found = results.fit_polynomial(1).params[["x >= 0: x", "x >= 0: Intercept"]]
    np.testing.assert_allclose(found, np.polyfit(right.x, right.y, 1))


def test_dask_fits_the_polynomials_of_memory_and_refuses_jumps_and_sorts(data):
    import dask.dataframe as dd

    lazy = dd.from_pandas(data, npartitions=3)
    here, there = (pr.fit("y ~ x", rows, partition=CUT, cluster="g") for rows in (data, lazy))
    for line in (there.fit_polynomial(1), reopened(there).fit_polynomial(1)):
        pd.testing.assert_series_equal(line.bse, here.fit_polynomial(1).bse)
    pd.testing.assert_series_equal(there.spread(), here.spread())
    with pytest.raises(ValueError, match="jump needs all the rows in memory"):
        there.jump()
    with pytest.raises(ValueError, match="within= is not supported on a Dask DataFrame"):
        pr.fit("y ~ x", lazy, partition=pr.EqualCount(within="g"))
