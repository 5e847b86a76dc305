"""What the R suite compares with: data, and results that Python computes without the bridge."""

import numpy as np
import pandas as pd
import pytest

import partreg as pr
import r_bridge


def people():
    rng, n = np.random.default_rng(0), 600
    # Multiples of a power of two are written and read as text without rounding.
    x, z, noise = np.round(np.array([rng.random(n), *rng.normal(size=(2, n))]) * 1024) / 1024
    return pd.DataFrame(
        {
            "y": np.round(1024 * np.sin(6 * x)) / 1024 + z / 2 + noise,
            "x": x,
            "z": z,
            "age": rng.integers(20, 65, n),
            "g": rng.choice(list("abc"), n),
            "firm": rng.integers(0, 30, n),
            "year": np.sort(rng.integers(2000, 2020, n)),
            "w": rng.integers(1, 9, n) / 4,
            "count": rng.poisson(1 + 3 * x),
        }
    )


def by_rule(data):
    cases = {
        "automatic": ("x", None),
        "equal_count": ("x", pr.EqualCount(7, breaks=[0.5])),
        "k_spacing": ("x", pr.KSpacing(90)),
        "k_threshold": ("x", pr.KThreshold(150, lambda y: 1 + abs(y))),
        "edges": ("x", pr.Edges([0.2, 0.6], closed="left")),
        "dyadic": ("x", pr.Dyadic(variation=lambda i: 4 + i)),
        "gessaman": ("x + z", pr.Gessaman([2, 3], lambda y: 1 + (y > 0))),
        "cubic": ("x + z", pr.Cubic([0.5, 2], offset=0.1)),
        "voronoi": ("x + z", pr.Voronoi(5, standardize=False, effort="low")),
        "tree": ("x + z", pr.Tree(leaves=5, min_leaf=20)),
        "optimal_tree": ("x + z", pr.OptimalTree(max_depth=2, thresholds=8)),
        "levels": ("g", pr.Levels()),
    }
    for name, (predictors, rule) in cases.items():
        cells = pr.fit(f"y ~ {predictors}", data, partition=rule).cells
        yield name, np.column_stack([cells.index + 1, cells[["n", "estimate", "se"]]])


def by_option(data):
    def fit(response="y", partition=pr.EqualCount(4), **options):  # noqa: B008
        return pr.fit(f"{response} ~ x", data, partition=partition, **options)

    fits = {
        "spline": fit(degree=2, smoothness=2, partition=None, deriv=1),
        "controls": fit(controls="np.log(age) + g", at={"age": 40}, weights="w"),
        "absorb": fit(absorb="firm + g", cluster=["firm", "year"]),
        "hac": fit(cov_type="HAC", maxlags=2, time="year"),
        "logit": fit("I(y > 0)", family="logit", cluster="firm"),
        "poisson": fit("count", family="poisson", exposure="w"),
        "absorbed_poisson": fit("count", family="poisson", absorb="firm"),
        "median": fit(quantile=0.5),
        "seeded": fit(partition=pr.Tree(leaves=3), seed=5),
    }
    yield from ((name, np.column_stack([res.params, res.bse])) for name, res in fits.items())
    grouped = fit(by="g", shared_cells=True)
    yield "by", grouped.cells[["estimate", "se"]]
    yield "compare", [grouped.compare().statistic, grouped.compare().pvalue]
    yield "difference", grouped.difference("c", "a", alpha=0.1)
    steep = fit(degree=1, truncate=0.5, empty="zero", partition=pr.Edges([0.5, 2]))
    yield "clipped", steep.predict([0.1, 0.9, 3])


def by_result(data):
    res = pr.fit("y ~ x", data, partition=pr.EqualCount(6), degree=1)
    new = [0.1, 0.55, 2]
    found = res.get_prediction(new)
    yield "vcov", res.cov_params()
    yield "confint", res.conf_int(0.1)
    yield "fitted", np.column_stack([res.fittedvalues, res.resid])
    yield "confidence", found.summary_frame(0.1)[["mean", "mean_ci_lower", "mean_ci_upper"]]
    yield "prediction", found.summary_frame()[["mean", "obs_ci_lower", "obs_ci_upper"]]
    yield "slope", res.get_prediction(new, deriv=1).summary_frame()[["mean", "mean_se"]]
    yield "smooth", res.predict(new, smooth=True)
    yield "quantile", res.quantile([0.1, 0.9], new)
    yield "cdf", res.cdf([0, 1], new)
    yield "cell_quantiles", res.cell_quantiles(0.3, alpha=0.2).drop(columns="cell")
    yield "diagnostics", res.diagnostics()[["resid_sd", "lack_of_fit_p"]]
    yield "band", res.conf_band(0.1)
    tests = {
        "shape": res.test_shape("concave"),
        "polynomial": res.test_polynomial(3),
        "wald": res.wald_test((np.eye(12)[1:3], 1)),
    }
    yield from ((name, [test.statistic, test.pvalue]) for name, test in tests.items())
    readings = res.conditions(gamma=0.1)
    yield "conditions", [readings.complexity_per_row, readings.wide_share]
    schedule = {100: pr.KSpacing(10), 400: pr.KSpacing(20)}
    path = pr.conditions_path("y ~ x", data, partition=schedule.get, sizes=[100, 400], degree=1)
    yield "path", path.reset_index()


def by_forest(data):
    res, new = pr.fit("y ~ x + z + g", data, partition=pr.Forest(20, min_leaf=5)), data[:3]
    yield "forest_rows", np.column_stack([res.fittedvalues, res.resid, res.predict()])
    limits = res.get_prediction(new).summary_frame(0.2)
    yield "forest_limits", limits[["mean", "obs_ci_lower", "obs_ci_upper"]]
    yield "forest_distribution", np.column_stack([res.quantile([0.1, 0.9], new), res.cdf(0, new)])
    yield "forest_importance", [*res.importance(), res.rsquared]
    yield "forest_partial", res.partial_dependence("x")
    options = {"treatment": data["z"] > 0, "cluster": "firm"}
    res = pr.fit("y ~ x + age", data, partition=pr.Forest(40, 2, 10), **options)
    limits = res.get_prediction(new).summary_frame()
    yield "forest_effects", limits[["mean", "mean_ci_lower", "mean_ci_upper", "mean_se"]]
    yield "forest_average", [*res.average(), *res.oob_prediction]
    yield "forest_baseline", res.baseline.predict(new)


def by_sequence(data):
    early, late = ((part["x"], part["y"]) for _, part in data.groupby(data["year"] > 2010))
    sequence = pr.StableSequence(lambda i: 4 + i).update(*early)
    yield "discrepancy", sequence.discrepancy(late)["discrepancy"]
    yield "sequence", sequence.update(*late).cells[["n", "estimate"]]


@pytest.fixture(scope="session")
def python_results(tmp_path_factory):
    folder, data = tmp_path_factory.mktemp("results"), people()
    data.to_csv(folder / "people.csv", index=False)
    saved = pr.fit("y ~ np.log(age)", data, controls="g")
    saved.save(folder / "fit.partreg")
    results = {"saved": saved.predict(data.head())}
    for source in (by_rule, by_option, by_result, by_forest, by_sequence):
        results.update(source(data))
    for name, values in results.items():
        np.savetxt(folder / f"{name}.txt", np.asarray(values, dtype=float).ravel("F"))
    return folder


@pytest.fixture(scope="session")
def r_library(tmp_path_factory):
    library = tmp_path_factory.mktemp("library")
    r_bridge.install(library)
    return library
