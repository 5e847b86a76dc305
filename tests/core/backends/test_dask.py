import io
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal, assert_series_equal

import partreg as pr
from partreg.core.backends.on_dask import backend, distributions, histogram, survey
from partreg.core.backends.on_dask.passes import Frame
from partreg.rules import training
from partreg.rules.size_search import cross_validation, dyadic_level
from validation.designs import curve

CLOSE = {"rtol": 1e-9, "atol": 1e-11}


@pytest.fixture(scope="module")
def data():
    frame, rng = curve(6000), np.random.default_rng(1)
    frame["tied"] = np.where(frame.w2 > 0.5, 0, np.exp(2 * frame.w3).round(1))
    frame["h"] = np.where(frame.index > 5000, "only late", rng.choice(["q", "r"], 6000))
    frame["g"], frame["t"] = rng.integers(0, 40, 6000), rng.choice(list("abcdefghijkl"), 6000)
    frame["wt"] = rng.lognormal(size=6000) * (frame.index % 50 > 0)
    frame["when"] = pd.Timestamp("2024", tz="UTC") + pd.to_timedelta(frame.x * 90, "D")
    frame.loc[100:130, "y"] = np.nan
    return frame


def split(frame, cuts=(0, 100, 131, 131, 2500, 5001)):
    """Partitions of uneven size: one is empty, and in one every y is missing."""
    pieces = [frame.iloc[a:b] for a, b in zip(cuts, [*cuts[1:], None], strict=True)]
    return dd.from_map(lambda number: pieces[number], range(len(pieces)), meta=frame[:0])


@pytest.fixture(autouse=True)
def coarse_histograms(monkeypatch):
    """Make a few thousand rows need the refinement that billions do."""
    monkeypatch.setattr(survey, "FIRST_BUCKETS", 16)
    monkeypatch.setattr(histogram, "MOST_GATHERED", 1500)


def assert_same_fit(found, expected):
    assert found.partition == expected.partition
    # Mean dates are rounded to a microsecond, which a difference in the last bit can change.
    cells = (fit.cells.select_dtypes(exclude="datetimetz") for fit in (found, expected))
    assert_frame_equal(*cells, **CLOSE)
    assert_frame_equal(found.conf_int(), expected.conf_int(), **CLOSE)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x", {}),
        ("y ~ tied", {"weights": "wt"}),
        ("y ~ when", {"partition": pr.EqualCount(9, breaks=["2024-02-01"])}),
        ("y ~ np.log1p(tied)", {"partition": pr.KSpacing(400), "cov_type": "HC3"}),
        ("y ~ x", {"partition": pr.KSpacing(), "degree": 1, "weights": "wt"}),
        ("y ~ x", {"partition": pr.Edges([0.3, 0.5]), "degree": 2, "smoothness": 2}),
        ("y ~ x", {"partition": pr.Dyadic(3), "cov_type": "nonrobust"}),
        # A cube with a row or two would make the band ill-conditioned, hence the tanh.
        ("y ~ x + np.tanh(w1)", {"partition": pr.Cubic([0.3, 0.7]), "degree": 1, "controls": "w2"}),
        ("y ~ x + w1", {"partition": pr.Cubic()}),
        ("y ~ h + C(g)", {}),
        ("y ~ x", {"partition": pr.Edges([0.5]), "controls": "C(h, Treatment('r'))"}),
        ("y ~ x", {"controls": "w1 * h", "cluster": "g", "at": {"w1": 1, "h": "q"}}),
        ("y ~ x", {"cluster": ["g", "t"], "weights": "wt", "degree": 1}),
    ],
    ids=str,
)
def test_equal_to_the_fit_in_memory(data, formula, options):
    found, expected = (pr.fit(formula, frame, **options) for frame in (split(data), data))
    assert_same_fit(found, expected)
    assert found.summary().as_text() == expected.summary().as_text()
    assert_frame_equal(found.conf_band(), expected.conf_band(), rtol=1e-9, atol=1e-8)
    assert_frame_equal(found.diagnostics(), expected.diagnostics(), **CLOSE)


