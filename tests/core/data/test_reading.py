import datetime
import io
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import partreg as pr
from validation.designs import curve

FOUR = pr.EqualCount(4)
FRAMES = [lambda frame: frame, pl.from_pandas, pa.Table.from_pandas]


@pytest.fixture
def data():
    frame = curve(200)
    return frame.assign(
        g=np.arange(200) % 20, h=np.where(frame.w2 > 0, "a", "b"), w=np.exp(frame.w3)
    )


def test_flights(flights):
    results = pr.fit("arr_delay ~ dep_delay", flights)
    complete = flights[["arr_delay", "dep_delay"]].dropna()
    assert results.nobs == len(complete)
    assert results.resid.index.equals(complete.index)
    assert results.cells.se.notna().all()
    assert f"{len(flights) - len(complete):,}" in results.summary().as_text()


def test_one_mask_covers_the_side_arrays(data):
    weights, cluster = data.w.to_numpy(copy=True), data.g.to_numpy(float)
    gaps = data.copy()
    gaps.loc[0, "x"] = gaps.loc[1, "w1"] = weights[2] = cluster[3] = np.nan
    weights[4] = 0
    found = pr.fit("y ~ x", gaps, controls="center(w1)", weights=weights, cluster=cluster)
    expected = pr.fit("y ~ x", data[5:], controls="w1", weights="w", cluster="g")
    assert_frame_equal(found.cells, expected.cells)
    assert found.resid.index.equals(data.index[5:])
    assert ("Dropped (missing)", "4") in found.summary().facts
    assert "1 row with weight 0" in found.summary().as_text()


def test_clusters_can_be_given_when_fitting(data):
    model = pr.PartitionRegression.from_formula("y ~ x", data, partition=FOUR)
    first, second = model.fit(), model.fit("CR1", cluster="g")
    assert_array_equal(first.bse, pr.fit("y ~ x", data, partition=FOUR).bse)
    assert_array_equal(
        second.bse, pr.fit("y ~ x", data, partition=FOUR, cov_type="CR1", cluster="g").bse
    )


@pytest.mark.parametrize("convert", FRAMES)
@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
def test_zoned_dates(convert, unit):
    when = pd.Series(pd.date_range("2024-03-08", periods=97, freq="h", tz="America/New_York"))
    when[5] = pd.NaT
    frame = pd.DataFrame({"when": when.dt.as_unit(unit), "y": np.arange(97.0)})
    results = pr.fit("y ~ when", convert(frame), partition=pr.EqualCount(3))
    assert results.nobs == 96
    assert results.cells.rule[1] == "2024-03-09 08:30 EST < when <= 2024-03-10 17:30 EDT"
    assert str(results.cells.when_mean.dt.tz) == "America/New_York"
    in_utc = frame.assign(when=when.dt.tz_convert("UTC"))
    assert results.apply(in_utc).tolist() == [0] * 5 + [-1] + [0] * 27 + [1] * 32 + [2] * 32
    with pytest.raises(ValueError, match="time zone"):
        results.predict(frame.assign(when=when.dt.tz_localize(None)))


def test_other_types_of_column():
    days = [datetime.date(2024, 1, day) for day in (1, 2, 3, 4)]
    columns = {
        "dates": days,
        "periods": pd.period_range("2024-01", periods=4, freq="M"),
        "durations": pd.to_timedelta([1, 2, 3, 4], "h"),
        "decimals": [Decimal(text) for text in ("1.5", "2", "2.5", "3")],
        "masked": np.ma.array([1, 2, 3, 4]),
        "polars dates": pl.Series(days),
        "arrow dates": pd.Series(days, dtype="date32[pyarrow]"),
    }
    for x in columns.values():
        results = pr.PartitionRegression([0, 2, 10, 14], x, partition=pr.EqualCount(2)).fit()
        assert results.predict(x).tolist() == [1, 1, 12, 12]


def test_masked_values_are_missing():
    y = np.ma.array([1, 2, 3, 999], mask=[0, 0, 0, 1])
    assert pr.PartitionRegression(y, [1, 1, 1, 1]).fit().params.tolist() == [2]


