import math
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

import partreg as pr
from validation.designs import curve, friedman


def read(formula, data, gamma=None, delta=0.05, **options):
    return pr.fit(formula, data, **options).conditions(gamma, delta)


@pytest.fixture(scope="module")
def skewed():
    x = np.random.default_rng(0).lognormal(size=(2, 1000))
    return pd.DataFrame({"y": np.tanh(x[0]), "x": x[0], "z": 100 * x[1]})


def test_counts_for_intervals(skewed):
    found = read("y ~ x", skewed, partition=pr.EqualCount(10))
    ways = sum(math.comb(999, j) for j in range(10))
    assert (found.n, found.cells, found.theorem) == (1000, 10, "Theorem 1")
    assert found.gamma == pytest.approx([skewed.x.std(ddof=0)])
    assert found.to_frame()["value"].tolist() == pytest.approx(
        [0.01, math.log(ways) / 1000, found.wide_share]
    )


@pytest.mark.parametrize("delta", [0, 0.05, 0.3])
@pytest.mark.parametrize("gamma", [40, (0.5, 60), None])
def test_the_wide_share_is_that_of_a_direct_count(skewed, gamma, delta):
    result = pr.fit("y ~ x + z", skewed, partition=pr.Gessaman(8))
    x, cell = skewed[["x", "z"]], result.apply(skewed)
    distance = ((x - x.median()) / x.std()).abs().max(axis=1)
    kept = x.drop(distance.nlargest(round(1000 * delta)).index).groupby(cell)
    sides = (kept.max() - kept.min()) / (x.std(ddof=0) if gamma is None else np.array(gamma))
    expected = cell.isin(sides.index[np.hypot(sides.x, sides.z) > 1]).mean()
    assert 0 <= expected < 1
    assert result.conditions(gamma, delta).wide_share == pytest.approx(expected)


def test_an_outlier_is_trimmed_and_a_span_of_exactly_gamma_is_not_wide():
    data = {"y": np.zeros(20), "x": [*range(19), 1000]}
    shares = [
        read("y ~ x", data, gamma, delta, partition=pr.EqualCount(4)).wide_share
        for gamma, delta in [(4, 0), (4, 0.049), (4, 0.05), (3.9, 0)]
    ]
    assert shares == [0.25, 0.25, 0, 1]


def test_cubes_are_counted_around_the_bulk_of_the_rows():
    data = {"y": np.zeros(100), "x": [*np.linspace(0, 9.9, 99), 1e6]}
    assert read("y ~ x", data, partition=pr.Cubic(1)).cells == 11
    found = read("y ~ x", data, delta=0, partition=pr.Cubic(1))
    assert (found.cells, found.complexity_per_row) == (1_000_001, math.log(100) / 100)


def test_a_grid_too_large_for_a_float():
    x = np.random.default_rng(0).random((30, 40))
    result = pr.PartitionRegression(x[:, 0], x, partition=pr.Cubic(1e-9)).fit()
    assert result.conditions().cells_per_row == math.inf
    assert "Cells (m)" in repr(result.conditions())


def test_offsets_units_and_weights_scale_change_nothing(skewed):
    moved = skewed.assign(x=skewed.x + 1e9, z=skewed.z * 1e-6)
    one, other = (
        read("y ~ x + z", data, partition=pr.Gessaman(8), weights=scale * (1 + skewed.y))
        for data, scale in ((skewed, 1), (moved, 1e5))
    )
    assert 0 < one.wide_share == other.wide_share


def test_a_constant_predictor_has_no_wide_cell():
    data = {"y": np.arange(7.0), "x": np.full(7, 0.1)}
    for rule in (pr.EqualCount(), pr.Cubic(1)):
        assert read("y ~ x", data, partition=rule).wide_share == 0


def test_dates_take_a_duration():
    data = {"y": np.zeros(100), "t": pd.date_range("2020-01-01", periods=100, tz="Asia/Tokyo")}
    for gamma, share in [(timedelta(days=9), 0), (np.timedelta64(200, "h"), 1), (8, 1)]:
        found = read("y ~ t", data, gamma, 0, partition=pr.EqualCount(10))
        assert found.wide_share == share
    assert "8 days in t" in " ".join(found.notes)


def test_a_cell_that_mixes_levels_is_wide():
    data = pd.DataFrame({"g": list("abcc") * 25, "y": [0, 0, 1, 1] * 25})
    assert read("y ~ g", data).wide_share == 0
    found = read("y ~ g", data, partition=pr.Tree(2, honest=False))
    assert found.wide_share == 0.5
    assert math.isnan(found.complexity_per_row) and found.theorem is None