@pytest.mark.parametrize(
    ("formula", "rule", "options"),
    [
        ("y ~ x", pr.Dyadic(), {}),
        ("y ~ tied", pr.Dyadic(variation=50.0), {"weights": "wt"}),
        ("y ~ x", pr.Dyadic(), {"degree": 1, "controls": "w1 + h"}),
        ("y ~ w2", pr.Dyadic(), {"cluster": ["ranked", "g"], "weights": "wt", "degree": 2}),
        ("y ~ x + w1", pr.Cubic(), {}),
        ("y ~ x + tied", pr.Cubic(offset=0), {"controls": "w1", "weights": "wt"}),
        ("y ~ x + w1 + w2", pr.Cubic(), {"controls": "w3"}),
        ("y ~ x + w1", pr.Cubic(), {"cluster": "ranked", "degree": 1}),
        ("y ~ x + w1", pr.Cubic(), {"cluster": "run"}),
    ],
    ids=str,
)
@pytest.mark.parametrize("most", [2000, 10_000])
def test_searched_sizes_equal_those_in_memory(data, monkeypatch, formula, rule, options, most):
    monkeypatch.setattr(training, "MOST_DRAWN", most)
    monkeypatch.setattr(cross_validation, "MOST_DRAWN", most)
    monkeypatch.setattr(cross_validation, "SEARCH_ROWS", 1000)
    monkeypatch.setattr(dyadic_level, "DEFAULT_MAX_CELLS", 500)
    # One has levels in an order of its own, and the other loses whole clusters to missing y.
    data = data.assign(ranked=pd.Categorical(data.t, list("lkjabcdefghi")), run=data.index // 7)
    found, expected = (
        pr.fit(formula, frame, partition=rule, **options) for frame in (split(data), data)
    )
    assert len(expected.size_curve) > 3
    assert_frame_equal(found.size_curve, expected.size_curve, **CLOSE)
    assert found.partition == expected.partition
    assert found.summary().as_text() == expected.summary().as_text()


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.integers(1, 40), st.booleans(), st.sampled_from([0, 1, 9]))
def test_edges_are_exact_however_the_rows_are_split(seed, size, weighted, decimals):
    rng = np.random.default_rng(seed)
    x = (rng.standard_cauchy(3000) * rng.integers(0, 2, 3000) ** (seed % 2)).round(decimals)
    frame = pd.DataFrame(
        {"x": np.sort(x) if seed % 3 else x, "y": 1.0, "w": rng.integers(1, 9, 3000)}
    )
    lazy = split(frame, [0, *sorted(rng.integers(0, 3000, 2))])
    for rule in (pr.EqualCount(size), pr.KSpacing(3000 // size)):
        fits = (
            pr.fit("y ~ x", f, partition=rule, weights="w" if weighted else None)
            for f in (lazy, frame)
        )
        assert next(fits).partition == next(fits).partition


@pytest.mark.parametrize("options", [{}, {"weights": "wt"}, {"cluster": "g"}], ids=str)
@pytest.mark.parametrize("gathered", [1, 300, 10**6])
def test_quantiles_are_exact(data, monkeypatch, options, gathered):
    monkeypatch.setattr(distributions, "MOST_IN_DOUBT", gathered)
    data = data.assign(y=data.y.round(2) ** 3)
    fits = [
        pr.fit("y ~ x", f, partition=pr.Edges([0.2, 0.7, 2]), **options)
        for f in (split(data), data)
    ]
    assert_frame_equal(*(fit.cell_quantiles([0.1, 0.5, 1]) for fit in fits), check_exact=True)
    assert_frame_equal(*(fit.cdf([-1, 0], data[:20]) for fit in fits), **CLOSE)


def test_row_wise_outputs_are_lazy(data):
    lazy, options = split(data), {"degree": 1, "partition": pr.EqualCount(4)}
    found, expected = (pr.fit("y ~ x", frame, **options) for frame in (lazy, data))
    assert isinstance(found.resid, dd.Series)
    assert_series_equal(found.resid.compute(), expected.resid, **CLOSE)
    assert_series_equal(found.apply().compute(), expected.apply())
    for fit in (found, expected):
        assert_series_equal(fit.predict(lazy).compute(), expected.predict(data), **CLOSE)
        assert_frame_equal(fit.quantile(0.5, lazy).compute(), expected.quantile(0.5, data))
        frame = fit.get_prediction(lazy).summary_frame().compute()
        assert_frame_equal(frame, expected.get_prediction(data).summary_frame(), **CLOSE)


@pytest.mark.parametrize("cluster", [None, "g"])
def test_other_rules_learn_from_a_sample(data, monkeypatch, cluster):
    monkeypatch.setattr(backend.OnDask, "capacity", 1000)
    usable = data.dropna()
    boxes = pr.fit("y ~ x + w1", split(data), partition=pr.Gessaman(3), cluster=cluster)
    assert_allclose(boxes.params, usable.y.groupby(boxes.apply(usable)).mean(), **CLOSE)
    assert "seeded sample of" in boxes.summary().as_text()
    splits = split(data), split(data, (0, 777))
    tree, again = (pr.fit("y ~ x + w1 + h", rows, cluster=cluster) for rows in splits)
    assert_same_fit(tree, again)
    assert len(usable) * (0.4 if cluster else 0.8) < tree.nobs < len(usable) - 900
    assert f"{len(usable) - tree.nobs:,} rows chose the cells" in " ".join(tree.summary().notes)


@pytest.mark.parametrize(
    ("formula", "rule"),
    [
        ("y ~ x", pr.KThreshold(500)),
        ("y ~ x", pr.KThreshold()),
        ("y ~ x", pr.Voronoi()),
        ("y ~ x + w1", pr.Gessaman()),
    ],
    ids=str,
)
def test_a_sampled_rule_is_sized_for_all_the_rows(monkeypatch, formula, rule):
    monkeypatch.setattr(backend.OnDask, "capacity", 4000)
    rows = curve(100_000)
    found, expected = (pr.fit(formula, f, partition=rule).cells for f in (split(rows), rows))
    # The size that suits the sample itself is a third of this, or less.
    assert 0.6 < len(found) / len(expected) < 1.6


def test_the_frame_is_never_written_to(data):
    rows = data.dropna().assign(h=lambda rows: rows.h.astype("category"))
    before = rows.copy(deep=True)
    for formula, options in (("y ~ h", {"controls": "w1"}), ("y ~ x", {"controls": "h"})):
        pr.fit(formula, split(rows), **options).diagnostics()
    assert_frame_equal(rows, before)


def test_saving_and_pickling(data):
    fit, file = pr.fit("y ~ x", split(data), partition=pr.EqualCount(4)), io.BytesIO()
    fit.save(file)
    assert_same_fit(pr.load(io.BytesIO(file.getvalue())), fit)
    with pytest.raises(ValueError, match="on Dask"):
        fit.save(file, keep_data=True)
    plain = pr.fit("y ~ x", dd.from_pandas(data, npartitions=2), partition=pr.EqualCount(4))
    copy = pickle.loads(pickle.dumps(plain))
    assert_allclose(copy.rsquared, fit.rsquared)
    assert_allclose(copy.fit_polynomial(1).params, fit.fit_polynomial(1).params)
    assert fit.conditions().n == fit.nobs


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x", {"absorb": "g"}, "absorb= is not supported"),
        ("y ~ x", {"quantile": 0.5}, "quantile= is not supported"),
        ("y ~ x", {"cov_type": "HAC"}, "HAC"),
        ("y ~ x", {"by": "h"}, "by= is not supported"),
        ("y ~ x", {"weights": np.ones(6000)}, "must name columns"),
        ("y ~ center(x)", {}, "depends on other rows"),
        ("y ~ x", {"controls": "I(w1 - w1.mean())"}, "depends on other rows"),
        ("y ~ xx", {}, "no column 'xx'"),
        ("y ~ x", {"cov_type": "CR1"}, "needs cluster"),
    ],
)
def test_unsupported_requests_fail_before_any_pass(data, monkeypatch, formula, options, message):
    monkeypatch.delattr(Frame, "reduce")
    with pytest.raises((ValueError, TypeError), match=message):
        pr.fit(formula, split(data), **options)


def test_nothing_collects_the_rows(data):
    lazy = split(data)
    with pytest.raises(TypeError, match="from_formula"):
        pr.PartitionRegression(lazy.y, lazy.x)
    with pytest.raises(ValueError, match="Dask"):
        pr.conditions_path("y ~ x", lazy)
    with pytest.raises(ValueError, match="no rows"):
        pr.fit("y ~ x", lazy[lazy.x > 2])


def test_a_cluster_gives_the_same_answer_and_reports_errors(data, tmp_path):
    split(data).to_parquet(tmp_path / "rows")
    options = {"controls": "w1", "cluster": "g", "partition": pr.EqualCount(6)}
    loopback = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    with LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster, Client(cluster):
        lazy = dd.read_parquet(tmp_path / "rows")
        found = pr.fit("y ~ x", lazy, **options)
        assert_same_fit(found, pr.fit("y ~ x", data, **options))
        assert_array_equal(found.apply(lazy).compute(), found.apply(data))
        with pytest.raises(ValueError, match="y is missing"):
            pr.fit("y ~ x", lazy, missing="raise")
