"""New data as people send it: new levels, misspelt columns and lists of records."""

import warnings

import dask.dataframe
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal

import partreg as pr

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
HALVES = pr.Edges([0])


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(600, 3)), columns=["x", "bm", "education"])
    data["country"] = rng.choice(["fr", "de", "it"], 600, p=[0.7, 0.2, 0.1])
    data["years"], data["k"] = rng.integers(1, 4, 600), rng.integers(0, 3, 600)
    data["y"] = data.x + data.bm + 4 * (data.country == "fr") + rng.normal(size=600) / 3
    return data.assign(claims=rng.poisson(data.years))


def with_new_country(data):
    return data[:20].assign(country=["nz", "jp", *data.country[2:20]])


def once_warned(read, match="country.? in 2 rows, such as 'nz'"):
    with pytest.warns(UserWarning, match=match) as caught:
        found = read()
    assert len(caught) == 1 and caught[0].filename == __file__
    return found


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ country", {}),
        ("y ~ x", {"controls": "bm + country"}),
        ("y ~ x", {"controls": "bm * C(country)"}),
        ("y ~ x", {"absorb": "country"}),
        ("y ~ x", {"partition": pr.EqualCount(2, within="country")}),
    ],
)
def test_a_new_level_is_missing_and_spoils_no_other_row(data, formula, options):
    results = pr.fit(formula, data, **options)
    found = once_warned(lambda: results.predict(with_new_country(data)))
    assert found[:2].isna().all()
    assert_array_equal(found[2:], results.predict(data[2:20]))


@pytest.mark.parametrize("missing", ["drop", "keep"])
@pytest.mark.parametrize("rule", [pr.Tree(), pr.OptimalTree(4), pr.Forest(30)], ids=str)
@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_trees_and_forests_predict_and_flag_a_new_level(data, rule, missing, convert):
    results = pr.fit("y ~ x + country", data, partition=rule, missing=missing)
    new = with_new_country(data)
    frame = once_warned(lambda: results.get_prediction(convert(new)).summary_frame())
    assert frame.extrapolated.tolist() == [True] * 2 + [False] * 18
    keeping = pr.fit("y ~ x + country", data, partition=rule, missing="keep")
    expected = keeping.predict(new.replace({"country": {"nz": None, "jp": None}}))
    assert_allclose(frame["mean"], expected, equal_nan=False)


def test_a_gap_beside_a_new_level_is_still_a_gap(data):
    new = {"x": [np.nan, 0, 0], "country": ["nz", "nz", None]}
    for rule in pr.Tree(), pr.Forest(10):
        results = pr.fit("y ~ x + country", data, partition=rule)
        found = once_warned(lambda: results.predict(new))  # noqa: B023
        assert np.isnan(found).tolist() == [True, False, True]


def test_levels_that_are_new_only_together_are_missing_and_flagged(data):
    known = data[(data.country != "it") | (data.k != 0)]
    results = pr.fit("y ~ x", known, controls="country:C(k)")
    new = {"x": 0, "country": ["it", "it"], "k": [0, 1]}
    frame = once_warned(lambda: results.get_prediction(new).summary_frame(), "1 row")
    assert frame["mean"].isna().tolist() == frame.extrapolated.tolist() == [True, False]


def test_a_new_level_on_dask_is_as_in_memory(data):
    results, new = pr.fit("y ~ x + country", data), with_new_country(data)
    with warnings.catch_warnings(action="ignore"):
        lazy = results.predict(dask.dataframe.from_pandas(new, npartitions=3)).compute()
        assert_array_equal(lazy, results.predict(new))


def test_levels_of_another_type_are_an_error_and_not_all_new(data):
    with pytest.raises(TypeError, match="such as '1', but the fit's are such as 0"):
        pr.fit("y ~ x + C(k)", data).predict({"x": [0], "k": ["1"]})


def test_a_new_level_in_at_is_an_error(data):
    with pytest.raises(ValueError, match="'nz', which the fit never saw"):
        pr.fit("y ~ x", data, controls="country", at={"country": "nz"})


@pytest.mark.parametrize(
    ("name", "spelt"),
    [
        *(("bm", spelt) for spelt in ("BM", "bm ", "b_m")),
        *(("education", spelt) for spelt in ("eductaion", "educaton")),
        ("country", "Country"),
        ("years", "year"),
    ],
)
def test_a_misspelt_control_effect_or_exposure_is_an_error(data, name, spelt):
    options = {"controls": "np.exp(bm) + education", "absorb": "country", "exposure": "years"}
    results = pr.fit("claims ~ x", data, partition=HALVES, family="poisson", **options)
    with pytest.raises(ValueError, match=f"uses '{name}', and the new data has '{spelt}'"):
        results.predict(data.rename(columns={name: spelt}))


def test_a_control_that_is_left_out_is_held_with_a_warning_only_beside_unused_columns(data):
    results = pr.fit("y ~ x", data, partition=HALVES, controls="bm")
    expected = smf.ols("y ~ I(x > 0) + bm", data).fit().predict(data.assign(bm=data.bm.mean()))
    assert_allclose(results.predict(data[["x"]]), expected)
    for other in ("bmi", "bm2", "value"):
        new = data[["x"]].assign(**{other: 1})
        assert_allclose(once_warned(lambda: results.predict(new), "lacks"), expected)  # noqa: B023
    results.predict(data.assign(BM=0))


@pytest.mark.parametrize("rule", [pr.Tree(), pr.Forest(10)], ids=str)
def test_a_list_of_records_is_a_frame(data, rule):
    results, new = pr.fit("y ~ x + country", data, partition=rule), data[:3]
    for records in new.to_dict("records"), [*new.itertuples()]:
        assert_array_equal(results.predict(records), results.predict(new))
    found = results.predict([{"x": 0.3, "country": "fr"}, {"country": "fr"}, {"x": None}])
    assert np.isnan(found).tolist() == [False, True, True]
    assert pr.fit("y ~ x", data.to_dict("records")).predict([{"x": 0.3}]).shape == (1,)


def test_a_key_that_only_some_records_misspell_is_an_error(data):
    results = pr.fit("y ~ x + education", data, partition=pr.Forest(10), missing="keep")
    with pytest.raises(ValueError, match="some records have 'Education'"):
        results.predict([{"x": 0, "education": 1}, {"x": 0, "Education": 1}])
    assert len(results.predict([])) == 0