@pytest.mark.parametrize("convert", FRAMES)
def test_categorical_predictors_get_a_cell_for_each_combination(convert):
    frame = pd.DataFrame(
        {
            "size": pd.Categorical(["small", "large", "small", None, "large", "small"]),
            "name": ["b", "a ", " a", "a", "a", ""],
            "flag": [True, False, True, True, False, True],
            "y": [1.0, 2.0, 3.0, 4.0, 6.0, 7.0],
        }
    )
    results = pr.fit("y ~ size + name + flag", convert(frame))
    assert results.params.to_dict() == {
        "size = large & name = a & flag = False": 4,
        "size = small & name = a & flag = True": 3,
        "size = small & name = b & flag = True": 1,
    }
    unseen = results.get_prediction({"size": "large", "name": "b", "flag": False}).summary_frame()
    assert unseen.extrapolated[0] and np.isnan(unseen.mean_se[0]) and unseen["mean"][0] == 4


def test_transforms_use_the_callers_names_and_replay_their_state(data):
    def bend(values):
        return values**power

    power, C = 3, "not the transform"  # noqa: F841
    data = data.rename(columns={"x": "net income"})
    results = pr.fit("y ~ scale(bend(`net income`))", data, partition=FOUR, controls="C(g)")
    assert_allclose(results.predict(data[:3]), results.fittedvalues[:3])
    assert_array_equal(results.apply(), pr.fit("y ~ Q('net income')", data, partition=FOUR).apply())


def test_a_dot_means_the_other_columns(data):
    assert pr.fit("y ~ .", data[["x", "y", "w1"]]).partition.n_predictors == 2