def test_an_honest_fit_counts_its_estimation_rows():
    found = read("y ~ x1 + x2 + x3", friedman(400), partition=pr.Tree(4))
    assert (found.n, found.theorem) == (200, None)
    assert "No theorem covers this rule: a greedy tree" in found.notes[0]


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ({}, "kept between limits"),
        ({"degree": 1}, "Theorem 2"),
        ({"quantile": 0.3}, "Theorem 3"),
        ({"partition": pr.OptimalTree(3)}, "need not satisfy (c)"),
        ({"partition": pr.OptimalTree(3), "quantile": 0.5}, "fit's quantiles in an optimal tree"),
        ({"degree": 1, "truncate": None}, "fit's unclipped polynomials"),
        ({"degree": 1, "smoothness": 1}, "fit's splines"),
        ({"controls": "w1", "weights": "x"}, "fit's weights; controls"),
        ({"cov_type": "HAC"}, "fit's dependent rows"),
    ],
)
def test_the_notes_say_what_is_and_is_not_covered(options, phrase):
    result = pr.fit("y ~ x", curve(300), **options)
    assert phrase in " ".join(result.conditions().notes)


@pytest.mark.parametrize("rule", [pr.EqualCount(10), pr.Cubic(3), pr.OptimalTree(5)], ids=str)
def test_a_saved_model_reads_the_same_or_asks_for_its_rows(skewed, rule, tmp_path):
    result = pr.fit("y ~ x", skewed, partition=rule)
    result.save(tmp_path / "fit")
    saved = pr.load(tmp_path / "fit")
    assert saved.conditions(gamma=2) == result.conditions(gamma=2)
    with pytest.raises(ValueError, match="keep_data=True"):
        saved.conditions(delta=0.2)


def test_the_summarys_line(skewed):
    def line(rule):
        return pr.fit("y ~ x", skewed, partition=rule).summary().notes[-1]

    assert "(Nobel, Theorem 1): 0.01 cells per row; see conditions()" in line(pr.EqualCount(10))
    assert "(no theorem applies): 0.008 cells per row" in line(pr.Tree(4))


def test_names_stay_text(skewed):
    found = read("y ~ `<b>x</b>`", skewed.rename(columns={"x": "<b>x</b>"}))
    assert "<b>x</b>" in repr(found) and "<b>" not in found._repr_html_()


@pytest.mark.parametrize(
    "option",
    [
        {"gamma": 0},
        {"gamma": [1, 2]},
        {"gamma": "wide"},
        {"delta": 1},
        {"delta": -0.1},
        {"delta": None},
    ],
)
def test_bad_options_are_named(skewed, option):
    with pytest.raises((TypeError, ValueError), match=f"{next(iter(option))} must"):
        read("y ~ x", skewed, **option)


class Deciles(pr.Rule):
    def build(self, training):
        return pr.IntervalPartition(np.quantile(training.x[0], np.arange(1, 10) / 10))


def test_a_path_tells_a_consistent_rule_from_those_that_are_not():
    def path(partition):
        options = {"sizes": [400, 25_600, 1600], "gamma": 0.02, "delta": 0}
        return pr.conditions_path("y ~ x", curve(30_000), partition=partition, **options)

    good = path(lambda n: pr.KSpacing(round(n**0.5)))
    assert good.index.tolist() == good.n.tolist() == [400, 1600, 25_600]
    assert good.cells.tolist() == [20, 40, 160]
    assert (good.iloc[:, 2:].diff().iloc[1:] < 0).all(axis=None) and good.wide_share.iloc[-1] == 0
    assert path(pr.KSpacing(4)).cells_per_row.tolist() == [0.25] * 3
    assert path(Deciles()).wide_share.tolist() == [1] * 3


def test_a_path_is_nested_seeded_and_ends_at_the_fit(skewed):
    seen = []

    class Spy(Deciles):
        def build(self, training):
            seen.append(set(training.x[0]))
            return super().build(training)

    ordered = skewed.sort_values("x")
    path = pr.conditions_path("y ~ x", ordered, partition=Spy())
    assert path.index.tolist() == [62, 125, 250, 500, 1000]
    assert all(small < large for large, small in zip(seen, seen[1:], strict=False))
    assert max(seen[-1]) > skewed.x.median()
    whole = read("y ~ x", ordered, partition=Deciles())
    assert path.iloc[-1, 2:].tolist() == whole.to_frame()["value"].tolist()
    assert path.equals(pr.conditions_path("y ~ x", ordered, partition=Spy(), gamma=whole.gamma))


def test_a_path_sees_the_callers_names_and_drops_missing_rows(skewed):
    shift = 3  # noqa: F841
    data = skewed.assign(x=skewed.x.mask(skewed.index < 10))
    assert pr.conditions_path("y ~ np.log(x + shift)", data).n.iloc[-1] == 990


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ({"sizes": [2000]}, "sizes=2,000 is beyond"),
        ({"sizes": 5}, "sizes must"),
        ({"sizes": []}, "sizes must"),
        ({"by": "z"}, "by="),
        ({"partition": pr.EqualCount}, "partition must"),
        ({"partition": lambda n: n}, "must return a rule"),
    ],
)
def test_bad_options_of_a_path_are_named(skewed, option, message):
    with pytest.raises((TypeError, ValueError), match=message):
        pr.conditions_path("y ~ x", skewed, **option)