@pytest.mark.parametrize(
    ("formula", "change", "options", "message"),
    [
        ("y ~ np.log(x)", {"x": [0.0] + [1.0] * 199}, {}, r"np.log\(x\) is infinite in 1 row"),
        ("y ~ np.log(x)", {"x": [-1.0] * 2 + [1.0] * 198}, {}, r"log\(x\) is undefined in 2 rows"),
        ("y ~ x", {"x": ["1,5", "2,0"] * 100}, {}, "'x' holds numbers .* as text, such as '1,5'"),
        ("y ~ x", {"x": ["1", "2", "3", "n/a"] * 50}, {}, "'x' holds numbers.*'n/a'"),
        ("y ~ x", {"x": [1, "?"] * 100}, {}, "'x' holds numbers"),
        ("y ~ x", {"x": ["2024-01-05", "2024-02-01"] * 100}, {}, "dates stored as text"),
        ("y ~ x", {"w1": ["$1,200", "5%"] * 100}, {"controls": "w1"}, "'w1' holds numbers"),
        ("h ~ x", {}, {}, "'h' must hold numbers"),
        ("y ~ x", {"y": np.nan}, {}, "no rows are left.*y is missing"),
        ("y ~ x", {"y": 1e200}, {}, "y has values beyond"),
        ("y ~ x", {"y": [np.nan] + [1] * 199}, {"missing": "raise"}, "y is missing in 1 row"),
        ("y ~ x", {}, {"weights": "w1"}, "weights must not be negative"),
        ("y ~ x", {"w": 0}, {"weights": "w"}, "weight of zero"),
        ("y ~ x", {}, {"weights": [1, 2]}, "weights has 2 values"),
        ("y ~ x", {}, {"weights": pd.Series(1, range(199, -1, -1))}, "another order"),
        ("y ~ w11", {}, {}, "no column 'w11'. Did you mean 'w1'"),
        ("y ~ np.abs(xx)", {}, {}, "no column 'xx'"),
        ("y ~ x", {}, {"cluster": "firm"}, "no column 'firm'"),
        ("y ~ x * w1", {}, {}, "interaction"),
        ("y ~ bs(x, df=4)", {}, {}, "one column"),
        ("y ~ x | g", {}, {}, "absorb="),
        ("y ~ 1", {}, {}, "needs a predictor"),
        ("x", {}, {}, "one response"),
        ("y ~ (x", {}, {}, "cannot parse"),
        ("y ~ x", {}, {"partition": 10}, "partition must be a rule"),
        ("y ~ x", {}, {"degree": 99}, "limit"),
        ("y ~ x", {}, {"smoothness": 1}, "needs degree=1"),
        ("y ~ x + w1", {}, {"degree": 1, "smoothness": 1}, "intervals or a grid"),
        ("y ~ x", {}, {"empty": "mean"}, "empty must be"),
        ("y ~ x", {}, {"truncate": -1}, "truncate must be"),
        ("y ~ x", {}, {"degre": 1}, "degre"),
        ("y ~ x", {}, {"cov_type": "HC9"}, "cov_type must be"),
        ("y ~ x", {}, {"cov_type": "HC1", "cluster": "g"}, "would ignore cluster"),
        ("y ~ x", {}, {"cov_type": "CR1"}, "needs cluster"),
        ("y ~ x", {}, {"maxlags": 2}, "need cov_type='HAC'"),
        ("y ~ x", {}, {"cov_type": "CR2", "cluster": ["g", "h"]}, "two-way"),
        ("y ~ x", {}, {"cov_type": "HC3", "absorb": "g"}, "needs leverages"),
        ("y ~ x", {}, {"cov_type": "HC2", "quantile": 0.5}, "not defined for quantile"),
        ("y ~ x", {}, {"family": "logit"}, "needs values from 0 to 1"),
        ("y ~ x", {}, {"quantile": 0.5, "absorb": "g"}, "does not work with quantile"),
        ("y ~ x", {}, {"exposure": "w"}, "count family"),
        ("y ~ x", {}, {"quantile": 50}, "between 0 and 1"),
        ("y ~ x", {}, {"controls": "w1", "at": {"w2": 0}}, "at names 'w2'"),
        ("y ~ g", {}, {"absorb": "g", "partition": FOUR}, "cannot be told apart"),
    ],
)
def test_bad_input_names_the_cause(data, formula, change, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        pr.fit(formula, data.assign(**change), **options)


def test_bad_containers(data):
    with pytest.raises(ValueError, match="no rows"):
        pr.fit("y ~ x", data[:0])
    with pytest.raises(TypeError, match="data must be"):
        pr.fit("y ~ x", pl.from_pandas(data).lazy())
    with pytest.raises(ValueError, match="2 columns named 'x'"):
        pr.fit("y ~ x", data[["y", "x", "x"]])
    with pytest.raises(ValueError, match="has 3 values"):
        pr.PartitionRegression([1, 2, 3], [1, 2, 3, 4])


@pytest.mark.parametrize("brackets", [["18-24", "25-64", "65+"], ["0-9,999", "10,000-19,999"]])
def test_brackets_are_categories_and_months_are_not(data, brackets):
    results = pr.fit("y ~ age", data.assign(age=np.resize(brackets, 200)))
    assert results.cells.age_mean.tolist() == brackets
    with pytest.raises(ValueError, match="stored as text"):
        pr.fit("y ~ month", data.assign(month=np.resize(["2020-01", "2020-02"], 200)))


def test_the_error_shows_the_word_that_made_a_column_text(data):
    data["y"] = data.y.astype(str).mask(data.index == 150, "refused")
    with pytest.raises(TypeError, match="'y' must hold numbers, but has the value 'refused'"):
        pr.fit("y ~ x", data)


def test_controls_and_effects_can_be_lists_of_columns(data):
    expected = pr.fit("y ~ x", data, controls="w1 + w2", absorb="g + h")
    found = pr.fit("y ~ x", data, controls=[data.w1, "w2"], absorb=[data.g.to_numpy(), data.h])
    pd.testing.assert_series_equal(found.params, expected.params)


def test_one_row_of_a_frame_is_one_point(data):
    results, row = pr.fit("y ~ x", data, controls="w1"), data[["y", "x", "w1"]].iloc[7]
    assert_allclose(results.predict(row), [results.fittedvalues[7]])


def test_near_misses_say_what_would_work(data):
    lazy = pl.from_pandas(data).lazy()
    for call in (lambda: pr.fit("y ~ x", lazy), lambda: pr.fit("y ~ x", data).predict(lazy)):
        with pytest.raises(TypeError, match="collect"):
            call()
    with pytest.raises(ValueError, match="by takes one column"):
        pr.fit("y ~ x", data, by=["g", "h"])
    with pytest.raises(ValueError, match="less than the 20 periods"):
        pr.fit("y ~ x", data, cov_type="HAC", time="g", maxlags=20)


def test_levels_that_only_look_alike_are_merged_or_pointed_out(data):
    composed, decomposed = "C\u00f4te", "Co\u0302te"
    data["h"] = np.resize([composed, decomposed, "north", "North."], 200)
    results = pr.fit("y ~ h", data)
    assert results.cells.n.tolist() == [100, 50, 50]
    assert results.apply({"h": [decomposed]}).tolist() == [0]
    assert "h has both 'North.' and 'north', as separate levels." in results.summary().notes


@pytest.mark.parametrize(
    ("text", "hint"), [("wage;age\n1;2", "wrong separator"), ("WAGE,AGE\n1,2", "mean 'WAGE'")]
)
def test_a_misread_header_is_named_as_the_cause(text, hint):
    with pytest.raises(ValueError, match=hint):
        pr.fit("wage ~ age", pd.read_csv(io.StringIO(text)))
